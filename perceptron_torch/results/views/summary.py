"""A curve in a screenful: its setting, one metric with theory and verdict, and its notes."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base import checks
from ..._base.quantities import metric_named
from ..advice import advice
from ..record import Record
from ..rows import Row, or_none
from ..theory import THEORY
from ..verdict import DIFFERS
from .cells import margin_of, number, spread, tally, with_error

if TYPE_CHECKING:
    from pandas import DataFrame


_MOST_ROWS = 12
_ALARM = '<td style="color: #d55e00; font-weight: bold">'


class Summary(str):
    """Text that a console shows without quotes, and a notebook as a table."""

    page: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.page


def summary_of(curve: Record, metric: str) -> Summary:
    checks.one_of("metric", metric, *curve.metrics)
    all_rows = curve.rows()
    rows = [row for row in all_rows if row["metric"] == metric]
    shown = _telling(rows)
    heading, table = ", ".join(curve.setting), _table(curve, metric, rows).iloc[shown]
    remarks = [f"All metrics and loads: {tally(all_rows)}.", *advice(all_rows), *curve.notes]
    if len(shown) < len(rows):
        remarks.insert(0, f"{len(shown)} of {len(rows)} loads are shown; to_frame() has all.")

    summary = Summary("\n".join([heading, table.to_string(index=False), *remarks]))
    grid = table.to_html(index=False, border=0).replace(f"<td>{DIFFERS}<", f"{_ALARM}{DIFFERS}<")
    grid = grid.replace(" ± ", "&nbsp;±&nbsp;")
    paragraphs = "".join(f'<p style="margin: .3em 0">{html.escape(r)}</p>' for r in remarks)
    # These classes keep MathJax away from a user's dollar signs.
    summary.page = (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(heading)}</b></p>'
        f'<div style="overflow-x: auto">{grid}</div>{paragraphs}</div>'
    )
    return summary


def _telling(rows: Sequence[Row]) -> list[int]:
    """Of many loads a few, among them the peak and the first that differ."""
    if len(rows) <= _MOST_ROWS:
        return list(range(len(rows)))
    peak = int(np.argmax([row["mean"] for row in rows]))
    differing = [i for i, row in enumerate(rows) if row["verdict"] == DIFFERS][:3]
    return sorted({*spread(len(rows), _MOST_ROWS - 4), peak, *differing})


def _table(curve: Record, metric: str, rows: Sequence[Row]) -> "DataFrame":
    """Without the columns that would be empty."""
    import pandas

    axis, theory = curve.info.axis, curve.theory
    columns: dict[str, Any] = {
        axis.symbol: [axis.number(row[axis.column]) for row in rows],
        curve.info.heading(metric): [with_error(row["mean"], row["sem"]) for row in rows],
        "theory": [number(row["theory"]) for row in rows],
        "margin": [margin_of(row) for row in rows],
        "verdict": [row["verdict"] for row in rows],
    }
    for name in (name for name in theory.lines if name != THEORY):
        values = theory.at(curve.alphas, metric, name)
        columns[f"{name} (reference)"] = [number(or_none(value)) for value in values]
    for name in (name for name in curve.metrics if metric_named(name).is_chosen):
        columns.setdefault(name, [number(value) for value in np.median(curve.values(name), 0)])
    return pandas.DataFrame({name: cells for name, cells in columns.items() if any(cells)})
