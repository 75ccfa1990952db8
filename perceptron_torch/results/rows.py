"""A curve as a table: each metric at each load, with its theory and its verdict."""

import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base import Array
from .._base.quantities import EXAMPLES, TEST_ERROR, TEST_MISCLASSIFIED
from ..theory.finite_size import bias_of_wide_scatter
from .averages import mean_and_error, statistic
from .info import CurveInfo
from .scatter import scatter_of
from .sizing import Size, Undecided, size_to_decide
from .theory import Theory
from .verdict import INCONCLUSIVE, Margin, both_are_zero, judge

Row = dict[str, Any]


class _Cell(NamedTuple):
    """One metric at one load."""

    metric: str
    load: int
    mean: float
    sem: float
    median: float
    theory: float
    margin: Margin
    verdict: str
    undecided: Undecided | None  # where only the width of the margin leaves it open


def judged_rows(
    info: CurveInfo, values: dict[str, Array], unconverged: Array, theory: Theory
) -> list[Row]:
    """From each metric's values [runs, loads], and the number of unconverged runs [loads]."""
    alphas, runs = info.alphas, len(values[info.primary_metric])
    predicted = sum(int(np.isfinite(theory.at(alphas, metric)).sum()) for metric in values)
    size = Size(info.n, runs, len(alphas), alphas[-1], predicted)
    cells = list(_cells(info, values, theory, theory.valid & (unconverged == 0), size))
    to_decide = _sizes_to_decide(cells, size, can_grow=info.axis != EXAMPLES)
    rows = [
        {
            "alpha": float(alphas[cell.load]),
            "metric": cell.metric,
            "mean": float(cell.mean),
            "sem": or_none(cell.sem),
            "median": float(cell.median),
            "theory": or_none(cell.theory),
            "verdict": cell.verdict,
            "margin": or_none(cell.margin.total),
            "unconverged": int(unconverged[cell.load]),
            "teacher_informed": info.teacher_informed,
            "examples": info.counts[cell.load],
            "statistic": statistic(cell.metric in info.geometric),
            "margin_share": or_none(cell.margin.share_of(cell.theory)),
            "margin_statistical": or_none(cell.margin.statistical),
            "margin_finite_size": or_none(cell.margin.finite_size),
            "n_to_decide": n,
            "runs_to_decide": runs_needed,
        }
        for cell, (n, runs_needed) in zip(cells, to_decide, strict=True)
    ]
    return sorted(rows, key=operator.itemgetter("alpha"))


def _cells(
    info: CurveInfo, values: dict[str, Array], theory: Theory, is_sound: Array, size: Size
) -> Iterator[_Cell]:
    scatter, unknown = scatter_of(info, values, theory), np.full(size.loads, np.nan)
    for metric, by_run in values.items():
        expected, is_geometric = theory.at(info.alphas, metric), metric in info.geometric
        (mean, sem), median = mean_and_error(by_run, is_geometric), np.median(by_run, axis=0)
        # A margin in logarithms is a share, and is written as that share of the theory.
        error = sem * np.where(np.isfinite(expected), expected / mean, 1) if is_geometric else sem
        finite_size = theory.allowance.get(metric, unknown) + scatter.allowance.get(metric, 0)
        if info.allows_for_wide_scatter:
            finite_size = np.maximum(finite_size, bias_of_wide_scatter(by_run))
        is_valid = is_sound & ~(scatter.withheld.get(metric, False) | np.isnan(finite_size))
        rounding = theory.rounding.get(metric, unknown)
        lasting = (theory.lasting or {}).get(metric, np.zeros(size.loads))
        for i in range(size.loads):
            margin = Margin.of(error[i], size.runs, size.rows, finite_size[i], rounding[i])
            verdict = judge(mean[i], expected[i], margin, is_valid[i], is_geometric)
            cell = _Cell(metric, i, mean[i], sem[i], median[i], expected[i], margin, verdict, None)
            is_open = verdict == INCONCLUSIVE and is_valid[i] and math.isfinite(expected[i])
            shares = _undecided(cell, error[i] * size.runs**0.5, lasting[i]) if is_open else None
            yield cell._replace(undecided=shares)


def or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _undecided(cell: _Cell, scatter: float, lasting: float) -> Undecided:
    value, margin = abs(cell.theory), cell.margin
    if both_are_zero(cell.mean, value, margin):  # it lacks only a second run
        return Undecided(0, 0, 0, self_averages=True)
    if value <= margin.rounding:  # no margin is a tenth of zero
        return Undecided(0, 1, 1, self_averages=True)
    allowance, lasting = margin.finite_size + margin.rounding, lasting + margin.rounding
    is_on_a_test_set = cell.metric in (TEST_ERROR, TEST_MISCLASSIFIED)
    return Undecided(scatter / value, allowance / value, lasting / value, not is_on_a_test_set)


def _sizes_to_decide(cells: list[_Cell], now: Size, can_grow: bool) -> list[tuple[Any, Any]]:
    """Each cell's n and runs. A curve has one n, which they share. Both are ∞ if nothing helps."""
    undecided = {i: cell.undecided for i, cell in enumerate(cells) if cell.undecided}
    sizes: list[tuple[Any, Any]] = [(None, None)] * len(cells)
    if undecided:
        n, all_runs = size_to_decide(list(undecided.values()), now, can_grow)
        for i, runs in zip(undecided, all_runs, strict=True):
            sizes[i] = (n if runs < math.inf else math.inf) if can_grow else None, runs
    return sizes
