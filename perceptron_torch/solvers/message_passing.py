"""Generalized approximate message passing for a sign teacher.

With the weights' variance v and the G of `rules.ExpectedStability`, it iterates

    ω = XW − vg,   g = σG(σω/√v)/√v,   Λ = Σg(g + ω/v)/N,   v = 1/(1 + Λ),   W = v(Xᵀg + ΛW).
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .._base import progress
from ..rules import optimal_step

_DAMPING = 0.7  # undamped, a few runs in a hundred oscillate at N = 50
_USUAL_STEPS = 30
_BLOCK = 8  # steps between two looks at convergence, each of which waits for the device


class Outcome(NamedTuple):
    weight: Tensor  # [runs, N]
    steps: Tensor
    converged: Tensor


def posterior_mean(X: Tensor, y: Tensor, flip: float, tolerance: float, max_steps: int) -> Outcome:
    """For X [runs, P, N] and labels y = ±1 [runs, P]. `force` is g, and `precision` is Λ."""
    runs, count, n = X.shape
    # Inputs of any common scale are brought to unit variance.
    unit = count**0.5 / torch.linalg.vector_norm(X, dim=(1, 2), keepdim=True).clamp(min=1e-150)
    label = y.unsqueeze(1)
    weight = mean_weight = X.new_zeros(runs, 1, n)
    force, precision = torch.zeros_like(label), X.new_zeros(runs, 1, 1)
    steps = torch.zeros_like(precision, dtype=torch.long)
    done = torch.zeros_like(precision, dtype=torch.bool)
    for step in range(max_steps):
        variance = 1 / (1 + precision)
        cavity = unit * weight @ X.mT - variance * force
        new_force = optimal_step(cavity, label * variance.sqrt(), flip) / variance
        new_precision = (new_force * (new_force + cavity / variance)).sum(-1, keepdim=True) / n
        share = _DAMPING if step else 1.0
        force = force.lerp(new_force, share)
        precision = precision.lerp(new_precision.clamp(0, 1e100), share)
        mean_weight = mean_weight.lerp(weight, share)
        new_weight = (unit * force @ X + precision * mean_weight) / (1 + precision)
        moved = (_direction(new_weight) - _direction(weight)).norm(dim=-1, keepdim=True)
        # A run that blows up keeps its last sane weights, and is reported as unconverged.
        is_sane = new_weight.norm(dim=-1, keepdim=True) < 1e30
        weight = torch.where(done | ~is_sane, weight, new_weight)
        steps = steps + ~done
        done = done | (is_sane & (moved < tolerance))
        if step % _BLOCK == _BLOCK - 1:
            if done.all():
                break
            progress.report(step / (step + _USUAL_STEPS))
    return Outcome(weight.squeeze(1), steps.flatten(), done.flatten())


def _direction(weight: Tensor) -> Tensor:
    return torch.nn.functional.normalize(weight, dim=-1, eps=1e-300)
