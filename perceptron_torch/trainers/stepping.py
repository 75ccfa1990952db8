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

from .._checks import refuse
from .._quadrature import Array
from .._source import Answers, Purpose, Source
from ..activations import Activation
from ..examples import Ising
from ..metrics import Geometry
from ..perceptron import on_sphere
from ..rules import Rule, State
from ..selection import Selection

TINY = 1e-300
BLOCK = 32  # examples that are unpacked and labelled together
_MEASURE_EVERY = 8 * BLOCK  # steps, after which the rounding in the recursion is dropped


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


class Learner:
    """Weights V [runs, N], with their Q and R carried along by recursion."""

    def __init__(self, V: Tensor, lesson: Lesson, seen: int | None) -> None:
        self.V, self.lesson, self.seen = V, lesson, seen
        self.state = State(V.new_empty(0), lesson.activation)
        self.measure()

    def measure(self, against_teacher: Callable[[Tensor], Geometry] | None = None) -> None:
        """Take Q, and R if there is a teacher, from the weights themselves."""
        n = self.lesson.n
        if against_teacher is None:
            Q = torch.linalg.vector_norm(self.V, dim=1, dtype=torch.float64).square_() / n**2
        else:
            geometry = against_teacher(self.V)
            Q, self.state._R = geometry.Q / n, geometry.R / math.sqrt(n)
        self.state.Q = Q.clamp_(min=TINY)

    def learn(
        self,
        inputs: Tensor,
        labels: Tensor,
        teacher_fields: Tensor | None = None,
        is_binary: bool = False,
    ) -> None:
        """One block of `inputs` [runs, B, N] with `labels` [runs, B], in order."""
        V, n, rule, state, seen = self.V, self.lesson.n, self.lesson.rule, self.state, self.seen
        Q, R, size, count = state.Q, state._R, labels.new_full((), n), labels.shape[1]
        if is_binary:
            half_lengths = [labels.new_full((), 0.5)] * count
        else:
            half_lengths = _by_step(torch.linalg.vector_norm(inputs, dim=-1).square() / (2 * n))
        xs = [] if R is None or teacher_fields is None else _by_step(teacher_fields)
        sines = self.lesson.scheduled_sines(seen or 0, count)
        row, step = V.unsqueeze(1), torch.empty_like(V[:, :1])
        step_by_run = step.squeeze(1)

        for i, (S, label) in enumerate(zip(inputs.unbind(1), _by_step(labels), strict=True)):
            state._alpha, state._scheduled_sine = None if seen is None else (seen + i) / n, sines[i]
            # torch hands a batched product to BLAS only from 400 terms up.
            product = row.bmm(S.unsqueeze(1).mT).view(-1) if n >= 400 else torch.linalg.vecdot(V, S)
            h = product.double().div_(size)
            F = rule(h, label, state)
            step_by_run.copy_(F)
            V.addcmul_(step, S)
            Q.addcmul_(F, torch.addcmul(h, F, half_lengths[i]), value=2 / n).clamp_min_(TINY)
            if R is not None:
                R.addcmul_(F, xs[i], value=1 / n)
        self.seen = None if seen is None else seen + count


class Walk:
    """A chunk of students that learn from the source's stream of examples."""

    def __init__(self, source: Source, lesson: Lesson, selection: Selection) -> None:
        self.source, self.lesson, self.selection = source, lesson, selection
        self._is_random, self._is_users = selection._is_random, selection._is_users
        V = torch.zeros_like(source.teacher_weight)
        if lesson.rule.initial_norm:
            direction = on_sphere(source.normals(lesson.n, Purpose.TRAINER))
            V += direction * (lesson.rule.initial_norm * math.sqrt(lesson.n))
        self.learner = Learner(V, lesson, seen=0)
        self._buffer = V.new_empty(0)  # fresh memory for every block would cost more than the steps

    def advance_to(self, count: int) -> Tensor:
        """The weights W [runs, N] after `count` examples in all."""
        source, lesson, learner = self.source, self.lesson, self.learner
        is_binary = isinstance(source.setting.inputs, Ising) and not self._is_users
        while (seen := learner.seen or 0) < count:
            if seen % _MEASURE_EVERY == 0:
                learner.measure(source.measure if lesson.rule.needs_overlap else None)
            if self._is_random:
                inputs = source.draw(min(BLOCK - seen % BLOCK, count - seen), into=self._buffer)
            else:
                candidates = source.draw(self.selection._candidates, into=self._buffer)
                inputs = self._query(candidates, is_binary).unsqueeze(1)
            answers = source.label(inputs)
            learner.learn(inputs, lesson.labels(source, answers), answers.field, is_binary)
        return learner.V / math.sqrt(lesson.n)

    def _query(self, candidates: Tensor, is_binary: bool) -> Tensor:
        V = self.learner.V
        if not self._is_users:
            return self.selection._choose(V, candidates, is_binary)
        query = self.selection.choose(V / math.sqrt(self.lesson.n), candidates)
        if not isinstance(query, Tensor) or query.shape != V.shape:
            refuse("selection", self.selection, "a choose that returns one query [..., N] per run")
        return query.to(V.dtype)


def _by_step(values: Tensor) -> list[Tensor]:
    """[runs, B] as B contiguous float64 rows."""
    return list(values.T.double().contiguous())
