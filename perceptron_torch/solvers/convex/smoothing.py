"""For a loss that is not convex, or whose kinks are not known: a minimum without a certificate."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..._base import progress
from ...theory.convexity.function import LossFunction
from . import newton
from .objective import Objective, Solution

_WIDTHS = 1e-1, 1e-2, 1e-3, 1e-4  # relative to the labels' size


@dataclass
class _Blurred:
    """The mean of the loss over h ± width, which has no kinks."""

    loss: LossFunction
    width: Tensor

    def slope(self, h: Tensor, y: Tensor) -> Tensor:
        rise = self.loss.value(h + self.width, y) - self.loss.value(h - self.width, y)
        return rise / (2 * self.width)

    def curvature(self, h: Tensor, y: Tensor) -> Tensor:
        rise = self.loss.slope(h + self.width, y) - self.loss.slope(h - self.width, y)
        return rise.clamp(min=0) / (2 * self.width)


def minimise(objective: Objective) -> Solution:
    """From W = 0, under less and less blur."""
    size = objective.y.abs().mean(1, keepdim=True).clamp(min=1e-100)
    weight, steps = None, torch.zeros_like(size[:, 0])
    for width in progress.counted(_WIDTHS):
        blurred = _Blurred(objective.shape.loss, width * size)
        solution = newton.minimise(objective, blurred, weight, max_steps=60)
        weight, steps = solution.weight, steps + solution.steps
    return solution._replace(certified=torch.zeros_like(solution.certified), steps=steps)
