"""Gradient descent that stops short of the minimum."""

from dataclasses import dataclass, field
from typing import Literal

import torch

from .. import _checks
from .._fitting import require_number
from ..activations import Linear, probe_fields
from ..problems.planted import Planted
from ..procedures import procedure_of
from ..solvers import held_out
from ..solvers.descent import Goal, diverges
from ..theory.descent import optimal_epsilon
from .descent import Descent, DescentProcedure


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
        _checks.non_negative("epsilon", self.epsilon, "optimal")
        if self.minimum is not None:
            _checks.non_negative("minimum", self.minimum)
        if not (_checks.is_number(self.held_out) and 0 <= self.held_out < 1):
            _checks.refuse("held_out", self.held_out, "a share from 0 to below 1, such as 0.2")
        if self.held_out and self.epsilon == "optimal":
            _checks.refuse("epsilon", self.epsilon, "a number, or held_out=0")

    def _goal(self) -> Goal:
        return Goal(require_number("epsilon", self.epsilon), self.minimum, held_out=self.held_out)


@procedure_of(EarlyStopping, Planted)
class EarlyStoppingProcedure(DescentProcedure[EarlyStopping]):
    def prepare(self) -> None:
        self.held_out = self.trainer.held_out
        super().prepare()
        trainer, problem = self.trainer, self.problem
        is_linear = type(problem.student) is Linear
        self.teacher_informed = trainer.epsilon == "optimal"
        if self.teacher_informed:
            if not (is_linear and trainer.minimum is None and trainer.optimizer is torch.optim.SGD):
                fix = "a number, or a linear student with the default minimum and optimizer"
                _checks.refuse("epsilon", trainer.epsilon, fix)
            if trainer.step_size >= 2:
                diverges(trainer.step_size)
        if self.held_out:
            held_out.require_examples(self.counts[0], self.held_out)
        elif not is_linear and trainer.minimum is None and not _can_fit(problem, self.counts[-1]):
            raise _checks.SettingError(
                f"minimum is not set, and student={problem.student} cannot fit every example of "
                f"teacher={problem.teacher} at α = {self.counts[-1] / problem.n:g}: stop on "
                "held-out examples with held_out=0.2, give the least learning error as minimum, or "
                "use a linear student"
            )

    def epsilon_at(self, alpha: float) -> float:
        if self.trainer.epsilon == "optimal":
            return float(optimal_epsilon(self.problem.labels, alpha, self.trainer.step_size))
        return self.trainer.epsilon

    def goal_at(self, alpha: float) -> Goal:
        return Goal(self.epsilon_at(alpha), self.trainer.minimum, held_out=self.held_out)


def _can_fit(problem: Planted, count: int) -> bool:
    """Whether E_min = 0: the rule is realizable, or few enough labels are all in range."""
    if problem.is_realizable:
        return True
    labels, outputs = problem.teacher(probe_fields()), problem.student(1e9 * probe_fields())
    if problem.flip:
        labels = torch.cat([labels, -labels])
    noise = 9 * problem.output_noise
    in_range = outputs.min() <= labels.min() - noise and labels.max() + noise <= outputs.max()
    return count <= problem.n and bool(in_range)
