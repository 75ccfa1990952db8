"""Approximate message passing, which reaches the Bayes curve without seeing the teacher."""

from dataclasses import dataclass
from typing import Any

from .._base import checks
from ..networks import Student
from ..solvers.message_passing import posterior_mean
from ._fitting import Data, check_sign_labels, per_run, set_weight
from .base import Fit, Trainer, report


@dataclass
class MessagePassing(Trainer):
    """The posterior mean of a sign teacher's weights, by generalized approximate message passing.

    It assumes labels ±1, and independent inputs of equal variance. `solvers.message_passing` has
    the equations.

    Args:
        flip: The chance that it assumes for a wrong label.
        tolerance: A run ends once a step moves the direction of W by less.
        max_steps: A run that reaches it is not `converged`.
    """

    flip: float = 0.0
    tolerance: float = 1e-5
    max_steps: int = 500

    def __post_init__(self) -> None:
        checks.assumed_flip(self.flip)
        checks.between("tolerance", self.tolerance, 1e-14, 1)
        checks.whole("max_steps", self.max_steps, 1, 10**6)

    def fit(self, student: Student, inputs: Any, targets: Any) -> Fit:
        data = Data.of(student, inputs, targets)
        check_sign_labels(data.targets)
        weight, steps, converged = posterior_mean(
            data.X, data.targets, self.flip, self.tolerance, self.max_steps
        )
        set_weight(student, weight)
        return report(per_run(student, converged), per_run(student, steps), "max_steps")
