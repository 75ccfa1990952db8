"""Least squares for columns in any units and of any rank.

Whether columns are dependent is judged with each column measured in its own rounding error, so
that the units of one cannot hide another. The smallest norm is then taken in the user's units.
"""

import math

import torch
from torch import Tensor

# A computed column is uncertain by a few epsilons of its dtype.
_ROUNDINGS = 4
# The float64 decomposition itself turns exact zeros into up to 200 epsilons, where rows repeat.
SVD_ROUNDING = 1024 * torch.finfo(torch.float64).eps
_LARGEST_AMPLIFICATION = 1000


def solve(X: Tensor, t: Tensor, epsilon: Tensor | float, penalty: float = 0.0) -> Tensor:
    """The W [N, K] of smallest norm that minimises |t − XW|² + λ|W|², for X [P, N] and t [P, K].

    `epsilon` is the relative precision that X came in: one number, or one per column.
    """
    return _solve(X, t, _rounding_errors(X, len(X), epsilon, penalty), penalty)


def solve_with_bias(
    X: Tensor, t: Tensor, epsilon: Tensor | float, penalty: float = 0.0
) -> tuple[Tensor, Tensor]:
    """As `solve`, with a bias [K] that is neither penalised nor part of the norm."""
    # Centring takes away a column's offset, but not the rounding error that came with it.
    errors = _rounding_errors(X, len(X), epsilon, penalty)
    weight = _solve(centred(X), centred(t), errors, penalty)
    return weight, t.mean(0) - X.mean(0) @ weight


def solve_reduced(
    X: Tensor, t: Tensor, uncentred: Tensor, count: int, epsilon: Tensor, penalty: float
) -> Tensor:
    """As `solve`, for a few rows that a rotation has left of `count` rows, centred or not.

    The columns of `uncentred` are as long as they came, which gives their rounding errors.
    """
    if not len(X):  # centring leaves nothing of one example
        return t.new_zeros(X.shape[1], t.shape[1])
    return _solve(X, t, _rounding_errors(uncentred, count, epsilon, penalty), penalty)


def centred(X: Tensor, rows: list[int] | slice = slice(None)) -> Tensor:
    """X [P, N] less the mean of `rows`. Twice, since the first is rounded at the offset's size."""
    X = X - X[rows].mean(0)
    return X.sub_(X[rows].mean(0))


def epsilon_once_centred(X: Tensor, epsilon: Tensor | float) -> Tensor:
    """The relative precision [N] of the centred columns, which keep their offset's rounding."""
    return epsilon * _in_units(_lengths(X), _lengths(centred(X)))


def rank(X: Tensor, epsilon: Tensor | float) -> int:
    """How many columns of X [P, N] are independent beyond rounding."""
    units = _units(X, _rounding_errors(X, len(X), epsilon, 0.0))
    return _rank(torch.linalg.svdvals(_in_units(X, units)))


def _solve(X: Tensor, t: Tensor, errors: Tensor, penalty: float) -> Tensor:
    count, n = X.shape
    units = _units(X, errors)
    if count > n:  # a rotation of the rows leaves n of them that matter
        triangle = torch.linalg.qr(torch.cat([X, t], 1), mode="r").R[:n]
        X, t = triangle[:, :n], triangle[:, n:]
    basis = _row_space(_in_units(X, units), units)
    if basis.shape[1] == 0:
        return t.new_zeros(n, t.shape[1])
    # Within the row space the minimum is unique, and the penalty is so many more rows.
    X = X @ basis
    if penalty:
        X = torch.cat([X, math.sqrt(penalty) * basis])
        t = torch.cat([t, t.new_zeros(n, t.shape[1])])
    Q, R = torch.linalg.qr(X)
    return basis @ torch.linalg.solve_triangular(R, Q.T @ t, upper=True)


def _row_space(Z: Tensor, units: Tensor) -> Tensor:
    """A basis [N, rank] of the row space of X = Z·units, where the smallest W lies.

    Every column is written as a combination of `rank` independent ones. A coefficient that
    rounding explains becomes exactly 0: multiplied by a ratio of units, it would tie together
    columns that have nothing to do with each other. Elimination keeps those zeros, which a
    rotation would not.
    """
    n = Z.shape[1]
    _, s, Vh = torch.linalg.svd(Z, full_matrices=False)
    kept = _rank(s)
    if kept in (0, n):
        return torch.eye(n, kept, dtype=Z.dtype, device=Z.device)
    V = Vh[:kept].T
    lower, independent = _eliminate(V)
    coefficients = torch.linalg.solve_triangular(lower[independent], lower, upper=False, left=False)

    noise = SVD_ROUNDING * s[0] + s[kept : kept + 1].sum()
    lengths = Z[:, independent].norm(dim=0)
    amplification = _ROUNDINGS * (V[independent] / s[:kept]).norm(dim=1) * lengths
    uncertainty = noise * amplification.clamp(1, _LARGEST_AMPLIFICATION) / lengths
    coefficients *= coefficients.abs() > uncertainty
    coefficients[independent] = torch.eye(kept, dtype=Z.dtype, device=Z.device)
    return _eliminate(coefficients * units.unsqueeze(1))[0]


def _eliminate(matrix: Tensor) -> tuple[Tensor, list[int]]:
    """Gaussian elimination of [N, r]: its span with no entry above 1, and the pivots' rows."""
    n, r = matrix.shape
    factors, swaps = torch.linalg.lu_factor(matrix)
    order = list(range(n))
    for row, other in enumerate((swaps - 1).tolist()):
        order[row], order[other] = order[other], order[row]
    lower = torch.empty_like(matrix)
    lower[order] = factors.tril(-1) + torch.eye(n, r, dtype=matrix.dtype, device=matrix.device)
    return lower, order[:r]


def _rank(singular_values: Tensor) -> int:
    """In units of the rounding errors, a singular value below 1 is rounding."""
    return int((singular_values > (SVD_ROUNDING * singular_values[0]).clamp(min=1)).sum())


def _rounding_errors(X: Tensor, count: int, epsilon: Tensor | float, penalty: float) -> Tensor:
    """Per column, with the factor by which independent errors add up in a singular value."""
    if penalty:  # it keeps the weights from fitting the rounding, so the values count as given
        epsilon = torch.finfo(torch.float64).eps
    return _ROUNDINGS * (1 + math.sqrt(X.shape[1] / count)) * epsilon * _lengths(X)


def _units(X: Tensor, errors: Tensor) -> Tensor:
    """The larger of a column's own error and the decomposition's; 0 for a column of zeros."""
    lengths = _lengths(X)
    return torch.maximum(errors, SVD_ROUNDING * lengths) * (lengths > 0)


def _in_units(X: Tensor, units: Tensor) -> Tensor:
    return X / torch.where(units > 0, units, 1)


def _lengths(X: Tensor) -> Tensor:
    """Of the columns, also where their squares overflow."""
    largest = X.abs().amax(0)
    return largest * _in_units(X, largest).norm(dim=0)
