"""What a figure shows of a curve, as plain numbers along a named axis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from perceptron_torch import Curve
from perceptron_torch._quadrature import Array
from perceptron_torch.curves import Outline
from perceptron_torch.predictions import THEORY, Theory
from perceptron_torch.quantities import EFFECTIVE_LOAD, EXAMPLES, STOPPING_STEP
from perceptron_torch.rows import mean_and_error

from ..errors import UsageError, unknown
from ..request import FigureSpec
from .tables import common_axis

Lines = dict[str, tuple[Array, Array]]
_NONE = np.empty(0)
_LOAD_AXES = "load", EXAMPLES.column


class Quartiles(NamedTuple):
    x: Array
    lower: Array
    median: Array
    upper: Array


@dataclass(frozen=True)
class Series:
    """Simulated points, and predicted lines by name. Either may be empty."""

    label: str
    x: Array = field(default_factory=lambda: _NONE)
    mean: Array = field(default_factory=lambda: _NONE)
    sem: Array = field(default_factory=lambda: _NONE)
    quartiles: Quartiles | None = None  # in place of the mean, where rare runs rule it
    lines: Lines = field(default_factory=dict)
    colour: int | None = None  # series that share one are told apart by their markers
    is_limit: bool = True  # whether its theory is that of N → ∞


def on_own_axis(spec: FigureSpec, outlines: Sequence[Outline]) -> FigureSpec:
    """Tables are drawn against their examples, logarithmically where those span much."""
    if spec.x != "load" or common_axis(outlines) != EXAMPLES:
        return spec
    counts = [count for outline in outlines for count in outline.counts]
    return replace(spec, x=EXAMPLES.column, log_x=spec.log_x or max(counts) >= 8 * min(counts))


def check_drawable(spec: FigureSpec, arrays: dict[str, Array]) -> None:
    """Which metrics and axes a trainer gives is known from its first chunk on."""
    is_load = spec.x in (*_LOAD_AXES, "width", EFFECTIVE_LOAD)
    prefix = "metric/" if is_load else f"trace/{spec.x}/"
    names = [key.removeprefix(prefix) for key in arrays if key.startswith(prefix)]
    if not names or (is_load and spec.x not in (*_LOAD_AXES, "width", *names)):
        raise UsageError(f"figure.x={spec.x} is not an axis of this trainer: use figure.x=load")
    for metric in spec.y:
        if metric not in names:
            raise UsageError(unknown(f"metric {metric} along the {spec.x} axis", metric, names))


def series_of(label: str, curve: Curve, spec: FigureSpec) -> list[Series]:
    check_drawable(spec, curve.arrays)
    metrics = spec.y or curve.metrics[:1]
    if spec.x in (*_LOAD_AXES, EFFECTIVE_LOAD):
        names = [_join(label, metric if len(metrics) > 1 else "") for metric in metrics]
        return [_over_load(name, curve, m, spec) for name, m in zip(names, metrics, strict=True)]
    result = []
    for metric in metrics:
        found = traces(curve, spec.x, metric)
        for load, (alpha, x, values) in enumerate(found):
            if spec.change:
                x, values = x[1:], np.diff(values)
            mean, sem = mean_and_error(1 - values if spec.complement else values)
            at = f"α = {alpha:.3g}" if len(found) > 1 or not label else ""
            name = _join(label, at, metric.replace("_", " ") if len(metrics) > 1 else "")
            colour = load if len(metrics) > 1 and not label else None
            result.append(Series(name, x, abs(mean) if spec.change else mean, sem, colour=colour))
    return result


def predicted_lines(theory: Theory, outline: Outline, metric: str, spec: FigureSpec) -> Lines:
    x = theory.grid * outline.n if spec.x == EXAMPLES.column else theory.grid
    if spec.x == EFFECTIVE_LOAD and THEORY in theory.lines:
        x = theory.lines[THEORY].get(EFFECTIVE_LOAD, x)
    lines, is_own = {}, np.isin(theory.grid, outline.alphas)
    for name, line in theory.lines.items():
        if metric in line:
            y = 1 - line[metric] if spec.complement else line[metric]
            # A costly theory is known only at the curve's own loads.
            lines[name] = (x[is_own], y[is_own]) if np.isnan(y[~is_own]).all() else (x, y)
    return lines


def traced_metrics(curve: Curve, axis: str) -> list[str]:
    prefix = f"trace/{axis}/"
    return [key.removeprefix(prefix) for key in curve.arrays if key.startswith(prefix)]


def traces(curve: Curve, axis: str, metric: str) -> list[tuple[float, Array, Array]]:
    """For each traced load: α, x, and the values [runs, len(x)]."""
    x, values = curve.arrays[f"axis/{axis}"], curve.arrays[f"trace/{axis}/{metric}"]
    outline, found = curve.outline, []
    for load, count in enumerate(outline.traced_counts):
        end = len(x)
        if axis == "step":  # up to where the last traced run has stopped
            last = curve.values(STOPPING_STEP)[: len(values), outline.counts.index(count)].max()
            end = int(np.searchsorted(x, last)) + 1
        found.append((count / outline.n, x[:end], values[:, load, :end]))
    return found


def _over_load(label: str, curve: Curve, metric: str, spec: FigureSpec) -> Series:
    places = {"load": curve.alphas, EXAMPLES.column: np.array(curve.outline.counts)}
    x = places[spec.x] if spec.x in places else curve.values(spec.x).mean(0)
    values = 1 - curve.values(metric) if spec.complement else curve.values(metric)
    lines = predicted_lines(curve.theory, curve.outline, metric, spec)
    series = summarise(label, x, list(values.T), curve.theory.valid, lines)
    return replace(series, is_limit=curve.outline.axis != EXAMPLES)


def summarise(label: str, x: Array, columns: list[Array], valid: Array, lines: Lines) -> Series:
    """From the runs' values at each x: means where the theory is valid, else quartiles."""
    mean, sem = np.array([mean_and_error(column) for column in columns]).T
    others = [np.percentile(columns[i], [25, 50, 75]) for i in np.flatnonzero(~valid)]
    quartiles = Quartiles(x[~valid], *np.transpose(others)) if others else None
    return Series(label, x[valid], mean[valid], sem[valid], quartiles, lines)


def _join(*parts: str) -> str:
    return ", ".join(part for part in parts if part)
