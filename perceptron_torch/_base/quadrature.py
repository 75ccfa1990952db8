"""Gaussian averages of functions whose kinks and jumps are not known in advance.

Gauss-Hermite rules fail at kinks and at high gain. Here the line is cut into panels, and a panel
counts as smooth when the last coefficients of its Chebyshev interpolant are negligible.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray

from .checks import SettingError

Array = NDArray[Any]
ArrayFunction = Callable[[Array], Array]

REACH = 9.0  # in standard deviations; the mass beyond is 2e-19
GAUSSIAN_EDGES = np.array([-REACH, -5.0, -2.5, 0.0, 2.5, 5.0, REACH])

_DEGREE = 16
# Nodes at a panel's ends see a kink that is close to an end; the inset ignores one right on it.
_NODES = chebyshev.chebpts2(_DEGREE + 1) * (1 - 1e-11)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_TAIL = _TO_COEFFICIENTS[-2:].T
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_COEFFICIENTS, lbnd=-1))
_LEGENDRE_NODES, _LEGENDRE_WEIGHTS = legendre.leggauss(12)
_MAX_PANELS = 2000  # for one integral
_NODES_AT_ONCE = 30_000  # keeps them within the CPU's cache


def normal_density(x: Array) -> Array:
    return np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


def gaussian_edges(splits: Array) -> Array:
    """Sorted panel edges [..., K + 7] on the Gaussian's range, including `splits` [..., K]."""
    base = np.broadcast_to(GAUSSIAN_EDGES, (*splits.shape[:-1], len(GAUSSIAN_EDGES)))
    return np.sort(np.concatenate([base, np.clip(splits, -REACH, REACH)], axis=-1))


def legendre_rule(edges: Array) -> tuple[Array, Array]:
    """Nodes and weights [..., 12(K − 1)] of Gauss-Legendre panels between `edges` [..., K]."""
    half = np.diff(edges)[..., None] / 2
    nodes = edges[..., :-1, None] + half * (1 + _LEGENDRE_NODES)
    shape = (*edges.shape[:-1], -1)
    return nodes.reshape(shape), (half * _LEGENDRE_WEIGHTS).reshape(shape)


def gaussian_rule(splits: Array) -> tuple[Array, Array]:
    """Nodes and weights for the Gaussian mean of a function that is smooth between `splits`."""
    nodes, weights = legendre_rule(gaussian_edges(splits))
    return nodes, weights * normal_density(nodes)


def integrate(
    integrand: Callable[[Array, Array], Array],
    edges: Array,
    tolerance: float = 1e-10,
    floor: float = 0.0,
    at_once: int = 4096,
) -> Array:
    """B integrals of a function with C components, each refined where it needs it: [C, B].

    `edges` [B, K] are the first panels. `integrand(which, x)` gets the index [M] of each panel's
    integral and its nodes [M, 17], and returns [C, M, 17]. A panel is split until its error is
    below `floor` plus `tolerance` times the integral of the absolute value. M is at most `at_once`.
    """
    count = len(edges)
    which, column = np.nonzero(np.diff(edges) > 0)
    low, width = edges[which, column], np.diff(edges)[which, column]

    def add_up(parts: Array, index: Array) -> Array:
        return np.stack([np.bincount(index, part, count) for part in parts])

    total: Any = 0.0
    for depth in range(24):
        parts = (slice(start, start + at_once) for start in range(0, len(which), at_once))
        values = np.concatenate([integrand(which[i], _nodes(low[i], width[i])) for i in parts], 1)
        values = values * (width[:, None] / 2)
        if depth == 0:
            allowed = floor + tolerance * add_up(np.abs(values) @ _WEIGHTS, which)
        rough = (_roughness(values) > allowed[:, which]).any(axis=0)
        rough &= (depth < 23) & (np.bincount(which, rough)[which] < _MAX_PANELS / 16)
        total = total + add_up(values[:, ~rough] @ _WEIGHTS, which[~rough])
        if not rough.any():
            break
        which, width = np.repeat(which[rough], 4), np.repeat(width[rough] / 4, 4)
        low = np.repeat(low[rough], 4) + width * np.tile(np.arange(4), rough.sum())
    return total


