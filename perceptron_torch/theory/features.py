"""The modes of features of Gaussian inputs, and the power of a teacher's labels in them.

They follow from the second moments C [N, N] of the features, and their correlations [N, K] with
the clean labels of K teachers.
"""

import math
from collections.abc import Iterable

import numpy as np
import scipy.special

from .._base import Array, PiecewiseSmooth
from .labels import Labels
from .spectral import Modes

SMALLEST_EIGENVALUE = 1e-12  # relative to the largest; below it, a mode counts as absent
SAMPLES_KEPT = 10_000  # to tell how far the features are from Gaussian


def hermite_coefficients(profile: PiecewiseSmooth, order: int) -> Array:
    """⟨g·He_k⟩/√k! for k = 0 to `order`."""

    def coefficient(k: int) -> float:
        mean = profile.mean(lambda g, x: g * scipy.special.eval_hermitenorm(k, x))
        return mean / math.sqrt(math.factorial(k))

    return np.array([coefficient(k) for k in range(order + 1)])


def random_feature_moments(
    directions: Array,
    activation: PiecewiseSmooth,
    teachers: Array,
    teacher: PiecewiseSmooth,
    order: int = 15,
) -> tuple[Array, Array]:
    """For features φ(f·z), with unit `directions` f [N, D] and unit `teachers` [K, D].

    Two functions of fields with correlation ρ have the mean product Σa_k·b_k·ρᵏ (Mehler).
    """
    phi, g = hermite_coefficients(activation, order), hermite_coefficients(teacher, order)
    moments = np.polynomial.polynomial.polyval(directions @ directions.T, phi**2)
    np.fill_diagonal(moments, activation.power)
    return moments, np.polynomial.polynomial.polyval(directions @ teachers.T, phi * g)


def sampled_modes(blocks: Iterable[tuple[Array, Array]], labels: Labels) -> Modes:
    """From blocks of features [B, N] and clean labels [B, K]."""
    moments, correlations, power, count = np.zeros(()), np.zeros(()), 0.0, 0
    kept: list[Array] = []
    for features, clean in blocks:
        if count < SAMPLES_KEPT:
            kept.append(features)
        moments, correlations = moments + features.T @ features, correlations + features.T @ clean
        power, count = power + np.square(clean).mean(1).sum(), count + len(features)
    # To the labels' true power, or its sampling error would pass for a rest that nothing fits.
    scale = math.sqrt(labels.teacher.power * count / power) if power else 1.0
    return modes_of(
        moments / count, scale * correlations / count, labels, count, np.concatenate(kept)
    )


def modes_of(
    moments: Array,
    correlations: Array,
    labels: Labels,
    count: float = math.inf,
    samples: Array | None = None,
) -> Modes:
    """Averaged over the teachers. R is here the mean product of the student and the clean label.

    Moments from `count` samples give each mode a share 1/count of the rest, by chance.
    """
    eigenvalues, vectors = np.linalg.eigh(moments)
    is_present = eigenvalues > SMALLEST_EIGENVALUE * eigenvalues[-1]
    eigenvalues, vectors = eigenvalues[is_present], vectors[:, is_present]
    clean_power = np.square(vectors.T @ correlations).mean(1) / eigenvalues
    rest = max(labels.teacher.power - clean_power.sum(), 0)
    clean_power -= rest / (count - len(eigenvalues))
    kept = 1 - 2 * labels.flip
    residual = labels.moments.power - kept**2 * clean_power.sum()
    residual = residual if residual > 1e-10 * labels.moments.power else 0.0
    squares = None if samples is None else np.square(samples @ vectors)
    power, projection = kept**2 * clean_power, kept * clean_power
    return Modes(len(moments), eigenvalues, power, residual, projection, squares)
