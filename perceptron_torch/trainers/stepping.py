"""The online step loop on explicit weights.

Weights are held as V = √N·W, so that a step is V += F·S and the field is h = V·S/N. With ±1 inputs
and F = ±1 all of it is exact, and rounding cannot decide a tie.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._quadrature import Array
from .._source import Answers, Purpose, Source
from ..activations import Activation
from ..examples import Ising
from ..metrics import Geometry
from ..perceptron import on_sphere
from ..rules import Rule, State
from ..selection import Random, Selection

TINY = 1e-300


@dataclass(frozen=True)
class Lesson:
    """A rule, and what it needs that does not change from step to step."""

    rule: Rule
    activation: Activation
    n: int
    schedule: Callable[[Array], Array] | None

    def scheduled_sines(self, seen: int, count: int) -> list[float]:
        if self.schedule is None:
            return [math.nan] * count
        return np.maximum(self.schedule((seen + np.arange(count)) / self.n), 1e-15).tolist()

    def labels(self, source: Source, answers: Answers) -> Tensor:
        return source.invert(answers) if self.rule._needs_fields else answers.targets


def block_size(n: int) -> int:
    """Examples that are drawn and labelled at once."""
    return max(1, min(32, 16_384 // n))


def learn(
    V: Tensor,
    lesson: Lesson,
    inputs: Tensor,
    labels: Tensor,
    seen: int | None,
    measured: tuple[Geometry, Tensor] | None = None,
    is_binary: bool = False,
) -> None:
    """Update V [runs, N] in place with `inputs` [runs, B, N] and `labels` [runs, B], in order.

    Q, and R if it is `measured` (with the teacher's fields), follow by recursion within the block.
    """
    n, rule = lesson.n, lesson.rule
    if measured is None:
        Q, R = torch.linalg.vector_norm(V, dim=1, dtype=torch.float64).square_() / n**2, None
    else:
        Q, R = measured[0].Q / n, measured[0].R / math.sqrt(n)
    state = State(Q.clamp_(min=TINY), lesson.activation, None, R)
    lengths = labels.new_full((1, 1), n) if is_binary else inputs.square().sum(-1).double()
    half_lengths = (lengths / (2 * n)).expand_as(labels).T.unbind()
    teacher_fields = () if measured is None else measured[1].T.unbind()
    sines = lesson.scheduled_sines(seen or 0, labels.shape[1])

    for i, (S, label) in enumerate(zip(inputs.unbind(1), labels.T.contiguous(), strict=True)):
        state._alpha, state._scheduled_sine = None if seen is None else (seen + i) / n, sines[i]
        h = torch.linalg.vecdot(V, S).double().div_(n)
        F = rule(h, label, state)
        V.addcmul_(F.to(V.dtype).unsqueeze(1), S)
        Q.addcmul_(F, torch.addcmul(h, F, half_lengths[i]), value=2 / n).clamp_(min=TINY)
        if R is not None:
            R.addcmul_(F, teacher_fields[i], value=1 / n)


class Walk:
    """A chunk of students that learn from the source's stream of examples."""

    def __init__(self, source: Source, lesson: Lesson, selection: Selection) -> None:
        self.source, self.lesson, self.selection, self.seen = source, lesson, selection, 0
        self.V = torch.zeros_like(source.teacher_weight)
        if lesson.rule.initial_norm:
            direction = on_sphere(source.normals(lesson.n, Purpose.TRAINER))
            self.V += direction * (lesson.rule.initial_norm * math.sqrt(lesson.n))

    def advance_to(self, count: int) -> Tensor:
        """The weights W [runs, N] after `count` examples in all."""
        source, lesson = self.source, self.lesson
        is_binary = isinstance(source.setting.inputs, Ising)
        while self.seen < count:
            if type(self.selection) is Random:
                inputs = source.draw(min(block_size(lesson.n), count - self.seen))
            else:
                candidates = source.draw(self.selection._candidates)
                inputs = self.selection._choose(self.V, candidates, is_binary).unsqueeze(1)
            answers = source.label(inputs)
            measured = (
                (source.measure(self.V), answers.field) if lesson.rule.needs_overlap else None
            )
            labels = lesson.labels(source, answers)
            learn(self.V, lesson, inputs, labels, self.seen, measured, is_binary)
            self.seen += inputs.shape[1]
        return self.V / math.sqrt(lesson.n)
