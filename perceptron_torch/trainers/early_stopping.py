"""Gradient descent that stops short of the minimum."""

import copy
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from .. import _checks
from ..activations import Linear, probe_fields
from ..setting import Setting
from ..theory.descent import optimal_epsilon
from . import descent
from .adaline import Descent
from .base import require_number


@dataclass
class EarlyStopping(Descent):
    """Adaline's descent, ended in each run at E_L ≤ E_min + ε (Bös, Kinzel & Opper, eq. 56).

    E_min is `minimum` if given; else the least-squares minimum on the run's examples for a linear
    student, and 0 for others. In a curve, `epsilon="optimal"` is the theory's best ε at each load.
    The default step takes at most 4% off the excess error, so ε is not overshot by more.
    """

    epsilon: float | Literal["optimal"] = 0.01
    minimum: float | None = None
    step_size: float = field(default=0.02, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.non_negative("epsilon", self.epsilon, "optimal")
        if self.minimum is not None:
            _checks.non_negative("minimum", self.minimum)

    def _goal(self) -> descent.Goal:
        return descent.Goal(epsilon=require_number("epsilon", self.epsilon))

    def _epsilon_at(self, setting: Setting, alpha: float) -> float:
        if self.epsilon == "optimal":
            return float(optimal_epsilon(setting._labels, alpha, self.step_size))
        return self.epsilon

    def _at(self, setting: Setting, alpha: float) -> tuple[Descent, dict[str, float]]:
        epsilon = self._epsilon_at(setting, alpha)
        recorded = {"epsilon": epsilon} if self._teacher_informed else {}
        resolved = copy.copy(self)
        resolved.epsilon = epsilon
        return resolved, recorded

    @property
    def _teacher_informed(self) -> bool:
        return self.epsilon == "optimal"

    @property
    def _given_minimum(self) -> float | None:
        return self.minimum

    def _minimum(self, problem: descent.Problem, solve: descent.Solve) -> Tensor | float:
        if self.minimum is not None or type(problem.student) is not Linear:
            return self.minimum or 0.0
        rest = problem.y.unsqueeze(-1) - problem.X @ solve(problem.X, problem.y).unsqueeze(-1)
        return rest.square().mean((1, 2)) / 2

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        super()._check(setting, counts)
        is_linear = type(setting.student) is Linear
        if self.epsilon == "optimal":
            if not is_linear or self.minimum is not None or self.optimizer is not torch.optim.SGD:
                fix = "a number, or a linear student with the default minimum and optimizer"
                _checks.refuse("epsilon", self.epsilon, fix)
            if self.step_size >= 2:
                descent.diverges(self.step_size)
        if not is_linear and self.minimum is None and not _can_fit(setting, counts[-1]):
            raise _checks.SettingError(
                f"minimum is not set, and student={setting.student} cannot fit every example of "
                f"teacher={setting.teacher} at α = {counts[-1] / setting.n:g}: give the least "
                "learning error as minimum, or use a linear student"
            )
        return []


def _can_fit(setting: Setting, count: int) -> bool:
    """Whether E_min = 0: the rule is realizable, or few enough labels are all in range."""
    if setting._is_realizable:
        return True
    labels, outputs = setting.teacher(probe_fields()), setting.student(1e9 * probe_fields())
    if setting.flip:
        labels = torch.cat([labels, -labels])
    noise = 9 * setting.output_noise
    in_range = outputs.min() <= labels.min() - noise and labels.max() + noise <= outputs.max()
    return count <= setting.n and bool(in_range)
