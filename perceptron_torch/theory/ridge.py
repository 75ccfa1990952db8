"""Ridge regression: the paper's "learning with a finite error" (Bös, Kinzel & Opper, eqs. 57-60).

The sphere of eq. 13 acts as a penalty λ, so dropping the 1/β terms leaves the minimum of
P·E_L + ½λ|W|². The paper's a obeys λ = (a − 1)(a − α)/a. The student is linear, of gain 1.
"""

from collections.abc import Callable

import numpy as np

from .._base import Array, PiecewiseSmooth
from . import pseudoinverse
from .generalization import linear_student_error
from .labels import Labels, Moments
from .spectral import argmin


def a_of_penalty(alpha: Array, penalty: Array | float) -> Array:
    root = np.sqrt((1 - alpha) ** 2 + penalty * (2 + 2 * alpha + penalty))
    return (1 + alpha + penalty + root) / 2


def order_parameters(moments: Moments, alpha: Array, a: Array) -> tuple[Array, Array]:
    """R = αc/a and D = Q − R² = α[σ² + (c − R)²]/(a² − α) (eq. 27)."""
    R = alpha * moments.slope / a
    return R, alpha * (moments.residual + (moments.slope - R) ** 2) / (a**2 - alpha)


def learning_error(moments: Moments, alpha: Array, a: Array) -> Array:
    """E_L = A·((a − 1)/a)², where A is the error on new, noisy labels (eqs. 58 and 59)."""
    R, D = order_parameters(moments, alpha, a)
    return (moments.residual + (moments.slope - R) ** 2 + D) / 2 * (1 - 1 / a) ** 2


def a_of_epsilon(moments: Moments, alpha: Array, epsilon: Array | float) -> Array:
    """The a at which E_L = E_min + ε, as in the paper's figure 5. Huge where W = 0 suffices."""
    goal = pseudoinverse.learning_error(moments, alpha) + epsilon
    return first_above(lambda a: learning_error(moments, alpha, a) >= goal, np.maximum(alpha, 1))


def first_above(holds: Callable[[Array], Array], bound: Array) -> Array:
    """The least a > bound at which the monotone condition `holds`, by bisection."""
    low, high = np.full(bound.shape, -30.0), np.full(bound.shape, 40.0)
    for _ in range(60):
        middle = (low + high) / 2
        found = holds(bound * (1 + np.exp(middle)))
        low, high = np.where(found, low, middle), np.where(found, middle, high)
    return bound * (1 + np.exp(high))


def distance_from_pole(alpha: Array, a: Array) -> Array:
    """1 − α/a², which is |1 − α|/max(α, 1) without a penalty. Fluctuations grow as its inverse."""
    return 1 - alpha / a**2


def optimal_penalty(labels: Labels, alpha: float) -> float:
    """The λ of least E_G against the clean teacher: σ²/c² at every load, unless labels flip."""
    moments = labels.moments
    if not labels.flip:
        return min(moments.residual / max(moments.slope**2, 1e-300), 1e12)
    load = np.array(alpha)

    def order(log_penalty: float) -> tuple[Array, Array]:
        return order_parameters(moments, load, a_of_penalty(load, np.exp(log_penalty)))

    return float(np.exp(least_error(labels.teacher, order, -20, 20)))


def least_error(
    teacher: PiecewiseSmooth, order: Callable[[float], tuple[Array, Array]], low: float, high: float
) -> float:
    """The argument in [low, high] at which `order` gives a linear student's least E_G."""

    def error(argument: float) -> float:
        return float(linear_student_error(teacher, 1.0, *order(argument)))

    return argmin(error, low, high)
