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

from .._source import Purpose, Source
from ..metrics import Geometry
from ..rules import State
from ..selection import Selection
from .stepping import TINY, Lesson


class Chain:
    """A chunk of students, each known by its R and d = √(Q − R²) alone."""

    BLOCK = 256

    def __init__(self, source: Source, lesson: Lesson, selection: Selection) -> None:
        self.source, self.lesson, self.selection, self.seen = source, lesson, selection, 0
        x, v = source.normals(2, Purpose.TRAINER).unbind(1)
        rest = torch.hypot(v, self._other_lengths(1)[0])
        scale = lesson.rule.initial_norm / torch.hypot(x, rest)
        self.R, self.d = x * scale, rest * scale

    def advance_to(self, count: int) -> Geometry:
        while self.seen < count:
            self._learn(min(self.BLOCK, count - self.seen))
        return Geometry(self.R.clone(), self.d.square())

    def _learn(self, count: int) -> None:
        source, lesson, R, d, n = self.source, self.lesson, self.R, self.d, self.lesson.n
        size = self.selection._candidates
        pools = source.normals(2 * size * count, Purpose.INPUTS).view(-1, count, size, 2)
        others = (self._other_lengths(count) / n).unbind()
        sines = lesson.scheduled_sines(self.seen, count)
        state = State(R, lesson.activation, _R=R if lesson.rule.needs_overlap else None)
        is_random = self.selection._is_random
        if is_random:
            xs, vs = (part.unbind() for part in pools[:, :, 0].permute(2, 1, 0).contiguous())
            labels = self._labels(pools[:, :, 0, 0]).T.contiguous().unbind()

        for i in range(count):
            if is_random:
                x, v, label = xs[i], vs[i], labels[i]
            else:
                x, v = self.selection._choose(torch.stack([R, d], 1), pools[:, i], False).unbind(1)
                label = self._labels(x.unsqueeze(1)).squeeze(1)
            state.Q = (R * R).addcmul_(d, d).clamp_(min=TINY)
            state._alpha, state._scheduled_sine = (self.seen + i) / n, sines[i]
            F = lesson.rule((R * x).addcmul_(d, v), label, state)
            R.addcmul_(F, x, value=1 / n)
            d.addcmul_(F, v, value=1 / n).hypot_(F * others[i])
        self.seen += count

    def _labels(self, fields: Tensor) -> Tensor:
        return self.lesson.labels(self.source, self.source.answer(fields))

    def _other_lengths(self, count: int) -> Tensor:
        """χ [count, runs], as a gamma draw, which also allows zero degrees of freedom."""
        shape = (self.lesson.n - 2) / 2
        halves = self.source.take(
            Purpose.CHAIN_LENGTHS, lambda rng, size: rng.standard_gamma(shape, size), count
        )
        return halves.T.contiguous().sqrt() * math.sqrt(2)
