"""Ridge on P random rows of a table of M, row by row: a cavity average after Malzahn and Opper.

With p = P/M, all rows x_i are fitted at the penalty Λ with weights ω_i, a bias being one more
column without a penalty:

    a_ij = x_iᵀ(XᵀΩX + Λ)⁻¹x_j,   h_i = ω_i a_ii,   q_i = a_ii/(1 − h_i),   ω_i = p/(1 + (1 − p)q_i)

Over the subsets that lack row i, its residual has the mean r_i and the mean square E_i:

    r_i = residual_i/(1 − h_i)
    E_i = r_i² + (1 − h_i)⁻² Σ_{j≠i} a_ij² p(1 − p)E_j/(1 + (1 − p)q_j)²
    E_test = ½ mean E_i,   E_L = ½ mean E_i/(1 + q_i)²
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from .._base import Array
from .table_spectral import TableSpectrum

_NO_PENALTY = 1e-6  # of p times the smallest eigenvalue: this stands for the pseudoinverse
_TOLERANCE = 1e-4
# A few sweeps suffice with a penalty. Without one it can take hundreds, which small tables afford.
_SWEEPS, _MOST_WORK = (30, 1000), 1e10  # sweeps·M·rank²
_WORST_CONDITION = 1e10  # of a Gram matrix whose eigenvalues are still accurate


class Point(NamedTuple):
    test_error: float = math.nan
    learning_error: float = math.nan
    misclassified: float = math.nan


def predict(
    spectrum: TableSpectrum, count: int, penalty: float, signs: Array | None = None
) -> Point:
    """At P = `count` and Λ = `penalty`; all NaN if the equations find no solution.

    `signs` [M] are the labels ±1 of two classes. Each row's field is then taken as Gaussian.
    """
    p = count / spectrum.size
    penalty = max(penalty, _NO_PENALTY * p * spectrum.eigenvalues[-1])
    Z, omega = spectrum.components(), np.full(spectrum.size, p)
    for _ in range(int(np.clip(_MOST_WORK / (Z.size * Z.shape[1]), *_SWEEPS))):
        omega, B = _weighted_fit(spectrum, Z, omega, p, penalty)
        a = np.einsum("ik,ik->i", B, B)
        free = np.maximum(1 - omega * a, 1e-15)
        q = a / free
        wanted = p / (1 + (1 - p) * q)
        if abs(wanted / omega - 1).max() < _TOLERANCE:
            break
        omega = wanted
    else:
        return Point()

    r = (spectrum.y - B @ (B.T @ (omega[:, None] * spectrum.y))) / free[:, None]
    squares, scatter = np.square(r).sum(1), p * (1 - p) / (1 + (1 - p) * q) ** 2

    def without_variance(E: Array) -> Array:
        """Through [rank, rank] products, so that a_ij is never formed."""
        v = scatter * E
        return E - (np.einsum("ik,ik->i", B @ (B.T @ (v[:, None] * B)), B) - a**2 * v) / free**2

    operator = scipy.sparse.linalg.LinearOperator((len(a), len(a)), without_variance, dtype=float)
    E, failed = scipy.sparse.linalg.gmres(operator, squares, rtol=1e-7, restart=50, maxiter=2)
    if failed or E.mean() < 0:
        return Point()
    misclassified = math.nan
    if signs is not None:
        deviation = np.sqrt(np.maximum(E - squares, 1e-300))
        misclassified = scipy.special.ndtr(-signs * (signs - r[:, 0]) / deviation).mean()
    return Point(E.mean() / 2, (E / (1 + q) ** 2).mean() / 2, misclassified)


def _weighted_fit(
    spectrum: TableSpectrum, Z: Array, omega: Array, p: float, penalty: float
) -> tuple[Array, Array]:
    """The weights ω, rescaled so that Σh = pΣq/(1 + q), and B [M, parameters] with a = BBᵀ.

    A common factor keeps the eigenvectors, so one decomposition settles what converges slowest.
    """
    if spectrum.has_bias:
        Z = Z - omega @ Z / omega.sum()
    weighted = np.sqrt(omega)[:, None] * Z
    if spectrum.eigenvalues[0] < _WORST_CONDITION * spectrum.eigenvalues[-1]:
        s, axes = np.linalg.eigh(weighted.T @ weighted)
    else:
        _, lengths, rotation = np.linalg.svd(weighted, full_matrices=False)
        s, axes = lengths**2, rotation.T
    Z, s, penalties = Z @ axes, np.maximum(s, 0), np.full(len(s), penalty)
    if spectrum.has_bias:
        Z = np.hstack([Z, np.ones((len(Z), 1))])
        s, penalties = np.append(s, omega.sum()), np.append(penalties, 0)
    squares = np.square(Z)

    def excess(log_factor: float) -> float:
        factor = math.exp(log_factor)
        a = squares @ (1 / (factor * s + penalties))
        h = factor * omega * a
        return h.sum() - p * (a / (np.maximum(1 - h, 0) + a + 1e-300)).sum()

    factor = math.exp(scipy.optimize.brentq(excess, -150, 50, xtol=1e-10))
    return factor * omega, Z / np.sqrt(factor * s + penalties)
