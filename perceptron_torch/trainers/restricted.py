"""Restricted learning for the piecewise linear student."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from torch import nn

from .. import _checks
from .._source import Source
from ..activations import PiecewiseLinear, probe_fields
from ..perceptron import Student
from ..setting import Setting
from ..theory.restricted import Kept, optimum
from . import least_squares
from .base import Fit, Needs, Snapshot, Trainer, batch_needs, require_number
from .data import Data, design_matrix, set_weight


@dataclass
class Restricted(Trainer):
    """The pseudoinverse on the examples with |y| < `threshold` (Bös, Kinzel & Opper, section V).

    These lie in the student's linear range. In a curve, `"optimal"` is the threshold of the paper's
    Table I, which depends on the teacher; 0.85 is its advice for any tanh teacher. A run that keeps
    no example stays at W = 0. The learning error is that of the linear fit, per kept example.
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

    def _threshold_in(self, setting: Setting) -> float:
        if self.threshold == "optimal":
            return optimum(setting._labels.teacher).threshold
        return self.threshold

    @property
    def _teacher_informed(self) -> bool:
        return self.threshold == "optimal"

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        _gain(setting.student)
        threshold = self._threshold_in(setting)
        if not setting.output_noise and not Kept.of(setting._labels, threshold).share:
            raise _checks.SettingError(
                f"teacher={setting.teacher} has no label below the threshold {threshold:g}: "
                "use a teacher with continuous labels, such as tanh"
            )
        return []

    def _critical_load(self, setting: Setting) -> float:
        return 1 / (Kept.of(setting._labels, self._threshold_in(setting)).share or 1)

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        return batch_needs(setting, counts, copies=8, squares=8, threaded=True)

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        inputs, answers = source.examples(counts[-1])
        X, y, gain = design_matrix(inputs), answers.targets, _gain(source.student)
        threshold = self._threshold_in(source.setting)
        kept = y.abs() < threshold
        weights = least_squares.SOLVERS[self.solver](X, y / gain, counts, inputs.dtype, kept=kept)
        squares = (y.unsqueeze(1) - gain * weights @ X.mT).square_().mul_(kept.unsqueeze(1))
        for load, count in enumerate(counts):
            used = kept[:, :count].sum(1).double()
            metrics = {
                "learning_error": squares[:, load, :count].sum(1) / (2 * used.clamp(min=1)),
                "effective_load": used / source.setting.n,
                "effective_gain": gain * weights[:, load].square().mean(1).sqrt(),
            }
            informed = {"threshold": threshold} if self._teacher_informed else {}
            yield Snapshot(weights[:, load], {**metrics, **informed})


def _gain(student: nn.Module) -> float:
    if not isinstance(student, PiecewiseLinear) or not _is_unchanged(student):
        raise _checks.SettingError(
            f"student={student} does not suit restricted learning: use student=PiecewiseLinear()"
        )
    return student.gain


def _is_unchanged(student: PiecewiseLinear) -> bool:
    fields = probe_fields() / student.gain
    return student(fields).equal(PiecewiseLinear.forward(student, fields))
