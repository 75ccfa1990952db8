"""The empirical corrections for committees at a finite N, in the manner of `finite_size`.

`test_finite_committees.py` holds their evidence, and `python -m benchmarks --only
committee_verdicts` tries them on fresh settings. All figures are for N = 100.
"""

import numpy as np

from .._base import Array
from .finite_size import stays_at_the_fixed_point


def committee_share(units: int, n: int) -> float:
    """(K + M)/2N of the value, since each unit takes one of the N directions from the others.

    One ReLU unit that learns from three GELU units, with both layers and noise, is over 1% above
    its theory, and hardly scatters.
    """
    return units / (2 * n)


def effective_rate(lr: float, n: int) -> float:
    """η(1 + 4/N). An input with large fields has a large Δ, and is itself longer than √N.

    For linear units, that makes the steps' noise larger by 2/N; twice that allows for steeper ones.
    It matters where the noise nearly undoes the learning: one linear unit at η = 1.8 has 1.5 times
    its theory's error at α = 6.
    """
    return lr * (1 + 4 / n)


def spread_of_directions(R: Array, norms: Array) -> Array:
    """w: the variance of a unit's direction within the teacher's span, averaged over the units.

    From the runs' R [K, M, runs, loads], and √Q_ii [K, loads].
    """
    return (R.var(2).sum(1) / np.maximum(norms**2, 1e-300)).mean(0)


def log_error_bias(errors: Array, spread: Array, units: int) -> Array:
    """(K + M)s²/4 + 2w, for the variance s² of ln E_G over the runs. Bias is of second order.

    The error sums over modes, and the more there are, the less of their scatter shows in s²: with
    K = M = 8 the bias reaches 4s². On a plateau, the first order cancels and s² shows nothing. But
    the error falls to 0 as w grows to 1: with five ReLU units, by 18% at s² = 0.003 and w = 0.18.
    """
    return units / 4 * np.log(np.maximum(errors, 1e-300)).var(0) + 2 * spread


def entry_bias(values: Array, size: Array, spread: Array) -> Array:
    """For an entry of R, Q or v: w and its own relative variance, as shares of its `size`.

    As two erf units begin to leave their plateau, Q_11 is 5% off its theory at w = 0.05.
    """
    return spread * size + values.var(0) / np.maximum(size, 1e-300)


def runs_keep_together(log_error_bias: Array) -> Array:
    """Beyond a quarter, the higher orders matter.

    Spare units part by chance even from a teacher-informed start. With four ReLU units that learn
    from two, at η = 0.3, the error is 0.4 of its theory at α = 80.
    """
    return log_error_bias < 0.25


def stays_on_the_plateau(distance: Array) -> Array:
    """For the distance between the cosines with and without a chance overlap, along rising loads.

    The runs leave once it grows and has reached 0.2, and so later by ln N at a larger N. With two
    erf units at η = 1, the error is 3% below its theory at α = 20, and 39% below it at α = 50.
    """
    return np.logical_and.accumulate(stays_at_the_fixed_point(distance) | (distance < 0.2))


def is_in_the_tail(error: Array, label_power: float) -> Array:
    """Below a thousandth of ½⟨y²⟩, the steps' noise feeds slow modes that the start left empty.

    With three ReLU units at η = 0.6 and α = 60, the error is four times its theory.
    """
    return error < 1e-3 * label_power / 2
