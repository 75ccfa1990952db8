"""A simulated learning curve beside its prediction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from . import _checks
from ._loads import example_counts, parse_loads
from ._quadrature import Array
from .activations import Activation, frozen_copy
from .perceptron import Student, Teacher
from .predictions import Theory
from .verdict import critical_t, judge


@dataclass(frozen=True)
class Outline:
    """What is known of a curve before it is simulated. All of it can be stored as JSON."""

    n: int
    counts: list[int]
    traced_counts: list[int]
    lead: str  # the metric that tables and figures show first
    teacher_informed: bool
    output_noise: float
    flip: float
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Curve:
    """Every run's own values at every load, their theory, and the verdicts."""

    _outline: Outline
    _arrays: dict[str, Array] = field(repr=False)
    _prediction: Theory | Callable[[], Theory] = field(repr=False)
    _activations: tuple[Activation | None, Activation | None] = field(repr=False)

    @property
    def alphas(self) -> Array:
        """The realised loads P/N, rising."""
        return np.array(self._outline.counts) / self._outline.n

    @property
    def runs(self) -> int:
        return len(self._arrays["converged"])

    @property
    def metrics(self) -> list[str]:
        """Their names, the leading one first."""
        names = [key.removeprefix("metric/") for key in self._arrays if key.startswith("metric/")]
        return sorted(names, key=lambda name: name != self._outline.lead)

    @property
    def notes(self) -> list[str]:
        """Skipped loads, runs that hit a step limit, and why a theory or a verdict is missing."""
        notes = self._outline.notes + self._theory.notes
        unconverged = (~self._arrays["converged"]).sum(0)
        if unconverged.any():
            pairs = zip(self.alphas, unconverged, strict=True)
            where = ", ".join(f"{count} at α = {alpha:.4g}" for alpha, count in pairs if count)
            notes.append(f"Of {self.runs} runs, these reached the step limit: {where}.")
        return notes

    def values(self, metric: str) -> Array:
        """Each run's value at each load: [runs, loads]."""
        _checks.one_of("metric", metric, *self.metrics)
        return self._arrays[f"metric/{metric}"]

    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv, one per load and metric. A missing number is None."""
        theory, metrics = self._theory, self.metrics
        predicted = {metric: theory.at(self.alphas, metric) for metric in metrics}
        t = critical_t(self.runs, sum(int(np.isfinite(p).sum()) for p in predicted.values()))
        unconverged = (~self._arrays["converged"]).sum(0)
        valid, nothing = theory.valid & (unconverged == 0), np.zeros(len(self.alphas))
        rows = []
        for metric in metrics:
            values, rounding = self.values(metric), theory.rounding.get(metric, nothing)
            (mean, sem), median = mean_and_error(values), np.median(values, axis=0)
            margin = t * sem + theory.allowance.get(metric, nothing + np.nan) + rounding
            rows += [
                {
                    "alpha": float(alpha),
                    "metric": metric,
                    "mean": float(mean[i]),
                    "sem": or_none(sem[i]),
                    "median": float(median[i]),
                    "theory": or_none(predicted[metric][i]),
                    "verdict": judge(
                        mean[i], predicted[metric][i], margin[i], rounding[i], valid[i]
                    ),
                    "margin": or_none(margin[i]),
                    "unconverged": int(unconverged[i]),
                    "teacher_informed": self._outline.teacher_informed,
                }
                for i, alpha in enumerate(self.alphas)
            ]
        return sorted(rows, key=lambda row: row["alpha"])

    def student(self, alpha: float, run: int = 0, activation: Activation | None = None) -> Student:
        """The student of that load and run. The curve must be made with `save_weights`."""
        weight, n = self._weight("student", run), self._outline.n
        (count,), _ = example_counts(parse_loads(alpha)[:1], n)
        if count not in self._outline.counts:
            _checks.refuse(
                "alpha", alpha, f"one of the curve's loads {self.alphas.round(4).tolist()}"
            )
        weight = weight[self._outline.counts.index(count)]
        return Student.from_weight(weight, self._activation(1, activation, weight.dtype))

    def teacher(self, run: int = 0, activation: Activation | None = None) -> Teacher:
        """The teacher of that run, which is the same at every load."""
        weight = self._weight("teacher", run)
        teacher = Teacher.from_weight(weight, self._activation(0, activation, weight.dtype))
        teacher.output_noise, teacher.flip = self._outline.output_noise, self._outline.flip
        return teacher

    @cached_property
    def _theory(self) -> Theory:
        return self._prediction() if callable(self._prediction) else self._prediction

    def _weight(self, role: str, run: int) -> torch.Tensor:
        if f"weight/{role}" not in self._arrays:
            raise _checks.SettingError("this curve kept no weights: make it with save_weights=True")
        _checks.whole("run", run, 0, self.runs - 1)
        return torch.tensor(self._arrays[f"weight/{role}"][run])

    def _activation(self, role: int, given: Activation | None, dtype: torch.dtype) -> Activation:
        activation = self._activations[role] if given is None else given
        if activation is None:
            raise _checks.SettingError(
                "the stored activation is not built in, and loading runs no code: pass activation="
            )
        return frozen_copy(activation).to(dtype)


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """Over the first axis. One run has no standard error, which gives NaN."""
    mean = values.mean(0)
    if len(values) == 1:
        return mean, np.full_like(mean, np.nan)
    return mean, values.std(0, ddof=1) / math.sqrt(len(values))


def or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
