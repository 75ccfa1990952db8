"""What adaline and early stopping share: all but the goal."""

import functools
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from .._base import checks
from ..activations import Linear
from ..networks.perceptron import Readout, Student
from ..solvers.descent import analytic_gradient, autograd, loop, multistep, newton, stalls
from ..solvers.descent.closed_form import in_closed_form
from ..solvers.descent.modes import SingularModes
from ..solvers.descent.task import Goal, Outcome, Solve, Task, least_error
from ..solvers.least_squares import equilibrated
from ..theory.descent import MAX_STEPS
from ._coordinates import Coordinates
from ._fitting import Data, per_run
from .base import Fit, Trainer, report

DEFAULT_MAX_STEPS = 20_000  # where the steps have no closed form
TIGHT_TOLERANCE = 1e-8  # from here down, descent counts as having reached the minimum


@dataclass(kw_only=True)
class Descent(Trainer):
    """Full-batch descent on E_L from W = 0, in float64. `Adaline` explains the fields."""

    step_size: float = 1.0
    max_steps: int | None = None
    solver: Literal["auto", "autograd"] = "auto"
    optimizer: autograd.MakeOptimizer = torch.optim.SGD

    def __post_init__(self) -> None:
        checks.positive("step_size", self.step_size)
        if self.max_steps is not None:
            checks.whole("max_steps", self.max_steps, 1, MAX_STEPS)
        checks.one_of("solver", self.solver, "auto", "autograd")
        # L-BFGS would search along one line for all runs together.
        if not callable(self.optimizer) or self.optimizer is torch.optim.LBFGS:
            checks.refuse("optimizer", self.optimizer, "an elementwise one such as torch.optim.SGD")

    def fit(self, student: Student | Readout, inputs: Any, targets: Any = None) -> Fit:
        if targets is None:
            raise checks.SettingError(
                "descent needs all examples at once: give inputs and targets, or use Ridge for "
                "batches"
            )
        data, goal = Data.of_either(student, inputs, targets), self._goal()
        space = Coordinates(student, data, goal.held_out)
        is_closed = _has_closed_form(self, space.activation, goal.held_out)
        limit = self.max_steps or (MAX_STEPS if is_closed else DEFAULT_MAX_STEPS)
        task = Task(space.X, space.y, space.activation, self.step_size, goal, limit)
        if is_closed:
            outcome = self._in_closed_form(task, space)
        else:
            outcome = self._by_the_best_steps(task, space)
        if goal.held_out and stalls.has_unequal_columns(task):
            outcome = stalls.better_of_two_units(
                task, outcome, lambda t: self._by_the_best_steps(t, space)
            )
        space.hand_over(outcome.weight)
        is_stalled = outcome.converged & stalls.is_stalled(task, outcome, space.solve)
        if limit == MAX_STEPS:  # no higher limit is allowed, so the usual advice would not help
            is_stalled |= ~outcome.converged
        steps = per_run(student, outcome.steps)
        report(outcome.converged | is_stalled, steps, "max_steps")
        if is_stalled.any():
            unless = "" if goal.minimum is None else "; or raise minimum, if no weights reach it"
            warnings.warn(
                f"{int(is_stalled.sum())} of {len(task.X)} runs stalled far from the minimum, as "
                "the columns differ in size or nearly depend on each other: standardise them, or "
                f"use Pseudoinverse{unless}",
                RuntimeWarning,
                stacklevel=2,
            )
        if goal.epsilon is not None and not outcome.steps.any():
            warnings.warn(
                f"descent stopped at step 0, having learnt nothing: epsilon={goal.epsilon:g} is in "
                "the squared units of the labels, averaged over the outputs; lower it",
                RuntimeWarning,
                stacklevel=2,
            )
        return Fit(per_run(student, outcome.converged & ~is_stalled), steps)

    def _in_closed_form(self, task: Task, space: Coordinates) -> Outcome:
        """For columns in any units, of which a spectrum may miss some or invent others."""
        assert isinstance(task.student, Linear)
        rank = None
        if self.max_steps is None:  # 2⁴⁰ steps would go on to fit the rounding of the inputs
            ranks = [equilibrated.rank(X, space.epsilon) for X in task.X]
            rank = torch.tensor(ranks, device=task.X.device)
        modes = SingularModes(task.X, task.y, rank)
        minimum = least_error(task, space.solve)
        if isinstance(minimum, Tensor):
            # Where the two agree but for rounding, that must not put a small ε out of reach.
            rounding = 4 * space.precision * task.y.square().mean((1, 2)).sqrt()
            is_same = (minimum[:, 0].sqrt() - modes.least_error.sqrt()).abs() <= rounding
            minimum = torch.where(is_same, modes.least_error, minimum[:, 0])
        return in_closed_form(task, task.student.gain, modes, minimum)

    def _by_the_best_steps(self, task: Task, space: Coordinates) -> Outcome:
        descend = functools.partial(_step_by_step, self, space.solve)
        if task.y.shape[1] == 1 and wants_newton(self, task.goal, task.student, task.X.device):
            return newton.minimise(task, descend, space.precision)
        return descend(task)

    def _goal(self) -> Goal:
        raise NotImplementedError


def _allows_shortcuts(trainer: Descent) -> bool:
    return trainer.solver == "auto" and trainer.optimizer is torch.optim.SGD


def _has_closed_form(trainer: Descent, student: nn.Module, held_out: float) -> bool:
    return _allows_shortcuts(trainer) and type(student) is Linear and not held_out


def wants_newton(
    trainer: Descent, goal: Goal, student: nn.Module, device: torch.device | str = "cpu"
) -> bool:
    """Whether only the minimum is asked for, and nothing that depends on the way there."""
    has_own_path = trainer.max_steps is not None or trainer.step_size != 1
    stops_short = goal.epsilon is not None or goal.tolerance > TIGHT_TOLERANCE
    if has_own_path or stops_short or not _allows_shortcuts(trainer):
        return False
    if checks.overrides(trainer, Descent, "fit"):  # no run records how a user's own fit went
        return False
    return type(student) is not Linear and newton.suits(student, device)


def _step_by_step(trainer: Descent, solve: Solve, task: Task) -> Outcome:
    def stepper(task: Task) -> loop.Stepper:
        if not _allows_shortcuts(trainer):
            return autograd.Autograd(task, trainer.optimizer)
        return (
            multistep.AdamsMultistep
            if multistep.suits(task.student)
            else analytic_gradient.AnalyticGradient
        )(task)

    return loop.descend(task, solve, stepper)
