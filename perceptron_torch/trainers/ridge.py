"""Least squares with a penalty on the weights."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .. import _checks
from .._source import Source
from ..activations import Linear
from ..perceptron import Readout, Student
from ..setting import Setting
from ..theory.ridge import optimal_penalty
from . import least_squares
from .base import Fit, Needs, Snapshot, Trainer, batch_needs, require_number
from .data import design_matrix


@dataclass
class Ridge(Trainer):
    """W = (XᵀX + λ)⁻¹Xᵀg⁻¹(y), with X = S/√N and λ = `penalty`.

    The finite-temperature curve of Bös, Kinzel & Opper (eqs. 57 to 60) is exact for this trainer.
    scikit-learn's `alpha` is N·λ. In a curve, `"optimal"` is the theory's best λ at each load.
    """

    penalty: float | Literal["optimal"] = 0.1
    solver: Literal["auto", "pinv"] = "auto"

    def __post_init__(self) -> None:
        _checks.non_negative("penalty", self.penalty, "optimal")
        _checks.one_of("solver", self.solver, *least_squares.SOLVERS)

    def fit(self, student: Student | Readout, inputs: Any, targets: Any) -> Fit:
        least_squares.fit(student, inputs, targets, require_number("penalty", self.penalty))
        return Fit()

    def _penalty_at(self, setting: Setting, alpha: float) -> float:
        return (
            optimal_penalty(setting._labels, alpha) if self.penalty == "optimal" else self.penalty
        )

    @property
    def _teacher_informed(self) -> bool:
        return self.penalty == "optimal"

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        setting._require_inverse()
        if self.penalty == "optimal" and type(setting.student) is not Linear:
            _checks.refuse("penalty", self.penalty, "a number, or a linear student")
        return []

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        return batch_needs(setting, counts, copies=7, squares=8, threaded=True)

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        setting = source.setting
        inputs, answers = source.examples(counts[-1])
        X, t = design_matrix(inputs), source.invert(answers)
        groups = itertools.groupby(
            counts, lambda count: self._penalty_at(setting, count / setting.n)
        )
        for penalty, group in groups:
            weights = least_squares.SOLVERS[self.solver](X, t, list(group), inputs.dtype, penalty)
            for weight in weights.unbind(1):
                yield Snapshot(weight, {"penalty": penalty} if self._teacher_informed else {})
