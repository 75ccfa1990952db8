"""Rows as CSV, and as the short tables that people read."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from perceptron_torch import Curve
from perceptron_torch.curves import Outline
from perceptron_torch.predictions import THEORY
from perceptron_torch.quantities import LOAD, Axis, metric_named
from perceptron_torch.verdict import AGREES, DIFFERS, INCONCLUSIVE, NO_THEORY

Row = dict[str, Any]


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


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


def number(value: float | None, digits: int = 4) -> str:
    return "" if value is None else f"{value:.{digits}g}"


def with_error(mean: float, sem: float | None) -> str:
    return number(mean) + ("" if sem is None else f" ± {number(sem, 2)}")


def spread(count: int, most: int) -> list[int]:
    """At most `most` evenly spread indices, with the first and the last."""
    return sorted({round(i) for i in np.linspace(0, count - 1, min(count, most))})


def common_axis(outlines: Iterable[Outline]) -> Axis:
    """Every curve has a load, so that serves where tables meet other curves."""
    axes = {outline.axis for outline in outlines}
    return axes.pop() if len(axes) == 1 else LOAD


def short_tables(curve: Curve, most: int = 8) -> str:
    """Of the leading metric and, if only another has a theory, of that one too."""
    predicted = [metric for metric in curve.metrics if metric in curve.theory.lines.get(THEORY, {})]
    metrics = dict.fromkeys([curve.metrics[0], *predicted[:1]])
    return "\n\n".join(str(_short_table(curve, metric, most)) for metric in metrics)


def _short_table(curve: Curve, shown_metric: str, most: int) -> Table:
    """At a few loads, among them the peak and the first that differ."""
    rows, axis = [row for row in curve.rows() if row["metric"] == shown_metric], curve.outline.axis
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
            rows[i]["verdict"],
            *(number(np.median(curve.values(metric)[:, i])) for metric in chosen),
        ]
        for i in sorted(shown)
    ]
    return Table([axis.symbol, shown_metric, "theory", "verdict", *chosen], cells)


def tally(rows: Sequence[Row]) -> str:
    counts = Counter(row["verdict"] for row in rows)
    names = {
        AGREES: "agree",
        DIFFERS: "differ",
        INCONCLUSIVE: INCONCLUSIVE,
        NO_THEORY: "without theory",
    }
    return ", ".join(
        f"{counts[v]} {name}" for v, name in names.items() if counts[v] or v == DIFFERS
    )


def facts_table(labels: Sequence[str], curves: Sequence[Curve]) -> Table | None:
    """What the theory says of a whole curve, such as a column of the paper's Table I."""
    names = list(dict.fromkeys(name for curve in curves for name in curve.theory.facts))
    rows = [
        [label, *(number(curve.theory.facts.get(name), 5) for name in names)]
        for label, curve in zip(labels, curves, strict=True)
    ]
    return Table(["", *names], rows) if names else None
