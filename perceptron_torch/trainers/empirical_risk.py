"""The minimum of any convex loss, with a penalty on the weights."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from .. import _checks
from .._fitting import Data, has_bias, per_run, require_number, set_weight
from ..convexity.function import LossFunction
from ..convexity.shapes import Shape, shape_of
from ..losses import Logistic, Loss
from ..perceptron import Readout, Student
from ..solvers.convex import minimise
from ..solvers.convex.objective import Solution
from .base import Fit, Trainer

SEPARABLE = "the examples are separable, so without a penalty there is no minimiser, or no single one"


@dataclass
class EmpiricalRisk(Trainer):
    """The W of least Σℓ(h, y) + ½λ|W|², for the fields h = W·S/√N.

    The loss sees the field; the student's activation is applied only after. A run is `converged`
    once the duality gap proves its weights to be within 1e-6 of their length from the exact ones.

    Args:
        loss: One of `losses`, or any elementwise function `loss(field, label)` in torch that is
            convex in the field.
        penalty: λ; scikit-learn's `C` is 1/(Nλ). In a curve, "optimal" is the λ at which the
            theory's leading error is least, at each load.

    >>> from perceptron_torch.losses import Hinge
    >>> student = Student(1)
    >>> _ = EmpiricalRisk(Hinge(), penalty=0.1).fit(student, [[2], [-4]], [1, -1])
    >>> round(student.weight.item(), 5)  # the nearer example gets the margin 1
    0.5
    """

    loss: Loss = field(default_factory=Logistic)
    penalty: float | Literal["optimal"] = 0.1

    def __post_init__(self) -> None:
        LossFunction(self.loss)
        _checks.non_negative("penalty", self.penalty, "optimal")

    def fit(self, student: Student | Readout, inputs: Any, targets: Any) -> Fit:
        """Set the student's weights from the examples, whatever they were before.

        Args:
            student: Changed in place. A readout's outputs each learn by themselves, and its bias
                is not penalised.
            inputs: [P, N], or [runs, P, N] for a student with runs.
            targets: [P], or [runs, P]; for a `Readout`, [P, outputs]. For one class against the
                rest under a loss of yh, each column holds +1 and −1.
        """
        penalty = require_number("penalty", self.penalty)
        data = Data.of_either(student, inputs, targets)
        shape = checked_shape(self.loss, data.targets)
        solution = minimise_each(shape, data.X, data.targets, penalty, has_bias(student))
        if solution.is_separated.any():
            raise _checks.SettingError(f"penalty=0 is not allowed: {SEPARABLE}; use one above 0")
        fit = hand_over(student, data, solution)
        if not solution.certified.all():
            cause = shape.obstacle or "standardise the examples, or raise the penalty"
            message = f"the weights are not certified to be the one minimum: {cause}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return fit


def checked_shape(loss: Loss, labels: Tensor) -> Shape:
    shape = shape_of(LossFunction(loss), labels)
    shape.require_domain(labels)
    return shape


def minimise_each(shape: Shape, X: Tensor, y: Tensor, penalty: float, with_bias: bool) -> Solution:
    """For y [runs, P] or [runs, P, outputs]. Every part of the solution is [runs, outputs, ...]."""
    columns = y.reshape(*X.shape[:2], -1).unbind(2)
    if with_bias and not all(shape.bounds_the_bias(column) for column in columns):
        raise _checks.SettingError(
            "targets of one output are all of one class, so no bias is the best: give examples "
            "of both, or leave that output out"
        )
    solutions = [minimise(shape, X, column, penalty, with_bias) for column in columns]
    return Solution(*(torch.stack(parts, 1) for parts in zip(*solutions, strict=True)))


def hand_over(student: Student | Readout, data: Data, solution: Solution) -> Fit:
    weight = solution.weight
    bias = weight[0, :, -1] if has_bias(student) else None
    set_weight(student, weight[..., : student.n], bias, data.X)
    return Fit(per_run(student, solution.certified.all(1)), per_run(student, solution.steps.amax(1)))
