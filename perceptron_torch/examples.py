"""Distributions of the inputs S. Both have zero mean and unit variance."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ._quadrature import Array

__all__ = ["Gaussian", "Ising"]

# Entry b holds the eight signs of byte b, packed as int8 into one int64.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.int8)
_SIGNS_OF_BYTE = torch.from_numpy((2 * _BITS - 1).view(np.int64).ravel())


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
        bits = torch.randint(2, shape, generator=generator)
        return (2 * bits - 1).to(device, dtype or torch.get_default_dtype())

    def _draw(self, rng: np.random.Generator, count: int, n: int) -> Array:
        """Packed bits. Whole words per example, so that the size of a draw changes no example."""
        words = rng.bit_generator.random_raw((count, -(-n // 64)))
        return words.view(np.uint8)[:, : -(-n // 8)]

    def _decode(self, packed: Tensor, n: int, dtype: torch.dtype) -> Tensor:
        signs = _SIGNS_OF_BYTE.to(packed.device).index_select(0, packed.int().flatten())
        return signs.view(torch.int8).view(*packed.shape[:-1], -1)[..., :n].to(dtype)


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
        return torch.randn(shape, generator=generator, dtype=dtype).to(device)

    def _draw(self, rng: np.random.Generator, count: int, n: int) -> Array:
        return rng.standard_normal((count, n))

    def _decode(self, drawn: Tensor, n: int, dtype: torch.dtype) -> Tensor:
        return drawn.to(dtype)
