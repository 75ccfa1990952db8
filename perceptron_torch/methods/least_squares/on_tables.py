"""Least squares at all sizes of a table at once."""

import math
from collections.abc import Iterator

import torch

from ..._base import checks
from ...problems.table.problem import Table, TableSource
from ...solvers.least_squares import subsets
from ...trainers.pseudoinverse import Pseudoinverse
from ...trainers.ridge import Ridge
from ..base import MemoryEstimate, Snapshot, Work, method_of
from ..own_fit import FitOnTable


@method_of(Pseudoinverse, Table)
@method_of(Ridge, Table)
class LeastSquaresOnTable(FitOnTable):
    """The sizes share their sums over rows, and no run holds a copy of its examples."""

    def prepare(self) -> None:
        super().prepare()
        penalty = getattr(self.trainer, "penalty", 0.0)
        # On the unscaled inputs, as scikit-learn's alpha. None where `fit` chooses it.
        self.penalty = self.problem.n * float(penalty) if checks.is_number(penalty) else None

    def memory(self) -> MemoryEstimate:
        if self.penalty is None:
            return super().memory()
        count, n = self.counts[-1], self.problem.n + self.problem.outputs
        rows = min(count, max(n, subsets.ROWS_AT_ONCE))
        size = 8 * (3 * rows * n + 6 * min(count, n) * n)
        scoring = self.problem.scoring_bytes(self.counts, True, True)
        return MemoryEstimate(size, max(1, int(64e6 // (size + scoring))), threaded=True)

    def work(self) -> Work | None:
        return None

    def path(self, source: TableSource) -> Iterator[Snapshot]:
        if self.penalty is None:
            yield from super().path(source)
            return
        table, means = self.problem, None
        if table.has_bias:
            means = source.on_device(table.means[0]), source.on_device(table.means[1])
        rows = subsets.Rows(source.features, source.targets, means)
        by_cholesky = self.trainer.solver == "auto"
        for w, b in subsets.fit_nested(rows, source.order, self.counts, self.penalty, by_cholesky):
            yield Snapshot(torch.cat([math.sqrt(table.n) * w.mT, b.unsqueeze(-1)], -1))
