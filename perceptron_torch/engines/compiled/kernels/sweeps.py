"""One sweep of `solvers.sweeps.Sweeper`, compiled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ...._base import Array
from ....solvers.sweeps import TINY, Sweeper, TeacherView
from ..steps import SweepRow
from ..tape import Tape
from . import helper, kernel, signs, summing
from .player import play

_LANES = 16


class _Students(NamedTuple):
    weight: Array  # [runs, loads, N]; the others are [runs, loads]
    Q: Array
    R: Array
    width: Array
    active: Array


@dataclass(frozen=True)
class CompiledSweeper(Sweeper):
    tape: Tape

    def one_sweep(
        self,
        weight: Tensor,
        examples: Tensor,
        counts: list[int],
        width: Tensor,
        active: Tensor,
        teacher: TeacherView | None,
    ) -> None:
        Q = weight.square().mean(-1).clamp_(min=TINY)
        R = teacher.projection(weight) if teacher else Q.new_zeros(Q.shape)
        students = _Students(*(part.contiguous().numpy() for part in (weight, Q, R, width, active)))
        stabilities = teacher.stabilities if teacher else Q.new_zeros(examples.shape[:2])
        given = examples.contiguous().numpy(), stabilities.contiguous().numpy(), np.array(counts)
        # All loads of a run step together, since they read the same example.
        group = max(_LANES // len(counts), 1)
        lanes = group * len(counts)
        spare = self.tape.rows(lanes), np.empty((lanes, 2), np.int64), np.empty((2, lanes))
        _sweep(self.tape, students, *given, group, *spare)

    def mistakes(self, weight: Tensor, examples: Tensor, sizes: Tensor) -> Tensor:
        found = weight.new_zeros(weight.shape[:2])
        _count_mistakes(*(part.contiguous().numpy() for part in (weight, examples, sizes, found)))
        return found


@kernel
def _count_mistakes(weight: Array, examples: Array, sizes: Array, found: Array) -> None:
    for run in range(len(weight)):
        for i in range(examples.shape[1]):
            for load in range(len(sizes)):
                if i < sizes[load]:
                    found[run, load] += signs.dot(weight[run, load], examples[run, i]) <= 0


@kernel
def _sweep(
    tape: Tape,
    students: _Students,
    examples: Array,
    teacher_stabilities: Array,
    counts: Array,
    group: int,
    rows: Array,
    places: Array,
    spare: Array,
) -> None:
    """`places` holds the run and the load of each lane. Weights lag by one step, of `sizes`."""
    weight, Q, R, width, active = students
    sizes, half_squares, n = spare[0], spare[1], weight.shape[2]
    for first in range(0, len(weight), group):
        runs = min(group, len(weight) - first)
        lanes = _seat(active, first, runs, places)
        for k in range(lanes):
            run, load = places[k, 0], places[k, 1]
            rows[SweepRow.Q.value, k], rows[SweepRow.R.value, k] = Q[run, load], R[run, load]
            rows[SweepRow.WIDTH.value, k], sizes[k] = width[run, load], 0
        i = 0
        while lanes:
            for other in range(runs):
                example = examples[first + other, i]
                half_squares[other] = signs.dot(example, example) / 2
            for k in range(lanes):
                run, load = places[k, 0], places[k, 1]
                rows[SweepRow.STABILITY.value, k] = _add_and_dot(
                    weight[run, load], sizes[k], examples[run, max(i - 1, 0)], examples[run, i]
                )
            play(tape.code, rows, lanes)
            for k in range(lanes):
                run, F = places[k, 0], rows[tape.result, k]
                rise = (
                    2 / n * F * (rows[SweepRow.STABILITY.value, k] + F * half_squares[run - first])
                )
                rows[SweepRow.Q.value, k] = np.maximum(rows[SweepRow.Q.value, k] + rise, TINY)
                rows[SweepRow.R.value, k] += 1 / n * F * teacher_stabilities[run, i]
                sizes[k] = F
            while lanes and counts[places[lanes - 1, 1]] == i + 1:
                lanes -= 1
                run, load = places[lanes, 0], places[lanes, 1]
                _add_and_dot(weight[run, load], sizes[lanes], examples[run, i], examples[run, i])
            i += 1


@helper
def _seat(active: Array, first: int, runs: int, places: Array) -> int:
    """Give each active student a lane. The smallest loads come last, as they finish first."""
    lanes = 0
    for load in range(active.shape[1] - 1, -1, -1):
        for run in range(first, first + runs):
            if active[run, load]:
                places[lanes, 0], places[lanes, 1] = run, load
                lanes += 1
    return lanes


@summing
def _add_and_dot(weight: Array, size: float, last: Array, example: Array) -> float:
    total = 0.0
    for j in range(len(weight)):
        weight[j] += size * last[j]
        total += weight[j] * example[j]
    return total
