"""Descent at each load, with its trace along the step."""

import functools
import math
import statistics
from typing import TypeVar

import torch
from torch import Tensor

from ..._base import checks
from ..._base.quantities import EPSILON, LEARNING_ERROR, STOPPING_STEP
from ...activations import Linear, probe_fields, require_gradient
from ...problems import Examples, Planted, TeacherSource
from ...solvers.descent import held_out
from ...solvers.descent.closed_form import GramModes, in_closed_form
from ...solvers.descent.task import Goal, Outcome, Task, diverges, traced_steps
from ...solvers.least_squares import nested
from ...trainers import Adaline, EarlyStopping
from ...trainers.descent import CLOSED_FORM, NEWTON, Descent, choose_solver, descend, step_limit
from ..base import MemoryEstimate, Method, Snapshot, Trace, Values, Work, method_of

DescentT = TypeVar("DescentT", bound=Descent)


class DescentMethod(Method[DescentT, Planted]):
    """A subclass gives the goal."""

    traced_runs = 10

    def prepare(self) -> None:
        require_gradient(self.problem.student)
        self.solver = choose_solver(self.trainer, self.problem.student)
        self.step_limit = step_limit(self.trainer, self.solver)
        if self.solver == NEWTON:
            self.notes.append(
                "stopping_step and the traces count Newton steps, except in runs that find no "
                "isolated minimum. For plain descent in every run, set the trainer's max_steps."
            )

    def goal_at(self, alpha: float) -> Goal:
        raise NotImplementedError

    def memory(self) -> MemoryEstimate:
        count, held_out = self.counts[-1], getattr(self.trainer, "held_out", 0)
        # The weights of a block of steps and of the traced ones, and the fields on held-out rows.
        numbers = 400 * max(self.problem.n, min(count, 100)) + 128 * math.ceil(held_out * count)
        if self.solver == CLOSED_FORM:
            return self.holding(3, 8, numbers, chunk_bytes=32e6, threaded=True)
        return self.holding(6, 8, numbers, chunk_bytes=160e6)

    def work(self) -> Work | None:
        if self.solver in (CLOSED_FORM, NEWTON):
            return None
        per_run = 3e-10 * self.problem.n * statistics.mean(self.counts)
        return Work(len(self.counts) * self.step_limit, per_run, 1e-4)

    def learn(self, examples: Examples, source: TeacherSource) -> Snapshot:
        trainer, student = self.trainer, source.student
        goal = self.goal_at(examples.count / source.n)
        X, y = examples.X, examples.targets
        task = Task(X, y.unsqueeze(1), student, trainer.step_size, goal, self.step_limit)

        def solve(X: Tensor, t: Tensor) -> Tensor:
            return nested.solve(X, t, examples.inputs.dtype)

        if self.solver == CLOSED_FORM:
            assert isinstance(student, Linear)
            outcome = in_closed_form(task, student.gain, GramModes(X, y), goal.minimum)
        else:
            outcome = descend(trainer, self.solver, solve, 0, task)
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
    def goal_at(self, alpha: float) -> Goal:
        return Goal(tolerance=self.trainer.tolerance)


@method_of(EarlyStopping, Planted)
class EarlyStoppingMethod(DescentMethod[EarlyStopping]):
    def prepare(self) -> None:
        super().prepare()
        trainer, problem = self.trainer, self.problem
        is_linear = type(problem.student) is Linear
        self.teacher_informed = trainer.epsilon == "optimal"
        self.epsilon_at = functools.cache(self._epsilon_at)  # every chunk asks again
        if self.teacher_informed:
            problem.require_optimum("epsilon", trainer.step_size)
            if not (is_linear and trainer.minimum is None and trainer.optimizer is torch.optim.SGD):
                fix = "a number, or a linear student with the default minimum and optimizer"
                checks.refuse("epsilon", trainer.epsilon, fix)
            if trainer.step_size >= 2:
                diverges(trainer.step_size)
        if trainer.held_out:
            held_out.require_examples(self.counts[0], trainer.held_out)
        elif not is_linear and trainer.minimum is None and not _can_fit(problem, self.counts[-1]):
            raise checks.SettingError(
                f"minimum is not set, and student={problem.student} cannot fit every example of "
                f"teacher={problem.teacher} at α = {self.counts[-1] / problem.n:g}: stop on "
                "held-out examples with held_out=0.2, give the least learning error as minimum, or "
                "use a linear student"
            )

    def _epsilon_at(self, alpha: float) -> float:
        if self.trainer.epsilon == "optimal":
            return self.problem.optimal_epsilon(alpha, self.trainer.step_size)
        return self.trainer.epsilon

    def goal_at(self, alpha: float) -> Goal:
        return Goal(self.epsilon_at(alpha), self.trainer.minimum, held_out=self.trainer.held_out)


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
