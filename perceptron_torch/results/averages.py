"""Averages over runs, which are the first axis: the plain mean, or the geometric one."""

import math

import numpy as np
import scipy.special

from .._base import Array

MEAN, GEOMETRIC_MEAN = "mean", "geometric mean"


def statistic(is_geometric: bool) -> str:
    return GEOMETRIC_MEAN if is_geometric else MEAN


def mean_and_error(values: Array, is_geometric: bool = False) -> tuple[Array, Array]:
    """One run has no standard error, which gives NaN."""
    if is_geometric:
        values = linearised(values)
    mean = values.mean(0)
    if len(values) == 1:
        return mean, np.full_like(mean, np.nan)
    return mean, values.std(0, ddof=1) / math.sqrt(len(values))


def linearised(values: Array) -> Array:
    """G·(1 + ln(x/G)): their plain mean is the geometric mean G, with its standard error."""
    logs = _log(values)
    return np.exp(logs.mean(0)) * (1 + logs - logs.mean(0))


def gaps(values: Array, baseline: Array, is_geometric: bool = False) -> Array:
    """Run by run. Geometric ones are the log ratios, scaled to average to the means' difference."""
    if not is_geometric:
        return values - baseline
    ratios = _log(values) - _log(baseline)
    return ratios * np.exp(_log(baseline).mean(0)) * scipy.special.exprel(ratios.mean(0))


def _log(values: Array) -> Array:
    return np.log(np.maximum(values, 1e-300))
