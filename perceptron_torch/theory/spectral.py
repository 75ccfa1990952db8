"""Ridge and the pseudoinverse on inputs of any covariance, as P and N grow together.

A linear fit sees its inputs only through their second moments C = ⟨SSᵀ⟩ and their correlation with
the labels. P examples at the penalty λ learn the share m = e/(e + κ) of a mode of eigenvalue e:

    κ(P − Σm) = Nλ,   γ = Σm²/P
    E_test = ½[σ² + Σt(1 − m)²]/(1 − γ),   E_L = (1 − Σm/P)²·E_test

where t is the labels' power in that mode, and σ² the rest. With C = 1 this is `ridge.py`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from .._base import Array


@dataclass(frozen=True)
class Modes:
    """The modes of C whose eigenvalues are above 0. Arrays have one entry for each."""

    n: int  # the number of inputs
    eigenvalues: Array
    label_power: Array  # t
    residual: float  # σ²
    projection: Array  # what each mode adds to R, once it is learnt
    samples: Array | None = None  # some inputs' squared components [M, rank], if not Gaussian

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    def learnt(self, kappa: Array | complex) -> Array:
        """m, [..., rank]."""
        return self.eigenvalues / (self.eigenvalues + np.asarray(kappa)[..., None])


class LinearFit(NamedTuple):
    """Each field is a number, or an array over the loads."""

    R: Any
    test_error: Any  # against the labels as given, noise included
    learning_error: Any
    distance: Any  # from the nearest pole, in examples: P(1 − γ)


def kappa_of(modes: Modes, count: float, penalty: float) -> float:
    """Without a penalty, Σm = P below the rank, and κ = 0 from it on."""
    if not penalty and count >= modes.rank:
        return 0.0

    def surplus(log_kappa: float) -> float:
        kappa = math.exp(log_kappa)
        return count - modes.learnt(kappa).sum() - modes.n * penalty / kappa

    return math.exp(scipy.optimize.brentq(surplus, -200, 200, xtol=1e-13))


def ridge(modes: Modes, count: float, penalty: float) -> LinearFit:
    kappa = kappa_of(modes, count, penalty)
    m = modes.learnt(kappa)
    distance = count - m @ m
    missed = modes.residual + modes.label_power @ (kappa / (modes.eigenvalues + kappa)) ** 2
    if distance < 1e-9:  # on the pole
        return LinearFit(modes.projection @ m, math.inf if missed else 0.0, 0.0, 0.0)
    test_error = missed * count / (2 * distance)
    # 1 − Σm/P, in a form that is exactly 0 where every example is fitted.
    unfitted = modes.n * penalty / (count * kappa) if kappa else 1 - modes.rank / count
    return LinearFit(modes.projection @ m, test_error, unfitted**2 * test_error, distance)


def unevenness(modes: Modes, count: float, penalty: float) -> float:
    """u = γ/(1 − γ)·var(q)/mean(q)², of the inputs' leverages q. The formulas take all as equal."""
    if modes.samples is None:
        return 0.0
    kappa = kappa_of(modes, count, penalty)
    leverages = modes.samples @ (1 / (modes.eigenvalues + kappa))
    gamma = np.square(modes.learnt(kappa)).sum() / count
    return gamma / max(1 - gamma, 1e-300) * leverages.var() / leverages.mean() ** 2


def best_penalty(modes: Modes, count: float, error: Callable[[LinearFit], float]) -> float:
    """The λ of least `error`; 0 where no penalty beats the pseudoinverse."""
    scale = modes.eigenvalues.mean()

    def error_at(log_penalty: float) -> float:
        return error(ridge(modes, count, scale * math.exp(log_penalty)))

    best = argmin(error_at, -20, 20)
    return 0.0 if error(ridge(modes, count, 0)) <= error_at(best) else scale * math.exp(best)


def argmin(function: Callable[[float], float], low: float, high: float) -> float:
    """A scan, then a polish: errors are flat at both ends, where a search alone would get lost."""
    grid = np.linspace(low, high, 41)
    best = int(np.argmin([function(point) for point in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return float(scipy.optimize.minimize_scalar(function, bounds=bounds, method="bounded").x)
