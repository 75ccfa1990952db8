"""Drawing: points with error bars for the simulation, lines for the theory."""

import dataclasses
import io
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from perceptron_torch import Curve
from perceptron_torch.predictions import THEORY
from perceptron_torch.quantities import EXAMPLE_WEIGHT, metric_named

from ..request import FigureSpec
from ..store.results import Results
from . import comparisons
from .series import Series, on_own_axis, series_of

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_MARKERS = "osD^vPX"
_PER_PANEL = 7
_AXIS_LABELS = {
    "load": "load α = P/N",
    "examples": "training examples P",
    "stability": "stability Δ",
    "trainer.epsilon": "ε",
    "trainer.penalty": "penalty λ",
    "teacher.gain": "teacher gain $\\gamma_T$",
    "n": "N",
    "width": "width N",
}


def plot(
    curves: Curve | Iterable[Curve] | Mapping[str, Curve],
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a curve, what `load` returned, or a dict of labelled curves, as a report would.

    Args:
        curves: One curve, several, or a dict of them by label.
        metric: Which one to draw; by default the leading one.
        ax: Where to draw; by default on a new pyplot figure. It is returned.
    """
    spec, contents = FigureSpec(y=[metric] if metric else []), None
    if isinstance(curves, Mapping):
        pairs = [(str(label), curve) for label, curve in curves.items()]
    elif isinstance(curves, Results):
        entries = comparisons.pool_seeds(curves.entries)
        pairs = [(entry.label, entry.curve) for entry in entries]
        if key := comparisons.swept_key(entries):
            contents = comparisons.against_key(entries, key, metric or curves[0].metrics[0])
    else:
        listed = [curves] if isinstance(curves, Curve) else list(curves)
        pairs = [(f"curve {i + 1}" if len(listed) > 1 else "", c) for i, c in enumerate(listed)]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    draw(ax, *(contents or _contents(pairs, spec)))
    return ax


def figure_of(curves: Sequence[tuple[str, Curve]], spec: FigureSpec) -> Figure:
    return compose(*_contents(curves, spec))


def compose(series: Sequence[Series], spec: FigureSpec) -> Figure:
    """One set of axes, or several panels when there are too many series to tell apart."""
    panels = math.ceil(len(series) / _PER_PANEL)
    columns = min(panels, 3 if panels > 4 else 2)
    rows = math.ceil(panels / columns)
    # Long labels would hide the data, so their legend gets its own room beside the axes.
    beside = 3.8 if max(len(one.label) for one in series) > 36 else 0.0
    width, height = (6.4 + beside) * columns, 4.4 * rows
    figure, title = Figure(figsize=(width, height)), textwrap.wrap(spec.title, 72 * columns)
    # Fixed margins in inches: a layout engine would draw everything twice.
    top, right = 1 - (0.15 + 0.2 * len(title)) / height, 1 - (0.15 + beside) / width
    figure.subplots_adjust(0.85 / width, 0.55 / height, right, top, (1 + beside) / 5.4, 0.18)
    for panel, part in enumerate(np.array_split(np.arange(len(series)), panels)):
        ax = figure.add_subplot(rows, columns, panel + 1)
        draw(ax, [series[i] for i in part], spec)
        if beside and (legend := ax.get_legend()):
            legend.set(loc="upper left", bbox_to_anchor=(1, 1))
    text = _literal("\n".join(title))
    figure.text(0.5, 1 - 0.08 / height, text, ha="center", va="top", size=10.5)
    return figure


def encode(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=150)
    return buffer.getvalue()


def draw(ax: Axes, series: Sequence[Series], spec: FigureSpec) -> None:
    shown = _range_setting_values(series)
    is_log = spec.log_y
    if is_log is None and spec.y_range is None:
        is_log = len(shown) > 0 and shown.min() > 1e-12 and shown.max() > 50 * shown.min()
    ax.set(xscale="log" if spec.log_x else "linear", yscale="log" if is_log else "linear")
    low, high = spec.y_range or _y_range(shown, series, bool(is_log))

    entries = []
    for index, one in enumerate(series):
        colour = _COLOURS[(index if one.colour is None else one.colour) % len(_COLOURS)]
        shape = index if one.colour is None else sum(s.colour == one.colour for s in series[:index])
        # A larger first marker stays visible where the second series agrees with it.
        size = 6 if shape == 0 and 1 < len(series) <= 3 else 4
        marks = {"color": colour, "marker": _MARKERS[shape % len(_MARKERS)], "ms": size}
        handle = _draw_series(ax, one, marks, high, spec)
        entries += [(handle, one.label)] if one.label else []
    entries += _key(series, high, "0.3" if entries else _COLOURS[0], not entries)
    if entries:
        labels = [_literal(textwrap.fill(label, 50)) for _, label in entries]
        ax.legend([handle for handle, _ in entries], labels, fontsize=8.5, framealpha=0.85)
    ax.set(xlabel=_x_name(spec.x), ylabel=_y_name(spec), ylim=(low, high))
    ax.grid(alpha=0.25)
    if spec.log_x:
        start, end = ax.get_xlim()
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if end < 300 * start else (1,)))
        ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())


def _contents(
    curves: Sequence[tuple[str, Curve]], spec: FigureSpec
) -> tuple[list[Series], FigureSpec]:
    default = [str(EXAMPLE_WEIGHT)] if spec.x == "stability" else curves[0][1].metrics[:1]
    spec = dataclasses.replace(spec, y=spec.y or default)
    if spec.x == "width":
        return comparisons.against_width(curves, spec.y[0]), dataclasses.replace(spec, y=spec.y[:1])
    spec = on_own_axis(spec, [curve.outline for _, curve in curves])
    return [one for label, curve in curves for one in series_of(label, curve, spec)], spec


def _draw_series(
    ax: Axes, one: Series, marks: dict[str, Any], top: float, spec: FigureSpec
) -> Line2D:
    colour = marks["color"]
    for name, (x, y) in one.lines.items():
        dot = "_" if len(x) < 20 else ""  # a swept key has a theory only at its own values
        ax.plot(
            x,
            np.where(np.isfinite(y), y, np.nan),
            _dashes(name),
            color=colour,
            lw=1.3,
            marker=dot,
            ms=12,
        )
    style: dict[str, Any] = marks | {"ls": "none"}
    if spec.x == "stability":
        style = marks | {"lw": 1.6, "markevery": 10}
        ax.plot(one.x, one.mean, **style)
    elif len(one.x):
        # Along a trajectory the points belong together, and no theory joins them.
        style |= {"ls": ":", "lw": 1} if spec.x in ("step", "sweep") else {}
        mean = np.where(one.mean > 0, one.mean, np.nan) if ax.get_yscale() == "log" else one.mean
        ax.errorbar(one.x, mean, np.nan_to_num(one.sem), elinewidth=0.9, capsize=1.5, **style)
    if one.quartiles is not None:
        x, low, median, high = one.quartiles
        ax.errorbar(x, median, [median - low, high - median], elinewidth=0.6, mfc="white", **style)
    if len(beyond := _beyond(one, top)):
        edge = ax.get_xaxis_transform()
        ax.plot(
            beyond,
            np.ones(len(beyond)),
            ls="",
            marker=6,
            color=colour,
            transform=edge,
            clip_on=False,
        )
    return Line2D([], [], **style) if len(one.x) or one.quartiles else Line2D([], [], color=colour)


def _key(
    series: Sequence[Series], top: float, colour: str, is_unlabelled: bool
) -> list[tuple[Line2D, str]]:
    """What the kinds of mark mean."""

    def mark(**style: Any) -> Line2D:
        return Line2D([], [], color=colour, ms=4, **style)

    key = []
    if is_unlabelled and any(len(one.x) for one in series):
        key.append((mark(marker="o", ls=""), "simulation ± standard error"))
    for name in dict.fromkeys(name for one in series for name in one.lines):
        theory = "theory, N → ∞" if all(one.is_limit for one in series) else "theory"
        key.append((mark(ls=_dashes(name)), theory if name == THEORY else f"{name} (reference)"))
    if any(one.quartiles and (one.quartiles.median <= top).any() for one in series):
        key.append((mark(marker="o", mfc="white", ls=""), "median and quartiles, no verdict"))
    if any(len(_beyond(one, top)) for one in series):
        key.append((mark(marker=6, ls=""), "above the axes"))
    return key


def _beyond(one: Series, top: float) -> np.ndarray:
    beyond, quartiles = one.x[one.mean > top], one.quartiles
    return beyond if quartiles is None else np.append(beyond, quartiles.x[quartiles.median > top])


def _range_setting_values(series: Sequence[Series]) -> np.ndarray:
    """The values that must fit on the axes: those at a pole need not."""
    parts = [one.mean for one in series]
    for one in series:
        if THEORY in one.lines and len(one.x):
            parts.append(np.interp(one.x, *one.lines[THEORY]))
        if one.quartiles is not None:
            median = one.quartiles.median
            parts.append(median[median <= 6 * one.mean.max()] if len(one.x) else median)
        elif not len(one.x):
            for _, y in one.lines.values():
                finite = y[np.isfinite(y)]
                has_pole = len(finite) and (
                    len(finite) < len(y) or finite.max() > 20 * np.median(finite)
                )
                parts.append(
                    finite[finite <= max(np.percentile(finite, 85), finite[0])]
                    if has_pole
                    else finite
                )
    values = np.concatenate(parts)
    return values[np.isfinite(values)]


def _y_range(shown: np.ndarray, series: Sequence[Series], is_log: bool) -> tuple[float, float]:
    has_peak = any(len(_beyond(one, shown.max(initial=0))) for one in series)
    if is_log:
        shown = shown[shown > 0]
        return (
            (shown.min() / 1.6, shown.max() * (4 if has_peak else 1.6)) if len(shown) else (0.1, 1)
        )
    if not len(shown):
        return 0, 1
    predicted = [y[np.isfinite(y)] for one in series for _, y in one.lines.values()]
    low, high = np.concatenate([shown, *predicted]).min(), shown.max()
    span = max(high - low, 0.05 * abs(high), 1e-12)
    bars = max((np.nan_to_num(one.sem).max(initial=0) for one in series), default=0)
    pad = 0.06 * span + min(bars, span)
    return low - pad, high + pad + (0.6 * span if has_peak else 0)


def _dashes(line: str) -> str:
    return "-" if line == THEORY else "--"


def _y_name(spec: FigureSpec) -> str:
    several = "error" if spec.change else "value"
    metric = metric_named(spec.y[0] if len(spec.y) == 1 else several)
    name = metric.complement if spec.complement else metric.label
    return f"|change in {name}| per {spec.x}" if spec.change else name


def _x_name(key: str) -> str:
    """Of an axis, a swept config key or a metric."""
    return _AXIS_LABELS.get(key) or (_literal(key) if "." in key else metric_named(key).label)


def _literal(text: str) -> str:
    """Matplotlib would typeset what stands between dollar signs."""
    return text.replace("$", r"\$")
