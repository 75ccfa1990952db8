"""Statistics across jobs: pooled seeds, paired trainers, and a swept key as an axis."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from perceptron_torch import Curve
from perceptron_torch.internal import (
    EXAMPLES,
    Row,
    Series,
    across,
    gaps,
    join,
    mean_and_error,
    or_none,
    statistic,
)

from ..request import FigureSpec
from ..store import keys
from ..store.results import Entry, labelled
from .groups import alike_but, is_of_training, shared_metrics


def pool_seeds(entries: list[Entry]) -> list[Entry]:
    """Jobs that differ only in `seed` become one, whose seed is the list of theirs."""
    pooled = []
    alike = alike_but(entries, lambda key: key == "seed")
    for group in (
        [entry for entry in same if entry.version == version]
        for same in alike
        for version in dict.fromkeys(entry.version for entry in same)
    ):
        group.sort(key=lambda entry: entry.settings["seed"])
        first, seeds = group[0], [entry.settings["seed"] for entry in group]
        if len(group) > 1:
            arrays, old = join([entry.curve.arrays for entry in group]), first.curve
            curve = dataclasses.replace(old, arrays=arrays)
            settings = first.settings | {"seed": seeds}
            label = first.preset_label * (len({entry.preset_label for entry in group}) == 1)
            first = dataclasses.replace(first, settings=settings, curve=curve, preset_label=label)
        pooled.append(first)
    return entries if len(pooled) == len(entries) else labelled(pooled)


def paired_differences(entries: list[Entry]) -> list[Row]:
    """Each method minus the first, run by run: under one seed they saw the same examples."""
    rows, metrics = [], shared_metrics(entries)
    for baseline, *others in alike_but(entries, is_of_training):
        metric = metrics[baseline]
        for other in others:
            curves = other.curve, baseline.curve
            is_geometric = all(metric in curve.info.geometric for curve in curves)
            differences = gaps(
                other.curve.values(metric), baseline.curve.values(metric), is_geometric
            )
            mean, sem = mean_and_error(differences)
            names = {"curve": other.label, "minus": baseline.label, "metric": metric}
            rows += [
                names
                | {"alpha": float(alpha), "difference": float(mean[i]), "sem": or_none(sem[i])}
                | {"examples": baseline.curve.info.counts[i]}
                | {"statistic": statistic(is_geometric)}
                for i, alpha in enumerate(baseline.curve.alphas)
            ]
    return rows


def swept_key(entries: list[Entry]) -> str | None:
    """Where every job has a single load: the numeric key with the most values, to draw against."""
    if len(entries) < 2 or any(len(entry.curve.alphas) > 1 for entry in entries):
        return None
    flats = [_with_single_load(entry) for entry in entries]
    numeric = [
        key
        for key in keys.differing(flats)
        if all(type(flat.get(key)) in (int, float) for flat in flats) and key != "seed"
    ]
    return max(numeric, key=lambda key: len({flat[key] for flat in flats}), default=None)


def against_key(entries: list[Entry], key: str, metric: str) -> tuple[list[Series], FigureSpec]:
    others = [k for k in keys.differing([entry.flat for entry in entries]) if k != key]
    series = []
    for group in alike_but(entries, lambda name: name == key):
        group.sort(key=lambda entry: _with_single_load(entry)[key])
        x = np.array([_with_single_load(entry)[key] for entry in group], dtype=float)
        label = keys.describe(group[0].flat, others)
        series.append(across(label, x, [entry.curve for entry in group], metric))
    values = [_with_single_load(entry)[key] for entry in entries]
    is_log = 0 < 20 * min(values) < max(values)
    axis = {"alphas": "load", "data.sizes": EXAMPLES.column}.get(key, key)
    return series, FigureSpec(x=axis, y=[metric], log_x=is_log)


def against_width(curves: Sequence[tuple[str, Curve]], metric: str) -> list[Series]:
    """Curves of one label form one series along N. Each gives its last load."""
    series = []
    for label in dict.fromkeys(label for label, _ in curves):
        group = sorted((c for name, c in curves if name == label), key=lambda c: c.info.n)
        one = across(label, np.array([c.info.n for c in group]), group, metric)
        series.append(dataclasses.replace(one, is_limit=False))
    return series


def _with_single_load(entry: Entry) -> keys.Flat:
    return entry.flat | {entry.loads_key: entry.flat[entry.loads_key][-1]}
