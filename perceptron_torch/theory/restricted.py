"""Restricted learning (Bös, Kinzel & Opper, eqs. 43 to 55): fit only the labels |y| < threshold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from .._base import Array, PiecewiseSmooth, SettingError
from .._base.quadrature import REACH, gaussian_rule
from .labels import Labels
from .pseudoinverse import amplified


class Optimum(NamedTuple):
    """One column of the paper's Table I."""

    gain: float  # γ_opt of the piecewise linear student
    boundary: float  # x₀ = 1/γ_opt
    threshold: float  # g*(x₀)


def optimum(teacher: PiecewiseSmooth) -> Optimum:
    """The root of γ = ⟨g*x⟩/⟨x²⟩, both taken over |x| < 1/γ. It solves eqs. 44 and 47 at once."""

    def mismatch(log_boundary: float) -> float:
        boundary = np.exp(log_boundary)
        x, weights = gaussian_rule(np.append(teacher.breakpoints(), [-boundary, boundary]))
        weights = weights * (np.abs(x) < boundary)
        return boundary * (weights @ (teacher(x) * x)) / (weights @ x**2) - 1

    if not mismatch(-18) < 0 < mismatch(18):
        raise SettingError(
            "threshold=optimal does not exist for this teacher, whose labels never pass smoothly "
            "from −1 to 1: use a sigmoid teacher such as tanh, or give a number"
        )
    boundary = np.exp(scipy.optimize.brentq(mismatch, -18, 18, xtol=1e-14))
    threshold = np.abs(teacher(np.array([boundary]))).item()
    return Optimum(float(1 / boundary), float(boundary), min(threshold, 1.0))


@dataclass(frozen=True)
class Kept:
    """The share of the examples that is kept, and their moments (eqs. 48 and 49)."""

    share: float
    x2: float  # ⟨x²⟩
    slope: float  # ⟨yx⟩/⟨x²⟩
    residual: float  # ⟨(y − slope·x)²⟩

    @classmethod
    def of(cls, labels: Labels, threshold: float) -> "Kept":
        """Without output noise."""
        teacher = labels.teacher
        is_kept = PiecewiseSmooth(lambda x: (np.abs(teacher(x)) < threshold).astype(float))
        x, weights = gaussian_rule(
            np.clip(np.append(is_kept.breakpoints(), teacher.breakpoints()), -REACH, REACH)
        )
        weights = weights * is_kept(x)
        share = weights.sum()
        if share < 1e-12:
            return cls(0.0, 1.0, 0.0, 0.0)
        y, weights = teacher(x), weights / share
        x2 = weights @ x**2
        slope = (1 - 2 * labels.flip) * (weights @ (y * x)) / x2
        residual = sum(p * weights @ (sign * y - slope * x) ** 2 for sign, p in labels.signs)
        return cls(share, x2, slope, residual if residual > 1e-11 * slope**2 * x2 else 0.0)

    def order_parameters(self, load: Array, n: float = np.inf) -> tuple[Array, Array]:
        """R and D = Q − R² at the effective load, for a student of gain 1 (eqs. 50 to 53)."""
        fitted = np.minimum(load, 1)
        denominator = 1 - fitted * (1 - self.x2)
        R = fitted * self.slope * self.x2 / denominator
        unseen = self.x2 * self.slope**2 * fitted * (1 - fitted) / denominator**2
        return R, unseen + amplified(self.residual, load, n)

    def learning_error(self, load: Array) -> Array:
        """The linear fit's E_L per kept example."""
        return self.residual * np.maximum(load - 1, 0) / (2 * np.maximum(load, 1))
