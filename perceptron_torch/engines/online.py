"""Online learning along a curve, in torch: examples are drawn, chosen and labelled on the way."""

import math
from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor

from .._base import Purpose, on_sphere, progress
from .._base.checks import refuse
from ..metrics import OrderParameters
from ..problems import TeacherSource
from ..problems.planted import TeacherExamples
from ..rules import Rule, takes_fields
from ..selection import Selection, has_own_choose, is_random
from ..solvers.online import BLOCK, BoundRule, Learner

MEASURE_EVERY = 8 * BLOCK  # steps, after which the rounding in the recursion is dropped


class Students(Protocol):
    """A chunk of runs that learn from a stream of examples."""

    def advance_to(self, count: int) -> Tensor | OrderParameters:
        """Their weights [runs, N], or else their geometry, after `count` examples in all."""


def starting_weights(source: TeacherSource, bound: BoundRule) -> Tensor:
    """V [runs, N]: zero, or random of the rule's initial norm."""
    V = torch.zeros_like(source.teacher_weight)
    if bound.rule.initial_norm:
        direction = on_sphere(source.streams.normals(Purpose.TRAINER, bound.n))
        V += direction * (bound.rule.initial_norm * math.sqrt(bound.n))
    return V


def blocks(seen: int, count: int, size: int, total: int) -> Iterator[tuple[int, int]]:
    """The start and length of each block of steps up to `count`, of a curve's `total`."""
    for start in range(seen, count, size):
        yield start, min(size, count - start)
        progress.report(min(start + size, count) / total)


class ExplicitStudents:
    """A chunk of students, with all their weights, that learn from a stream of examples."""

    def __init__(self, source: TeacherSource, bound: BoundRule, selection: Selection) -> None:
        self.source, self.bound, self.selection = source, bound, selection
        self._is_random, self._has_own_choose = is_random(selection), has_own_choose(selection)
        self._is_binary = source.problem.inputs.is_binary and not self._has_own_choose
        V = starting_weights(source, bound)
        self.learner = Learner(V, bound, seen=0)
        self._buffer = V.new_empty(0)  # fresh memory for every block would cost more than the steps

    def advance_to(self, count: int) -> Tensor:
        """The weights W [runs, N] after `count` examples in all."""
        source, bound, learner = self.source, self.bound, self.learner
        while (seen := learner.seen or 0) < count:
            if seen % BLOCK == 0:
                progress.report(seen / source.count)
            if seen % MEASURE_EVERY == 0:
                learner.measure(source.measure if bound.rule.needs_overlap else None)
            if self._is_random:
                inputs = source.draw(min(BLOCK - seen % BLOCK, count - seen), into=self._buffer)
            else:
                candidates = source.draw(self.selection.candidate_count, into=self._buffer)
                inputs = self._query(candidates).unsqueeze(1)
            examples = source.label(inputs)
            labels = labels_for(bound.rule, source, examples)
            learner.learn(inputs, labels, examples.teacher_fields, self._is_binary)
        return learner.V / math.sqrt(bound.n)

    def _query(self, candidates: Tensor) -> Tensor:
        V = self.learner.V
        if not self._has_own_choose:
            return self.selection.make_query(V, candidates, self._is_binary)
        query = self.selection.choose(V / math.sqrt(self.bound.n), candidates)
        if not isinstance(query, Tensor) or query.shape != V.shape:
            refuse("selection", self.selection, "a choose that returns one query [..., N] per run")
        return query.to(V.dtype)


def labels_for(rule: Rule, source: TeacherSource, examples: TeacherExamples) -> Tensor:
    """As this rule takes them."""
    return source.target_fields(examples) if takes_fields(rule) else examples.targets
