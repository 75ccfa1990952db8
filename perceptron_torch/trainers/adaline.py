"""Gradient descent to the minimum of the learning error."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from .. import _checks
from .._source import Source
from ..activations import Linear, require_gradient
from ..perceptron import Student
from ..setting import Setting
from ..theory.descent import MAX_STEPS
from . import descent, least_squares
from .base import Fit, Needs, Snapshot, Trace, Trainer, batch_needs, report, traced_counts
from .data import Data, design_matrix, per_run, set_weight

AUTOGRAD_STEPS = 20_000


@dataclass(kw_only=True)
class Descent(Trainer):
    """What adaline and early stopping share: all but the goal."""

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
        problem = descent.Problem(X, y, data.activation, self.step_size, self._goal(), limit)
        outcome = descent.by_autograd(problem, self._minimum(problem, data.solve), self.optimizer)
        set_weight(student, outcome.weight, X=X)
        fit = report(
            per_run(student, outcome.converged), per_run(student, outcome.steps), "max_steps"
        )
        is_stalled = outcome.converged & descent.is_stalled(problem, outcome.weight, data.solve)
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

    def _at(self, setting: Setting, alpha: float) -> tuple["Descent", dict[str, float]]:
        """This trainer with its settings resolved for one load, and those to record."""
        return self, {}

    @property
    def _given_minimum(self) -> float | None:
        return None

    def _minimum(self, problem: descent.Problem, solve: descent.Solve) -> Tensor | float:
        return 0.0

    def _has_closed_form(self, student: nn.Module) -> bool:
        return (
            self.solver == "auto" and type(student) is Linear and self.optimizer is torch.optim.SGD
        )

    def _step_limit(self, student: nn.Module) -> int:
        return self.max_steps or (MAX_STEPS if self._has_closed_form(student) else AUTOGRAD_STEPS)

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        require_gradient(setting.student)
        return []

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        if self._has_closed_form(setting.student):
            needs = batch_needs(setting, counts, 3, 8, threaded=True, chunk_bytes=32e6)
        else:
            needs = batch_needs(setting, counts, copies=6, squares=8, chunk_bytes=160e6)
        history = 8 * 400 * max(setting.n, min(counts[-1], 100))
        return needs._replace(bytes_per_run=needs.bytes_per_run + history)

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        inputs, answers = source.examples(counts[-1])
        all_X, student = design_matrix(inputs), source.student
        closed = self._has_closed_form(student)
        limit = self._step_limit(student)
        traced_runs = max(0, descent.TRACED_RUNS - source.run_ids.start)

        def solve(X: Tensor, y: Tensor) -> Tensor:
            return least_squares.solve(X, y.unsqueeze(-1), inputs.dtype).squeeze(-1)

        for count in counts:
            trainer, recorded = self._at(source.setting, count / source.setting.n)
            X, y = all_X[:, :count], answers.targets[:, :count]
            traced = traced_runs if count in traced_counts(counts) else 0
            problem = descent.Problem(X, y, student, self.step_size, trainer._goal(), limit, traced)
            if closed:
                assert isinstance(student, Linear)
                outcome = descent.in_closed_form(problem, student.gain, self._given_minimum)
            else:
                minimum = self._minimum(problem, solve)
                outcome = descent.by_autograd(problem, minimum, self.optimizer)
            trace = _trace(source, problem, outcome.trajectory) if traced else None
            metrics: dict[str, Tensor | float] = {"stopping_step": outcome.steps, **recorded}
            yield Snapshot(outcome.weight, metrics, outcome.converged, trace)


@dataclass
class Adaline(Descent):
    """Full-batch descent on E_L from W = 0 (Bös, Kinzel & Opper, eq. 12), in float64.

    It ends once the gradient has shrunk by the factor `tolerance`, or after `max_steps`. The
    `optimizer` gets `lr=step_size` and a loss scaled to curvature 1, so that 1 is a stable step at
    every load and gain. In a curve, `solver="auto"` takes a linear student's steps in closed form.
    """

    tolerance: float = 1e-10

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.between("tolerance", self.tolerance, 1e-14, 1)

    def _goal(self) -> descent.Goal:
        return descent.Goal(tolerance=self.tolerance)


def _trace(source: Source, problem: descent.Problem, trajectory: Tensor) -> Trace:
    X, y = problem.X[: len(trajectory)], problem.y[: len(trajectory), None]
    errors = [
        (y - problem.student(w @ X.mT)).square().mean(-1) / 2 for w in trajectory.split(16, 1)
    ]
    steps = torch.tensor(descent.traced_steps(problem.max_steps))
    return Trace(
        "step", steps, {"learning_error": torch.cat(errors, 1)}, source.measure(trajectory)
    )