class PiecewiseSmooth:
    """A function on arrays that knows where it bends."""

    activation: Any = None  # what `of` made it from

    def __init__(self, function: ArrayFunction) -> None:
        self.function = function
        self._bends: dict[float, Array] = {}

    @classmethod
    def of(cls, function: Callable[[torch.Tensor], torch.Tensor]) -> "PiecewiseSmooth":
        """From a function on float64 CPU tensors, which gets a copy that it may overwrite."""
        profile = cls(lambda x: function(torch.tensor(x, dtype=torch.float64)).numpy())
        profile.activation = function
        return profile

    def __call__(self, x: Array) -> Array:
        return self.function(x)

    def breakpoints(self, spread: float = 1.0) -> Array:
        """Points between which the function is smooth, for fields of that standard deviation."""
        if spread not in self._bends:
            self._bends[spread] = _find_bends(self.function, REACH * max(spread, 0.1))
        return self._bends[spread]

    def mean(self, moment: Callable[[Array, Array], Any]) -> float:
        """⟨moment(g(x), x)⟩ over a standard normal x."""

        def integrand(_: Array, x: Array) -> Array:
            return (moment(self(x), x) * normal_density(x))[None]

        return integrate(integrand, gaussian_edges(self.breakpoints())[None], floor=1e-40).item()

    @cached_property
    def slope(self) -> float:
        """c = ⟨g x⟩, the best linear fit to g (Bös, Kinzel & Opper, eq. 25)."""
        return self.mean(lambda g, x: g * x)

    @cached_property
    def residual(self) -> float:
        """σ² = ⟨g²⟩ − c², which no linear function fits. Exactly 0 for a linear g."""
        residual = self.mean(lambda g, x: (g - self.slope * x) ** 2)
        return residual if residual > 1e-18 * self.slope**2 else 0.0

    @property
    def power(self) -> float:
        """G = ⟨g²⟩."""
        return self.slope**2 + self.residual

    def smoothed(
        self, moment: ArrayFunction, centre: Array, spread: Array, breakpoints: Array
    ) -> Array:
        """⟨moment(g(centre + spread·z))⟩ over z. `moment` sees one more axis, the last, for z."""
        centre, spread = centre[..., None], spread[..., None]
        z, weights = gaussian_rule((breakpoints - centre) / np.maximum(spread, 1e-150))
        return np.einsum("...z,...z->...", moment(self(centre + spread * z)), weights)

    def mean_square(self, label: Array, centre: Array, spread: Array, breakpoints: Array) -> Array:
        """⟨(label − g(centre + spread·z))²⟩ over z. All are [M, K], but `spread` > 0 is [M, 1]."""
        squares, panels = np.empty_like(centre), len(breakpoints) + len(GAUSSIAN_EDGES)
        for rows in in_pieces(len(centre), centre.shape[1] * panels * len(_LEGENDRE_NODES)):
            square = partial(_squared_gap, label[rows, :, None])
            squares[rows] = self.smoothed(square, centre[rows], spread[rows], breakpoints)
        return squares


def in_pieces(rows: int, nodes_per_row: int) -> Iterator[slice]:
    size = max(1, _NODES_AT_ONCE // nodes_per_row)
    return (slice(start, start + size) for start in range(0, rows, size))


def _squared_gap(label: Array, output: Array) -> Array:
    return (label - output) ** 2


def _nodes(low: Array, width: Array) -> Array:
    return low[..., None] + width[..., None] * ((1 + _NODES) / 2)


def _roughness(values: Array) -> Array:
    return np.abs(values @ _TAIL).sum(axis=-1)


def _find_bends(function: ArrayFunction, reach: float) -> Array:
    """Halve panels until all are smooth, then join neighbours for as long as they stay so."""
    typical = np.abs(function(np.linspace(-4, 4, 64))).max()

    def is_rough(low: Array, high: Array) -> Array:
        values = function(_nodes(low, high - low))
        return _roughness(values) > 1e-8 * np.maximum(np.abs(values).max(axis=-1), typical)

    right = np.geomspace(0.125, reach, 2 + math.ceil(math.log2(reach * 8)))
    edges = np.concatenate([-right[::-1], [0.0], right])
    low, high = edges[:-1], edges[1:]
    while len(low):
        rough = is_rough(low, high) & (high - low > 1e-13 * np.maximum(1, np.abs(low)))
        middle = (low[rough] + high[rough]) / 2
        low, high = np.append(low[rough], middle), np.append(middle, high[rough])
        edges = np.union1d(edges, middle)
        if len(edges) > _MAX_PANELS:
            raise SettingError(
                f"the activation is too rough to integrate over fields up to {reach:g}: use a "
                "fixed function, computed in float64, with fewer kinks and oscillations, or a "
                "lower gain"
            )

    breakpoints, start = [], 0
    while (rough := is_rough(np.asarray(edges[start]), edges[start + 1 :])).any():
        start += max(1, int(rough.argmax()))
        breakpoints.append(edges[start])
    return np.array(breakpoints)
