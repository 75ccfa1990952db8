"""Dependent columns that were rounded to float32, made dependent again in float64.

A network's features often span fewer directions than they have columns. Their rounding fills the
others, and a float64 solver would fit that noise.
"""

import math

import numpy as np
import scipy

from ..._base import Array

_ROUNDINGS = 4  # a computed column is uncertain by so many epsilons, as in `equilibrated`
_ROWS_AT_ONCE = 4096
_CLEAR_PIVOT = 1e-8  # far above the 1e-13 that the square of a rounding error leaves
_MOST_COLUMNS = 4000  # beyond, the decomposition would take longer than the curve


def remove_rounding(X: Array, is_single: Array) -> int:
    """In place, take from the columns `is_single` of X [M, N] the directions that are rounding.

    Returns how many there were. Values move by no more than a few of their own roundings.
    """
    if not is_single.any():
        return 0
    # A column with a large offset is left alone: as in two timestamps, its last digits may count.
    squares, means = np.einsum("ij,ij->j", X, X), X.mean(0)
    columns = np.flatnonzero(is_single & (squares - len(X) * means**2 > 0.01 * squares))
    size, n = len(X), len(columns)
    if n < 2 or min(size, n) > _MOST_COLUMNS:
        return 0
    mean, lengths = means[columns], np.sqrt(squares[columns])
    if size > n and _are_clearly_independent(
        (X[:: max(size // (2 * n), 1), columns] - mean), lengths
    ):
        return 0
    units = _ROUNDINGS * (1 + math.sqrt(n / size)) * np.finfo(np.float32).eps * lengths
    blocks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, size, _ROWS_AT_ONCE)]
    triangle = np.empty((0, n))
    for rows in blocks:
        stacked = np.vstack([triangle, (X[rows, columns] - mean) / units])
        triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
    _, singular_values, axes = np.linalg.svd(triangle, full_matrices=False)
    real = axes[singular_values >= 1]
    removed = min(size - 1, n) - len(real)
    if removed <= 0:
        return 0
    for rows in blocks:
        X[rows, columns] = ((X[rows, columns] - mean) / units) @ real.T @ real * units + mean
    return removed


def _are_clearly_independent(some_rows: Array, lengths: Array) -> bool:
    """The quick test: columns that are independent on some rows are so on all."""
    scaled = some_rows / lengths
    factor, failed = scipy.linalg.lapack.dpotrf(scaled.T @ scaled)
    return not failed and bool((factor.diagonal() ** 2 > _CLEAR_PIVOT).all())
