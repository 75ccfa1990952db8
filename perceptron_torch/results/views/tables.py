"""Short tables that people read: alike in a terminal, a notebook and a report."""

from typing import NamedTuple

import numpy as np

from ..._base.quantities import metric_named
from ..record import Record
from ..rows import or_none
from ..theory import BEST_CONSTANT, THEORY
from ..verdict import DIFFERS
from .cells import margin_of, number, spread, with_error

MOST_ROWS = 60


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""  # on what it leaves out

    def cut(self, things: str, most: int = MOST_ROWS) -> "TextTable":
        """To a length that people read."""
        rows = self.rows[:most]
        return TextTable(self.header, rows, cut_short(len(rows), len(self.rows), things))

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join(filter(None, [*aligned, self.note]))


def cut_short(shown: int, count: int, things: str, rest: str = "results.csv has all") -> str:
    """What a list must say if it is not whole."""
    return f"{shown} of the {count} {things} are shown; {rest}." if shown < count else ""


def short_table(curve: Record, metric: str, most: int, rest: str) -> TextTable:
    """At about `most` loads, among them the peak and the first that differ. No column is empty."""
    rows, axis = [row for row in curve.rows() if row["metric"] == metric], curve.info.axis
    columns = {
        axis.symbol: [axis.number(row[axis.column]) for row in rows],
        curve.info.heading(metric): [with_error(row["mean"], row["sem"]) for row in rows],
        "theory": [number(row["theory"]) for row in rows],
        "margin": [margin_of(row) for row in rows],
        "verdict": [row["verdict"] for row in rows],
    }
    for name in (name for name in curve.theory.lines if name != THEORY):
        values = curve.theory.at(curve.alphas, metric, name)
        if name != BEST_CONSTANT:  # which a note gives
            columns[f"{name} (reference)"] = [number(or_none(value)) for value in values]
    for name in (name for name in curve.metrics if metric_named(name).is_chosen):
        columns.setdefault(name, [number(value) for value in np.median(curve.values(name), 0)])
    columns = {name: cells for name, cells in columns.items() if any(cells)}

    peak = int(np.argmax([row["mean"] for row in rows]))
    differing = [i for i, row in enumerate(rows) if row["verdict"] == DIFFERS][:3]
    telling = {*spread(len(rows), most), *differing, peak - 1, peak, peak + 1}
    shown = [i for i in range(len(rows)) if i in telling or len(rows) <= 1.5 * most]
    lines = [[cells[i] for cells in columns.values()] for i in shown]
    return TextTable(list(columns), lines, cut_short(len(shown), len(rows), "loads", rest))
