"""The plot against 1/N that shows the limit of large N."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from perceptron_torch.internal import COLOURS, GEOMETRIC_MEAN, lettering, metric_named, number

from ..compare.sizes import Extrapolation

_MARKERS = "osDPX*p"
MOST_CURVES, MOST_LOADS = len(COLOURS), 3


def against_inverse_size(lines: list[Extrapolation], labels: list[str]) -> Figure:
    """For lines of one metric and load. A label's place among `labels` gives its colour."""
    figure, key = Figure(layout="constrained"), {}
    ax = figure.add_subplot(title=f"α = {number(lines[0].alpha)}")
    for line in lines:
        colour, marker = COLOURS[labels.index(line.label)], _MARKERS[labels.index(line.label)]
        _draw(ax, line, colour, marker)
        label = lettering.wrapped(lettering.literal(line.label or "simulation"), 70)
        key[label] = Line2D([], [], color=colour, marker=marker)
    key["the line's limit ± standard error"] = Line2D([], [], c="0.3", marker="o", mfc="w", ls="")
    if any(math.isfinite(line.theory) for line in lines):
        key["theory, N → ∞"] = Line2D([], [], color="0.3", ls=":")
    _mark_sizes(ax, sorted({size for line in lines for size in line.sizes}))
    statistic = f"\n({GEOMETRIC_MEAN})" * all(line.is_geometric for line in lines)
    ax.set_ylabel(metric_named(lines[0].metric).label + statistic)
    figure.legend(list(key.values()), list(key), loc="outside lower center", frameon=False)
    figure.set_size_inches(6.4, 3.4 + 0.2 * sum(1 + label.count("\n") for label in key))
    return figure


def _draw(ax: Axes, line: Extrapolation, colour: str, marker: str) -> None:
    inverse = 1 / line.sizes
    bars: dict[str, Any] = {"color": colour, "marker": marker, "capsize": 2, "ls": ""}
    ax.errorbar(inverse, line.means, np.nan_to_num(line.sems), ms=5, **bars)
    ax.errorbar(0, line.limit, np.nan_to_num(line.sem), mfc="white", **bars)
    ends = np.array([0, inverse.max()])
    ax.plot(ends, line.limit + line.slope * ends, color=colour, lw=1.2)
    if math.isfinite(line.theory):
        ax.axhline(line.theory, color=colour, ls=":", lw=1.2)


def _mark_sizes(ax: Axes, sizes: list[int]) -> None:
    """Ticks at the sizes themselves, as far as their labels have room."""
    room, ticks = 0.2 / sizes[0], {0.0: "0"}
    for size in sizes:
        if all(abs(1 / size - tick) > room for tick in ticks):
            ticks[1 / size] = f"1/{size}"
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.set_xlabel("1/N")
    ax.grid(alpha=0.25)
