"""What each run learns of a table's columns from its own rows: means for gaps, and scales."""

from typing import NamedTuple

import torch
from torch import Tensor

ROWS_AT_ONCE = 2048


class Scaling(NamedTuple):
    """A run sees (S − offset)·factor, with its `mean` in the gaps of S. Each is [runs, N]."""

    mean: Tensor
    offset: Tensor
    factor: Tensor

    def filled(self, S: Tensor) -> Tensor:
        """For S [runs, P, N]."""
        return S.where(~S.isnan(), self.mean.unsqueeze(1))

    def apply(self, S: Tensor, is_whole: bool = True) -> Tensor:
        """If S holds all of the run's rows, the offset's rounding goes too, lest it be fitted."""
        S = self.filled(S).sub_(self.offset.unsqueeze(1)).mul_(self.factor.unsqueeze(1))
        return S.sub_(S.mean(1, keepdim=True) * (self.offset != 0).unsqueeze(1)) if is_whole else S


class Moments:
    """The mean and the spread of every column, over more and more of each run's rows."""

    def __init__(self, features: Tensor, order: Tensor, has_gaps: bool) -> None:
        """Of features [M, N], which each run takes in its own `order` [runs, M]."""
        self._features, self._order, self._has_gaps, self._rows = features, order, has_gaps, 0
        self._seen, self._mean, self._squares = features.new_zeros(3, len(order), features.shape[1])

    def scaling(self, count: int, is_scaled: Tensor) -> Scaling:
        """From the first `count` rows, no fewer than before. A constant column is scaled to 0."""
        for rows in self._order[:, self._rows : count].split(ROWS_AT_ONCE, 1):
            self._add(self._features.index_select(0, rows.flatten()).unflatten(0, rows.shape))
        self._rows = count
        factor = (self._squares / count).rsqrt().where(self._squares > 0, 0)
        return Scaling(self._mean, self._mean * is_scaled, factor.where(is_scaled, 1))

    def _add(self, S: Tensor) -> None:
        """By Chan's update. The mean is taken twice, so that a constant's is exact."""
        count = (~S.isnan()).sum(1) if self._has_gaps else torch.full_like(self._seen, S.shape[1])
        add_up, mean = torch.nansum if self._has_gaps else torch.sum, torch.zeros_like(self._mean)
        for _ in range(2):
            rest = add_up(S, 1) / count.clamp(min=1)
            mean += rest
            S -= rest.unsqueeze(1)
        shift, share = mean - self._mean, count / (self._seen + count).clamp(min=1)
        self._squares = self._squares + add_up(S.square_(), 1) + shift**2 * self._seen * share
        self._mean, self._seen = self._mean + shift * share, self._seen + count
