"""Approximate message passing, which reaches the Bayes curve without seeing the teacher."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import _checks
from .._source import Source
from ..perceptron import Student
from ..rules import surprise
from ..setting import Setting
from .base import Fit, Needs, Snapshot, Trainer, batch_needs, report
from .data import Data, check_sign_labels, design_matrix, per_run, set_weight
from .online import flip_notes

_DAMPING = 0.7  # undamped, a few runs in a hundred oscillate at N = 50
_BLOCK = 8  # steps between two looks at convergence, each of which waits for the device


@dataclass
class MessagePassing(Trainer):
    """The posterior mean of a sign teacher's weights, by generalized approximate message passing.

    With X = S/√N, the weights' variance v and the G of `rules.ExpectedStability`, it iterates

        ω = XW − vg,   g = σG(σω/√v)/√v,   Λ = Σg(g + ω/v)/N,   v = 1/(1 + Λ),   W = v(Xᵀg + ΛW),

    damped, until the direction of W moves by less than `tolerance`. It assumes independent inputs
    of equal variance, and labels that are wrong with probability `flip`.
    """

    flip: float = 0.0
    tolerance: float = 1e-5
    max_steps: int = 500

    def __post_init__(self) -> None:
        _checks.assumed_flip(self.flip)
        _checks.between("tolerance", self.tolerance, 1e-14, 1)
        _checks.whole("max_steps", self.max_steps, 1, 10**6)

    def fit(self, student: Student, inputs: Any, targets: Any) -> Fit:
        data = Data.of(student, inputs, targets)
        check_sign_labels(data.targets)
        weight, steps, converged = self._iterate(data.X, data.targets)
        set_weight(student, weight)
        return report(per_run(student, converged), per_run(student, steps), "max_steps")

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        setting._require_sign_labels("message passing")
        return flip_notes(self.flip, setting, "trainer")

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        needs = batch_needs(setting, counts, copies=4, squares=0)
        return needs._replace(bytes_per_run=needs.bytes_per_run + 8 * 12 * counts[-1])

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        inputs, answers = source.examples(counts[-1])
        X = design_matrix(inputs)
        for count in counts:
            weight, steps, converged = self._iterate(X[:, :count], answers.targets[:, :count])
            yield Snapshot(weight, {"stopping_step": steps}, converged)

    def _iterate(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        runs, count, n = X.shape
        # Inputs of any common scale are brought to unit variance.
        unit = count**0.5 / torch.linalg.vector_norm(X, dim=(1, 2), keepdim=True).clamp(min=1e-150)
        label = y.unsqueeze(1)
        weight = mean_weight = X.new_zeros(runs, 1, n)
        force, precision = torch.zeros_like(label), X.new_zeros(runs, 1, 1)
        steps = torch.zeros_like(precision, dtype=torch.long)
        done = torch.zeros_like(precision, dtype=torch.bool)
        for step in range(self.max_steps):
            variance = 1 / (1 + precision)
            cavity = unit * weight @ X.mT - variance * force
            new_force = surprise(cavity, label * variance.sqrt(), self.flip) / variance
            new_precision = (new_force * (new_force + cavity / variance)).sum(-1, keepdim=True) / n
            share = _DAMPING if step else 1.0
            force = force.lerp(new_force, share)
            precision = precision.lerp(new_precision.clamp(0, 1e100), share)
            mean_weight = mean_weight.lerp(weight, share)
            new_weight = (unit * force @ X + precision * mean_weight) / (1 + precision)
            moved = (_unit(new_weight) - _unit(weight)).norm(dim=-1, keepdim=True)
            # A run that blows up keeps its last sane weights, and is reported as unconverged.
            is_sane = new_weight.norm(dim=-1, keepdim=True) < 1e30
            weight = torch.where(done | ~is_sane, weight, new_weight)
            steps = steps + ~done
            done = done | (is_sane & (moved < self.tolerance))
            if step % _BLOCK == _BLOCK - 1 and done.all():
                break
        return weight.squeeze(1), steps.flatten(), done.flatten()


def _unit(weight: Tensor) -> Tensor:
    return torch.nn.functional.normalize(weight, dim=-1, eps=1e-300)
