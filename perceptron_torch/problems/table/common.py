"""What features and labels share: their way into an array, and its checks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..._base import Array, SettingError, as_numpy, as_tensor

MOST_NUMBERS = 200_000_000  # of the features, one-hot columns included: 1.6 GB


def require_size(rows: int, columns: int, what: str = "the table") -> None:
    if rows * columns > MOST_NUMBERS:
        raise SettingError(
            f"{what} has {rows:,} × {columns:,} values, and the limit is {MOST_NUMBERS:,}: "
            "use a random part of the rows, or fewer columns"
        )


def some(names: Sequence[str], most: int = 12) -> str:
    """A list for a sentence."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def as_array(name: str, values: Any) -> Array:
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


def as_frame(array: Array) -> Any:
    import pandas

    return pandas.DataFrame(array.astype(str) if array.dtype.kind == "S" else array)


def require_finite(values: Array, rows: Sequence[Any], columns: list[str]) -> None:
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):  # the quick way, with no second array
            return
    if not (is_finite := np.isfinite(values)).all():
        row, column = divmod(int(is_finite.argmin()), values.shape[1])
        if np.isnan(values[row, column]):
            raise missing_value(columns[column], rows, np.isnan(values[:, column]))
        raise SettingError(
            f"{columns[column]} is infinite in row {rows[row]}: correct it, or remove the row"
        )


def missing_value(what: str, rows: Sequence[Any], is_missing: Array) -> SettingError:
    first, *others = (rows[int(place)] for place in np.flatnonzero(is_missing))
    also = f", nor in {some([str(row) for row in others], 8)}" if others else ""
    return SettingError(f"{what} has no value in row {first}{also}: fill it in, or remove the row")
