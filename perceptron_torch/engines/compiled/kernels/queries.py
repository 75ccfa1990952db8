"""The orthogonal ±1 query of `selection.Orthogonal`, for one student. It breaks ties alike."""

import numpy as np

from ...._base import Array
from . import helper


def scratch_for(n: int) -> tuple[Array, Array]:
    return np.empty((2, n + 1)), np.empty((3, n + 1), np.int64)


@helper
def make_orthogonal(weight: Array, signs: Array, n: int, scratch: tuple[Array, Array]) -> None:
    """Negate some of the `signs`, so that their product with the weights is near 0."""
    numbers, indices = scratch
    terms = numbers[0]
    half = _flip_prefix(weight, signs, n, terms) / 2
    if n > 1 and np.isfinite(half):
        for j in range(n):
            terms[j] = weight[j] * signs[j]
        _flip_pair(terms, half, signs, n, numbers[1], indices)


@helper
def _flip_prefix(weight: Array, signs: Array, n: int, sums: Array) -> float:
    """Negate the first k signs, for the k that leaves the least product. Returns that product."""
    total = 0.0
    for j in range(n):
        sums[j] = total
        total += weight[j] * signs[j]
    k, least = 0, abs(total)
    for j in range(n):
        left = abs(total - 2 * sums[j])
        if left < least:
            k, least = j, left
    for j in range(k):
        signs[j] = -signs[j]
    return total - 2 * sums[k]


@helper
def _flip_pair(
    terms: Array, half: float, signs: Array, n: int, partners: Array, indices: Array
) -> None:
    """Negate one sign in each half, whose terms add up closest to `half`, if that helps."""
    middle, order, starts = n // 2, indices[0], indices[1]
    low, scale = _sort_by_buckets(terms, middle, partners, indices)
    least, pair = abs(half), (-1, -1)
    for j in range(middle, n):
        wanted = half - terms[j]
        bucket = _bucket(wanted, low, scale, middle)
        # The nearest partner is in this bucket or beside it; bisect on the midpoints.
        first, last = max(starts[bucket] - 1, 0), min(starts[bucket + 1], middle - 1)
        while first < last:
            i = (first + last) >> 1
            is_above = (partners[i] + partners[i + 1]) / 2 < wanted
            first, last = (i + 1, last) if is_above else (first, i)
        miss = abs(wanted - partners[first])
        if miss < least:
            least, pair = miss, (j, order[first])
    if pair[0] >= 0:
        for j in pair:
            signs[j] = -signs[j]


@helper
def _sort_by_buckets(terms: Array, count: int, into: Array, indices: Array) -> tuple[float, float]:
    """A stable sort of the first terms, in linear time since they are nearly Gaussian.

    It fills `indices` with their order and with where each bucket starts, and returns the
    buckets' origin and scale.
    """
    order, starts, filled = indices[0], indices[1], indices[2]
    low = high = terms[0]
    for j in range(count):
        low, high, filled[j] = min(low, terms[j]), max(high, terms[j]), 0
    scale = count / (high - low) if high - low > 1e-300 else 0.0
    for j in range(count):
        filled[_bucket(terms[j], low, scale, count)] += 1
    starts[0] = 0
    for bucket in range(count):
        starts[bucket + 1] = starts[bucket] + filled[bucket]
        filled[bucket] = starts[bucket]
    for j in range(count):
        bucket = _bucket(terms[j], low, scale, count)
        i = filled[bucket]
        filled[bucket] += 1
        while i > starts[bucket] and into[i - 1] > terms[j]:
            into[i], order[i] = into[i - 1], order[i - 1]
            i -= 1
        into[i], order[i] = terms[j], j
    return low, scale


@helper
def _bucket(value: float, low: float, scale: float, count: int) -> int:
    position = (value - low) * scale
    return int(min(position, count - 1)) if position > 0 else 0
