"""A study of sizes: the limit of large N, and the plot against 1/N that shows it."""

from typing import NamedTuple

import numpy as np

from perceptron_torch.internal import (
    Array,
    Row,
    linearised,
    mean_and_error,
    or_none,
    statistic,
)

from ..store import keys
from ..store.results import Entry, labels_of
from .groups import alike_but, shared_metrics


class Extrapolation(NamedTuple):
    """A straight line in 1/N through one curve's values at one load."""

    label: str
    metric: str
    alpha: float
    sizes: Array
    means: Array  # at each size
    sems: Array
    runs: int
    slope: float
    limit: float
    sem: float
    theory: float
    is_geometric: bool

    @property
    def row(self) -> Row:
        """That of extrapolation.csv."""
        return {
            "curve": self.label,
            "metric": self.metric,
            "alpha": self.alpha,
            "sizes": " ".join(map(str, self.sizes)),
            "limit": self.limit,
            "sem": or_none(self.sem),
            "theory": or_none(self.theory),
            "statistic": statistic(self.is_geometric),
        }


def extrapolate(entries: list[Entry]) -> tuple[list[Extrapolation], int]:
    """Through jobs that differ only in `n`. Also gives the number of loads that allow no line."""
    metrics = shared_metrics(entries)
    groups = [group for group in alike_but(entries, lambda key: key == "n") if len(group) > 1]
    groups = [sorted(g, key=lambda e: e.settings["n"]) for g in groups if "n" in g[0].settings]
    flats = [{key: value for key, value in g[0].flat.items() if key != "n"} for g in groups]
    # A preset's label may quote its own N, and then describes no line through several.
    stems = [g[0].preset_label * (len({entry.preset_label for entry in g}) == 1) for g in groups]
    varied = [key for key in keys.differing([entry.flat for entry in entries]) if key != "n"]
    labels = labels_of(stems, flats, () if all(stems) else varied)
    lines = [
        _fit(label, group, metrics[group[0]], load)
        for label, group in zip(labels, groups, strict=True)
        for load in group[0].settings["alphas"]
    ]
    return [line for line in lines if line], lines.count(None)


def _fit(label: str, group: list[Entry], metric: str, load: float) -> Extrapolation | None:
    """Run by run, so that the standard error holds although one seed correlates the sizes."""
    curves = [(entry.curve, int(np.abs(entry.curve.alphas - load).argmin())) for entry in group]
    is_near = all(abs(c.alphas[i] - load) * c.info.n <= 0.51 for c, i in curves)
    if not is_near or not all(curve.theory.valid[i] for curve, i in curves):
        return None
    sizes = np.array([curve.info.n for curve, _ in curves])
    values = np.stack([curve.values(metric)[:, i] for curve, i in curves])
    if is_geometric := metric in curves[0][0].info.geometric:
        values = linearised(values.T).T
    theory = np.array([curve.theory.at(curve.alphas, metric)[i] for curve, i in curves])
    if np.isfinite(theory).all():
        # Sizes round a load differently; this moves each to the largest size's P/N.
        loads = np.array([curve.alphas[i] for curve, i in curves])
        values = values + np.where(loads == loads[-1], 0, theory[-1] - theory)[:, None]
    # The variance of a self-averaging quantity falls as 1/N.
    weight = np.sqrt(sizes)
    limits, slopes = (np.linalg.pinv(np.stack([weight, weight / sizes], 1)) * weight) @ values
    limit, sem = map(float, mean_and_error(limits))
    largest, at = curves[-1]
    return Extrapolation(
        label,
        metric,
        float(largest.alphas[at]),
        sizes,
        *mean_and_error(values.T),
        runs=largest.runs,
        slope=float(slopes.mean()),
        limit=limit,
        sem=sem,
        theory=float(theory[-1]),
        is_geometric=is_geometric,
    )
