"""Standard normal inputs."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._base.streams import Purpose, Streams
from .base import White, home_of


@dataclass(frozen=True)
class Gaussian(White):
    """Each input is standard normal."""

    def sample(
        self,
        *shape: int,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        home = home_of(generator, device)
        return torch.randn(shape, generator=generator, dtype=dtype, device=home).to(device)

    def next_inputs(
        self, streams: Streams, purpose: Purpose, count: int, n: int, into: Tensor | None = None
    ) -> Tensor:
        normals = streams.take(purpose, lambda rng, size: rng.standard_normal((size, n)), count)
        return normals.to(streams.dtype)
