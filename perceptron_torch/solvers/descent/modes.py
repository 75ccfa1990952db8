"""The singular modes of the examples, in which a linear student's learning decouples."""

import torch
from torch import Tensor

from ..least_squares.equilibrated import SVD_ROUNDING


class GramModes:
    """The eigenvalues `s` [runs, min(P, N)] of XᵀX, and each mode's least-squares weight `best`.

    Null modes get s = 0 and best = 0. `least_error` [runs] is E_L once every mode is learnt.
    """

    def __init__(self, X: Tensor, y: Tensor) -> None:
        is_wide = X.shape[1] < X.shape[2]
        s, vectors = torch.linalg.eigh(X @ X.mT if is_wide else X.mT @ X)
        is_real = s > 1e-14 * s[:, -1:]
        self.s = s * is_real
        inverse = torch.where(is_real, s, torch.inf).reciprocal_()
        row = y.unsqueeze(1)
        # With P < N the modes are XᵀU/√s, for the eigenvectors U of the smaller matrix XXᵀ.
        self._scale = inverse.sqrt() if is_wide else inverse
        self.best = ((row if is_wide else row @ X) @ vectors).squeeze(1) * self._scale
        learnable = (self.s * self.best.square() / (2 * X.shape[1])).sum(1)
        whole = y.square().mean(1) / 2
        self.least_error = (whole - learnable) * (whole - learnable > 1e-13 * whole)  # not rounding
        self._vectors, self._X = vectors, X if is_wide else None

    def to_weights(self, modes: Tensor) -> Tensor:
        """Weights [r, K, N] from their components [r, K, min(P, N)], for the first r runs."""
        first = slice(len(modes))
        if self._X is None:
            return modes @ self._vectors[first].mT
        return (modes * self._scale[first, None]) @ self._vectors[first].mT @ self._X[first]


class SingularModes:
    """As `GramModes`, for y [runs, K, P]: each mode appears K times, and weights are [..., K·N].

    It decomposes X and not XᵀX, which is slower, and resolves columns of very different size. Only
    the strongest `rank` [runs] modes count, if that is given.
    """

    def __init__(self, X: Tensor, y: Tensor, rank: Tensor | None = None) -> None:
        U, sigma, Vh = torch.linalg.svd(X, full_matrices=False)
        is_real = sigma > SVD_ROUNDING * sigma[:, :1]
        if rank is not None:
            is_real &= torch.arange(sigma.shape[1], device=X.device) < rank.unsqueeze(1)
        components = (y @ U) * is_real.unsqueeze(1)
        self.s = (sigma * is_real).square().repeat(1, y.shape[1])
        self.best = (components / torch.where(is_real, sigma, 1).unsqueeze(1)).flatten(1)
        self.least_error = (y - components @ U.mT).square().mean((1, 2)) / 2
        self._Vh = Vh

    def to_weights(self, modes: Tensor) -> Tensor:
        Vh = self._Vh[: len(modes)]
        return (modes.reshape(len(modes), -1, Vh.shape[1]) @ Vh).view(*modes.shape[:2], -1)
