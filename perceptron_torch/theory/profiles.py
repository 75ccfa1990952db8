"""Faster inner integrals of E_G, for the built-in activations: ⟨(y − g(c + s·z))²⟩ over z.

Each is used only where it is good to about 1e-10, and leaves the rest to the general panels.
"""

import math

import numpy as np
from scipy.special import ndtr

from .._base import Array, PiecewiseSmooth, normal_density
from .._base.quadrature import REACH, in_pieces, profile_of
from ..activations import Erf, Linear, PiecewiseLinear, ReLU, Sign, Tanh, WithGain

_WIDEST_RAMP = 100.0  # in γs; the closed form loses 1e-16·(γs)² to cancellation
_WIDEST_SIGMOID = 8.0  # in γs; beyond it the panels need fewer nodes
_CLIPPED_TO = {PiecewiseLinear: (-1, 1), ReLU: (0, math.inf), Linear: (-math.inf, math.inf)}


@profile_of(Sign)
class Step(PiecewiseSmooth):
    def mean_square(self, label: Array, centre: Array, spread: Array, breakpoints: Array) -> Array:
        return (label - 1) ** 2 * ndtr(centre / spread) + (label + 1) ** 2 * ndtr(-centre / spread)


@profile_of(*_CLIPPED_TO)
class Ramp(PiecewiseSmooth):
    """γh between two limits: the integral is one of a quadratic in z, and two constant tails."""

    activation: WithGain

    def mean_square(self, label: Array, centre: Array, spread: Array, breakpoints: Array) -> Array:
        gain, (bottom, top) = self.activation.gain, _CLIPPED_TO[type(self.activation)]
        gap, slope = label - gain * centre, gain * spread  # on the ramp, y − g = gap − slope·z
        low, high = (np.clip((limit - gain * centre) / slope, -40, 40) for limit in (bottom, top))
        below, above = ndtr(low), ndtr(-high)
        # The ramp's ⟨1⟩, ⟨z⟩ and ⟨z²⟩. The first is a difference within the thinner tail.
        mass = np.where(low > 0, ndtr(-low) - above, ndtr(high) - below)
        at_low, at_high = normal_density(low), normal_density(high)
        first, second = at_low - at_high, mass + low * at_low - high * at_high
        squares = gap**2 * mass - 2 * gap * slope * first + slope**2 * second
        for limit, tail in ((bottom, below), (top, above)):
            if math.isfinite(limit):
                squares += (label - limit) ** 2 * tail

        wide = slope[:, 0] > _WIDEST_RAMP
        squares[wide] = super().mean_square(label[wide], centre[wide], spread[wide], breakpoints)
        return squares


@profile_of(Tanh, Erf)
class Sigmoid(PiecewiseSmooth):
    """Evenly spaced nodes, whose error falls exponentially for an analytic g.

    The poles of tanh lie d = π/2γs off the real axis, and a spacing Δ is off by exp(−2πd/Δ).
    """

    activation: WithGain

    def mean_square(self, label: Array, centre: Array, spread: Array, breakpoints: Array) -> Array:
        width = self.activation.gain * spread[:, 0]
        # Rounded up to a multiple of ½, so that many rows share their nodes.
        per_unit = np.where(width <= _WIDEST_SIGMOID, np.ceil(np.hypot(3, 6.5 * width)) / 2, 0)
        squares = np.empty_like(centre)
        for density in np.unique(per_unit):
            rows = per_unit == density
            parts = label[rows], centre[rows], spread[rows]
            squares[rows] = (
                self._evenly(*parts, density)
                if density
                else super().mean_square(*parts, breakpoints)
            )
        return squares

    def _evenly(self, label: Array, centre: Array, spread: Array, per_unit: float) -> Array:
        each_side = int(REACH * per_unit)
        z = np.arange(-each_side, each_side + 1) / per_unit
        weights, squares = normal_density(z) / per_unit, np.empty_like(centre)
        for rows in in_pieces(len(centre), centre.shape[1] * len(z)):
            outputs = self(centre[rows, :, None] + spread[rows, :, None] * z)
            outputs -= label[rows, :, None]
            squares[rows] = np.square(outputs, out=outputs) @ weights
        return squares
