"""Rows as CSV, and as the short tables that people read."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from perceptron_torch import Curve
from perceptron_torch.internal import (
    DIFFERS,
    LOAD,
    THEORY,
    Axis,
    CurveInfo,
    margin_of,
    metric_named,
    number,
    spread,
    with_error,
)

from ..store import keys
from ..store.results import Entry

Row = dict[str, Any]

MOST_ROWS = 60
_TELLING_KEYS = (
    *("gain", "output_noise", "flip", "epsilon", "held_out", "penalty", "threshold", "beta", "lr"),
    *("exponent", "teacher_exponent", "dimension", "units", "output_lr", "initial_overlap"),
)
_OFF_AT_ZERO = "output_noise", "flip", "held_out", "output_lr"


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""  # on what it leaves out

    def cut(self, things: str, most: int = MOST_ROWS) -> "Table":
        """To a length that people read."""
        rows = self.rows[:most]
        return Table(self.header, rows, cut_short(len(rows), len(self.rows), things))

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join(filter(None, [*aligned, self.note]))


def to_csv(rows: Sequence[Row]) -> str:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run a cell that opens like a formula."""
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer.writerow(map(as_text, columns))
    writer.writerows([as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def cut_short(shown: int, count: int, things: str, rest: str = "results.csv has all") -> str:
    """What a list must say if it is not whole."""
    return f"{shown} of the {count} {things} are shown; {rest}." if shown < count else ""


def common_axis(infos: Iterable[CurveInfo]) -> Axis:
    """Every curve has a load, so that serves where tables meet other curves."""
    axes = {info.axis for info in infos}
    return axes.pop() if len(axes) == 1 else LOAD


def describe(entry: Entry) -> str:
    """The setting in a line, with the keys that people vary most."""
    flat, parts = entry.flat, []
    if "data.path" in flat:
        parts.append(f"{flat['data.label']} in {Path(flat['data.path']).name}")
    neutral = {"gain": 1, "units": 1} | dict.fromkeys(_OFF_AT_ZERO, 0)
    for group in ("teacher", "student", "trainer", "rule", "selection", "loss", "inputs"):
        if flat.get(group) not in (None, "Random", "Ising", "Gaussian"):
            own = {key: flat.get(f"{group}.{key}") for key in _TELLING_KEYS}
            shown = [
                f"{k} {keys.show(v)}" for k, v in own.items() if v not in (None, neutral.get(k))
            ]
            name = flat[group] + (f" {group}" if group in ("teacher", "student") else "")
            parts.append(name + (f" ({', '.join(shown)})" if shown else ""))
    return f"{', '.join(parts)}, N\xa0=\xa0{entry.curve.info.n}, {entry.curve.runs}\xa0runs"


def short_tables(curve: Curve, most: int = 8, drawn: Sequence[str] = ()) -> str:
    """Of the drawn metrics, or the leading one, and of another if only that has a theory."""
    predicted = [metric for metric in curve.metrics if metric in curve.theory.lines.get(THEORY, {})]
    metrics = [*drawn] or curve.metrics[:1]
    metrics += [] if set(metrics) & set(predicted) else predicted[:1]
    return "\n\n".join(str(_short_table(curve, metric, most)) for metric in metrics)


def _short_table(curve: Curve, shown_metric: str, most: int) -> Table:
    """At a few loads, among them the peak and the first that differ."""
    rows, axis = [row for row in curve.rows() if row["metric"] == shown_metric], curve.info.axis
    peak = int(np.argmax([row["mean"] for row in rows]))
    differing = [i for i, row in enumerate(rows) if row["verdict"] == DIFFERS][:3]
    shown = {
        *spread(len(rows), most),
        *differing,
        *range(max(peak - 1, 0), min(peak + 2, len(rows))),
    }
    chosen = [metric for metric in curve.metrics if metric_named(metric).is_chosen]
    cells = [
        [
            axis.number(rows[i][axis.column]),
            with_error(rows[i]["mean"], rows[i]["sem"]),
            number(rows[i]["theory"]),
            margin_of(rows[i]),
            rows[i]["verdict"],
            *(number(np.median(curve.values(metric)[:, i])) for metric in chosen),
        ]
        for i in sorted(shown)
    ]
    header = [
        axis.symbol,
        curve.info.heading(shown_metric),
        "theory",
        "margin",
        "verdict",
        *chosen,
    ]
    return Table(header, cells, cut_short(len(cells), len(rows), "loads"))


def facts_table(labels: Sequence[str], curves: Sequence[Curve]) -> Table | None:
    """What the theory says of a whole curve, such as a column of the paper's Table I."""
    names = list(dict.fromkeys(name for curve in curves for name in curve.theory.facts))
    rows = [
        [label, *(number(curve.theory.facts.get(name), 5) for name in names)]
        for label, curve in zip(labels, curves, strict=True)
    ]
    return Table(["", *names], rows) if names else None
