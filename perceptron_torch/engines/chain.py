"""Online learning from Gaussian inputs as a Markov chain on the order parameters.

A Gaussian input has independent standard normal components x along the teacher and v along the
rest of the student, and a χ² with N − 2 degrees of freedom in all other directions. With the
student at (R, d) in that plane, its field is h = Rx + dv, and a step of size F moves it to

    R + Fx/N,      √((d + Fv/N)² + F²χ²/N²).

This is exact at every N, and a step costs the same at every N.
"""

import math

import torch
from torch import Tensor

from .._base import Purpose
from ..metrics import OrderParameters
from ..problems import TeacherSource
from ..rules import State
from ..selection import Selection, is_random
from ..solvers.online import TINY, BoundRule
from .online import blocks, labels_for

BLOCK = 256  # steps whose random numbers are drawn together


class Chain:
    """A chunk of students, each known by its R and d = √(Q − R²) alone."""

    block = BLOCK

    def __init__(self, source: TeacherSource, bound: BoundRule, selection: Selection) -> None:
        self.source, self.bound, self.selection, self.seen = source, bound, selection, 0
        x, v = source.streams.normals(Purpose.TRAINER, 2).unbind(1)
        chi = self.other_lengths(1).squeeze(1)
        rest = torch.hypot(v, chi)
        scale = bound.rule.initial_norm / torch.hypot(x, rest)
        self.R, self.d = x * scale, rest * scale

    def advance_to(self, count: int) -> OrderParameters:
        """After `count` examples in all."""
        for seen, steps in blocks(self.seen, count, self.block, self.source.count):
            self.learn(seen, steps)
        self.seen = count
        return OrderParameters(self.R.clone(), self.d.square())

    def learn(self, seen: int, count: int) -> None:
        bound, R, d, n = self.bound, self.R, self.d, self.bound.n
        candidates = self.candidates(count)
        others = (self.other_lengths(count).T.contiguous() / n).unbind()
        sines = bound.scheduled_sines(seen, count).tolist()
        state = State(R, bound.activation, R=R if bound.rule.needs_overlap else None)
        are_known_ahead = is_random(self.selection)
        if are_known_ahead:
            inputs = candidates[:, :, 0]
            xs, vs = (component.T.contiguous().unbind() for component in inputs.unbind(-1))
            labels = self._labels(inputs).T.contiguous().unbind()

        for i in range(count):
            if are_known_ahead:
                x, v, label = xs[i], vs[i], labels[i]
            else:
                query = self.selection.make_query(torch.stack([R, d], 1), candidates[:, i], False)
                x, v = query.unbind(1)
                label = self._labels(query.unsqueeze(1)).squeeze(1)
            state.Q = (R * R).addcmul_(d, d).clamp_(min=TINY)
            state.load, state.scheduled_sine = (seen + i) / n, sines[i]
            F = bound.rule((R * x).addcmul_(d, v), label, state)
            R.addcmul_(F, x, value=1 / n)
            d.addcmul_(F, v, value=1 / n).hypot_(F * others[i])

    def candidates(self, count: int) -> Tensor:
        """For each run, step and candidate, an input's components (x, v) in the student's plane."""
        size = self.selection.candidate_count
        normals = self.source.streams.normals(Purpose.INPUTS, count * size * 2)
        return normals.view(-1, count, size, 2)

    def _labels(self, inputs: Tensor) -> Tensor:
        """[runs, count], for inputs [runs, count, 2] in the student's plane."""
        examples = self.source.label(inputs, teacher_fields=inputs[..., 0])
        return labels_for(self.bound.rule, self.source, examples)

    def other_lengths(self, count: int) -> Tensor:
        """χ [runs, count], as a gamma draw, which also allows zero degrees of freedom."""
        shape = (self.bound.n - 2) / 2
        halves = self.source.streams.take(
            Purpose.CHAIN_LENGTHS, lambda rng, size: rng.standard_gamma(shape, size), count
        )
        return halves.sqrt() * math.sqrt(2)
