"""A curve as a table: each metric at each load, with its theory and its verdict."""

import math
from typing import Any

import numpy as np

from .._base.quadrature import Array
from .._base.quantities import EXAMPLES, TEST_ERROR, TEST_MISCLASSIFIED
from ..theory.finite_size import bias_of_wide_scatter
from .averages import GEOMETRIC_MEAN, MEAN, mean_and_error
from .info import CurveInfo
from .scatter import scatter_of
from .sizing import Size, Undecided, size_to_decide
from .theory import Theory
from .verdict import INCONCLUSIVE, Margin, both_are_zero, judge

Row = dict[str, Any]


def judged_rows(
    info: CurveInfo, values: dict[str, Array], unconverged: Array, theory: Theory
) -> list[Row]:
    """From each metric's values [runs, loads], and the number of unconverged runs [loads]."""
    alphas, runs = info.alphas, len(values[info.primary_metric])
    predicted = {metric: theory.at(alphas, metric) for metric in values}
    predicted_rows = sum(int(np.isfinite(line).sum()) for line in predicted.values())
    is_sound, unknown = theory.valid & (unconverged == 0), np.full(len(alphas), np.nan)
    scatter = scatter_of(info, values, theory)
    rows: list[Row] = []
    undecided: list[tuple[Row, Undecided]] = []
    for metric, expected in predicted.items():
        is_geometric = metric in info.geometric
        mean, sem = mean_and_error(values[metric], is_geometric)
        # A margin in logarithms is a share, and is written as that share of the theory.
        error = sem * np.where(np.isfinite(expected), expected / mean, 1) if is_geometric else sem
        median = np.median(values[metric], axis=0)
        finite_size = theory.allowance.get(metric, unknown) + scatter.allowance.get(metric, 0)
        if info.allows_for_wide_scatter:
            finite_size = np.maximum(finite_size, bias_of_wide_scatter(values[metric]))
        is_withheld = scatter.withheld.get(metric, False) | np.isnan(finite_size)
        is_valid = is_sound & ~is_withheld
        rounding = theory.rounding.get(metric, unknown)
        lasting = (theory.lasting or {}).get(metric, np.zeros(len(alphas)))
        for i, alpha in enumerate(alphas):
            margin = Margin.of(error[i], runs, predicted_rows, finite_size[i], rounding[i])
            row = {
                "alpha": float(alpha),
                "metric": metric,
                "mean": float(mean[i]),
                "sem": or_none(sem[i]),
                "median": float(median[i]),
                "theory": or_none(expected[i]),
                "verdict": judge(mean[i], expected[i], margin, is_valid[i], is_geometric),
                "margin": or_none(margin.total),
                "unconverged": int(unconverged[i]),
                "teacher_informed": info.teacher_informed,
                "examples": info.counts[i],
                "statistic": GEOMETRIC_MEAN if is_geometric else MEAN,
                "margin_share": or_none(margin.share_of(expected[i])),
                "margin_statistical": or_none(margin.statistical),
                "margin_finite_size": or_none(margin.finite_size),
                "n_to_decide": None,
                "runs_to_decide": None,
            }
            rows.append(row)
            if row["verdict"] == INCONCLUSIVE and is_valid[i] and math.isfinite(expected[i]):
                undecided.append((row, _undecided(row, margin, error[i], lasting[i], runs)))
    if undecided:
        now = Size(info.n, runs, len(alphas), alphas[-1], predicted_rows)
        _add_sizes(undecided, now, can_grow=info.axis != EXAMPLES)
    return sorted(rows, key=lambda row: row["alpha"])


def or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _undecided(row: Row, margin: Margin, error: float, lasting: float, runs: int) -> Undecided:
    value = abs(row["theory"])
    if both_are_zero(row["mean"], value, margin):  # it lacks only a second run
        return Undecided(0, 0, 0, self_averages=True)
    if value <= margin.rounding:  # no margin is a tenth of zero
        return Undecided(0, 1, 1, self_averages=True)
    scatter = error * math.sqrt(runs)
    parts = scatter, margin.finite_size + margin.rounding, lasting + margin.rounding
    is_on_a_test_set = row["metric"] in (TEST_ERROR, TEST_MISCLASSIFIED)
    scatter, allowance, lasting = (part / value for part in parts)
    return Undecided(scatter, allowance, lasting, self_averages=not is_on_a_test_set)


def _add_sizes(undecided: list[tuple[Row, Undecided]], now: Size, can_grow: bool) -> None:
    """A curve has one n, so its rows share one. Both columns are ∞ where nothing helps."""
    n, all_runs = size_to_decide([shares for _, shares in undecided], now, can_grow)
    for (row, _), runs in zip(undecided, all_runs, strict=True):
        row["runs_to_decide"] = runs
        if can_grow:
            row["n_to_decide"] = n if runs < math.inf else math.inf
