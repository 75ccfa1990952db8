"""Learning curves of any online rule W += F·S/√N (Kinouchi & Caticha, eqs. 4, 5 and 8).

Write the student's field as h = √Q·u and the teacher's as x = ρu + s·z, with s = √(1 − ρ²). Then

    dρ/dα = s⟨Fz⟩/√Q − ρ⟨F²⟩/2Q,      dQ/dα = 2√Q⟨Fu⟩ + ⟨F²⟩.

These are integrated for atanh ρ and ln Q against ln α, which is exact at small angles and regular
at the start from W = 0.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.polynomial.hermite_e import hermegauss

from .._base import Array, PiecewiseSmooth, normal_density
from .._base.quadrature import (
    GAUSSIAN_EDGES,
    ArrayFunction,
    gaussian_edges,
    gaussian_rule,
    integrate,
)
from .labels import Labels

_START = 1e-9
_SMALLEST_SINE = 1e-7  # below it, rounding in F drowns the averages
_LARGEST_LOG_Q = 300.0
_MAX_EVALUATIONS = 20_000
_TOLERANCE = 1e-8


class NotIntegrable(ArithmeticError):
    """The rule's averages are not finite, or too rough to follow."""


@dataclass(frozen=True)
class Point:
    """Where the student is."""

    alpha: float
    Q: float
    overlap: float
    sine: float


ANYWHERE = Point(alpha=1.0, Q=0.5, overlap=0.6, sine=0.8)  # at which to probe a rule

# (fields, labels, point) → F
Modulation = Callable[[Array, Array, Point], Array]
# (rule, point) → ⟨Fz⟩, ⟨Fu⟩, ⟨F²⟩
Averages = Callable[[Modulation, Point], Array]


def sign_averages(flip: float, density: ArrayFunction | None) -> Averages:
    """For labels ±1, where z integrates out. `density` is that of u; None means u = 0."""
    labels = np.array([1.0, -1.0])

    def averages(rule: Modulation, at: Point) -> Array:
        def given_field(which: Array, u: Array) -> Array:
            label = np.broadcast_to(labels[which, None], u.shape)
            F = rule(math.sqrt(at.Q) * u, label, at)
            margin = label * u * at.overlap / at.sine
            chance = flip + (1 - 2 * flip) * scipy.special.ndtr(margin)
            mean_z = (1 - 2 * flip) * label * normal_density(margin)
            return np.stack([F * mean_z, F * u * chance, F * F * chance])

        if density is None:
            return given_field(np.arange(2), np.zeros((2, 1))).sum(axis=(1, 2))
        edges = np.tile(gaussian_edges(at.sine * GAUSSIAN_EDGES), (2, 1))
        parts = integrate(lambda i, u: given_field(i, u) * density(u), edges, _TOLERANCE)
        return parts.sum(axis=1)

    return averages


def continuous_averages(labels: Labels, rule: Modulation, excess_kurtosis: float = 0) -> Averages:
    """For any teacher and random examples: a fixed rule over the labels, an adaptive one over h.

    An `excess_kurtosis` of the teacher's field enters to first order, by Edgeworth's series.
    """
    x, label, weights = _label_nodes(labels, rule)
    weights = weights * (1 + excess_kurtosis / 24 * (x**4 - 6 * x**2 + 3))

    def averages(rule: Modulation, at: Point) -> Array:
        def integrand(which: Array, w: Array) -> Array:
            u = at.overlap * x[which, None] + at.sine * w
            z = at.sine * x[which, None] - at.overlap * w
            F = rule(math.sqrt(at.Q) * u, np.broadcast_to(label[which, None], u.shape), at)
            return np.stack([z, u, F]) * (F * normal_density(w))

        zero_field = -at.overlap * x[:, None] / at.sine
        return integrate(integrand, gaussian_edges(zero_field), 10 * _TOLERANCE) @ weights

    return averages


