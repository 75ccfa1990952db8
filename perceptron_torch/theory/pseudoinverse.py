"""The minimum-norm least-squares fit (Bös, Kinzel & Opper, eqs. 31 to 35 and 39 to 41).

R and D = Q − R² are those of a linear student of gain 1 on labels with the given moments. An
invertible student fits t = g⁻¹(y), so the same formulas hold with the moments of t.
"""

from collections.abc import Callable

import numpy as np

from .._base import Array, PiecewiseSmooth, normal_density
from .._base.quadrature import REACH, gaussian_edges, integrate
from .labels import Labels, Moments

# (x, sign) → g⁻¹(sign·g*(x))
TargetField = Callable[[Array, int], Array]


def order_parameters(moments: Moments, alpha: Array, n: float = np.inf) -> tuple[Array, Array]:
    """R = c·min(α, 1) and D = c²α(1 − α)₊ + σ²·min(α, 1)/|1 − α|.

    At finite `n` the inverse Wishart mean takes 1/N from |1 − α|: the pole is three examples wide.
    """
    fitted = np.minimum(alpha, 1)
    unseen = moments.slope**2 * fitted * (1 - fitted)
    return moments.slope * fitted, unseen + amplified(moments.residual, alpha, n)


def amplified(residual: Array | float, alpha: Array, n: float = np.inf) -> Array:
    """σ²·min(α, 1)/(|1 − α| − 1/N): the norm that is spent on fitting the residual."""
    gap = np.abs(1 - alpha) - 1 / n
    gap = np.where(gap > 1e-14, gap, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(residual == 0, 0.0, residual * np.minimum(alpha, 1) / gap)


def learning_error(moments: Moments, alpha: Array) -> Array:
    """E_L = ½σ²(α − 1)₊/α, the least that a linear student can reach (eq. 35)."""
    return moments.residual * np.maximum(alpha - 1, 0) / (2 * alpha)


def inverted_moments(labels: Labels, target: TargetField, inverse: PiecewiseSmooth) -> Moments:
    """The moments of t = g⁻¹(y)."""
    teacher, noise = labels.teacher, labels.output_noise
    if not noise and not labels.flip:
        clean = PiecewiseSmooth(lambda x: target(x, 1))
        return Labels(clean).moments

    def power_of_t(x: Array, sign: int, power: int) -> Array:
        if not noise:
            return target(x, sign) ** power
        breakpoints = inverse.breakpoints(
            np.abs(teacher(np.array([-REACH, REACH]))).max() / REACH + noise
        )
        return inverse.smoothed(lambda t: t**power, sign * teacher(x), np.array(noise), breakpoints)

    slope = teacher.mean(lambda _, x: sum(p * x * power_of_t(x, s, 1) for s, p in labels.signs))
    power = teacher.mean(lambda _, x: sum(p * power_of_t(x, s, 2) for s, p in labels.signs))
    return Moments(slope, max(power - slope**2, 0))


def nonlinear_learning_error(
    labels: Labels, target: TargetField, student: PiecewiseSmooth, alpha: float, R: float, D: float
) -> float:
    """E_L = ½⟨(y − g(h))²⟩ above α = 1, without output noise.

    A training field is h = [t + (α − 1)(Rx + √D z)]/α: the fit moves it a share 1/α of the way from
    where it would be without its example to its target t.
    """
    spread = np.array((alpha - 1) * np.sqrt(D) / alpha)
    breakpoints = student.breakpoints(16.0 ** np.ceil(np.log2(max(1, abs(R) + spread)) / 4))

    def squares(x: Array, sign: int) -> Array:
        label = sign * labels.teacher(x)[..., None]
        centre = (target(x, sign) + (alpha - 1) * R * x) / alpha
        return student.smoothed(lambda output: (label - output) ** 2, centre, spread, breakpoints)

    def integrand(_: Array, x: Array) -> Array:
        return (sum(p * squares(x, s) for s, p in labels.signs) * normal_density(x) / 2)[None]

    edges = gaussian_edges(labels.teacher.breakpoints())[None]
    return integrate(integrand, edges, tolerance=1e-8, floor=1e-15).item()
