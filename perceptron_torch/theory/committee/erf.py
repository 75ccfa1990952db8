"""The averages in a committee's equations in closed form, for erf units (Saad & Solla).

g(h) = erf(γh) is erf(sh/√2) with s = √2γ. Its slope is a Gaussian, and weighting with it turns the
covariance C of the fields sh into C′_ab = C_ab − C_ai C_bi/(1 + C_ii). No matrix is inverted, so C
may be singular.
"""

import math

import numpy as np

from ..._base import Array
from .averages import Pairs
from .error import covariance, erf_products, outer, output_weights
from .state import Learning, State


class ErfAverages:
    """As `Averages`, for a student and a teacher of any two gains."""

    def __init__(self, learning: Learning, student_units: int) -> None:
        self.learning, self.K = learning, student_units
        gains = [learning.student.gain] * student_units + [learning.teacher.gain] * len(learning.u)
        self.scales = math.sqrt(2) * np.array(gains)

    def is_resolved(self, state: State) -> bool:
        return True

    def pairs(self, C: Array) -> Pairs:
        K, scales = self.K, self.scales
        C = C * outer(scales)
        slopes = _slope_products(C)[:K]
        curvatures = -slopes * C[:K] / (1 + C.diagonal()[:K, None])
        return Pairs(
            erf_products(C)[:K], slopes * outer(scales)[:K], curvatures * scales[:K, None] ** 2
        )

    def step_noise(self, state: State) -> Array:
        """⟨F_i F_k⟩ = η² v_i v_k ⟨g′_i g′_k⟩ times ⟨Δ²⟩ under the weight of both slopes."""
        learning, K, own = self.learning, self.K, np.arange(self.K)
        C = covariance(state.Q, state.R @ learning.teacher_rows.T, learning.T) * outer(self.scales)
        once = C - outer(C[:K]) / (1 + C[own, own])[:, None, None]  # [i, a, b]
        twice = once[:, None] - outer(once[:, :K]) / (1 + once[:, own, own])[..., None, None]
        weights = outer(output_weights(state.v, learning.u))
        weights[:K, K:] *= learning.kept
        weights[K:, :K] *= learning.kept
        squares = np.tensordot(erf_products(twice), weights) + learning.noise**2
        return outer(learning.lr * state.v * self.scales[:K]) * _slope_products(C[:K, :K]) * squares


def _slope_products(C: Array) -> Array:
    """⟨g′_a g′_b⟩ for g = erf(h/√2)."""
    return 2 / math.pi / np.sqrt(outer(1 + C.diagonal()) - C**2)
