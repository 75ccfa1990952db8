"""The best that can be learnt from sign labels (Kinouchi & Caticha, eqs. 12 to 19).

Both curves are written in t = −ln(1 − ρ²), which is regular at ρ = 0 and exact near ρ = 1.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from .._base import Array, legendre_rule, normal_density
from .._base.quadrature import ArrayFunction

_LADDER = np.array([0.0, 0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 3, 4.5, 6.5, 9])


def _hazard(z: Array, flip: float) -> Array:
    """G(z) = (1 − 2p)φ(z)/(p + (1 − 2p)Φ(z))."""
    if flip == 0:
        return math.sqrt(2 / math.pi) / scipy.special.erfcx(-z / math.sqrt(2))
    return normal_density(z) / (flip / (1 - 2 * flip) + scipy.special.ndtr(z))


def information_rate(t: float, flip: float, density: ArrayFunction | None) -> float:
    """dt/dα = 2(1 − 2p)∫P(u)φ(u/λ)G(u/λ)du, with 1/λ² = eᵗ − 1 (eqs. 15 and 17).

    `density` is P(u), that of the student's normalised field; None means u = 0.
    """
    if density is None:
        return 2 / math.pi * (1 - 2 * flip) ** 2
    sharpness = math.sqrt(math.expm1(min(max(t, 0), 200)))
    u, weights = legendre_rule(np.union1d(_LADDER, _LADDER / max(sharpness, 1)))
    z = sharpness * u
    both_signs = normal_density(z) * (_hazard(z, flip) + _hazard(-z, flip))
    return 2 * (1 - 2 * flip) * float(weights @ (density(u) * both_signs))


def schedule(
    last_alpha: float, flip: float = 0.0, density: ArrayFunction | None = normal_density
) -> Callable[[Array], Array]:
    """α → √(1 − ρ²) for one pass of the optimal rule, up to `last_alpha`."""
    solution = scipy.integrate.solve_ivp(
        lambda _, t: [information_rate(t[0], flip, density)],
        (0, last_alpha),
        [0.0],
        method="DOP853",
        dense_output=True,
        rtol=1e-10,
        atol=1e-12,
    ).sol
    return lambda alpha: np.exp(-solution(alpha)[0] / 2)


def bayes_sine(alpha: Array, flip: float = 0.0) -> Array:
    """√(1 − ρ²) of the Bayes student, from ρ² = α·dt/dα (eq. 16, by Opper and Haussler)."""

    def solve(load: float) -> float:
        def mismatch(t: float) -> float:
            return -math.expm1(-t) - load * information_rate(t, flip, normal_density)

        return scipy.optimize.brentq(mismatch, 0, 100, xtol=1e-13)

    return np.exp(-np.vectorize(solve, otypes=[float])(alpha) / 2)
