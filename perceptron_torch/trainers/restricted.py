"""Restricted learning for the piecewise linear student."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from torch import nn

from .. import _checks
from .._fitting import Data, require_number, set_weight
from ..activations import PiecewiseLinear, probe_fields
from ..perceptron import Student
from ..problems.isotropic import Isotropic
from ..problems.planted import TeacherSource
from ..procedures import Procedure, Snapshot, Values, procedure_of
from ..quantities import EFFECTIVE_GAIN, EFFECTIVE_LOAD, LEARNING_ERROR, THRESHOLD
from ..solvers import least_squares
from ..theory.restricted import Kept, optimum
from .base import Fit, Trainer


@dataclass
class Restricted(Trainer):
    """The pseudoinverse on the examples with |y| < `threshold` (Bös, Kinzel & Opper, section V).

    These lie in the linear range of the student, which is `PiecewiseLinear`. A run that keeps no
    example stays at W = 0. The learning error is that of the linear fit, per kept example.

    Args:
        threshold: At most 1. In a curve, "optimal" is that of the paper's Table I, which depends
            on the teacher; 0.85 is its advice for any tanh teacher.
        solver: As for `Pseudoinverse`.
    """

    threshold: float | Literal["optimal"] = "optimal"
    solver: Literal["auto", "pinv"] = "auto"

    def __post_init__(self) -> None:
        _checks.positive("threshold", self.threshold, "optimal")
        if self.threshold != "optimal" and self.threshold > 1:
            _checks.refuse("threshold", self.threshold, "at most 1, the student's largest output")
        _checks.one_of("solver", self.solver, *least_squares.SOLVERS)

    def fit(self, student: Student, inputs: Any, targets: Any) -> Fit:
        data = Data.of(student, inputs, targets)
        t = data.targets / _gain(data.activation)
        kept = data.targets.abs() < require_number("threshold", self.threshold)
        X = data.X * kept.unsqueeze(-1)
        set_weight(student, data.solve(X, t * kept), X=X)
        return Fit()


@procedure_of(Restricted, Isotropic)
class RestrictedProcedure(Procedure[Restricted, Isotropic]):
    copies, gram_matrices, threaded = 8, 8, True

    def prepare(self) -> None:
        problem, threshold = self.problem, self.trainer.threshold
        self.gain = _gain(problem.student)
        self.teacher_informed = threshold == "optimal"
        if threshold == "optimal":
            threshold = optimum(problem.teacher_profile).threshold
        self.threshold = threshold
        share = Kept.of(problem.labels, threshold).share
        if not share and not problem.output_noise:
            raise _checks.SettingError(
                f"teacher={problem.teacher} has no label below the threshold {threshold:g}: "
                "use a teacher with continuous labels, such as tanh"
            )
        self.critical_load = 1 / (share or 1)

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        examples, solve = source.training_set, least_squares.SOLVERS[self.trainer.solver]
        X, y, gain = examples.X, examples.targets, self.gain
        kept = y.abs() < self.threshold
        weights = solve(X, y / gain, self.counts, examples.inputs.dtype, kept=kept)
        squares = (y.unsqueeze(1) - gain * weights @ X.mT).square_().mul_(kept.unsqueeze(1))
        for load, count in enumerate(self.counts):
            used = kept[:, :count].sum(1).double()
            metrics: dict[str, Values] = {
                LEARNING_ERROR: squares[:, load, :count].sum(1) / (2 * used.clamp(min=1)),
                EFFECTIVE_LOAD: used / source.n,
                EFFECTIVE_GAIN: gain * weights[:, load].square().mean(1).sqrt(),
            }
            if self.teacher_informed:
                metrics[THRESHOLD] = self.threshold
            yield Snapshot(weights[:, load], metrics)


def _gain(student: nn.Module) -> float:
    if not isinstance(student, PiecewiseLinear) or not _is_unchanged(student):
        raise _checks.SettingError(
            f"student={student} does not suit restricted learning: use student=PiecewiseLinear()"
        )
    return student.gain


def _is_unchanged(student: PiecewiseLinear) -> bool:
    fields = probe_fields() / student.gain
    return student(fields).equal(PiecewiseLinear.forward(student, fields))
