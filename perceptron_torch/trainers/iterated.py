"""The expected-stability rule, swept again and again over one set of examples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import _checks
from .._source import Source
from ..metrics import Geometry
from ..perceptron import Student
from ..rules import surprise
from ..setting import Setting
from ..theory.optimal import bayes_sine
from .base import Fit, Needs, Snapshot, Trace, Trainer, batch_needs, report, traced_counts
from .data import Data, check_sign_labels, design_matrix, per_run, set_weight
from .online import flip_notes


class _AfterSweep(NamedTuple):
    weight: Tensor  # [runs, loads, N]; the others are [runs, loads]
    misclassified: Tensor
    steps: Tensor
    stopped: Tensor


@dataclass
class Iterated(Trainer):
    """Sweeps of F = σλ·G(σh/(√Q·λ)) from W = 0 (Kinouchi & Caticha, eq. 12 with J = 1).

    λ = √(1 − ρ²)/ρ takes the `bayes` overlap at this load, or the one `measured` against the
    teacher. With `stop="learning_error"` a run ends with the first sweep that fails to lower its
    learning error. The result stays a little below the Bayes curve, which `MessagePassing` reaches.
    """

    sweeps: int = 50
    overlap: Literal["bayes", "measured"] = "bayes"
    stop: Literal["sweeps", "learning_error"] = "sweeps"
    flip: float = 0.0

    def __post_init__(self) -> None:
        _checks.whole("sweeps", self.sweeps, 1, 10_000)
        _checks.one_of("overlap", self.overlap, "bayes", "measured")
        _checks.one_of("stop", self.stop, "sweeps", "learning_error")
        _checks.assumed_flip(self.flip)

    def fit(self, student: Student, inputs: Any, targets: Any) -> Fit:
        if self.overlap == "measured":
            _checks.refuse("overlap", self.overlap, "bayes, since fit() sees no teacher")
        data = Data.of(student, inputs, targets)
        check_sign_labels(data.targets)
        *_, (weight, _, steps, stopped) = self._sweep(data.X, data.targets, [data.targets.shape[1]])
        set_weight(student, weight)
        if self.stop == "learning_error":
            return report(per_run(student, stopped), per_run(student, steps), "sweeps")
        return Fit(steps=per_run(student, steps))

    @property
    def _teacher_informed(self) -> bool:
        return self.overlap == "measured"

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        setting._require_sign_labels("the iterated rule")
        return flip_notes(self.flip, setting, "trainer")

    def _trace_size(self, setting: Setting) -> int:
        return 3 * self.sweeps

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        needs = batch_needs(setting, counts, copies=5, squares=0, chunk_bytes=5e8)
        history = 8 * 8 * len(counts) * self.sweeps
        return needs._replace(bytes_per_run=needs.bytes_per_run + history)

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        inputs, answers = source.examples(counts[-1])
        probe = (source, answers.field) if self.overlap == "measured" else None
        history = []
        for last in self._sweep(design_matrix(inputs), answers.targets, counts, probe):
            history.append((*source.measure(last.weight), last.misclassified))
        history += history[-1:] * (self.sweeps - len(history))
        R, D, wrong = (torch.stack(part, dim=-1) for part in zip(*history, strict=True))
        weight, _, steps, stopped = last
        for load, count in enumerate(counts):
            metrics: dict[str, Tensor | float] = {"misclassified": wrong[:, load, -1]}
            sweeps, geometry = torch.arange(1, self.sweeps + 1), Geometry(R[:, load], D[:, load])
            trace = Trace("sweep", sweeps, {"misclassified": wrong[:, load]}, geometry)
            converged = None
            if self.stop == "learning_error":
                metrics["stopping_step"], converged = steps[:, load], stopped[:, load]
            is_traced = count in traced_counts(counts)
            yield Snapshot(weight[:, load], metrics, converged, trace if is_traced else None)

    def _sweep(
        self, X: Tensor, y: Tensor, counts: list[int], probe: tuple[Source, Tensor] | None = None
    ) -> Iterator[_AfterSweep]:
        """The loads share their first examples, so all learn in one pass over the largest set."""
        runs, _, n = X.shape
        signed = X * y.unsqueeze(-1)  # a label times its example is all that the rule uses
        sine = X.new_tensor(bayes_sine(np.array(counts) / n, self.flip))
        bayes_width = (sine / (1 - sine**2).sqrt()).expand(runs, -1)
        sizes = X.new_tensor(counts)
        in_set = torch.arange(counts[-1], device=X.device) < sizes.unsqueeze(1)
        weight = X.new_zeros(runs, len(counts), n)
        steps, wrong = torch.zeros_like(bayes_width), torch.full_like(bayes_width, torch.inf)
        active = torch.ones_like(bayes_width, dtype=torch.bool)
        teacher_stability = None if probe is None else probe[1] * y

        for _ in range(self.sweeps):
            with torch.inference_mode():
                for load, (start, end) in enumerate(zip([0, *counts], counts, strict=False)):
                    part, measured = weight[:, load:], None
                    if probe is not None and teacher_stability is not None:
                        measured = probe[0].measure(part).R, teacher_stability[:, start:end]
                    examples, width = signed[:, start:end], bayes_width[:, load:]
                    self._learn(part, examples, width, active[:, load:], measured)
            steps = steps + active
            before, wrong = wrong, ((weight @ signed.mT <= 0) & in_set).sum(-1) / sizes
            if self.stop == "learning_error":
                active = active & (wrong < before)
            yield _AfterSweep(weight, wrong, steps.long(), ~active)
            if not active.any():
                return

    def _learn(
        self,
        weight: Tensor,
        examples: Tensor,
        width: Tensor,
        active: Tensor,
        measured: tuple[Tensor, Tensor] | None,
    ) -> None:
        """One pass of `weight` [runs, loads, N] over `examples` σS/√N [runs, P, N], in place."""
        n = weight.shape[-1]
        Q = weight.square().mean(-1).clamp_(min=1e-200)
        half_lengths = (
            torch.linalg.vector_norm(examples, dim=-1, keepdim=True).square() / 2
        ).unbind(1)
        for i, example in enumerate(examples.unsqueeze(2).unbind(1)):
            norm = Q.sqrt()
            if measured is not None:
                # A student that knows nothing has ρ of order 1/√N; a smaller floor blows W up.
                overlap = (measured[0] / norm).clamp_(1 / math.sqrt(n + 1), 1 - 1e-12)
                width = overlap.square_().reciprocal_().sub_(1).sqrt_()
            stability = example.bmm(weight.mT).squeeze(1)
            F = surprise(stability / norm, width, self.flip).mul_(active)
            weight.addcmul_(F.unsqueeze(-1), example)
            Q.addcmul_(F, stability.addcmul_(F, half_lengths[i]), value=2 / n).clamp_(min=1e-200)
            if measured is not None:
                measured[0].addcmul_(F, measured[1][:, i, None], value=1 / n)
