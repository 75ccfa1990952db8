"""Ridge fits on growing subsets of one table's rows, which are read a block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..._base import progress
from .cholesky import backward, factorise, forward
from .streaming_qr import StreamingQR

ROWS_AT_ONCE = 2048
_PANEL = 256  # columns of a Gram matrix that one product fills


class Rows(NamedTuple):
    """Inputs S [M, N] and targets y [M, K], in float64."""

    inputs: Tensor
    targets: Tensor
    means: tuple[Tensor, Tensor] | None  # of both, if the fit has a bias

    def take(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Copies, less the table's means: sums of squares would lose digits to an offset."""
        S, y = (
            values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
            for values in (self.inputs, self.targets)
        )
        return (S, y) if self.means is None else (S.sub_(self.means[0]), y.sub_(self.means[1]))


def fit_nested(
    table: Rows, order: Tensor, counts: list[int], penalty: float, by_cholesky: bool = True
) -> Iterator[tuple[Tensor, Tensor]]:
    """w [runs, N, K] and b [runs, K] that minimise |y − Sw − b|² + penalty·|w|², for each count.

    Each run learns the first `count` of its rows in `order` [runs, M]. Where Cholesky factors are
    unsound, as for dependent columns, a decomposition finds the minimum of smallest norm.
    """
    runs, n, outputs = len(order), table.inputs.shape[1], table.targets.shape[1]
    sums = _Sums(table, runs) if by_cholesky and counts[-1] > n else None
    for count in progress.counted(counts, counts):
        if not by_cholesky:
            w, b = table.inputs.new_empty(runs, n, outputs), table.inputs.new_empty(runs, outputs)
            sound = order.new_zeros(runs, dtype=torch.bool)
        elif sums is None or count <= n:
            w, b, sound = _few_rows(table, order[:, :count], penalty)
        else:
            sums.add(order[:, sums.count : count])
            w, b, sound = sums.solve(penalty)
        if table.means is not None:
            b = b + table.means[1] - table.means[0] @ w
        for run in progress.counted((~sound).nonzero().flatten().tolist()):
            (w[run],), (b[run],) = _any_rank(table, order[run, :count], penalty)
        yield w, b


def _few_rows(table: Rows, rows: Tensor, penalty: float) -> tuple[Tensor, Tensor, Tensor]:
    """w = Sᵀ(SSᵀ + penalty)⁻¹y, with b and which runs are sound."""
    S, y = table.take(rows)
    has_bias, (runs, count) = table.means is not None, rows.shape
    S_mean, y_mean = (has_bias * values.mean(1, keepdim=True) for values in (S, y))
    S, y, gram = S.sub_(S_mean), y - y_mean, S.new_zeros(runs, count, count)
    _add_lower_half(gram, S.mT)
    diagonal = gram.diagonal(dim1=1, dim2=2)
    if has_bias:
        # Centred rows add up to zero. The labels have no part in that direction, so fill it.
        gram += diagonal.mean(1)[:, None, None] / count
    diagonal += penalty
    pulls, sound = _solve(gram, y, diagonal)
    w = S.mT @ pulls
    return w, (y_mean - S_mean @ w).squeeze(1), sound


class _Sums:
    """SᵀS, Sᵀy, ΣS and Σy of every run's rows so far."""

    def __init__(self, table: Rows, runs: int) -> None:
        n, outputs, zeros = table.inputs.shape[1], table.targets.shape[1], table.inputs.new_zeros
        self.table, self.count = table, 0
        self.gram, self.correlation = zeros(runs, n, n), zeros(runs, n, outputs)
        self.S, self.y = zeros(runs, 1, n), zeros(runs, 1, outputs)

    def add(self, rows: Tensor) -> None:
        for block in progress.counted(rows.split(ROWS_AT_ONCE, 1)):
            S, y = self.table.take(block)
            _add_lower_half(self.gram, S)
            self.correlation += (y.mT @ S).mT
            if self.table.means is not None:
                self.S += S.sum(1, keepdim=True)
                self.y += y.sum(1, keepdim=True)
        self.count += rows.shape[1]

    def solve(self, penalty: float) -> tuple[Tensor, Tensor, Tensor]:
        """w = (SᵀS + penalty)⁻¹Sᵀy of the centred rows, with b and which runs are sound."""
        gram = torch.baddbmm(self.gram, self.S.mT, self.S, alpha=-1 / self.count)
        gram.diagonal(dim1=1, dim2=2).add_(penalty)
        # Against the uncentred squares, since centring leaves of a constant column only rounding.
        sizes = self.gram.diagonal(dim1=1, dim2=2) + penalty
        w, sound = _solve(gram, self.correlation - self.S.mT @ self.y / self.count, sizes)
        return w, (self.y - self.S @ w).squeeze(1) / self.count, sound


def _add_lower_half(gram: Tensor, S: Tensor) -> None:
    """gram += SᵀS where Cholesky reads it, which halves the work."""
    for start in range(0, S.shape[2], _PANEL):
        end = start + _PANEL
        gram[:, start:end, :end] += S[:, :, start:end].mT @ S[:, :, :end]


def _solve(gram: Tensor, right: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    L, sound = factorise(gram, sizes)
    return backward(L, forward(L, right)), sound


def _any_rank(table: Rows, rows: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """One run's w [1, N, K] and b [1, K], from the rows as they are."""
    triangle = StreamingQR(table.inputs.shape[1], ROWS_AT_ONCE)
    for block in rows.split(max(ROWS_AT_ONCE, triangle.n)):
        triangle.add(torch.cat([table.inputs[block], table.targets[block]], 1).unsqueeze(0))
    epsilon = table.inputs.new_tensor([torch.finfo(torch.float64).eps])
    return triangle.solve(table.means is not None, epsilon, penalty)
