"""Cholesky factors LLᵀ of Gram matrices [runs, N, N], of which only the lower halves are read."""

import torch
from torch import Tensor

# The factorisation can succeed on a singular Gram matrix; the size of its pivots tells.
_SMALLEST_PIVOT = 1e-5


def factorise(gram: Tensor, sizes: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """L, and which runs are sound: their pivots are large against `sizes`, or the diagonal."""
    # The transpose is already in the column order that LAPACK wants.
    upper, info = torch.linalg.cholesky_ex(gram.mT, upper=True)
    sizes = gram.diagonal(dim1=1, dim2=2) if sizes is None else sizes
    is_large = upper.diagonal(dim1=1, dim2=2).square() > _SMALLEST_PIVOT * sizes
    return upper.mT, (info == 0) & is_large.all(1)


def forward(L: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(L, right, upper=False)


def backward(L: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(L.mT, right, upper=True)
