"""A hidden unit's activation as the theory knows it, and its Hermite series.

With the orthonormal Hermite polynomials He_k, write g(n·p) = Σ a_k He_k(p) for a standard normal p.
Two fields of the correlation ρ then have ⟨g_a g_b⟩ = Σ a_k b_k ρ^k (Mehler's formula), so all pairs
of units cost only one integral for each unit.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base import Array, PiecewiseSmooth, legendre_rule, normal_density

ORDER = 64
_EDGES = np.linspace(-10.5, 10.5, 15)  # narrow enough for the waves of the last polynomial


@dataclass(frozen=True)
class Unit:
    """An activation.

    Args:
        output: g.
        slope: g′, as the student's learning computes it.
        form: "erf", "relu" or "linear" if g(h) is exactly that function of γh. Closed forms are
            then used where there are any, and any other name has none.
        gain: That γ.
    """

    output: PiecewiseSmooth
    slope: PiecewiseSmooth
    form: str = ""
    gain: float = 1.0


class Series(NamedTuple):
    """Of a function of fields with given standard deviations [...]."""

    coefficients: Array  # [..., ORDER + 1]
    power: Array  # ⟨g²⟩

    @property
    def remainder(self) -> Array:
        """The root of the power that the series leaves out."""
        return np.sqrt(np.maximum(self.power - np.square(self.coefficients).sum(-1), 0))


def bends_of(function: PiecewiseSmooth, norms: Array) -> Array:
    """For fields up to a power of 16, so that few searches serve all norms."""
    return function.breakpoints(16.0 ** math.ceil(math.log(max(norms.max() / 1.01, 1), 16)))


def series_of(function: PiecewiseSmooth, norms: Array) -> Series:
    """Integrated between the function's bends, so that a kink or a high gain costs no accuracy."""
    distinct, index = np.unique(norms, return_inverse=True)
    cuts = bends_of(function, distinct) / np.maximum(distinct, 1e-150)[:, None]
    edges = np.hstack([np.tile(_EDGES, (len(cuts), 1)), cuts.clip(_EDGES[0], _EDGES[-1])])
    p, weights = legendre_rule(np.sort(edges))
    values = function(distinct[:, None] * p)
    term, previous = values * weights * normal_density(p), 0.0
    power, coefficients = np.vecdot(term, values), []
    for k in range(ORDER + 1):
        coefficients.append(term.sum(-1))
        term, previous = (p * term - math.sqrt(k) * previous) / math.sqrt(k + 1), term
    return Series(np.stack(coefficients, -1)[index], power[index])


def powers_of(cosine: Array) -> Array:
    """ρ^k [..., ORDER + 1]."""
    return np.vander(cosine.ravel(), ORDER + 1, increasing=True).reshape(*cosine.shape, -1)


def mehler_sum(one: Array, other: Array, powers: Array) -> Array:
    """Σ a_k b_k ρ^k [..., A, B], from coefficients [..., A, k] and [..., B, k] and ρ's powers."""
    return np.einsum("...ak,...bk,...abk->...ab", one, other, powers)


def derivative_of(coefficients: Array) -> Array:
    """The coefficients of the derivative by p, since He_k′ = √k He_(k−1)."""
    return np.roll(coefficients * np.sqrt(np.arange(ORDER + 1)), -1, axis=-1)
