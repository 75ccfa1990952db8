"""The Gaussian averages in a committee's equations, for any activation, from its own code.

Averages over two fields are integrated accurately, because their small differences drive the
units to specialise. Only the steps' own noise ⟨F_i F_k⟩, which involves four, is sampled.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
import torch

from ..._base import Array, PiecewiseSmooth, legendre_rule, normal_density
from .error import norms_and_cosines
from .state import Learning, State
from .units import ORDER, Series, bends_of, derivative_of, mehler_sum, powers_of, series_of

_POINTS = 2**14  # for up to 4 units in all; more get four times as many
_TOLERANCE = 1e-7  # on what a series leaves out, against the functions' own size
_EDGES = np.array([-6.5, -2.5, 0.0, 2.5, 6.5])
_SMALLEST_SINE = 1e-7
_SMALLEST_NORM = 1e-5


class Pairs(NamedTuple):
    """For each student's unit i and each field a, [K, K + M]."""

    products: Array  # ⟨g_i g_a⟩
    slopes: Array  # ⟨g′_i g′_a⟩
    curvatures: Array  # ⟨g″_i g_a⟩


class Averages:
    """No activation is differentiated but the student's, once. So a teacher may be a sign."""

    def __init__(self, learning: Learning, student_units: int, is_rough: bool = False) -> None:
        self.learning, M = learning, len(learning.u)
        count = _POINTS * (4 if M + student_units > 4 else 1) // (4 if is_rough else 1)
        normals = _sobol_normals(M + student_units, count, seed=int(is_rough))
        self.x, self.z = normals[:M], normals[M:]
        clean = learning.clean_labels(self.x)
        self.mean_labels = learning.kept * clean
        self.label_variances = (1 - learning.kept**2) * clean**2 + learning.noise**2
        self.taught = series_of(learning.teacher.output, np.sqrt(learning.T.diagonal()))
        self.outputs, self.slopes = _Table(learning.student.output), _Table(learning.student.slope)

    def step_noise(self, state: State) -> Array:
        """⟨F_i F_k⟩. Δ is formed point by point, so that it vanishes for a perfect student."""
        outputs, gains = self.learning.responses(state.R @ self.x + state.rests(self.z), state.v)
        squares = (self.mean_labels - state.v @ outputs) ** 2 + self.label_variances
        return (gains * squares) @ gains.T / len(squares)

    def is_resolved(self, state: State) -> bool:
        """Whether the points find ⟨g′²⟩ to 10%. A steep g has its slope in a slab that few hit."""
        fields = state.R @ self.x + state.rests(self.z)
        sampled = np.square(self.learning.student.slope(fields)).mean(1)
        exact = self.slopes(np.sqrt(np.maximum(state.Q.diagonal(), _SMALLEST_NORM**2))).power
        return bool(abs(sampled - exact).sum() <= 0.1 * exact.sum())

    def pairs(self, C: Array) -> Pairs:
        """By their Hermite series, or by quadrature where that converges too slowly."""
        student, teacher, K = self.learning.student, self.learning.teacher, len(self.z)
        norms, cosines = norms_and_cosines(C)
        norms, cosines = np.maximum(norms, _SMALLEST_NORM), cosines[:K]
        own, slope = self.outputs(norms[:K]), self.slopes(norms[:K])
        every = Series(*map(np.concatenate, zip(own, self.taught, strict=True)))
        g, g_prime, powers = every.coefficients, slope.coefficients, powers_of(cosines)
        pairs = Pairs(
            mehler_sum(g[:K], g, powers),
            mehler_sum(g_prime, derivative_of(g), powers) / norms,
            mehler_sum(derivative_of(g_prime), g, powers) / norms[:K, None],
        )
        # A straight-through unit has a smooth slope, and a rough output.
        left_out = np.outer(np.maximum(_rest(own), _rest(slope)), _rest(every))
        is_slow = left_out * abs(cosines) ** ORDER > _TOLERANCE
        is_taught = np.arange(len(C)) >= K
        for other, columns in (student.output, ~is_taught), (teacher.output, is_taught):
            i, a = np.nonzero(is_slow & columns)
            if len(i):
                shapes = np.stack([norms[i], norms[a], cosines[i, a]], 1)
                # Units that play the same part share their integrals.
                _, first, index = np.unique(shapes.round(13), True, True, axis=0)
                found = _nested(student.output, student.slope, other, *shapes[first].T)
                for matrix, values in zip(pairs, found, strict=True):
                    matrix[i, a] = values[index]
        return pairs


