"""The steps of `solvers.backprop.BackpropSteps`, compiled."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ...._base import Array
from ....solvers.backprop import BLOCK, BackpropSteps, Layers
from ..steps import RecordedUnit
from . import helper, kernel, signs, summing
from .player import play

_MOST_LANES, _CACHE_BYTES = 32, 16_384


class _Work(NamedTuple):
    """The settings of a step, and room for the runs that take it together."""

    code: Array  # of the unit's tape
    rows: Array  # to play it on, with a lane for each of those runs' units
    value_row: int
    slope_row: int
    sizes: Array  # F/√N of the last step: [runs, K]
    lr: float
    output_lr: float
    n: int


@dataclass(frozen=True)
class CompiledDescent(BackpropSteps):
    """With `fixed_axes`, it turns all further axes back after every `BLOCK`, as a chain does."""

    unit: RecordedUnit
    fixed_axes: int = 0

    def after(self, layers: Layers, inputs: Tensor, labels: Tensor) -> Layers:
        """The `inputs` may be of any dtype, and have more coordinates than W."""
        (runs, units, size), unit = layers.W.shape, self.unit
        W = torch.nn.functional.pad(layers.W, (0, inputs.shape[-1] - size)).contiguous()
        v = layers.v.clone()
        # Runs step together for the tape's sake, but no more than the CPU's cache holds.
        together = max(min(_CACHE_BYTES // W[0].nbytes, _MOST_LANES // units, runs), 1)
        tape = unit.tape.code, unit.tape.rows(together * units), unit.value_row, unit.slope_row
        sizes = W.new_empty(together, units).numpy()
        work = _Work(*tape, sizes, float(self.lr), float(self.output_lr), int(self.n))
        examples = (values.contiguous().numpy() for values in (inputs, labels))
        _learn(work, W.numpy(), v.numpy(), *examples, self.fixed_axes)
        return Layers(W[..., :size], v)


@kernel
def _learn(work: _Work, W: Array, v: Array, inputs: Array, labels: Array, fixed_axes: int) -> None:
    together, count = len(work.sizes), labels.shape[1]
    length = BLOCK if fixed_axes else max(count, 1)
    for first in range(0, len(W), together):
        runs = slice(first, first + together)
        for start in range(0, count, length):
            stop = min(start + length, count)
            _steps(work, W[runs], v[runs], inputs[runs], labels[runs], start, stop)
            if fixed_axes:
                for weight in W[runs]:
                    _turn_back(weight, fixed_axes)


@helper
def _steps(
    work: _Work, W: Array, v: Array, inputs: Array, labels: Array, start: int, stop: int
) -> None:
    """W lags by one step, so that one pass over it learns an example and takes the next field."""
    (runs, units), rows, sizes, scale = v.shape, work.rows, work.sizes, 1 / math.sqrt(work.n)
    rate, output_rate = work.lr * scale, work.output_lr / work.n
    values, slopes = rows[work.value_row], rows[work.slope_row]
    sizes.fill(0)
    for t in range(start, stop):
        for run in range(runs):
            last, now = inputs[run, max(t - 1, 0)], inputs[run, t]
            for i in range(units):
                rows[0, run * units + i] = scale * _add_and_dot(W[run, i], sizes[run, i], last, now)
        play(work.code, rows, runs * units)
        for run in range(runs):
            error, lane = labels[run, t], run * units
            for i in range(units):
                error -= v[run, i] * values[lane + i]
            for i in range(units):
                sizes[run, i] = rate * v[run, i] * error * slopes[lane + i]
                v[run, i] += output_rate * error * values[lane + i]
    for run in range(runs):
        for i in range(units):
            signs.add(W[run, i], sizes[run, i], inputs[run, stop - 1])


@summing
def _add_and_dot(weight: Array, size: float, last: Array, now: Array) -> float:
    total = weight.dtype.type(0)
    for j in range(len(weight)):
        weight[j] += size * last[j]
        total += weight[j] * now[j]
    return total


@helper
def _turn_back(W: Array, fixed_axes: int) -> None:
    """Makes the other columns a triangle with a positive diagonal, by Householder's reflections."""
    for i in range(len(W)):
        axis = fixed_axes + i
        row = W[i, axis:]
        length = math.sqrt(signs.dot(row, row))
        if length == 0:
            continue
        side = math.copysign(1, row[0])
        row[0] += side * length  # now it is the mirror's normal
        for other in W[i + 1 :]:
            rest = other[axis:]
            signs.add(rest, -signs.dot(rest, row) / (length * abs(row[0])), row)
            rest[0] *= -side
        row.fill(0)
        row[0] = length
