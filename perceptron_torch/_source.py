"""The seeded teachers and examples of one chunk of runs.

Every (seed, run, purpose) has its own stream, drawn on the host. So a run's examples do not depend
on the other runs, the loads, the trainer, the size of a chunk or the device.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ._inversion import fields_for
from ._quadrature import Array
from .activations import frozen_copy
from .metrics import Geometry
from .perceptron import field_of, on_sphere
from .setting import Setting

PAGE_BYTES = 8192  # drawn for a run at once, to spread the cost of calling its generator

Sampler = Callable[[np.random.Generator, int], Array]


class Purpose(IntEnum):
    """Part of every stream's seed: a changed number would change stored results."""

    TEACHER = 0
    INPUTS = 1
    NOISE = 2
    FLIPS = 3
    TRAINER = 4
    TEST = 5
    CHAIN_LENGTHS = 6


def fingerprint_of_draws() -> str:
    """Changes when NumPy's generators do, which NumPy does not rule out between versions."""
    rng = np.random.default_rng([Purpose.INPUTS, 1, 2**40])
    draws: list[Array] = [rng.bit_generator.random_raw(4) >> 40, rng.integers(2**32, size=4)]
    draws += [rng.permutation(9), rng.random(16), rng.standard_normal(2000)]
    draws += [rng.standard_gamma(shape, 200) for shape in (0.5, 1, 49)]
    # Rounded, since the last digit of a logarithm depends on the platform.
    text = " ".join(f"{draw:.6f}" for draw in np.concatenate(draws))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Stream:
    """One generator per run, read ahead a page at a time."""

    def __init__(
        self, generators: list[np.random.Generator], sampler: Sampler, device: torch.device
    ) -> None:
        self._generators, self._sampler, self._device = generators, sampler, device
        self._ahead: Tensor | None = None

    def take(self, count: int) -> Tensor:
        """The next `count` draws of every run: [runs, count, ...]."""
        if self._ahead is None:
            self._ahead = self._draw(count)
        elif (missing := count - self._ahead.shape[1]) > 0:
            draw_bytes = self._ahead.shape[2:].numel() * self._ahead.element_size()
            page = self._draw(max(missing, PAGE_BYTES // draw_bytes))
            self._ahead = torch.cat([self._ahead, page], dim=1) if missing < count else page
        taken, self._ahead = self._ahead[:, :count], self._ahead[:, count:]
        return taken

    def _draw(self, count: int) -> Tensor:
        draws = np.stack([self._sampler(rng, count) for rng in self._generators])
        return torch.from_numpy(draws).to(self._device)


@dataclass(frozen=True)
class Answers:
    """The teacher's side of some examples, in float64: [runs, count]."""

    field: Tensor
    sign: Tensor | int  # −1 where the label was flipped
    targets: Tensor


class Source:
    """Hands a trainer examples, and measures its weights against the hidden teacher."""

    def __init__(self, setting: Setting, run_ids: range) -> None:
        self.setting, self.run_ids = setting, run_ids
        self.student = frozen_copy(setting.student, setting.device)
        self.teacher = frozen_copy(setting.teacher, setting.device)
        self._streams: dict[Purpose, Stream] = {}
        self._examples: tuple[Tensor, Answers] | None = None

    @cached_property
    def teacher_weight(self) -> Tensor:
        """[runs, N]."""
        return on_sphere(self.normals(self.setting.n, Purpose.TEACHER)).to(self.setting.dtype)

    def generators(self, purpose: Purpose, *more: int) -> list[np.random.Generator]:
        # The seed comes last: numpy spreads one above 2³² over two words of the key.
        keys = ([purpose, run, *more, self.setting.seed] for run in self.run_ids)
        return [np.random.default_rng(key) for key in keys]

    def take(self, purpose: Purpose, sampler: Sampler, count: int) -> Tensor:
        if purpose not in self._streams:
            self._streams[purpose] = Stream(self.generators(purpose), sampler, self.setting.device)
        return self._streams[purpose].take(count)

    def normals(self, count: int, purpose: Purpose) -> Tensor:
        return self.take(purpose, lambda rng, size: rng.standard_normal(size), count)

    def draw(
        self, count: int, purpose: Purpose = Purpose.INPUTS, into: Tensor | None = None
    ) -> Tensor:
        """The next inputs [runs, count, N], which may reuse the memory of `into`."""
        inputs, n = self.setting.inputs, self.setting.n
        drawn = self.take(purpose, lambda rng, size: inputs._draw(rng, size, n), count)
        return inputs._decode(
            drawn, n, drawn.new_empty(0, dtype=self.setting.dtype) if into is None else into
        )

    def label(self, inputs: Tensor) -> Answers:
        return self.answer(field_of(self.teacher_weight, inputs).double())

    def answer(self, field: Tensor) -> Answers:
        """The next labels, given the teacher's fields [runs, count]."""
        targets, count = self.teacher(field), field.shape[1]
        sign: Tensor | int = 1
        if self.setting.flip:
            chance = self.take(Purpose.FLIPS, lambda rng, size: rng.random(size), count)
            sign = torch.where(chance < self.setting.flip, -1, 1)
            targets = sign * targets
        if self.setting.output_noise:
            targets = targets + self.setting.output_noise * self.normals(count, Purpose.NOISE)
        return Answers(field, sign, targets)

    def invert(self, answers: Answers) -> Tensor:
        """The student's g⁻¹(targets), exact where the targets have saturated."""
        if self.setting.output_noise:
            return self.student.inverse(answers.targets)  # type: ignore[operator]
        return fields_for(self.teacher, self.student, answers.field, answers.sign)

    def examples(self, count: int) -> tuple[Tensor, Answers]:
        """The fixed set of a batch trainer, drawn once. Smaller loads take a prefix of it."""
        if self._examples is None:
            inputs = self.draw(count)
            self._examples = inputs, self.label(inputs)
        return self._examples

    def measure(self, weight: Tensor) -> Geometry:
        """For weights [runs, N] or [runs, K, N]."""
        teacher = self.teacher_weight[: len(weight)]
        return Geometry.between(teacher if weight.ndim == 2 else teacher.unsqueeze(1), weight)
