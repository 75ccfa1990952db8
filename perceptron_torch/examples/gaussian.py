"""Standard normal inputs."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._base import Purpose, Streams
from .base import White


@dataclass(frozen=True)
class Gaussian(White):
    """Each input is standard normal."""

    def _draw(self, shape: tuple[int, ...], dtype: torch.dtype, **where: Any) -> Tensor:
        return torch.randn(shape, dtype=dtype, **where)

    def next_inputs(
        self, streams: Streams, purpose: Purpose, count: int, n: int, into: Tensor | None = None
    ) -> Tensor:
        normals = streams.take(purpose, lambda rng, size: rng.standard_normal((size, n)), count)
        return normals.to(streams.dtype)
