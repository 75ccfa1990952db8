"""Ridge on P random rows of a table of M, from the table's spectrum alone.

P rows at the penalty Λ act like all M at a larger penalty μ. With the eigenvalues s of XᵀX,
m = s/(s + μ), d₁ = Σm and d₂ = Σm², each with 1 more for a bias:

    μ(P − d₁) = Λ(M − d₁),   n = M − 2d₁ + d₂,   γ = [d₁ − (d₁ − d₂)(M − d₁)/n]/P
    E_test = ½RSS/(n(1 − γ)),   E_L = (1 − d₁/P)² E_test

RSS is the residual sum of squares of the whole table's fit at μ. This holds for Gaussian rows, and
for any that are of similar leverage; `diagnose` measures how far they are.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from .._base import Array

_ROWS_AT_ONCE = 4096
_ROUNDING = 1024 * np.finfo(float).eps  # what a decomposition makes of an exact zero


class TableSpectrum:
    """The principal axes of a table X [M, N] with labels y [M, K], centred if there is a bias."""

    def __init__(self, X: Array, y: Array, has_bias: bool) -> None:
        self.X, self.has_bias, self.size = X, has_bias, len(X)
        self.mean, self.y = X.mean(0) * has_bias, y - y.mean(0) * has_bias
        # A triangle with the table's products: XᵀX itself would square the condition number.
        triangle = np.empty((0, X.shape[1] + y.shape[1]))
        for rows in self.blocks():
            columns = np.hstack([X[rows] - self.mean, self.y[rows]])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, columns]), mode="r"))
        features, labels = np.hsplit(triangle, [X.shape[1]])
        U, lengths, Vh = np.linalg.svd(features, full_matrices=False)
        # Centring takes away a column's offset, but not the rounding that came with it.
        uncentred = math.sqrt(lengths[0] ** 2 + self.size * self.mean @ self.mean)
        rank = int((lengths > _ROUNDING * uncentred).sum())
        self.eigenvalues, self.axes = lengths[:rank] ** 2, Vh[:rank].T
        self.label_parts = U[:, :rank].T @ labels  # [rank, K]
        self.unexplained = float(np.square(labels - U[:, :rank] @ self.label_parts).sum())

    @property
    def parameters(self) -> int:
        """The most that a fit can use."""
        return len(self.eigenvalues) + self.has_bias

    def blocks(self) -> Iterator[slice]:
        return (slice(i, i + _ROWS_AT_ONCE) for i in range(0, self.size, _ROWS_AT_ONCE))

    def components(self, rows: slice = slice(None)) -> Array:
        """The rows along the principal axes: [rows, rank]."""
        return (self.X[rows] - self.mean) @ self.axes


class Point(NamedTuple):
    mu: float
    freedom: float  # d₁
    gamma: float
    residual: float  # RSS
    test_error: float
    learning_error: float


def predict(spectrum: TableSpectrum, count: float, penalty: float) -> Point:
    """At P = `count` and Λ = `penalty`. All NaN unless P is above the bias's 1 and below M."""
    s, size, bias = spectrum.eigenvalues, spectrum.size, spectrum.has_bias
    if not bias < count < size:
        return Point(*[math.nan] * 6)

    def excess(log_mu: float) -> float:
        mu = math.exp(log_mu)
        freedom = bias + (s / (s + mu)).sum()
        return count - freedom - penalty * (size - freedom) / mu

    mu = 0.0
    if penalty or count < spectrum.parameters:
        low, high = math.log(penalty or s[-1]) - 40, math.log(max(s[0], penalty)) + 60
        mu = math.exp(scipy.optimize.brentq(excess, low, high, xtol=1e-13))
    kept, lost = s / (s + mu), mu / (s + mu)
    d1, d2 = bias + kept.sum(), bias + kept @ kept
    n = size - spectrum.parameters + lost @ lost  # M − 2d₁ + d₂, without its cancellation
    gamma = (d1 - (d1 - d2) * (size - d1) / n) / count
    residual = spectrum.unexplained + lost**2 @ np.square(spectrum.label_parts).sum(1)
    if gamma >= 1:  # the pole
        return Point(mu, d1, 1.0, residual, math.inf, 0.0)
    error = residual / (2 * n * (1 - gamma))
    # Without a penalty and below the pole, d₁ = P but for the root's rounding.
    unfitted = 0.0 if mu and not penalty else 1 - d1 / count
    return Point(mu, d1, gamma, residual, error, unfitted**2 * error)


class Diagnosis(NamedTuple):
    """For each point. With the leverages h of the whole table's fit at μ, and o = h/(1 − h):"""

    unevenness: Array  # u = γ/(1 − γ)·var(o)/mean(o)²
    excess: Array  # ℓ = Σ[residual/(1 − h)]²·(1 − d₁/M)²/RSS − 1
    leverages: Array  # [points, M]


def diagnose(spectrum: TableSpectrum, points: list[Point]) -> Diagnosis:
    mu, freedom, gamma, residual, *_ = np.array(points).T
    s, size = spectrum.eigenvalues, spectrum.size
    inverses = 1 / (s + mu[:, None])  # [points, rank]
    pulls = np.sqrt(s)[:, None] * spectrum.label_parts
    leverages, squares = np.empty((2, len(points), size))
    for rows in spectrum.blocks():
        Z = spectrum.components(rows)
        leverages[:, rows] = spectrum.has_bias / size + inverses @ np.square(Z).T
        for i, inverse in enumerate(inverses):
            squares[i, rows] = np.square(spectrum.y[rows] - Z @ (inverse[:, None] * pulls)).sum(1)
    free = np.maximum(1 - leverages, _ROUNDING)
    odds = leverages / free
    is_exact = residual <= _ROUNDING**2 * np.square(spectrum.y).sum()
    with np.errstate(divide="ignore", invalid="ignore"):  # at the pole, and for an exact fit
        unevenness = gamma / (1 - gamma) * odds.var(1) / odds.mean(1) ** 2
        excess = (squares / free**2).sum(1) * (1 - freedom / size) ** 2 / residual - 1
    return Diagnosis(unevenness, np.where(is_exact, 0, excess), leverages)
