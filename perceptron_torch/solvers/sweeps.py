"""The expected-stability rule, swept over one set of examples again and again."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._base import progress
from ..rules import optimal_step
from ..theory.optimal import bayes_sine

TINY = 1e-200


class AfterSweep(NamedTuple):
    weight: Tensor  # [runs, loads, N]; the others are [runs, loads]
    misclassified: Tensor
    sweeps: Tensor
    stopped: Tensor


class TeacherView(NamedTuple):
    """What measuring the overlap takes."""

    projection: Callable[[Tensor], Tensor]  # weights [runs, loads, N] → R [runs, loads]
    stabilities: Tensor  # the teacher's field times the label, [runs, P]

    def of_examples(self, rows: slice) -> "TeacherView":
        return TeacherView(self.projection, self.stabilities[:, rows])


@dataclass(frozen=True)
class Sweeper:
    most_sweeps: int
    stops_early: bool  # with the first sweep that does not lower the share misclassified
    flip: float

    def sweep(
        self, X: Tensor, y: Tensor, counts: list[int], teacher: TeacherView | None = None
    ) -> Iterator[AfterSweep]:
        """The students of the first `counts` rows of X [runs, P, N], after each sweep.

        The loads share their first examples, so all learn in one pass over the largest set.
        Without a `teacher`, each takes the Bayes overlap of its load.
        """
        runs, _, n = X.shape
        signed = X * y.unsqueeze(-1)  # a label times its example is all that the rule uses
        sine = X.new_tensor(bayes_sine(np.array(counts) / n, self.flip))
        width = (sine / (1 - sine**2).sqrt()).expand(runs, -1)
        sizes = X.new_tensor(counts)
        weight = X.new_zeros(runs, len(counts), n)
        sweeps, wrong = torch.zeros_like(width), torch.full_like(width, torch.inf)
        active = torch.ones_like(width, dtype=torch.bool)

        for done in range(self.most_sweeps):
            progress.report(done / self.most_sweeps)
            with torch.inference_mode():
                self.one_sweep(weight, signed, counts, width, active, teacher)
            sweeps = sweeps + active
            before, wrong = wrong, self.mistakes(weight, signed, sizes) / sizes
            if self.stops_early:
                active = active & (wrong < before)
            yield AfterSweep(weight, wrong, sweeps.long(), ~active)
            if not active.any():
                return

    def mistakes(self, weight: Tensor, examples: Tensor, sizes: Tensor) -> Tensor:
        """How many of the first `sizes` [loads] examples each student gets wrong: [runs, loads]."""
        in_set = torch.arange(examples.shape[1], device=sizes.device) < sizes.unsqueeze(1)
        return ((weight @ examples.mT <= 0) & in_set).sum(-1)

    def step_size(
        self, stability: Tensor, Q: Tensor, width: Tensor, R: Tensor | None, n: int
    ) -> Tensor:
        """σF, elementwise. An `R` replaces the `width` λ with the measured one."""
        norm = Q.sqrt()
        if R is not None:
            # A student that knows nothing has ρ of order 1/√N; a smaller floor blows W up.
            overlap = (R / norm).clamp_(1 / math.sqrt(n + 1), 1 - 1e-12)
            width = overlap.square_().reciprocal_().sub_(1).sqrt_()  # √(1 − ρ²)/ρ
        return optimal_step(stability / norm, width, self.flip)

    def one_sweep(
        self,
        weight: Tensor,
        examples: Tensor,
        counts: list[int],
        width: Tensor,
        active: Tensor,
        teacher: TeacherView | None,
    ) -> None:
        """Each `active` student of `weight` [runs, loads, N] learns its own set once, in place."""
        for load, (start, end) in enumerate(zip([0, *counts], counts, strict=False)):
            # These examples are in the sets of this load and of all larger ones.
            rows, loads = slice(start, end), slice(load, None)
            view = teacher.of_examples(rows) if teacher else None
            self._learn(
                weight[:, loads], examples[:, rows], width[:, loads], active[:, loads], view
            )

    def _learn(
        self,
        weight: Tensor,
        examples: Tensor,
        width: Tensor,
        active: Tensor,
        teacher: TeacherView | None,
    ) -> None:
        """One pass of `weight` [runs, loads, N] over `examples` σS/√N [runs, P, N], in place."""
        n = weight.shape[-1]
        Q = weight.square().mean(-1).clamp_(min=TINY)
        R = teacher.projection(weight) if teacher else None
        lengths = torch.linalg.vector_norm(examples, dim=-1, keepdim=True)
        half_squares = (lengths.square() / 2).unbind(1)
        for i, example in enumerate(examples.unsqueeze(2).unbind(1)):
            stability = example.bmm(weight.mT).squeeze(1)
            F = self.step_size(stability, Q, width, R, n).mul_(active)
            weight.addcmul_(F.unsqueeze(-1), example)
            # Q += 2F(h + F·|S|²/2N)/N
            Q.addcmul_(F, stability.addcmul_(F, half_squares[i]), value=2 / n).clamp_(min=TINY)
            if teacher and R is not None:
                R.addcmul_(F, teacher.stabilities[:, i, None], value=1 / n)
