"""What would flatter a test error: copies of rows, a row of totals, and telltale columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._base import Array
from .common import numbers_of, some
from .encoder import Encoder

_TELLTALE = 0.03  # of the label's variance, that the nearest row in one column leaves
_NUMBERS_LOOKED_AT, _LEAST_ROWS = 200_000, 20


def ends_with_totals(table: Any, labels: Any) -> bool:
    """Whether half the numbers in the last row are the sums of the rows above, and stand out."""
    columns = [*table.T] if isinstance(table, np.ndarray) else [one for _, one in table.items()]
    are_sums = []
    for column in [*columns[:50], *[labels] * (labels.ndim == 1)]:
        numbers = column.astype(float) if isinstance(column, np.ndarray) else numbers_of(column)
        if numbers is not None and np.isfinite(last := numbers[-1]):
            above = np.nan_to_num(numbers[:-1], posinf=0, neginf=0)
            stands_out = abs(last) > 1.5 * abs(above).max(initial=0)
            are_sums.append(stands_out and np.isclose(last, above.sum(), 1e-3, 0))
    return 2 * sum(are_sums) >= max(len(are_sums), 1)


def without_copies(codes: Array, targets: Array) -> Array:
    """The places of the rows, each counted once, unless chance explains their repeats.

    That shows in near copies. Of the pairs that agree in all columns but one, chance makes the
    share q agree in that one too, where q is the share of all pairs that do.
    """
    columns = [*targets.T, *codes.T]
    keys = np.zeros(len(codes), dtype=np.uint64)
    for part in _random_keys(columns):
        keys += part
        if not _equal_pairs(keys):
            return np.arange(len(codes))
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    expected, pairs = 0.0, len(first) * (len(first) - 1) / 2
    for part in _random_keys(columns):
        if (alike := _equal_pairs(part[first])) < pairs:
            near = _equal_pairs(keys[first] - part[first])
            expected = max(expected, near * alike / (pairs - alike))
    is_chance = np.count_nonzero(counts > 1) <= 3 * (expected + expected**0.5)
    return np.arange(len(codes)) if is_chance else np.sort(first)


def _random_keys(columns: list[Array]) -> Iterator[Array]:
    """For each column, 64 bits that stand for each value. Their sum stands for the row."""
    rng = np.random.default_rng(0)
    for column in columns:
        values, places = np.unique(column, return_inverse=True)
        yield rng.integers(2**64, size=len(values), dtype=np.uint64)[places]


def _equal_pairs(keys: Array) -> float:
    counts = np.unique(keys, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)


def telltale_notes(encoder: Encoder, codes: Array, targets: Array) -> list[str]:
    """On columns that alone tell the label, or that rise with the rows as their numbers do."""
    if len(codes) < _LEAST_ROWS:
        return []
    # Shuffled, since in a sorted file equal values would stand in the label's order.
    count = max(_NUMBERS_LOOKED_AT // codes.shape[1], 200)
    rows = np.random.default_rng(0).permutation(len(codes))[:count]
    sample, y = codes[rows], targets[rows]
    telling, rising = [], []
    for place, own in enumerate(encoder.categories):
        if own != [] and _tells(sample[:, place], y, is_ordered=own is None):
            telling.append(encoder.name(place))
        if own is None and _rises(codes[:_LEAST_ROWS, place]) and _rises(codes[:, place]):
            rising.append(encoder.name(place))
    return [
        f"Column {_any_of(telling)} alone nearly gives the label away: drop it unless new rows "
        "will have it, or name it in groups if it says whose rows these are."
    ] * bool(telling) + [
        f"Column {_any_of(rising)} rises with the rows: drop it if it only numbers them."
    ] * bool(rising)


def _tells(column: Array, y: Array, is_ordered: bool) -> bool:
    """Whether neighbours in the column's order have the same label: all, or those that tie."""
    order = np.argsort(column, kind="stable")
    jumps, is_tie = np.square(np.diff(y[order], axis=0)).sum(1), np.diff(column[order]) == 0
    bound = 2 * _TELLTALE * y.var(0).sum()
    by_ties = is_tie.mean() >= 0.5 and jumps[is_tie].mean() < bound
    return bool(by_ties or (is_ordered and jumps.mean() < bound))


def _rises(numbers: Array) -> bool:
    return bool((np.diff(numbers) > 0).all() and not (numbers % 1).any())


def _any_of(names: list[str]) -> str:
    return some(names[:1]) + f" (like {some(names[1:], 5)})" * (len(names) > 1)
