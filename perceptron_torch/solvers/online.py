"""Online learning from given examples: a rule bound to a student, and its steps.

Weights are held as V = √N·W, so that a step is V += F·S and the field is h = V·S/N. With ±1 inputs
and F = ±1 all of it is exact, and rounding cannot decide a tie.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._base import Array
from ..activations import Activation
from ..metrics import OrderParameters
from ..rules import Rule, State, follows_the_schedule
from ..selection import Selection
from ..theory import optimal

TINY = 1e-300
BLOCK = 32  # examples that are unpacked and labelled together


@dataclass(frozen=True)
class BoundRule:
    """A rule, and what it needs that does not change from step to step."""

    rule: Rule
    activation: Activation
    n: int
    schedule: Callable[[Array], Array] | None

    def scheduled_sines(self, seen: int, count: int) -> Array:
        """For the `count` steps after `seen` examples."""
        if self.schedule is None:
            return np.full(count, math.nan)
        return np.maximum(self.schedule((seen + np.arange(count)) / self.n), 1e-15)


def schedule_of(
    rule: Rule, selection: Selection, last_alpha: float
) -> Callable[[Array], Array] | None:
    """α → the optimal rule's √(1 − ρ²), for a rule that follows it."""
    if not follows_the_schedule(rule):
        return None
    # A round end, so that the curve does not depend on how far it is asked for.
    end = 4.0 ** math.ceil(math.log(max(last_alpha, 1), 4))
    return optimal.schedule(end, getattr(rule, "flip", 0.0), selection.field_density)


class Learner:
    """Weights V [runs, N], with their Q and R carried along by recursion."""

    def __init__(self, V: Tensor, bound: BoundRule, seen: int | None) -> None:
        self.V, self.bound, self.seen = V, bound, seen
        self.state = State(V.new_empty(0), bound.activation)
        self.measure()

    def measure(self, against_teacher: Callable[[Tensor], OrderParameters] | None = None) -> None:
        """Take Q, and R if there is a teacher, from the weights themselves."""
        n = self.bound.n
        if against_teacher is None:
            Q = torch.linalg.vector_norm(self.V, dim=1, dtype=torch.float64).square_() / n**2
        else:
            geometry = against_teacher(self.V)
            Q, self.state.R = geometry.Q / n, geometry.R / math.sqrt(n)
        self.state.Q = Q.clamp_(min=TINY)

    def learn(
        self,
        inputs: Tensor,
        labels: Tensor,
        teacher_fields: Tensor | None = None,
        is_binary: bool = False,
    ) -> None:
        """One block of `inputs` [runs, B, N] with `labels` [runs, B], in order."""
        V, state, seen = self.V, self.state, self.seen
        rule, n, count = self.bound.rule, self.bound.n, labels.shape[1]
        Q, R = state.Q, state.R
        # All that the steps need is made beforehand, as tensors: each call in the loop costs.
        n_as_tensor = labels.new_full((), n)
        if is_binary:
            half_squares = [labels.new_full((), 0.5)] * count
        else:
            half_squares = _by_step(torch.linalg.vector_norm(inputs, dim=-1).square() / (2 * n))
        xs = [] if R is None or teacher_fields is None else _by_step(teacher_fields)
        sines = self.bound.scheduled_sines(seen or 0, count).tolist()
        row, step = V.unsqueeze(1), torch.empty_like(V[:, :1])
        step_by_run = step.squeeze(1)

        for i, (S, label) in enumerate(zip(inputs.unbind(1), _by_step(labels), strict=True)):
            state.load = None if seen is None else (seen + i) / n
            state.scheduled_sine = sines[i]
            # torch hands a batched product to BLAS only from 400 terms up.
            product = row.bmm(S.unsqueeze(1).mT).view(-1) if n >= 400 else torch.linalg.vecdot(V, S)
            h = product.double().div_(n_as_tensor)
            F = rule(h, label, state)
            step_by_run.copy_(F)  # in the weights' dtype
            V.addcmul_(step, S)
            # Q += 2F(h + F·|S|²/2N)/N, and R += Fx/N.
            Q.addcmul_(F, torch.addcmul(h, F, half_squares[i]), value=2 / n).clamp_min_(TINY)
            if R is not None:
                R.addcmul_(F, xs[i], value=1 / n)
        self.seen = None if seen is None else seen + count


def _by_step(values: Tensor) -> list[Tensor]:
    """[runs, B] as B contiguous float64 rows."""
    return list(values.T.double().contiguous())
