"""The pseudoinverse rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .. import _checks
from .._source import Source
from ..perceptron import Readout, Student
from ..setting import Setting
from . import least_squares
from .base import Fit, Needs, Snapshot, Trainer, batch_needs
from .data import design_matrix


@dataclass
class Pseudoinverse(Trainer):
    """W = X⁺g⁻¹(y), with X = S/√N (Bös, Kinzel & Opper, eq. 11).

    The least-squares fit of the fields with the smallest norm, at any rank, solved in float64.
    In a curve, `solver="auto"` shares Cholesky factors between the loads; `"pinv"` does not.
    """

    solver: Literal["auto", "pinv"] = "auto"

    def __post_init__(self) -> None:
        _checks.one_of("solver", self.solver, *least_squares.SOLVERS)

    def fit(self, student: Student | Readout, inputs: Any, targets: Any) -> Fit:
        least_squares.fit(student, inputs, targets)
        return Fit()

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        setting._require_inverse()
        return []

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        return batch_needs(setting, counts, copies=7, squares=8, threaded=True)

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        inputs, answers = source.examples(counts[-1])
        solver = least_squares.SOLVERS[self.solver]
        weights = solver(design_matrix(inputs), source.invert(answers), counts, inputs.dtype)
        yield from map(Snapshot, weights.unbind(1))
