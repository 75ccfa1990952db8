"""The shortest W with yh ≥ 1 for every example, which is that of maximal stability."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...losses import Hinge
from ...theory.convexity.function import LossFunction
from ...theory.convexity.shapes import shape_of
from . import minimise
from .objective import Solution

# Below some penalty, the hinge's minimum is the hard margin's. That penalty is about κ².
_PENALTY = 1e-8  # of the inputs' mean square
_SHORTFALL = 1e-4  # a margin further below 1 is not the solver's error


class HardMargin(NamedTuple):
    solution: Solution  # certified only where the examples are separable
    is_separable: Tensor  # [runs]
    stability: Tensor  # [runs]: κ = min yh·√N/|W|
    support: Tensor  # [runs]: the share of examples at yh = 1


def widest_margin(X: Tensor, y: Tensor, has_bias: bool) -> HardMargin:
    """For X [runs, P, N] and y = ±1 [runs, P]. Where there is none, the hinge's minimum."""
    n, centred = X.shape[2], X - X.mean(1, keepdim=True) * has_bias
    size = centred.square().sum(2).mean(1).sqrt()[:, None]
    size = torch.where(size > 0, size, 1)
    hinge = shape_of(LossFunction(Hinge()), y)
    solution = minimise(hinge, X / size.unsqueeze(2), y, _PENALTY, has_bias)
    weight, bias = solution.weight[:, :n] / size, solution.weight[:, n:]
    margins = y * ((X @ weight.unsqueeze(2)).squeeze(2) + bias.sum(1, keepdim=True))
    least, pulls = margins.amin(1), solution.slopes.abs()
    is_separable = least > 1 - _SHORTFALL
    # Of an example's pull and its distance from the margin, one is 0: the larger tells which.
    is_support = pulls > (margins - 1) * pulls.mean(1, keepdim=True)
    solution = solution._replace(
        weight=torch.cat([weight, bias], 1), certified=solution.certified & is_separable
    )
    stability = (least / weight.square().mean(1).sqrt()).nan_to_num(0, 0, 0)
    return HardMargin(solution, is_separable, stability, is_support.double().mean(1))
