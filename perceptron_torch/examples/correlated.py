"""Gaussian inputs with a covariance."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._base import Purpose, Streams, as_tensor, checks
from .._base.arrays import epsilon_of
from .base import Inputs

_SMALLEST_EIGENVALUE = 1e-10  # relative to the largest; solvers resolve no more


class Spectrum(NamedTuple):
    """A covariance C of trace N, and how the teacher is spread over its modes. All in float64."""

    eigenvalues: Tensor  # [N]
    teacher_shares: Tensor  # [N], of the variance of its field; they add up to 1
    basis: Tensor | None = None  # the eigenvectors as columns; None where C is diagonal

    def to_modes(self, vectors: Tensor) -> Tensor:
        return vectors if self.basis is None else vectors @ self.basis.to(vectors)

    def from_modes(self, modes: Tensor) -> Tensor:
        return modes if self.basis is None else modes @ self.basis.to(modes).T

    def times_root(self, vectors: Tensor) -> Tensor:
        """√C·v, for vectors [..., N]."""
        return self.from_modes(self.to_modes(vectors) * self.eigenvalues.sqrt().to(vectors))


class WithCovariance(Inputs):
    """Gaussian inputs of mean 0. A new kind writes `spectrum`."""

    def spectrum(self, n: int) -> Spectrum:
        """For `n` inputs; refuses an `n` that does not fit."""
        raise NotImplementedError

    def _draw(self, shape: tuple[int, ...], dtype: torch.dtype, **where: Any) -> Tensor:
        return self.spectrum(shape[-1]).times_root(torch.randn(shape, dtype=dtype, **where))

    def next_inputs(
        self, streams: Streams, purpose: Purpose, count: int, n: int, into: Tensor | None = None
    ) -> Tensor:
        white = streams.take(purpose, lambda rng, size: rng.standard_normal((size, n)), count)
        return self.spectrum(n).times_root(white).to(streams.dtype)


@dataclass(frozen=True)
class PowerLaw(WithCovariance):
    """Independent Gaussian inputs whose variances fall as i^(−a), with a mean of 1.

    Args:
        exponent: a. The variances may span at most a factor 1e10.
        teacher_exponent: b: input i holds a share ∝ i^(−b) of the variance of the teacher's field.
            By default b = a, which gives teachers with weights ±1.

    >>> PowerLaw(exponent=2).sample(100_000, 2).var(0).round(decimals=1)
    tensor([1.6000, 0.4000])
    """

    exponent: float = 1.5
    teacher_exponent: float | None = None

    def __post_init__(self) -> None:
        checks.between("exponent", self.exponent, 0, 10)
        if self.teacher_exponent is not None:
            checks.between("teacher_exponent", self.teacher_exponent, 0, 10)

    def spectrum(self, n: int) -> Spectrum:
        index = torch.arange(1, n + 1, dtype=torch.float64)
        b = self.exponent if self.teacher_exponent is None else self.teacher_exponent
        variances, shares = index**-self.exponent, index**-b
        if variances[-1] < _SMALLEST_EIGENVALUE:
            raise checks.SettingError(
                f"inputs={self} at n={n} has variances that span more than "
                f"{1 / _SMALLEST_EIGENVALUE:g}: lower the exponent or n"
            )
        return Spectrum(variances / variances.mean(), shares / shares.sum())


class Correlated(WithCovariance):
    """Gaussian inputs with any covariance, scaled to a mean variance of 1.

    Teachers have the weight ±1 in each of its eigenvectors. An eigenvalue below 1e-10 of the
    largest, or below the matrix's own rounding, counts as 0.

    Args:
        covariance: A symmetric matrix [N, N] without negative eigenvalues, or the variances [N] of
            independent inputs. A curve's `n` must be this N.

    >>> twins = Correlated([[1, 1], [1, 1]]).sample(5, 2)
    >>> torch.allclose(twins[:, 0], twins[:, 1])
    True
    """

    def __init__(self, covariance: Any) -> None:
        matrix = as_tensor("the covariance's values", covariance).cpu().double()
        if matrix.ndim not in (1, 2) or len(set(matrix.shape)) != 1 or not matrix.any():
            raise checks.SettingError(
                f"covariance has shape {list(matrix.shape)}: use [N, N] or [N], and not all zeros"
            )
        rounding = max(4 * max(epsilon_of(covariance)), _SMALLEST_EIGENVALUE)
        eigenvalues, basis = matrix, None
        if matrix.ndim == 2:
            if (matrix - matrix.T).abs().max() > 100 * rounding * matrix.abs().max():
                raise checks.SettingError("covariance is not symmetric: pass one such as cov(S.T)")
            eigenvalues, basis = torch.linalg.eigh(matrix)
        floor = rounding * eigenvalues.abs().max()
        if eigenvalues.min() < -floor:
            raise checks.SettingError(
                f"covariance has the negative eigenvalue {eigenvalues.min():.3g}: pass one without"
            )
        eigenvalues = eigenvalues * (eigenvalues > floor)
        shares = eigenvalues / eigenvalues.sum()
        self._spectrum = Spectrum(len(shares) * shares, shares, basis)

    def spectrum(self, n: int) -> Spectrum:
        size = len(self._spectrum.eigenvalues)
        if n != size:
            checks.refuse("n", n, f"n={size}, the size of the covariance")
        return self._spectrum

    def __repr__(self) -> str:
        return f"Correlated(N={len(self._spectrum.eigenvalues)})"
