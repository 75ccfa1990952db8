"""What features and labels share: their way into an array, and its checks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..._base import Array, SettingError, as_numpy, as_tensor

MOST_ROWS, MOST_COLUMNS = 5_000_000, 100_000
MOST_NUMBERS = 200_000_000  # of the features, one-hot columns included: 1.6 GB
LARGEST_VALUE = 1e100  # whose squares can still be added up


class Obstacle(Exception):
    """Why a column cannot be read. All of a table's are gathered into one message."""


def require_size(rows: int, columns: int, what: str = "the table") -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_NUMBERS:
        raise SettingError(
            f"{what} has {rows:,} × {columns:,} values, and the limit is {MOST_NUMBERS:,}, in "
            f"{MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns: use a random part of the rows, or "
            "fewer columns"
        )


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = 12) -> str:
    """A list for a sentence."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def as_table(name: str, values: Any) -> Any:
    """An array if it holds only real numbers, and else a pandas frame or series."""
    if hasattr(values, "iloc"):
        return values
    if hasattr(values, "to_pandas"):  # Arrow's and Polars' frames
        return values.to_pandas()
    array = _as_array(name, values)
    if array.dtype.kind in "biuf" or array.ndim not in (1, 2):
        return array
    import pandas

    return pandas.DataFrame(array) if array.ndim == 2 or array.dtype.names else pandas.Series(array)


def rows_of(table: Any, places: Array) -> Any:
    """By their rising places, and without a copy if they are all."""
    return table if len(places) == len(table) else getattr(table, "iloc", table)[places]


def numbers_of(column: Any) -> Array | None:
    """A series in float64 with NaN for its gaps, unless it holds something else."""
    import pandas

    kinds = "floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"
    column = column.dt.total_seconds() if column.dtype.kind == "m" else column
    is_numeric = column.dtype.kind in "biuf" or (
        column.dtype == object and pandas.api.types.infer_dtype(column.dropna()) in kinds
    )
    return column.to_numpy(np.float64, na_value=np.nan) if is_numeric else None


def require_bounded(values: Array, rows: Any, what: str) -> None:
    ends = np.fmin.reduce(values, None), np.fmax.reduce(values, None)  # which pass over gaps
    if max(abs(float(end)) for end in ends) > LARGEST_VALUE:
        place = tuple(np.argwhere(abs(values.astype(float)) > LARGEST_VALUE)[0])
        size = "infinite" if np.isinf(values[place]) else f"beyond {LARGEST_VALUE:g}"
        column = f", column {place[1]}" if values.ndim == 2 else ""
        raise Obstacle(f"{what} is {size} in row {rows[place[0]]}{column}")


def _as_array(name: str, values: Any) -> Array:
    """Without a copy, where there is an array already."""
    if isinstance(values, torch.Tensor):
        is_plain = type(values) is torch.Tensor and values.layout == torch.strided
        if is_plain and values.dtype in (torch.float32, torch.float64) and not values.is_meta:
            return as_numpy(values)
        return as_numpy(as_tensor(name, values))
    if hasattr(values, "toarray") or np.ma.is_masked(values):
        return as_numpy(as_tensor(name, values))  # which refuses both
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        return as_numpy(as_tensor(name, values))  # likewise
    # NumPy would turn the numbers in a list into text, NaN among them, if it holds any text.
    return np.array(values, dtype=object) if array.dtype.kind == "U" else array
