"""Distributions of the inputs S. Both have zero mean and unit variance."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._quadrature import Array

__all__ = ["Gaussian", "Ising"]


@functools.cache
def _signs_of_byte(device: torch.device, dtype: torch.dtype) -> Tensor:
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    return torch.from_numpy(2.0 * bits - 1).to(device, dtype)


def _home(generator: torch.Generator | None, device: torch.device | str | None) -> Any:
    """Where to draw: a generator works only on its own device."""
    return device if generator is None else generator.device


@dataclass(frozen=True)
class Ising:
    """Each input is +1 or −1."""

    def sample(
        self,
        *shape: int,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        bits = torch.randint(2, shape, generator=generator, device=_home(generator, device))
        return (2 * bits - 1).to(device, dtype or torch.get_default_dtype())

    def _draw(self, rng: np.random.Generator, count: int, n: int) -> Array:
        """Packed bits. Whole words per example, so that the size of a draw changes no example."""
        return rng.bit_generator.random_raw((count, -(-n // 64))).view(np.uint8)

    def _decode(self, packed: Tensor, n: int, into: Tensor) -> Tensor:
        """Unpack on the device, in the dtype and the memory of `into`."""
        indices = packed[..., : -(-n // 8)].int().flatten()
        torch.index_select(_signs_of_byte(into.device, into.dtype), 0, indices, out=into.resize_(0))
        return into.view(*packed.shape[:-1], -1)[..., :n]


@dataclass(frozen=True)
class Gaussian:
    """Each input is standard normal."""

    def sample(
        self,
        *shape: int,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        return torch.randn(
            shape, generator=generator, dtype=dtype, device=_home(generator, device)
        ).to(device)

    def _draw(self, rng: np.random.Generator, count: int, n: int) -> Array:
        return rng.standard_normal((count, n))

    def _decode(self, drawn: Tensor, n: int, into: Tensor) -> Tensor:
        return drawn.to(into.dtype)
