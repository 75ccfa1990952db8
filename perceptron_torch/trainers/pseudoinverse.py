"""The pseudoinverse rule."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import torch

from .._base import checks
from ..networks import Readout, Student
from ..solvers.least_squares import equilibrated, nested
from ._batches import fit_batches
from ._fitting import Data, has_bias, set_weight
from .base import Fit, Trainer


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
        checks.one_of("solver", self.solver, *nested.SOLVERS)

    def fit(self, student: Student | Readout, inputs: Any, targets: Any = None) -> Fit:
        """Set the student's weights from the examples, whatever they were before.

        Args:
            student: Changed in place.
            inputs: [P, N], or [runs, P, N] for a student with runs. Without `targets`, a
                `DataLoader` or any iterable of (inputs, targets) batches, which is read once.
            targets: [P], or [runs, P]; for a `Readout`, [P, outputs].
        """
        return fit_with_penalty(student, inputs, targets, 0.0)


def fit_with_penalty(student: Student | Readout, inputs: Any, targets: Any, penalty: float) -> Fit:
    if targets is None:
        fit_batches(student, inputs, penalty)
    else:
        data = Data.of_either(student, inputs, targets)
        fit_fields(student, data, [penalty] * len(data.inputs))
    return Fit()


def fit_fields(student: Student | Readout, data: Data, penalties: list[float]) -> None:
    """Fit the fields to g⁻¹(targets), with a penalty for each run. A bias is not penalised."""
    X, t = data.X, data.target_fields()
    if has_bias(student):
        # Dividing by √N first would round each column at the size of its offset.
        S, penalty = data.inputs[0], student.n * penalties[0]
        weight, bias = equilibrated.solve_with_bias(S, t[0], data.epsilon, penalty)
        set_weight(student, math.sqrt(student.n) * weight.T, bias, X)
    else:
        runs = zip(X, t, penalties, strict=True)
        weights = [equilibrated.solve(x, y, data.epsilon, penalty).T for x, y, penalty in runs]
        set_weight(student, torch.cat(weights), X=X)
