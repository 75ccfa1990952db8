"""A curve as a table: each metric at each load, with its theory and its verdict."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ._quadrature import Array
from .predictions import Theory
from .verdict import Margin, judge

if TYPE_CHECKING:
    from .curves import Outline


def judged_rows(
    outline: "Outline", values: dict[str, Array], unconverged: Array, theory: Theory
) -> list[dict[str, Any]]:
    """From each metric's values [runs, loads], and the number of unconverged runs [loads]."""
    alphas, runs = outline.alphas, len(values[outline.lead])
    predicted = {metric: theory.at(alphas, metric) for metric in values}
    predicted_rows = sum(int(np.isfinite(line).sum()) for line in predicted.values())
    is_valid, unknown = theory.valid & (unconverged == 0), np.full(len(alphas), np.nan)
    rows: list[dict[str, Any]] = []
    for metric, expected in predicted.items():
        mean, sem = mean_and_error(values[metric])
        median = np.median(values[metric], axis=0)
        finite_size = theory.allowance.get(metric, unknown)
        rounding = theory.rounding.get(metric, unknown)
        for i, alpha in enumerate(alphas):
            margin = Margin.of(sem[i], runs, predicted_rows, finite_size[i], rounding[i])
            row = {
                "alpha": float(alpha),
                "metric": metric,
                "mean": float(mean[i]),
                "sem": or_none(sem[i]),
                "median": float(median[i]),
                "theory": or_none(expected[i]),
                "verdict": judge(mean[i], expected[i], margin, is_valid[i]),
                "margin": or_none(margin.total),
                "unconverged": int(unconverged[i]),
                "teacher_informed": outline.teacher_informed,
                "examples": outline.counts[i],
                "statistic": "mean",
            }
            rows.append(row)
    return sorted(rows, key=lambda row: row["alpha"])


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """Over the first axis. One run has no standard error, which gives NaN."""
    mean = values.mean(0)
    if len(values) == 1:
        return mean, np.full_like(mean, np.nan)
    return mean, values.std(0, ddof=1) / math.sqrt(len(values))


def or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
