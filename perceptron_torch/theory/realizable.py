"""The start of the realizable curve (Bös, Kinzel & Opper, eq. 42)."""

from collections.abc import Callable

import scipy

from .._base import PiecewiseSmooth


def initial_slope(teacher: PiecewiseSmooth, gain: float) -> float:
    """dE_G/dα at α = 0, which is −½γ(2c − γ), for an activation of slope γ = `gain` at zero."""
    return -gain * (2 * teacher.slope - gain) / 2


def critical_gain(teacher_of_gain: Callable[[float], PiecewiseSmooth]) -> float:
    """The gain above which the first examples raise the generalization error."""
    return scipy.optimize.brentq(lambda gain: initial_slope(teacher_of_gain(gain), gain), 0.1, 10)
