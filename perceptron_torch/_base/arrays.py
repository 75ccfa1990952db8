"""Tensors from whatever a user holds: tensors, arrays, lists and pandas frames."""

from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .checks import SettingError

_SINGLE, _DOUBLE = torch.finfo(torch.float32).eps, torch.finfo(torch.float64).eps


def as_tensor(name: str, values: Any) -> Tensor:
    """Finite real numbers, with nothing dropped on the way. `name` is for the messages."""
    if not isinstance(values, Tensor):
        values = torch.from_numpy(_as_array(name, values))
    if values.layout != torch.strided or values.is_nested:
        raise SettingError(f"{name} are sparse or nested: use a dense tensor, as from to_dense()")
    if values.is_quantized or values.is_meta or isinstance(values, torch.masked.MaskedTensor):
        raise SettingError(f"{name} are quantized, masked or without data: use a plain tensor")
    if values.is_floating_point() and values.element_size() < 4:
        values = values.float()
    if values.is_complex() or not values.isfinite().all():
        raise SettingError(f"{name} hold NaN, infinite or complex values: remove or replace them")
    return values.detach()


def require_aligned(inputs: Any, targets: Any) -> None:
    """pandas pairs rows by their index, and we by their position, so the two must be the same."""
    are_frames = hasattr(inputs, "iloc") and hasattr(targets, "iloc")
    if are_frames and not inputs.index.equals(targets.index):
        raise SettingError(
            "the labels have another index than the inputs, so it is unclear which rows belong "
            "together: pair them by index with inputs.align(labels, join='inner', axis=0), or by "
            "position with labels.to_numpy()"
        )


def as_numpy(values: Tensor | np.ndarray | float) -> np.ndarray:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)


def epsilon_of(values: Any) -> list[float]:
    """The relative precision of the values, or of each column of a frame.

    Types below 32 bits count as float32: their own rounding would hide most real directions.
    """

    def epsilon(dtype: Any) -> float:
        if isinstance(dtype, torch.dtype):
            is_float = dtype.is_floating_point
        else:
            is_float = getattr(dtype, "kind", "") == "f"
        return _SINGLE if is_float and dtype.itemsize <= 4 else _DOUBLE

    if hasattr(values, "columns") and hasattr(values, "iloc"):
        return [epsilon(dtype) for dtype in values.dtypes]
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return [epsilon(getattr(values, "dtype", None))]


def _as_array(name: str, values: Any) -> np.ndarray:
    if hasattr(values, "toarray"):
        raise SettingError(f"{name} are sparse: use a dense array, as from toarray()")
    if hasattr(values, "iloc"):
        return _from_pandas(name, values)
    try:
        array = np.ma.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise SettingError(
            f"{name} do not form one array: use rows of equal length, and torch.stack for tensors"
        ) from error
    are_numbers = array.dtype.kind in "biuf" or (
        array.dtype == object and all(isinstance(v, Real | np.bool_) for v in array.data.flat)
    )
    if not are_numbers:
        raise SettingError(f"{name} are of type {array.dtype}: use real numbers")
    if np.ma.is_masked(array):
        raise SettingError(f"{name} have masked entries: remove those rows, or fill them in")
    is_whole = array.dtype.kind in "bi"  # so that class numbers can be told from other targets
    return np.array(array.data, dtype=np.int64 if is_whole else np.float64)


def _from_pandas(name: str, values: Any) -> np.ndarray:
    frame = (values if values.ndim == 2 else values.to_frame()).infer_objects()
    for column, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise SettingError(
                f"{name} have the column {column!r} of type {dtype}: use real numbers or "
                "booleans, as from pandas.get_dummies"
            )
    missing = frame.isna().to_numpy()
    if missing.any():
        row, column = np.argwhere(missing)[0]
        raise SettingError(
            f"{name} hold NaN in row {frame.index[row]} of the column {frame.columns[column]!r}: "
            "remove or replace it"
        )
    return _as_array(name, frame.to_numpy(np.float64) if values.ndim == 2 else values.to_numpy())
