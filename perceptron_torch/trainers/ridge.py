"""Least squares with a penalty on the weights."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .. import _checks
from .._fitting import require_number
from ..activations import Linear
from ..perceptron import Readout, Student
from ..problems.isotropic import Isotropic, TeacherSource
from ..procedures import Procedure, Snapshot, procedure_of
from ..quantities import PENALTY
from ..solvers import least_squares
from ..theory.ridge import optimal_penalty
from .base import Fit, Trainer
from .pseudoinverse import fit_fields


@dataclass
class Ridge(Trainer):
    """W = (XᵀX + λ)⁻¹Xᵀg⁻¹(y), with X = S/√N. It fits a `Student` or a `Readout`.

    The finite-temperature curve of Bös, Kinzel & Opper (eqs. 57 to 60) is exact for this trainer.

    Args:
        penalty: λ; scikit-learn's `alpha` is N·λ. In a curve, "optimal" is the theory's best λ at
            each load.
        solver: As for `Pseudoinverse`.

    >>> student = Student(1)
    >>> _ = Ridge(penalty=3).fit(student, [[1]], [2])
    >>> student.weight.item()  # 1·2/(1² + 3)
    0.5
    """

    penalty: float | Literal["optimal"] = 0.1
    solver: Literal["auto", "pinv"] = "auto"

    def __post_init__(self) -> None:
        _checks.non_negative("penalty", self.penalty, "optimal")
        _checks.one_of("solver", self.solver, *least_squares.SOLVERS)

    def fit(self, student: Student | Readout, inputs: Any, targets: Any) -> Fit:
        fit_fields(student, inputs, targets, require_number("penalty", self.penalty))
        return Fit()


@procedure_of(Ridge, Isotropic)
class RidgeProcedure(Procedure[Ridge, Isotropic]):
    copies, gram_matrices, threaded = 7, 8, True

    def prepare(self) -> None:
        self.problem.require_inverse()
        self.teacher_informed = self.trainer.penalty == "optimal"
        if self.teacher_informed and type(self.problem.student) is not Linear:
            _checks.refuse("penalty", "optimal", "a number, or a linear student")

    def penalty_at(self, alpha: float) -> float:
        penalty = self.trainer.penalty
        return optimal_penalty(self.problem.labels, alpha) if penalty == "optimal" else penalty

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        examples, solve = source.training_set, least_squares.SOLVERS[self.trainer.solver]
        X, fields = examples.X, source.target_fields(examples)
        # Loads share their factors only while they share their penalty.
        groups = itertools.groupby(self.counts, lambda count: self.penalty_at(count / source.n))
        for penalty, counts in groups:
            for weight in solve(X, fields, list(counts), examples.inputs.dtype, penalty).unbind(1):
                yield Snapshot(weight, {PENALTY: penalty} if self.teacher_informed else {})
