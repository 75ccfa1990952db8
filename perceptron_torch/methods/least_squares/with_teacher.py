"""Least squares at all loads of a curve at once."""

import itertools
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from ..._base import checks, progress
from ..._base.quantities import PENALTY
from ...activations import Linear
from ...problems.planted import Planted, TeacherSource
from ...solvers.least_squares import nested
from ...solvers.least_squares.leave_one_out import LeaveOneOut
from ...trainers.pseudoinverse import Pseudoinverse
from ...trainers.ridge import LEAVE_ONE_OUT, Ridge, require_examples
from ..base import MemoryEstimate, Method, Snapshot, method_of


@method_of(Pseudoinverse, Planted)
@method_of(Ridge, Planted)
class LeastSquares(Method[Any, Planted]):
    """The pseudoinverse is ridge without a penalty."""

    def prepare(self) -> None:
        self.penalty = self.trainer.penalty if isinstance(self.trainer, Ridge) else 0.0
        self.teacher_informed = self.penalty == "optimal"
        if self.teacher_informed:
            self.problem.require_optimum("penalty")
        self.problem.require_inverse()
        if self.teacher_informed and type(self.problem.student) is not Linear:
            checks.refuse("penalty", "optimal", "a number, or a linear student")
        if self.penalty == LEAVE_ONE_OUT:
            require_examples(self.counts[0], 2)

    def memory(self) -> MemoryEstimate:
        residuals = 32 * self.counts[-1] * (self.penalty == LEAVE_ONE_OUT)  # of several penalties
        return self.holding(copies=7, gram_matrices=8, numbers=residuals, threaded=True)

    def penalty_at(self, alpha: float) -> float:
        """The penalty that all runs share, which "leave_one_out" does not have."""
        return self.problem.optimal_penalty(alpha) if self.teacher_informed else float(self.penalty)

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        examples, solve = source.training_set, nested.SOLVERS[self.trainer.solver]
        X, fields = examples.X, source.target_fields(examples)
        if self.penalty == LEAVE_ONE_OUT:
            for count in progress.counted(self.counts, self.counts):
                yield _cross_validated(X[:, :count], fields[:, :count])
            return
        # Loads share their factors only while they share their penalty.
        groups = itertools.groupby(self.counts, lambda count: self.penalty_at(count / source.n))
        for penalty, counts in progress.counted([(key, list(group)) for key, group in groups]):
            for weight in solve(X, fields, counts, examples.inputs.dtype, penalty).unbind(1):
                yield Snapshot(weight, {PENALTY: penalty} if self.teacher_informed else {})


def _cross_validated(X: Tensor, fields: Tensor) -> Snapshot:
    """At one load of a curve, where the decomposition that finds λ also gives the weights."""
    search = LeaveOneOut(X, fields.unsqueeze(2))
    penalty = search.best_penalty()
    return Snapshot(search.weights(penalty).squeeze(2), {PENALTY: penalty})
