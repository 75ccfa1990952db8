"""The pseudoinverse rule."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .. import _checks
from .._fitting import Data, set_weight
from .._inversion import invert
from ..perceptron import Readout, Student
from ..problems.isotropic import Isotropic, TeacherSource
from ..procedures import Procedure, Snapshot, procedure_of
from ..solvers import any_units, least_squares
from .base import Fit, Trainer

_FOR_A_READOUT = "fit a linear Readout and apply the activation after it, or train it in a loop"


@dataclass
class Pseudoinverse(Trainer):
    """W = X⁺g⁻¹(y), with X = S/√N (Bös, Kinzel & Opper, eq. 11).

    The least-squares fit of the fields with the smallest norm, at any rank, solved in float64.
    It fits a `Student` or a `Readout`.

    Args:
        solver: For a curve. "auto" shares Cholesky factors between the loads; "pinv" decomposes
            each load anew, which is slower and gives the same.

    >>> head = Readout(2, bias=True)
    >>> _ = Pseudoinverse().fit(head, [[0, 0], [1, 0], [0, 1]], [1, 3, 4])
    >>> head.to_linear().weight.detach()
    tensor([[2., 3.]])
    """

    solver: Literal["auto", "pinv"] = "auto"

    def __post_init__(self) -> None:
        _checks.one_of("solver", self.solver, *least_squares.SOLVERS)

    def fit(self, student: Student | Readout, inputs: Any, targets: Any) -> Fit:
        fit_fields(student, inputs, targets)
        return Fit()


@procedure_of(Pseudoinverse, Isotropic)
class PseudoinverseProcedure(Procedure[Pseudoinverse, Isotropic]):
    copies, gram_matrices, threaded = 7, 8, True

    def prepare(self) -> None:
        self.problem.require_inverse()

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        examples, solve = source.training_set, least_squares.SOLVERS[self.trainer.solver]
        fields = source.target_fields(examples)
        weights = solve(examples.X, fields, self.counts, examples.inputs.dtype)
        yield from map(Snapshot, weights.unbind(1))


def fit_fields(student: Student | Readout, inputs: Any, targets: Any, penalty: float = 0.0) -> None:
    """Fit the student's fields to g⁻¹(targets). A readout's bias is not penalised."""
    if not isinstance(student, Readout):
        data = Data.of(student, inputs, targets)
        X = data.X
        set_weight(student, data.solve(X, invert(data.activation, data.targets), penalty), X=X)
        return
    data = Data.of_readout(student, inputs, targets)
    X, t = data.X, invert(data.activation, data.targets, _FOR_A_READOUT)
    if student.bias is None:
        set_weight(student, any_units.solve(X, t, data.epsilon, penalty).T, X=X)
    else:
        # Dividing by √N first would round each column at the size of its offset.
        weight, bias = any_units.solve_with_bias(data.inputs, t, data.epsilon, student.n * penalty)
        set_weight(student, math.sqrt(student.n) * weight.T, bias, X)
