"""Gradient descent that stops short of the minimum."""

from dataclasses import dataclass, field
from typing import Literal

from .._base import checks
from ..solvers.descent.task import Goal
from ._fitting import require_number
from .descent import Descent


@dataclass
class EarlyStopping(Descent):
    """Adaline's descent, ended in each run at E_L ≤ E_min + ε (Bös, Kinzel & Opper, eq. 56).

    It fits a `Student` or a `Readout`, whose E_L is the mean over its outputs.

    Args:
        epsilon: ε. In a curve, "optimal" is the theory's best at each load.
        minimum: E_min. By default the least-squares minimum on the run's examples for a linear
            student, and 0 for others.
        held_out: The share of the examples, spread evenly over the rows, that descent does not
            learn from. A run then also ends once doubling its steps lowers their error by less
            than 1%, so it needs no `minimum`. It keeps the weights of the step at which their
            error was least. With ε = 0 they alone decide.
        step_size: As for `Adaline`. The default takes at most 4% off the excess error, so ε is
            not overshot by more.
        max_steps: As for `Adaline`.
        solver: As for `Adaline`.
        optimizer: As for `Adaline`.

    >>> from perceptron_torch import Student
    >>> student = Student(1)
    >>> fit = EarlyStopping(epsilon=0.02).fit(student, [[1]], [1])
    >>> bool(fit.converged), round(student.weight.item(), 1)  # ½(1 − W)² = ε
    (True, 0.8)
    """

    epsilon: float | Literal["optimal"] = 0.01
    minimum: float | None = None
    step_size: float = field(default=0.02, kw_only=True)
    held_out: float = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.non_negative("epsilon", self.epsilon, "optimal")
        if self.minimum is not None:
            checks.non_negative("minimum", self.minimum)
        if not (checks.is_number(self.held_out) and 0 <= self.held_out < 1):
            checks.refuse("held_out", self.held_out, "a share from 0 to below 1, such as 0.2")
        if self.held_out and self.epsilon == "optimal":
            checks.refuse("epsilon", self.epsilon, "a number, or held_out=0")

    def _goal(self) -> Goal:
        return Goal(require_number("epsilon", self.epsilon), self.minimum, held_out=self.held_out)
