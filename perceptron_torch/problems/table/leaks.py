"""What would flatter a test error: copies of rows, a row of totals, and telltale columns."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._base import Array
from .common import numbers_of, some
from .encoder import Encoder

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum|average|mean):?\s*", re.IGNORECASE)
_TELLTALE = 0.03  # of the label's variance, that the nearest row in one column leaves
_MANY_COLUMNS = 4
_NUMBERS_LOOKED_AT, _LEAST_ROWS = 200_000, 20


def totals(table: Any, labels: Any) -> list[int]:
    """The places of rows at either end that call themselves so, or of a last row of sums."""
    columns = (
        [*table.T[:50]] if isinstance(table, np.ndarray) else [c for _, c in table.items()][:50]
    )
    named, are_sums = set(), []
    for column in [*columns, labels] if labels.ndim == 1 else columns:
        numbers = column.astype(float) if isinstance(column, np.ndarray) else numbers_of(column)
        if numbers is None:
            for place in {0, *range(max(len(column) - 3, 0), len(column))}:
                cell = column.iloc[place]
                if isinstance(cell, str) and _TOTAL.fullmatch(cell) and (column == cell).sum() == 1:
                    named.add(place)
        elif np.isfinite(last := numbers[-1]):
            above = np.nan_to_num(numbers[:-1], posinf=0, neginf=0)
            stands_out = abs(last) > 1.5 * abs(above).max(initial=0)
            are_sums.append(stands_out and np.isclose(last, above.sum(), 1e-3, 0))
    return sorted(named | {len(table) - 1} if 2 * sum(are_sums) >= max(len(are_sums), 1) else named)


def without_copies(codes: Array, targets: Array) -> Array:
    """The places of the rows, each counted once, unless chance explains their repeats.

    That shows in near copies. Of the pairs that agree in all columns but one, chance makes the
    share q agree in that one too, where q is the share of all pairs that do.
    """
    features = [column for column in codes.T if not _rises(column)]  # a copy has its own number
    columns = [*targets.T, *(features if len(features) >= _MANY_COLUMNS else codes.T)]
    keys = np.zeros(len(codes), dtype=np.uint64)
    for part in _random_keys(columns):
        keys += part
        if not _equal_pairs(keys):
            return np.arange(len(codes))
    _, first, kinds, counts = np.unique(keys, True, True, True)
    expected, pairs = 0.0, len(first) * (len(first) - 1) / 2
    for part in _random_keys(columns):
        if (alike := _equal_pairs(part[first])) < pairs:
            near = _equal_pairs(keys[first] - part[first])
            expected = max(expected, near * alike / (pairs - alike))
    is_chance = np.count_nonzero(counts > 1) <= 3 * (expected + expected**0.5)
    # A row far commoner than the others, such as one of zeros, is what the data are like.
    is_kept = is_chance | (counts >= max(10, 5 * np.median(counts)))[kinds]
    is_kept[first] = True
    return np.flatnonzero(is_kept)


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
    if y.shape[1] == 1:  # by ranks, or one outlier would be all that there is to tell
        y = np.unique(y[:, 0], return_inverse=True)[1][:, None].astype(float)
    telling, rising = [], []
    for place, own in enumerate(encoder.categories):
        if own != [] and _tells(sample[:, place], y, is_ordered=own is None):
            telling.append(encoder.name(place))
        if own is None and _rises(codes[:, place]):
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
    parts = numbers[:_LEAST_ROWS], numbers  # the first settles it for most
    return all((np.diff(part) > 0).all() and not (part % 1).any() for part in parts)


def _any_of(names: list[str]) -> str:
    return some(names[:1]) + f" (like {some(names[1:], 5)})" * (len(names) > 1)