def _label_nodes(labels: Labels, rule: Modulation) -> tuple[Array, Array, Array]:
    """Teacher's fields, labels and their weights, split wherever the rule bends in the label."""

    def breakpoints(field: float, label_of: ArrayFunction, spread: float = 1.0) -> Array:
        return PiecewiseSmooth(
            lambda v: rule(np.full_like(v, field), label_of(v), ANYWHERE)
        ).breakpoints(spread)

    def signed(x: Array, sign: int) -> Array:
        return sign * labels.teacher(x)

    teacher, noise, parts = labels.teacher, labels.output_noise, []
    # A bend that moves with the student's field is smoothed by the average over that field.
    one, other = (
        breakpoints(field, np.positive, teacher.power**0.5 + noise) for field in (0.31, -0.77)
    )
    fixed = one[(np.abs(one[:, None] - other) < 1e-5).any(axis=1)]
    for sign, chance in labels.signs:
        splits = teacher.breakpoints()
        if len(fixed):
            splits = np.union1d(splits, breakpoints(0.31, partial(signed, sign=sign)))
        x, weights = gaussian_rule(splits)
        clean = sign * teacher(x)[:, None]
        if noise and len(fixed):
            z, z_weights = gaussian_rule((fixed - clean) / noise)
        else:
            z, z_weights = hermegauss(12 if noise else 1)
            z_weights = z_weights / z_weights.sum()
        nodes = np.broadcast_arrays(
            x[:, None], clean + noise * z, chance * weights[:, None] * z_weights
        )
        parts.append(np.reshape(nodes, (3, -1)))
    x, label, weights = np.hstack(parts)
    matters = weights > 1e-12
    return x[matters], label[matters], weights[matters]


def learning_curve(
    rule: Modulation,
    averages: Averages,
    alpha: Array,
    initial_norm: float = 0.0,
    overlap: float = 0.0,
) -> tuple[Array, Array]:
    """R and D = Q − R² at each load, from a start at that `overlap`. NaN once Q diverges."""
    evaluations = 0

    def velocity(log_alpha: float, state: Array) -> Array:
        nonlocal evaluations
        evaluations += 1
        rapidity, log_Q = np.clip(state, [-30, -2 * _LARGEST_LOG_Q], [30, 2 * _LARGEST_LOG_Q])
        at = Point(
            math.exp(log_alpha), math.exp(log_Q), math.tanh(rapidity), 1 / math.cosh(rapidity)
        )
        Fz, Fu, FF = averages(rule, at) / [at.Q**0.5, at.Q**0.5, at.Q]
        if not math.isfinite(Fz + Fu + FF) or evaluations > _MAX_EVALUATIONS:
            raise NotIntegrable(f"its averages are not finite or too rough at α = {at.alpha:.3g}")
        turn = Fz / at.sine - at.overlap * FF / (2 * at.sine**2)
        return at.alpha * np.array([turn, 2 * Fu + FF])

    def leaves_range(_: float, state: Array) -> float:
        return min(math.acosh(1 / _SMALLEST_SINE) - abs(state[0]), _LARGEST_LOG_Q - abs(state[1]))

    leaves_range.terminal = True  # type: ignore[attr-defined]

    start = (
        [math.atanh(overlap), 2 * math.log(initial_norm)]
        if initial_norm
        else _first_step(rule, averages)
    )
    span = math.log(_START), math.log(alpha.max())
    solution = scipy.integrate.solve_ivp(
        velocity, span, start, "LSODA", dense_output=True, events=leaves_range, rtol=1e-8, atol=1e-8
    )
    if not solution.success:
        raise NotIntegrable(solution.message)
    last_log_alpha, last = solution.t[-1], solution.y[:, -1]
    rapidity, log_Q = solution.sol(np.clip(np.log(alpha), span[0], last_log_alpha))
    beyond = np.maximum(alpha / math.exp(last_log_alpha) - 1, 0) * (solution.status == 1)
    if abs(last[1]) > 0.99 * _LARGEST_LOG_Q:
        log_Q[beyond > 0] = np.nan
    else:  # so small an angle is only reached by exponential decay, which goes on
        rapidity = rapidity + beyond * velocity(last_log_alpha, last)[0]
    norm = np.exp(log_Q / 2)
    return norm * np.tanh(rapidity), (norm / np.cosh(np.clip(rapidity, -300, 300))) ** 2


def _first_step(rule: Modulation, averages: Averages) -> list[float]:
    """One Euler step away from W = 0."""
    start = Point(_START, 1e-100, 0.0, 1.0)
    Fz, _, FF = averages(rule, start)
    if not math.isfinite(Fz + FF):
        raise NotIntegrable("its averages are not finite at W = 0")
    # These averages are over tiny fields of either sign, but a student's first field is exactly 0.
    *_, FF_at_a_tie = averages(lambda field, label, at: rule(0 * field, label, at), start)
    if min(FF, FF_at_a_tie) < 1e-50:
        raise NotIntegrable(
            "it does not move at W = 0; give it an initial_norm, or let it learn where the field "
            "is 0, as with <= for <"
        )
    return [Fz * math.sqrt(_START / FF), math.log(FF * _START)]
