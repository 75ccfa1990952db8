"""Inputs ±1 as rows of int8, and the sums over them. Rows are padded with zeros."""

import numpy as np

from ...._base import Array
from . import summing

PADDING = 32  # so that the vector loops leave no remainder
_LAST_WORDS = PADDING // 8

# A byte of random bits stands for eight signs, which one 64-bit word holds.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_EIGHT_SIGNS = (2 * _BITS.astype(np.int8) - 1).view(np.uint64).ravel()


def mask_of(n: int) -> Array:
    """For the last words of a padded row: they clear what lies beyond the first n entries."""
    padding = -n % PADDING
    return np.array([255] * (PADDING - padding) + [0] * padding, np.uint8).view(np.uint64)


@summing
def unpack(bits: Array, mask: Array, words: Array) -> None:
    """Write the signs of `bits` into a row, which is seen as 64-bit `words`."""
    for j in range(len(words)):
        words[j] = _EIGHT_SIGNS[bits[j]]
    for j in range(_LAST_WORDS):
        words[len(words) - _LAST_WORDS + j] &= mask[j]


@summing
def dot(weight: Array, signs: Array) -> float:
    total = weight.dtype.type(0)
    for j in range(len(weight)):
        total += weight[j] * signs[j]
    return total


@summing
def add(weight: Array, size: float, signs: Array) -> None:
    for j in range(len(weight)):
        weight[j] += size * signs[j]


@summing
def add_and_dot(
    weight: Array, size: float, last: Array, teacher: Array, signs: Array
) -> tuple[float, float]:
    """Learn the `last` example, and take both products with the next, in one pass."""
    own = teachers = weight.dtype.type(0)
    for j in range(len(weight)):
        weight[j] += size * last[j]
        own += weight[j] * signs[j]
        teachers += teacher[j] * signs[j]
    return own, teachers


@summing
def measure(weight: Array, teacher: Array, n: int) -> tuple[float, float]:
    """Q and R of V = √N·W, in float64."""
    own = mixed = teachers = 0.0
    for j in range(len(weight)):
        v, t = np.float64(weight[j]), np.float64(teacher[j])
        own, mixed, teachers = own + v * v, mixed + v * t, teachers + t * t
    return own / n**2, mixed / (n * np.sqrt(teachers))
