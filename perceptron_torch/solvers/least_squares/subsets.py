"""Ridge fits on growing subsets of one table's rows, which are read a block at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..._base import progress
from .cholesky import backward, factorise, forward
from .scaling import ROWS_AT_ONCE, Scaling
from .streaming_qr import StreamingQR

_PANEL = 256  # columns of a Gram matrix that one product fills


class Rows(NamedTuple):
    """Inputs S [M, N] and targets y [M, K] in float64, and each run's order of them [runs, M]."""

    inputs: Tensor
    targets: Tensor
    order: Tensor
    has_bias: bool
    has_gaps: bool

    def take(self, places: slice, scaling: Scaling) -> tuple[Tensor, Tensor]:
        """Copies, with their gaps filled."""
        rows = self.order[:, places]
        S, y = (
            values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
            for values in (self.inputs, self.targets)
        )
        return scaling.filled(S) if self.has_gaps else S, y

    def centre(self, scaling: Scaling) -> Tensor:
        """What the fit takes off the inputs, [runs, 1, N]. A bias takes off their mean."""
        return (scaling.mean if self.has_bias else scaling.offset).unsqueeze(1)


def fit_nested(
    table: Rows,
    counts: list[int],
    scaling_at: Callable[[int], Scaling],
    penalty: float,
    by_cholesky: bool = True,
) -> Iterator[tuple[Tensor, Tensor]]:
    """w [runs, N, K] and b [runs, K] that minimise |y − Sw − b|² + penalty·|w|², for each count.

    S are a run's first `count` rows, under its scaling. Where Cholesky factors are unsound, as
    for dependent columns, a decomposition finds the minimum of smallest norm.
    """
    runs, n, outputs = len(table.order), table.inputs.shape[1], table.targets.shape[1]
    sums = None
    for count in progress.counted(counts, counts):
        scaling = scaling_at(count)
        y_mean = table.has_bias * table.targets[table.order[:, :count]].mean(1, keepdim=True)
        if not by_cholesky:
            w = table.inputs.new_zeros(runs, n, outputs)
            sound = table.order.new_zeros(runs, dtype=torch.bool)
        elif count <= n:
            w, sound = _few_rows(table, count, scaling, y_mean, penalty)
        else:
            if sums is None or table.has_gaps:  # whose filling changes with the count
                sums = _Sums(table, table.centre(scaling), y_mean)
            w, sound = sums.solve(count, scaling, y_mean, penalty)
        for run in progress.counted((~sound).nonzero().flatten().tolist()):
            w[run] = _any_rank(table, run, count, scaling, penalty)
        centre = (table.centre(scaling) - scaling.offset.unsqueeze(1)) * scaling.factor.unsqueeze(1)
        yield w, (y_mean - centre @ w).squeeze(1)


def _few_rows(
    table: Rows, count: int, scaling: Scaling, y_mean: Tensor, penalty: float
) -> tuple[Tensor, Tensor]:
    """w = Sᵀ(SSᵀ + penalty)⁻¹y, and which runs are sound."""
    S, y = table.take(slice(count), scaling)
    S.sub_(table.centre(scaling)).mul_(scaling.factor.unsqueeze(1))
    gram = S.new_zeros(len(S), count, count)
    _add_lower_half(gram, S.mT)
    diagonal = gram.diagonal(dim1=1, dim2=2)
    if table.has_bias:
        # Centred rows add up to zero. The labels have no part in that direction, so fill it.
        gram += diagonal.mean(1)[:, None, None] / count
    diagonal += penalty
    pulls, sound = _solve(gram, y - y_mean, diagonal)
    return S.mT @ pulls, sound


class _Sums:
    """SᵀS, Sᵀy, ΣS and Σy of every run's rows so far. Without an origin they would lose digits."""

    def __init__(self, table: Rows, origin: Tensor, y_origin: Tensor) -> None:
        self.table, self.origin, self.y_origin, self.count = table, origin, y_origin, 0
        self.S, self.y = torch.zeros_like(origin), torch.zeros_like(y_origin)
        self.gram, self.correlation = self.S.mT * self.S, self.S.mT * self.y

    def solve(
        self, count: int, scaling: Scaling, y_mean: Tensor, penalty: float
    ) -> tuple[Tensor, Tensor]:
        """w = (SᵀS + penalty)⁻¹Sᵀy of the first `count` rows, and which runs are sound."""
        self._add(count, scaling)
        shift, y_shift = self.table.centre(scaling) - self.origin, y_mean - self.y_origin
        rest, factor = self.S - count * shift, scaling.factor.unsqueeze(2)
        left, right = torch.cat([shift, rest], 1).mT, torch.cat([self.S, shift], 1)
        gram = torch.baddbmm(self.gram, left, right, alpha=-1).mul_(factor).mul_(factor.mT)
        gram.diagonal(dim1=1, dim2=2).add_(penalty)
        correlation = self.correlation - shift.mT * self.y - rest.mT * y_shift
        # Against the squares as they were summed, since a shift may leave only their rounding.
        sizes = self.gram.diagonal(dim1=1, dim2=2) * scaling.factor**2 + penalty
        return _solve(gram, factor * correlation, sizes)

    def _add(self, count: int, scaling: Scaling) -> None:
        for start in progress.counted(range(self.count, count, ROWS_AT_ONCE)):
            S, y = self.table.take(slice(start, min(start + ROWS_AT_ONCE, count)), scaling)
            _add_lower_half(self.gram, S.sub_(self.origin))
            self.correlation += (y.sub_(self.y_origin).mT @ S).mT
            self.S += S.sum(1, keepdim=True)
            self.y += y.sum(1, keepdim=True)
        self.count = count


def _add_lower_half(gram: Tensor, S: Tensor) -> None:
    """gram += SᵀS where Cholesky reads it, which halves the work."""
    for start in range(0, S.shape[2], _PANEL):
        end = start + _PANEL
        gram[:, start:end, :end] += S[:, :, start:end].mT @ S[:, :, :end]


def _solve(gram: Tensor, right: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    L, sound = factorise(gram, sizes)
    return backward(L, forward(L, right)), sound


def _any_rank(table: Rows, run: int, count: int, scaling: Scaling, penalty: float) -> Tensor:
    """One run's w [N, K]."""
    own = Scaling(*(part[run, None] for part in scaling))
    triangle = StreamingQR(table.inputs.shape[1], ROWS_AT_ONCE)
    for rows in table.order[run, None, :count].split(max(ROWS_AT_ONCE, triangle.n), 1):
        S = own.apply(table.inputs[rows], is_whole=rows.shape[1] == count)
        triangle.add(torch.cat([S, table.targets[rows]], 2))
    epsilon = table.inputs.new_tensor([torch.finfo(torch.float64).eps])
    return triangle.solve(table.has_bias, epsilon, penalty)[0][0]
