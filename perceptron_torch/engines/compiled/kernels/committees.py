"""The examples of `committees`, in long blocks for the compiled steps. The draws are the same."""

import math
from functools import cached_property, partial

import numpy as np
import torch
from numpy.random import Generator

from ...._base import Array, Purpose
from ....examples import Gaussian, Ising
from ....examples.ising import packed_bits
from ....problems import CommitteeSource, Examples
from ....solvers.backprop import BLOCK, BackpropSteps, Layers
from ...committees import CommitteeChain, ExplicitCommittees, long_block
from ..steps import RecordedUnit
from . import drawing_kernel, kernel, signs
from .backprop import CompiledDescent


def compiled_committees(
    source: CommitteeSource,
    descent: BackpropSteps,
    unit: RecordedUnit,
    has_weights: bool,
    *start: float,
) -> ExplicitCommittees:
    steps = partial(CompiledDescent, **vars(descent), unit=unit)
    if not has_weights:
        return _Chain(source, steps(fixed_axes=source.problem.teacher_units), *start)
    kinds: dict[type, type[ExplicitCommittees]] = {Ising: _OnSigns, Gaussian: _OnNormals}
    return kinds.get(type(source.problem.inputs), ExplicitCommittees)(source, steps(), *start)


class _OnSigns(ExplicitCommittees):
    """Inputs ±1 are rows of int8, which a CPU reads much faster than floats."""

    @cached_property
    def block(self) -> int:
        return long_block(self.source.n)

    def _next_block(self) -> Examples:
        source, n = self.source, self.source.n
        bits = source.streams.take(Purpose.INPUTS, partial(packed_bits, n=n), self.block)
        inputs, teacher = self._inputs, self._teacher
        products = np.empty((*teacher.shape[:2], self.block))
        bytes_, words = bits.contiguous().numpy(), inputs.view(np.uint64)
        _unpack_and_project(bytes_, signs.mask_of(n), words, inputs, teacher, products)
        return _labelled(source, inputs, products / math.sqrt(n))

    @cached_property
    def _teacher(self) -> Array:
        padding = 0, -self.source.n % signs.PADDING
        return torch.nn.functional.pad(self.source.teacher_weight, padding).numpy()

    @cached_property
    def _inputs(self) -> Array:
        runs, _, size = self._teacher.shape
        return np.empty((runs, self.block, size), np.int8)


class _OnNormals(ExplicitCommittees):
    """Numba draws NumPy's very numbers, in less than half the time."""

    @cached_property
    def block(self) -> int:
        return long_block(self.source.n * self.source.streams.dtype.itemsize)

    def _next_block(self) -> Examples:
        inputs, teacher = self._inputs, self.source.teacher_weight.numpy()
        products = np.empty((*teacher.shape[:2], self.block))
        for of_run in zip(self._generators, inputs, teacher, products, strict=True):
            _draw_and_project(*of_run)
        return _labelled(self.source, inputs, products / math.sqrt(self.source.n))

    @cached_property
    def _generators(self) -> list[Generator]:
        return self.source.streams.generators(Purpose.INPUTS)

    @cached_property
    def _inputs(self) -> Array:
        teacher = self.source.teacher_weight.numpy()
        return np.empty((len(teacher), self.block, self.source.n), teacher.dtype)


class _Chain(CommitteeChain):
    @cached_property
    def block(self) -> int:
        return long_block(8 * (self.known + BLOCK))

    def _next_block(self) -> Examples:
        inputs, n = self._inputs, int(self.source.n)
        fields = np.empty((len(inputs), self.source.problem.teacher_units, self.block))
        for of_run in zip(*self._generators, inputs, fields, strict=True):
            _draw_on_new_axes(*of_run, n)
        return _labelled(self.source, inputs, fields)

    def _after(self, block: Examples) -> Layers:
        return self.descent.after(self.layers, block.inputs, block.targets)

    @cached_property
    def _generators(self) -> tuple[list[Generator], list[Generator]]:
        generators = self.source.streams.generators
        return generators(Purpose.INPUTS), generators(Purpose.CHAIN_LENGTHS, Purpose.INPUTS)

    @cached_property
    def _inputs(self) -> Array:
        return np.zeros((len(self.layers.W), self.block, self.known + BLOCK))


def _labelled(source: CommitteeSource, inputs: Array, teacher_fields: Array) -> Examples:
    """The fields are [runs, M, B], where torch sums over the units fastest."""
    return Examples(torch.from_numpy(inputs), source.labels(torch.from_numpy(teacher_fields).mT))


@drawing_kernel
def _draw_and_project(rng: Generator, inputs: Array, teacher: Array, products: Array) -> None:
    """Fills one run's `inputs` [B, N] and `products` [M, B]."""
    for t in range(len(inputs)):
        for j in range(inputs.shape[1]):
            inputs[t, j] = rng.standard_normal()
        for unit in range(len(teacher)):
            products[unit, t] = signs.dot(teacher[unit], inputs[t])


@drawing_kernel
def _draw_on_new_axes(
    normals: Generator, lengths: Generator, inputs: Array, fields: Array, n: int
) -> None:
    """Fills one run's `inputs` [B, M + K + BLOCK] as a chain does, and the teacher's `fields`."""
    for t in range(len(inputs)):
        new = inputs.shape[1] - BLOCK + t % BLOCK
        for j in range(min(new, n)):
            inputs[t, j] = normals.standard_normal()
        inputs[t, new] = math.sqrt(2 * lengths.standard_gamma(max(n - new, 0) / 2))
        for unit in range(len(fields)):
            fields[unit, t] = inputs[t, unit]


@kernel
def _unpack_and_project(
    bits: Array, mask: Array, words: Array, inputs: Array, teacher: Array, products: Array
) -> None:
    """Fills `inputs` [runs, B, N], which `words` is a view of, and `products` [runs, M, B]."""
    for run in range(len(inputs)):
        for t in range(inputs.shape[1]):
            signs.unpack(bits[run, t], mask, words[run, t])
            for unit in range(teacher.shape[1]):
                products[run, unit, t] = signs.dot(teacher[run, unit], inputs[run, t])
