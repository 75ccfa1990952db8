"""The singular modes of the examples, in which a linear student's learning decouples."""

import torch
from torch import Tensor


class Spectrum:
    """The eigenvalues `s` [runs, min(P, N)] of XᵀX, and each mode's least-squares weight `best`.

    Null modes get s = 0 and best = 0.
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
        self._vectors, self._X = vectors, X if is_wide else None

    def to_weights(self, modes: Tensor) -> Tensor:
        """Weights [r, K, N] from their components [r, K, min(P, N)], for the first r runs."""
        first = slice(len(modes))
        if self._X is None:
            return modes @ self._vectors[first].mT
        return (modes * self._scale[first, None]) @ self._vectors[first].mT @ self._X[first]
