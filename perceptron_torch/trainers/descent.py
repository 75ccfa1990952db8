"""What adaline and early stopping share: all but the goal."""

import functools
import warnings
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor

from .. import _checks
from .._fitting import Data, per_run, set_weight
from ..activations import Linear, require_gradient
from ..perceptron import Student
from ..problems.base import Examples
from ..problems.isotropic import Isotropic, TeacherSource
from ..procedures import Procedure, Snapshot, Trace, Values
from ..quantities import EPSILON, LEARNING_ERROR, STOPPING_STEP
from ..solvers import descent, least_squares
from ..theory.descent import MAX_STEPS
from .base import Fit, Trainer, report

AUTOGRAD_STEPS = 20_000


@dataclass(kw_only=True)
class Descent(Trainer):
    """Full-batch descent on E_L from W = 0, in float64. `Adaline` explains the fields."""

    step_size: float = 1.0
    max_steps: int | None = None
    solver: Literal["auto", "autograd"] = "auto"
    optimizer: descent.MakeOptimizer = torch.optim.SGD

    def __post_init__(self) -> None:
        _checks.positive("step_size", self.step_size)
        if self.max_steps is not None:
            _checks.whole("max_steps", self.max_steps, 1, MAX_STEPS)
        _checks.one_of("solver", self.solver, "auto", "autograd")
        # L-BFGS would search along one line for all runs together.
        if not callable(self.optimizer) or self.optimizer is torch.optim.LBFGS:
            _checks.refuse(
                "optimizer", self.optimizer, "an elementwise one such as torch.optim.SGD"
            )

    def fit(self, student: Student, inputs: Any, targets: Any) -> Fit:
        data = Data.of(student, inputs, targets)
        require_gradient(data.activation, data.inputs.device)
        limit = self.max_steps or AUTOGRAD_STEPS
        X, y = data.X, data.targets
        task = descent.Task(X, y, data.activation, self.step_size, self._goal(), limit)
        outcome = descent.by_autograd(task, data.solve, self.optimizer)
        set_weight(student, outcome.weight, X=X)
        fit = report(
            per_run(student, outcome.converged), per_run(student, outcome.steps), "max_steps"
        )
        is_stalled = outcome.converged & descent.is_stalled(task, outcome.weight, data.solve)
        if is_stalled.any():
            warnings.warn(
                f"{int(is_stalled.sum())} of {len(X)} runs stalled far from the minimum, as the "
                "columns differ in size or nearly depend on each other: standardise them, or use "
                "Pseudoinverse",
                RuntimeWarning,
                stacklevel=2,
            )
        return Fit(per_run(student, outcome.converged & ~is_stalled), fit.steps)

    def _goal(self) -> descent.Goal:
        raise NotImplementedError


DescentT = TypeVar("DescentT", bound=Descent)


class DescentProcedure(Procedure[DescentT, Isotropic]):
    """A subclass gives the goal."""

    gram_matrices, traced_runs = 8, 10

    def prepare(self) -> None:
        trainer, student = self.trainer, self.problem.student
        require_gradient(student)
        is_plain = trainer.solver == "auto" and trainer.optimizer is torch.optim.SGD
        self.has_closed_form = is_plain and type(student) is Linear
        if self.has_closed_form:
            self.step_limit = trainer.max_steps or MAX_STEPS
            self.copies, self.chunk_bytes, self.threaded = 3, 32e6, True
        else:
            self.step_limit = trainer.max_steps or AUTOGRAD_STEPS
            self.chunk_bytes = 160e6

    def goal_at(self, alpha: float) -> descent.Goal:
        raise NotImplementedError

    def more_bytes(self) -> int:
        """The weights of a block of steps, and of the traced ones."""
        return 8 * 400 * max(self.problem.n, min(self.counts[-1], 100))

    def learn(self, examples: Examples, source: TeacherSource) -> Snapshot:
        trainer, student = self.trainer, source.student
        goal = self.goal_at(examples.count / source.n)
        X, y = examples.X, examples.targets
        task = descent.Task(X, y, student, trainer.step_size, goal, self.step_limit)

        def solve(X: Tensor, y: Tensor) -> Tensor:
            return least_squares.solve(X, y.unsqueeze(-1), examples.inputs.dtype).squeeze(-1)

        if self.has_closed_form:
            assert isinstance(student, Linear)
            outcome = descent.in_closed_form(task, student.gain)
        else:
            outcome = descent.by_autograd(task, solve, trainer.optimizer)
        metrics: dict[str, Values] = {STOPPING_STEP: outcome.steps}
        if self.teacher_informed and goal.epsilon is not None:
            metrics[EPSILON] = goal.epsilon
        trace = functools.partial(self._trace, source, task, outcome)
        return Snapshot(outcome.weight, metrics, outcome.converged, trace)

    def _trace(
        self, source: TeacherSource, task: descent.Task, outcome: descent.Outcome, runs: int
    ) -> Trace:
        weights, X, y = outcome.trajectory(runs), task.X[:runs], task.y[:runs, None]
        errors = [(y - task.student(w @ X.mT)).square().mean(-1) / 2 for w in weights.split(16, 1)]
        metrics: dict[str, Values] = {LEARNING_ERROR: torch.cat(errors, 1)}
        metrics |= source.errors_along(weights)
        return Trace("step", torch.tensor(descent.traced_steps(task.max_steps)), metrics)
