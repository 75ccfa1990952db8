"""The ridge penalty with the least leave-one-out error, from one singular value decomposition.

Ridge fits t by Ht, with H = X(XᵀX + λ)⁻¹Xᵀ. Fitted without example i, it misses that example by
(t − Ht)ᵢ/(1 − Hᵢᵢ), so nothing is fitted twice.
"""

import torch
from torch import Tensor

from .equilibrated import SVD_ROUNDING

# The search runs from where λ hardly touches the weakest mode to where it erases the strongest.
_BELOW_WEAKEST, _ABOVE_STRONGEST = 1e-6, 1e3
_GRIDS = 97, 9, 9, 9, 9  # each lies between the neighbours of the best point of the last
_AT_ONCE = 8  # penalties, whose errors come from one product
_TIE = 1e-12


class LeaveOneOut:
    """For X [runs, P, N] and t [runs, P, K], both centred if the model `has_bias`."""

    def __init__(self, X: Tensor, t: Tensor, has_bias: bool = False) -> None:
        U, sigma, self._Vh = torch.linalg.svd(X, full_matrices=False)
        is_real = sigma > SVD_ROUNDING * sigma[:, :1]
        self.rank = is_real.sum(1)
        self._U, self._sigma = U.mul_(is_real.unsqueeze(1)), sigma * is_real
        self._modes, self._leverage = self._U.mT @ t, self._U.square()
        # What no penalty changes: the parts of 1 − Hᵢᵢ and of t outside the span of the columns.
        outside = 1 - has_bias / X.shape[1] - self._leverage.sum(2, keepdim=True)
        # For an example that is fitted exactly both are 0, and rounding would swamp a small λ.
        is_left = outside > SVD_ROUNDING
        self._outside, self._rest = outside * is_left, (t - self._U @ self._modes) * is_left

    def errors(self, penalties: Tensor) -> Tensor:
        """The mean square of the misses [runs, L], at the penalties [runs, L]."""
        few = max(_AT_ONCE // self._modes.shape[2], 1)
        return torch.cat([self._errors(some) for some in penalties.split(few, 1)], 1)

    def best_penalty(self) -> Tensor:
        """λ [runs]. Among equally good ones it is the largest."""
        s = self._sigma.square()
        strongest = torch.where(self.rank > 0, s[:, 0], 1)
        weakest = torch.where(s > 0, s, strongest.unsqueeze(1)).amin(1)
        low, high = (_BELOW_WEAKEST * weakest).log(), (_ABOVE_STRONGEST * strongest).log()
        for points in _GRIDS:
            spacing = (high - low) / (points - 1)
            grid = high[:, None] - spacing[:, None] * torch.arange(points, device=s.device)
            errors = self.errors(grid.exp())
            is_least = errors <= (1 + _TIE) * errors.amin(1, keepdim=True)
            best = high - spacing * is_least.byte().argmax(1)
            low, high = low.maximum(best - spacing), high.minimum(best + spacing)
        return best.exp()

    def weights(self, penalty: Tensor) -> Tensor:
        """Ridge's W [runs, N, K] at the penalty [runs]."""
        shrink = self._sigma / (self._sigma.square() + penalty.unsqueeze(1))
        return self._Vh.mT @ (shrink.unsqueeze(2) * self._modes)

    def _errors(self, penalties: Tensor) -> Tensor:
        penalties = penalties.unsqueeze(1)
        unfitted = penalties / (self._sigma.square().unsqueeze(2) + penalties)  # [runs, modes, L]
        left = unfitted.unsqueeze(3) * self._modes.unsqueeze(2)
        residuals = (self._U @ left.flatten(2)).unflatten(2, left.shape[2:])  # [runs, P, L, K]
        residuals += self._rest.unsqueeze(2)
        residuals /= (self._outside + self._leverage @ unfitted).unsqueeze(3)
        return residuals.square_().mean((1, 3))
