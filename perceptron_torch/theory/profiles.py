"""Faster inner integrals of E_G, for the built-in activations: ⟨(y − g(c + s·z))²⟩ over z.

Each is used only where it is good to about 1e-10, and leaves the rest to the general panels.
"""

import math

import numpy as np
from scipy.special import ndtr

from .._base import Array, PiecewiseSmooth, normal_density
from .._base.quadrature import REACH, in_pieces
from ..activations import Erf, Linear, PiecewiseLinear, ReLU, Sign, Tanh

_WIDEST_RAMP = 100.0  # in γs; the closed form loses 1e-16·(γs)² to cancellation
_WIDEST_SIGMOID = 8.0  # in γs; beyond it the panels need fewer nodes
_CLIPPED_TO = {PiecewiseLinear: (-1, 1), ReLU: (0, math.inf), Linear: (-math.inf, math.inf)}


def mean_square(
    g: PiecewiseSmooth, label: Array, centre: Array, spread: Array, breakpoints: Array
) -> Array:
    """As `g.mean_square`, by a shortcut where there is one for exactly that activation."""
    kind, gain = type(g.activation), getattr(g.activation, "gain", 1.0)
    if kind is Sign:
        return (label - 1) ** 2 * ndtr(centre / spread) + (label + 1) ** 2 * ndtr(-centre / spread)
    squares, is_general = np.empty_like(centre), np.ones(len(centre), dtype=bool)
    if kind in _CLIPPED_TO:
        squares = _of_ramp(label, gain * centre, gain * spread, *_CLIPPED_TO[kind])
        is_general = gain * spread[:, 0] > _WIDEST_RAMP
    elif kind in (Tanh, Erf):
        is_general = ~(gain * spread[:, 0] <= _WIDEST_SIGMOID)
        # Rounded up to a multiple of ½, so that many rows share their nodes.
        per_unit = np.ceil(np.hypot(3, 6.5 * gain * spread[:, 0])) / 2
        for density in np.unique(per_unit[~is_general]):
            rows = per_unit == density
            squares[rows] = _of_sigmoid(g, label[rows], centre[rows], spread[rows], density)
    rows = is_general
    squares[rows] = g.mean_square(label[rows], centre[rows], spread[rows], breakpoints)
    return squares


def _of_ramp(label: Array, centre: Array, slope: Array, bottom: float, top: float) -> Array:
    """For centre + slope·z between two limits: a quadratic in z, and two constant tails."""
    gap = label - centre  # on the ramp, y − g = gap − slope·z
    low, high = (np.clip((limit - centre) / slope, -40, 40) for limit in (bottom, top))
    below, above = ndtr(low), ndtr(-high)
    # The ramp's ⟨1⟩, ⟨z⟩ and ⟨z²⟩. The first is a difference within the thinner tail.
    mass = np.where(low > 0, ndtr(-low) - above, ndtr(high) - below)
    at_low, at_high = normal_density(low), normal_density(high)
    first, second = at_low - at_high, mass + low * at_low - high * at_high
    squares = gap**2 * mass - 2 * gap * slope * first + slope**2 * second
    for limit, tail in ((bottom, below), (top, above)):
        if math.isfinite(limit):
            squares += (label - limit) ** 2 * tail
    return squares


def _of_sigmoid(
    g: PiecewiseSmooth, label: Array, centre: Array, spread: Array, per_unit: float
) -> Array:
    """Evenly spaced nodes, whose error falls exponentially for an analytic g.

    The poles of tanh lie d = π/2γs off the real axis, and a spacing Δ is off by exp(−2πd/Δ).
    """
    each_side = int(REACH * per_unit)
    z = np.arange(-each_side, each_side + 1) / per_unit
    weights, squares = normal_density(z) / per_unit, np.empty_like(centre)
    for rows in in_pieces(len(centre), centre.shape[1] * len(z)):
        outputs = g(centre[rows, :, None] + spread[rows, :, None] * z)
        outputs -= label[rows, :, None]
        squares[rows] = np.square(outputs, out=outputs) @ weights
    return squares
