"""Descent at each load, with its trace along the step."""

import functools
import math
from typing import TypeVar

import torch
from torch import Tensor

from ..._base import checks
from ..._base.quantities import EPSILON, LEARNING_ERROR, STOPPING_STEP
from ...activations import Linear, probe_fields, require_gradient
from ...problems.base import Examples
from ...problems.planted import Planted, TeacherSource
from ...results.info import NEWTON
from ...solvers.descent import held_out, newton
from ...solvers.descent.closed_form import in_closed_form
from ...solvers.descent.modes import Spectrum
from ...solvers.descent.task import Goal, Outcome, Task, diverges, traced_steps
from ...solvers.least_squares import nested
from ...theory.descent import MAX_STEPS, optimal_epsilon
from ...trainers.adaline import Adaline
from ...trainers.descent import (
    DEFAULT_MAX_STEPS,
    Descent,
    _has_closed_form,
    _step_by_step,
    wants_newton,
)
from ...trainers.early_stopping import EarlyStopping
from ..base import Circumstances, Method, Snapshot, Trace, Values, method_of

DescentT = TypeVar("DescentT", bound=Descent)


class DescentMethod(Method[DescentT, Planted]):
    """A subclass gives the goal."""

    gram_matrices, traced_runs = 8, 10
    held_out = 0.0  # the share of the examples that only say when to stop

    def prepare(self) -> None:
        trainer, student = self.trainer, self.problem.student
        require_gradient(student)
        self.has_closed_form = _has_closed_form(trainer, student, self.held_out)
        if self.has_closed_form:
            self.step_limit = trainer.max_steps or MAX_STEPS
            self.copies, self.chunk_bytes, self.threaded = 3, 32e6, True
        else:
            self.step_limit = trainer.max_steps or DEFAULT_MAX_STEPS
            self.chunk_bytes = 160e6

    def goal_at(self, alpha: float) -> Goal:
        raise NotImplementedError

    def more_bytes(self) -> int:
        """The weights of a block of steps, and of the traced ones."""
        watched = 128 * math.ceil(self.held_out * self.counts[-1])  # its fields on held-out rows
        return 8 * (400 * max(self.problem.n, min(self.counts[-1], 100)) + watched)

    def learn(self, examples: Examples, source: TeacherSource) -> Snapshot:
        trainer, student = self.trainer, source.student
        goal = self.goal_at(examples.count / source.n)
        X, y = examples.X, examples.targets
        task = Task(X, y.unsqueeze(1), student, trainer.step_size, goal, self.step_limit)

        def solve(X: Tensor, t: Tensor) -> Tensor:
            return nested.solve(X, t, examples.inputs.dtype)

        if self.has_closed_form:
            assert isinstance(student, Linear)
            outcome = in_closed_form(task, student.gain, Spectrum(X, y), goal.minimum)
        else:
            descend = functools.partial(_step_by_step, trainer, solve)
            outcome = newton.minimise(task, descend) if self.solver == NEWTON else descend(task)
        metrics: dict[str, Values] = {STOPPING_STEP: outcome.steps}
        if self.teacher_informed and goal.epsilon is not None:
            metrics[EPSILON] = goal.epsilon
        trace = functools.partial(self._trace, source, task, outcome)
        return Snapshot(outcome.weight, metrics, outcome.converged, trace)

    def _trace(self, source: TeacherSource, task: Task, outcome: Outcome, runs: int) -> Trace:
        weights, X, y = outcome.trajectory(runs), task.X[:runs], task.y[:runs]
        errors = [(y - task.student(w @ X.mT)).square().mean(-1) / 2 for w in weights.split(16, 1)]
        metrics: dict[str, Values] = {LEARNING_ERROR: torch.cat(errors, 1)}
        metrics |= source.errors_along(weights)
        return Trace("step", torch.tensor(traced_steps(task.max_steps)), metrics)


@method_of(Adaline, Planted)
class AdalineMethod(DescentMethod[Adaline]):
    def choose_method(self, circumstances: Circumstances) -> None:
        super().choose_method(circumstances)
        if wants_newton(self.trainer, self.goal_at(0), self.problem.student):
            self.solver = NEWTON
            self.notes.append(
                "stopping_step and the traces count Newton steps, except in runs that find no "
                "isolated minimum. For plain descent in every run, set the trainer's max_steps."
            )

    def goal_at(self, alpha: float) -> Goal:
        return Goal(tolerance=self.trainer.tolerance)


@method_of(EarlyStopping, Planted)
class EarlyStoppingMethod(DescentMethod[EarlyStopping]):
    def prepare(self) -> None:
        self.held_out = self.trainer.held_out
        super().prepare()
        trainer, problem = self.trainer, self.problem
        is_linear = type(problem.student) is Linear
        self.teacher_informed = trainer.epsilon == "optimal"
        if self.teacher_informed:
            if not (is_linear and trainer.minimum is None and trainer.optimizer is torch.optim.SGD):
                fix = "a number, or a linear student with the default minimum and optimizer"
                checks.refuse("epsilon", trainer.epsilon, fix)
            if trainer.step_size >= 2:
                diverges(trainer.step_size)
        if self.held_out:
            held_out.require_examples(self.counts[0], self.held_out)
        elif not is_linear and trainer.minimum is None and not _can_fit(problem, self.counts[-1]):
            raise checks.SettingError(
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
