"""Curves against the student's width N, where each width is a curve of a single load."""

from collections.abc import Sequence

import numpy as np

from perceptron_torch import Curve

from .series import Series, across_curves


def against_width(curves: Sequence[tuple[str, Curve]], metric: str) -> list[Series]:
    """Curves with one label form one series. Each gives its last load."""
    series = []
    for label in dict.fromkeys(label for label, _ in curves):
        group = sorted((c for name, c in curves if name == label), key=lambda c: c.outline.n)
        series.append(across_curves(label, np.array([c.outline.n for c in group]), group, metric))
    return series
