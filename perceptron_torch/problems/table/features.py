"""The features of a table, from an array or a frame."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, SettingError
from ..._base.arrays import epsilon_of
from .common import as_array, as_frame, require_finite, require_size, some
from .rounding import remove_rounding
from .text import categories


class Features(NamedTuple):
    values: Array  # [M, N] in float64, and nobody else's
    is_one_hot: Array  # [N]
    rows: Sequence[Any]  # what messages call the rows
    notes: list[str]


def features_of(features: Any) -> Features:
    """From a frame, or from a tensor, array or list [M, N]."""
    if hasattr(features, "iloc"):
        return _features_of_frame(features if features.ndim == 2 else features.to_frame())
    given = as_array("features", features)
    if given.ndim != 2 or 0 in given.shape:
        raise SettingError(f"features have shape {list(given.shape)}: use [rows, columns]")
    if given.dtype.kind not in "biuf":
        return _features_of_frame(as_frame(given))
    require_size(*given.shape)
    values = np.array(given, dtype=np.float64, order="C")
    rows, n = range(len(values)), values.shape[1]
    require_finite(values, rows, [f"column {column} of the features" for column in range(n)])
    notes = [f"Features: {n} columns of numbers."]
    notes += _without_rounding(values, np.full(n, max(epsilon_of(features)) > 1e-10))
    return Features(values, np.zeros(n, dtype=bool), rows, notes)


def _features_of_frame(frame: Any) -> Features:
    require_size(*frame.shape)
    notes = []
    if frame.shape[1] and _names_the_rows(frame.iloc[:, 0]):
        frame = frame.iloc[:, 1:]
        notes.append("The unnamed first column names the rows, and is left out.")
    if 0 in frame.shape:
        raise SettingError(f"features have shape {list(frame.shape)}: use some rows and columns")

    columns = [column.infer_objects() for _, column in frame.items()]
    texts = {
        i: categories(column, f"column {column.name!r}", ", or drop the column")
        for i, column in enumerate(columns)
        if column.dtype.kind not in "biuf"
    }
    widths = [len(texts[i][1]) if i in texts else 1 for i in range(len(columns))]
    require_size(len(frame), sum(widths), "with its one-hot columns, the table")
    values, names = np.zeros((len(frame), sum(widths))), []
    for i, (column, start) in enumerate(zip(columns, np.cumsum([0, *widths]), strict=False)):
        if i in texts:
            values[np.arange(len(frame)), start + texts[i][0]] = 1
            names.append(f"{column.name!r} (one-hot, {widths[i]} values)")
            continue
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        require_finite(numbers[:, None], frame.index, [f"column {column.name!r}"])
        if _counts_the_rows(numbers):
            notes.append(f"Column {column.name!r} counts the rows: drop it unless it is a feature.")
        values[:, start] = numbers
        names.append(repr(column.name))
    is_one_hot = np.repeat([i in texts for i in range(len(columns))], widths)
    notes += _without_rounding(values, np.repeat(np.array(epsilon_of(frame)) > 1e-10, widths))
    summary = f"Features: {sum(widths)} columns, from {some(names)}."
    return Features(values, is_one_hot, frame.index, [summary, *notes])


def _without_rounding(values: Array, is_single: Array) -> list[str]:
    """Changes `values` in place, and says so."""
    count = remove_rounding(values, is_single)
    note = f"{count} directions of the features are float32's rounding, and count as 0."
    return [note] if count else []


def _names_the_rows(column: Any) -> bool:
    """As pandas and R write their index: without a name. Joined frames repeat its values."""
    if not re.fullmatch(r"|Unnamed: 0", str(column.name)):
        return False
    return column.dtype.kind != "f" or bool((column % 1 == 0).all())


def _counts_the_rows(numbers: Array) -> bool:
    """Also once a few rows are removed."""
    steps = np.diff(numbers)
    return bool((steps >= 1).all() and 2 * np.count_nonzero(steps == 1) > len(steps))
