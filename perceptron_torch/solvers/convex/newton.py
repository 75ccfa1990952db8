"""For a smooth loss: conjugate gradients, preconditioned by a Hessian that is seldom renewed."""

import torch
from torch import Tensor

from ..._base import progress
from ...theory.convexity.derivatives import Derivatives
from .objective import Objective, Solution, line_search

_FIRST_ROUND = 14  # steps on the first Hessian, in float32; after a near start they suffice
_LATER_ROUNDS = 2


def minimise(
    objective: Objective, loss: Derivatives, start: Tensor | None, max_steps: int = 600
) -> Solution:
    y, W = objective.y, torch.zeros_like(objective.penalties)
    h = torch.zeros_like(y)
    if start is not None:  # unless a new example's loss explodes there
        warm = objective.fields(start)
        is_tame = loss.slope(warm, y).abs().amax(1) < 1e4 * loss.slope(h, y).abs().amax(1)
        W, h = start * is_tame.unsqueeze(1), warm * is_tame.unsqueeze(1)
    slopes, steps = loss.slope(h, y), torch.zeros_like(y[:, 0])
    direction, last_gradient, last_newton = torch.zeros_like(W), W, W
    is_stuck = torch.zeros_like(steps, dtype=torch.bool)

    for step in range(max_steps + 1):
        gradient = objective.gradient(W, slopes)
        is_certified = objective.is_certified(W, gradient, lambda: loss.curvature(h, y))  # noqa: B023
        is_separated = objective.is_separated(h)
        is_active = ~(is_certified | is_stuck | is_separated)
        if step == max_steps or not is_active.any():
            break
        is_new_round = step == 0 or (step >= _FIRST_ROUND and step % _LATER_ROUNDS == 0)
        if is_new_round:
            dtype = torch.float64 if step else torch.float32
            solve = objective.inverse_hessian(loss.curvature(h, y), dtype)
        newton = solve(gradient)
        newton = torch.where(newton.isfinite().all(1, keepdim=True), newton, gradient)
        # Polak and Ribière's share of the last direction.
        share = _dot(newton, gradient - last_gradient) / _dot(last_newton, last_gradient)
        share = share.nan_to_num(0, 0, 0).clamp(min=0) * (not is_new_round)
        direction = share.unsqueeze(1) * direction - newton
        direction = torch.where(_dot(direction, gradient).unsqueeze(1) < 0, direction, -newton)
        direction = torch.where(is_active.unsqueeze(1), direction, 0)
        last_gradient, last_newton, before = gradient, newton, W
        W, h, slopes = _best_along(objective, loss, W, h, direction, gradient)
        steps += is_active
        progress.report((step + 1) / max(_FIRST_ROUND, step + 2))
        if step and is_new_round:  # rounding has ended the descent
            is_stuck |= ((W - before).abs() <= 1e-13 * W.abs()).all(1)
    return Solution(W, is_certified & ~is_separated, is_separated, steps, slopes)


def _best_along(
    objective: Objective,
    loss: Derivatives,
    W: Tensor,
    h: Tensor,
    direction: Tensor,
    gradient: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The weights, fields and slopes at the lowest point of a line. It takes one product with X."""
    change, pull, slopes = objective.fields(direction), objective.penalties * direction, h
    from_penalty, its_growth = _dot(pull, W), _dot(pull, direction)

    def derivative(t: Tensor) -> Tensor:
        nonlocal slopes
        slopes = loss.slope(h.addcmul(t.unsqueeze(1), change), objective.y)
        return _dot(slopes, change) + from_penalty + t * its_growth

    t = line_search(derivative, _dot(gradient, direction)).unsqueeze(1)
    return W.addcmul(t, direction), h.addcmul(t, change), slopes


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum(1)
