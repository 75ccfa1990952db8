"""Least squares at all loads of a curve at once."""

import contextlib
import itertools
from collections.abc import Iterator

from torch import Tensor

from ..._base import checks, progress
from ..._base.quantities import PENALTY
from ...activations import Linear
from ...problems.planted import Planted, TeacherSource
from ...solvers.least_squares import nested
from ...solvers.least_squares.leave_one_out import LeaveOneOut
from ...theory.ridge import optimal_penalty
from ...trainers.pseudoinverse import Pseudoinverse
from ...trainers.ridge import LEAVE_ONE_OUT, Ridge, require_examples
from ..base import Method, Snapshot, method_of


@method_of(Pseudoinverse, Planted)
class PseudoinverseMethod(Method[Pseudoinverse, Planted]):
    copies, gram_matrices, threaded = 7, 8, True

    def prepare(self) -> None:
        self.problem.require_inverse()

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        examples, solve = source.training_set, nested.SOLVERS[self.trainer.solver]
        fields = source.target_fields(examples)
        weights = solve(examples.X, fields, self.counts, examples.inputs.dtype)
        yield from map(Snapshot, weights.unbind(1))


@method_of(Ridge, Planted)
class RidgeMethod(Method[Ridge, Planted]):
    copies, gram_matrices, threaded = 7, 8, True

    def prepare(self) -> None:
        self.problem.require_inverse()
        self.teacher_informed = self.trainer.penalty == "optimal"
        if self.teacher_informed and type(self.problem.student) is not Linear:
            checks.refuse("penalty", "optimal", "a number, or a linear student")
        if self.trainer.penalty == LEAVE_ONE_OUT:
            require_examples(self.counts[0], 2)

    def more_bytes(self) -> int:
        """The residuals of several penalties at once."""
        return 8 * 32 * self.counts[-1] if self.trainer.penalty == LEAVE_ONE_OUT else 0

    def penalty_at(self, alpha: float) -> float:
        """The penalty that all runs share, which "leave_one_out" does not have."""
        penalty = self.trainer.penalty
        assert penalty != LEAVE_ONE_OUT
        return optimal_penalty(self.problem.labels, alpha) if penalty == "optimal" else penalty

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        examples, solve = source.training_set, nested.SOLVERS[self.trainer.solver]
        X, fields = examples.X, source.target_fields(examples)
        if self.trainer.penalty == LEAVE_ONE_OUT:
            yield from (_cross_validated(X[:, :count], fields[:, :count]) for count in self.counts)
            return
        # Loads share their factors only while they share their penalty.
        groups = itertools.groupby(self.counts, lambda count: self.penalty_at(count / source.n))
        for penalty, counts in groups:
            with progress.part_of_load() if self.teacher_informed else contextlib.nullcontext():
                weights = solve(X, fields, list(counts), examples.inputs.dtype, penalty)
            for weight in weights.unbind(1):
                yield Snapshot(weight, {PENALTY: penalty} if self.teacher_informed else {})


def _cross_validated(X: Tensor, fields: Tensor) -> Snapshot:
    """At one load of a curve, where the decomposition that finds λ also gives the weights."""
    search = LeaveOneOut(X, fields.unsqueeze(2))
    penalty = search.best_penalty()
    return Snapshot(search.weights(penalty).squeeze(2), {PENALTY: penalty})
