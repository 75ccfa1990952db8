"""For a loss with kinks: Mehrotra's interior-point method.

The loss is a smooth rest plus J·max(h − b, 0) for each jump J of its slope, at b. The slope of that
term is `rise`, between 0 and J, and `room` is J − rise. The distance h − b is `above` − `below`.
All four stay positive, while rise·below and room·above are led to 0 together.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..._base import progress
from ...theory.convexity.section import BESIDE
from .objective import Objective, Solution, line_search

_USUAL_STEPS, _MAX_STEPS = 15, 100
_TO_THE_BOUNDARY = 0.995
_STIFFEST = 1e12  # times the penalty
_ROUNDING = 1e-13  # of the fields; an example so near its kink is on it


class _Kinks(NamedTuple):
    """Each is [runs, P, kinks]."""

    rise: Tensor
    room: Tensor
    below: Tensor
    above: Tensor

    def moved(self, change: "_Kinks", t: Tensor) -> "_Kinks":
        return _Kinks(*(a.addcmul(t[:, None, None], b) for a, b in zip(self, change, strict=True)))

    def longest_step(self, change: "_Kinks") -> Tensor:
        """That keeps all four positive."""
        fall = torch.stack([(-b / a).amax((1, 2)) for a, b in zip(self, change, strict=True)])
        return 1 / fall.amax(0).clamp(min=1e-3)

    def products(self) -> Tensor:
        return self.rise * self.below + self.room * self.above


class _Point:
    """The equations, linearised at the weights W and that state of the kinks."""

    def __init__(
        self, objective: Objective, places: Tensor, is_kink: Tensor, W: Tensor, kinks: _Kinks
    ):
        self.objective, self.places, self.is_kink = objective, places, is_kink
        self.W, self.kinks, self.h = W, kinks, objective.fields(W)
        self.distance = self.h.unsqueeze(2) - places
        self.is_curved = any(section.is_curved for section in objective.shape.sections)
        self.slopes = self.slopes_at(self.h)
        self.gradient = objective.gradient(W, self.slopes)
        # Beside a much stiffer kink, the penalty would be lost in the Hessian's rounding.
        give = objective.input_power[:, None, None] / (_STIFFEST * (objective.penalty or math.inf))
        self.stiffness = is_kink / (kinks.below / kinks.rise + kinks.above / kinks.room + give)
        self.smooth_curvatures = torch.zeros_like(self.h)
        if self.is_curved:
            self.smooth_curvatures = objective.shape.loss.curvature(
                self._beside(self.h), objective.y
            )
        self.curvatures = self.smooth_curvatures + self.stiffness.sum(2)

    def slopes_at(self, h: Tensor) -> Tensor:
        """The loss's own slope, with `rise` in place of each jump's 0 or J."""
        h = self._beside(h)
        instead = torch.where(h.unsqueeze(2) > self.places, -self.kinks.room, self.kinks.rise)
        return self.objective.shape.loss.slope(h, self.objective.y) + (instead * self.is_kink).sum(
            2
        )

    def is_certified(self) -> Tensor:
        size = self.h.abs().amax(1)[:, None, None]
        off = (self.distance.abs() - _ROUNDING * size).clamp(min=0) * self.is_kink
        gap = off * torch.where(self.distance > 0, self.kinks.room, self.kinks.rise)
        return self.objective.is_certified(
            self.W, self.gradient, lambda: self.curvatures, gap.sum((1, 2))
        )

    def step(self) -> tuple[Tensor, _Kinks, Tensor]:
        """The change of the weights and of the kinks, and how far to follow it."""
        kinks, count = self.kinks, 2 * self.is_kink.sum((1, 2))
        self.solve = self.objective.inverse_hessian(self.curvatures)

        def mean_product(kinks: _Kinks) -> Tensor:
            return (kinks.products() * self.is_kink).sum((1, 2)) / count.clamp(min=1)

        _, _, trial = self._newton(0.0, 0.0)
        now = mean_product(kinks)
        hoped = mean_product(kinks.moved(trial, kinks.longest_step(trial).clamp(max=1)))
        # Going far below the certificate's gap would only spoil the Hessian.
        least = self.objective.allowed_gap(self.W, self.smooth_curvatures) / (10 * count)
        goal = (now * (hoped / now) ** 3).maximum(least)
        goal = goal.nan_to_num(0, 0, 0)[:, None, None]
        weights, fields, change = self._newton(
            goal - trial.rise * trial.below, goal - trial.room * trial.above
        )
        t = (_TO_THE_BOUNDARY * kinks.longest_step(change)).clamp(max=1)
        if self.is_curved:
            t = t.minimum(self._trusted_step(weights, fields))
        return weights, change, t

    def _newton(
        self, goal_below: Tensor | float, goal_above: Tensor | float
    ) -> tuple[Tensor, Tensor, _Kinks]:
        """Towards these values of rise·below and of room·above."""
        rise, room, below, above = self.kinks
        pull = self.distance + goal_below / rise - goal_above / room
        slopes = self.slopes + (self.stiffness * pull).sum(2)
        weights = -self.solve(self.objective.gradient(self.W, slopes))
        fields = self.objective.fields(weights)
        more = self.stiffness * (fields.unsqueeze(2) + pull)
        lower = ((goal_below - below * more) / rise - below) * self.is_kink
        higher = ((goal_above + above * more) / room - above) * self.is_kink
        return weights, fields, _Kinks(more, -more, lower, higher)

    def _trusted_step(self, weights: Tensor, fields: Tensor) -> Tensor:
        """Where the step would end if the smooth rest were not taken for a parabola."""
        exact = (self.objective.penalties * weights**2).sum(1)
        exact = exact + (self.stiffness.sum(2) * fields**2).sum(1)
        whole = exact + (self.smooth_curvatures * fields**2).sum(1)

        def derivative(t: Tensor) -> Tensor:
            rise = self.slopes_at(self.h.addcmul(t.unsqueeze(1), fields)) - self.slopes
            return (rise * fields).sum(1) + t * exact - whole

        return line_search(derivative, -whole)

    def _beside(self, h: Tensor) -> Tensor:
        """Moved off any kink that is so near that autograd might take either side."""
        for place in self.places.unbind(2):
            step = BESIDE * place.abs().clamp(min=1)
            h = torch.where((h - place).abs() < step, place + step, h)
        return h


def minimise(objective: Objective) -> Solution:
    places, jumps = objective.shape.kinks(objective.y), objective.shape.jumps(objective.y)
    is_kink = jumps > 0
    half, size = torch.where(is_kink, jumps / 2, 1), places.abs().mean((1, 2), keepdim=True)
    size = torch.where(size > 0, size, 1)
    kinks = _Kinks(half, half, size + places.relu(), size + (-places).relu())
    W, steps = torch.zeros_like(objective.penalties), torch.zeros_like(objective.y[:, 0])
    is_stuck = torch.zeros_like(steps, dtype=torch.bool)

    for step in range(_MAX_STEPS + 1):
        point = _Point(objective, places, is_kink, W, kinks)
        is_separated = objective.is_separated(point.h)
        is_certified = point.is_certified() & ~is_separated
        is_active = ~(is_certified | is_stuck | is_separated)
        if step == _MAX_STEPS or not is_active.any():
            break
        weights, change, t = point.step()
        is_stuck |= is_active & ~(weights.sum(1) + t).isfinite()
        t = torch.where(is_active & ~is_stuck, t, 0)
        W = W.addcmul(t.unsqueeze(1), weights.nan_to_num(0, 0, 0))
        kinks = kinks.moved(_Kinks(*(part.nan_to_num(0, 0, 0) for part in change)), t)
        steps += is_active
        progress.report((step + 1) / max(_USUAL_STEPS, step + 2))
    return Solution(W, is_certified, is_separated, steps, point.slopes)