class _Table:
    """A function's series at any norm, interpolated to 1e-9 between norms that are tabulated."""

    def __init__(self, function: PiecewiseSmooth) -> None:
        self.function, self.largest = function, 0.0

    def __call__(self, norms: Array) -> Series:
        if norms.max() > self.largest:
            self.largest = 4.0 ** math.ceil(math.log(max(norms.max(), 4), 4))
            logs = np.arange(math.log(self.largest), math.log(_SMALLEST_NORM / 2), -1 / 40)[::-1]
            columns = np.column_stack(series_of(self.function, np.exp(logs)))
            self.spline = scipy.interpolate.make_interp_spline(logs, columns, k=5)
        columns = self.spline(np.log(norms))
        return Series(columns[:, :-1], abs(columns[:, -1]))


def _rest(series: Series) -> Array:
    """The share of the function that its series leaves out."""
    return series.remainder / np.sqrt(np.maximum(series.power, 1e-300))


def _nested(
    output: PiecewiseSmooth,
    slope: PiecewiseSmooth,
    other: PiecewiseSmooth,
    norm: Array,
    other_norm: Array,
    cosine: Array,
) -> Pairs:
    """For h = n·p and the other field n′(p cos θ + q sin θ), with standard normals p and q.

    By Stein's lemma, ⟨g′ q g_a⟩ = n′ sin θ·⟨g′ g′_a⟩, and ⟨g′ p g_a⟩ holds ⟨g″ g_a⟩ likewise.
    """
    sine = np.maximum(np.sqrt(1 - cosine**2), _SMALLEST_SINE)
    along, across = (other_norm * cosine)[:, None], (other_norm * sine)[:, None]
    breakpoints = _distinct(bends_of(other, other_norm))
    # The average over q spreads each of the other's breakpoints over a few times `across`.
    blurred = np.hstack([breakpoints + side * 3 * across for side in (-1, 0, 1)]) / along
    own_bends = _distinct(np.union1d(bends_of(output, norm), bends_of(slope, norm)))
    p, p_weights = _rule(np.hstack([own_bends / norm[:, None], blurred]))
    centres, across = (along * p)[..., None], across[..., None]
    q, q_weights = _rule((breakpoints - centres) / across)
    weighted = q_weights * other(centres + across * q)
    centred = q - np.vecdot(q, q_weights)[..., None]
    mean, moment = weighted.sum(-1), np.vecdot(weighted, centred)

    fields = norm[:, None] * p
    g, g_prime = p_weights * output(fields), p_weights * slope(fields)
    slopes = np.vecdot(g_prime, moment) / (other_norm * sine)
    curvatures = (np.vecdot(g_prime, p * mean) - other_norm * cosine * slopes) / norm
    return Pairs(np.vecdot(g, mean), slopes, curvatures)


def _distinct(breakpoints: Array) -> Array:
    """A kink is found as two bends side by side, of which one will do."""
    return breakpoints[np.diff(breakpoints, prepend=-np.inf) > 1e-5 * abs(breakpoints)]


def _rule(cuts: Array) -> tuple[Array, Array]:
    """Nodes and weights for a standard normal, with panels that also end at `cuts` [..., count]."""
    fixed = np.broadcast_to(_EDGES, (*cuts.shape[:-1], len(_EDGES)))
    edges = np.concatenate([fixed, cuts.clip(_EDGES[0], _EDGES[-1])], -1)
    nodes, weights = legendre_rule(np.sort(edges))
    weights = weights * normal_density(nodes)
    return nodes, weights / weights.sum(-1, keepdims=True)


@lru_cache(4)
def _sobol_normals(dimension: int, count: int, seed: int) -> Array:
    """Evenly spread standard normals [dimension, count], with exact second moments."""
    uniform = torch.quasirandom.SobolEngine(dimension, True, seed).draw(count, dtype=torch.float64)
    normals = scipy.special.ndtri(uniform.numpy().T + 2.0**-31)  # the centre of a cell is not 0
    return np.linalg.solve(np.linalg.cholesky(normals @ normals.T / count), normals)
