"""The generalization error of a committee, from its order parameters.

Stack the student's K fields and the teacher's M. They have the covariance C = [[Q, R], [Rᵀ, T]]
and the output weights c = (−v, u), and E_G = ½ Σ c_a c_b ⟨g_a g_b⟩.
"""

import math

import numpy as np

from ..._base import Array
from ..._base.quadrature import ArrayFunction
from .. import generalization
from .units import ORDER, Series, Unit, mehler_sum, powers_of, series_of

_TOLERANCE = 1e-5  # relative
_UNITS_AT_ONCE = 128  # keeps their nodes within the CPU's cache


def generalization_error(
    teacher: Unit, student: Unit, Q: Array, R: Array, v: Array, u: Array, T: Array | None = None
) -> Array:
    """E_G = ½⟨(Σ u_n g*(x_n) − Σ v_i g(h_i))²⟩ [...], to 1e-5 of itself or 1e-15 of ⟨y²⟩.

    Shapes: Q [..., K, K], R [..., K, M], v [..., K], u [..., M], and T [..., M, M], by default
    the identity. All broadcast to R's batch. A student that is not finite has an infinite error.
    """
    *batch, K, M = R.shape
    C = covariance(Q, R, np.eye(M) if T is None else T).reshape(-1, K + M, K + M)
    c = output_weights(np.broadcast_to(v, (*batch, K)), u).reshape(-1, K + M)
    errors = np.full(len(C), np.inf)
    (finite,) = np.nonzero(np.isfinite(C).all((1, 2)) & np.isfinite(c).all(1))
    has_closed_form = student.form == teacher.form and student.form in _CLOSED_FORMS
    error_of = _in_closed_form if has_closed_form else _by_series
    at_once = max(_UNITS_AT_ONCE // K, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(finite), at_once):
            some = finite[start : start + at_once]
            errors[some] = error_of(teacher, student, C[some], c[some], K)
    return np.where(np.isnan(errors), np.inf, np.maximum(errors, 0)).reshape(batch)


def covariance(Q: Array, R: Array, T: Array) -> Array:
    """C [..., K + M, K + M]."""
    *batch, K, M = R.shape
    Q, T = np.broadcast_to(Q, (*batch, K, K)), np.broadcast_to(T, (*batch, M, M))
    return np.block([[Q, R], [R.mT, T]]).astype(float)


def output_weights(v: Array, u: Array) -> Array:
    """c [..., K + M]."""
    return np.concatenate([-v, np.broadcast_to(u, (*v.shape[:-1], u.shape[-1]))], -1)


def norms_and_cosines(C: Array) -> tuple[Array, Array]:
    """The fields' standard deviations [..., A], and their correlations [..., A, A]."""
    norms = np.sqrt(np.maximum(np.diagonal(C, axis1=-2, axis2=-1), 0))
    return norms, np.clip(C / np.maximum(outer(norms), 1e-300), -1, 1)


def erf_products(C: Array) -> Array:
    """⟨g_a g_b⟩ for g = erf(h/√2)."""
    scale = np.sqrt(1 + np.diagonal(C, axis1=-2, axis2=-1))
    return 2 / math.pi * np.arcsin(np.clip(C / outer(scale), -1, 1))


def _relu_products(C: Array) -> Array:
    norms, cosine = norms_and_cosines(C)
    angle = np.arccos(cosine)
    return outer(norms) * (np.sin(angle) + (math.pi - angle) * cosine) / (2 * math.pi)


# ⟨g_a g_b⟩ from the covariance of γh.
_CLOSED_FORMS: dict[str, ArrayFunction] = {
    "erf": lambda C: erf_products(2 * C),
    "relu": _relu_products,
    "linear": lambda C: C,
}


def _in_closed_form(teacher: Unit, student: Unit, C: Array, c: Array, K: int) -> Array:
    gains = np.where(np.arange(c.shape[-1]) < K, student.gain, teacher.gain)
    return _half_sum(c, _CLOSED_FORMS[student.form](C * outer(gains)))


def _by_series(teacher: Unit, student: Unit, C: Array, c: Array, K: int) -> Array:
    """Each order of the series adds a square to E_G, so a tiny error keeps its digits.

    The series is slow only for nearly parallel fields with kinks or high gains. Such a pair is
    integrated instead, as the mean square of its difference.
    """
    norms, cosine = norms_and_cosines(C)
    parts = series_of(student.output, norms[:, :K]), series_of(teacher.output, norms[:, K:])
    series = Series(*(np.concatenate(both, 1) for both in zip(*parts, strict=True)))
    products = mehler_sum(series.coefficients, series.coefficients, powers_of(cosine))
    at_least = _half_sum(c, products)[:, None, None]
    left_out = outer(abs(c) * series.remainder) * abs(cosine) ** (ORDER + 1)
    is_slow = np.triu(left_out > _TOLERANCE * at_least / c.shape[-1] ** 2, 1)

    fields = np.arange(c.shape[-1])
    products[:, fields, fields] = series.power
    own, taught = fields < K, fields >= K
    for one, rows, other, columns in [
        (student, own, student, own),
        (student, own, teacher, taught),
        (teacher, taught, teacher, taught),
    ]:
        run, a, b = np.nonzero(is_slow & rows[:, None] & columns)
        along = norms[run, a] * cosine[run, a, b]
        across = norms[run, a] ** 2 * (1 - cosine[run, a, b] ** 2)
        half_square = generalization.generalization_error(
            other.output, one.output, along, across, norms[run, b]
        )
        mean_power = (series.power[run, a] + series.power[run, b]) / 2
        products[run, a, b] = products[run, b, a] = mean_power - half_square
    return _half_sum(c, products)


def _half_sum(c: Array, products: Array) -> Array:
    return np.einsum("...a,...ab,...b->...", c, products, c) / 2


def outer(vector: Array) -> Array:
    return vector[..., :, None] * vector[..., None, :]
