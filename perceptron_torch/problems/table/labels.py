"""The labels of a table: numbers, or classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, SettingError, as_numpy, as_tensor, checks
from .common import as_array, as_frame, require_finite, require_size, some
from .text import categories

MOST_GUESSED_CLASSES = 20
_ROWS_PER_CLASS = 5  # more numbered values than that, each this common, may be classes too


class Labels(NamedTuple):
    values: Array  # [M, K]: numbers as given, two classes as ∓1, and more as one-hot columns
    classes: int  # 0 for regression
    note: str


def labels_of(labels: Any, rows: Sequence[Any], task: str) -> Labels:
    """From numbers [M] or [M, K], or from one class for each row."""
    checks.one_of("task", task, "auto", "regression", "classification")
    is_pandas = hasattr(labels, "iloc")
    given: Any = labels if is_pandas else as_array("labels", labels)
    if given.ndim == 2 and given.shape[1] == 1:
        given = given.iloc[:, 0] if is_pandas else given[:, 0]
    if given.ndim not in (1, 2) or len(given) != len(rows) or 0 in given.shape:
        raise SettingError(
            f"labels have shape {list(given.shape)}: use [{len(rows)}], one for each row"
        )
    if given.ndim == 2:
        return _label_columns(given, rows, task)

    name = getattr(given, "name", None)
    title, what = (
        ("Labels", "the label") if name is None else (f"Label {name!r}", f"label {name!r}")
    )
    if is_pandas or given.dtype.kind not in "biuf":
        column = (given if is_pandas else as_frame(given)[0]).infer_objects().set_axis(rows)
        if task == "regression" and column.dtype == "category":
            column = column.astype(object).infer_objects()
        if column.dtype.kind not in "biuf":
            if column.astype(str).str.fullmatch(r"\d{1,2}").all():  # class numbers, kept as text
                column = column.astype("category")
            codes, classes = categories(column, what, "")
            if task == "regression":
                raise SettingError(f'{what} holds text: use numbers, or task="classification"')
            return _classes(codes, [repr(c) for c in classes], title, what)
        given = column.to_numpy(np.float64, na_value=np.nan)
    values = np.array(given, dtype=np.float64)[:, None]
    require_finite(values, rows, [what])
    distinct, codes = np.unique(values[:, 0], return_inverse=True)
    if len(distinct) == 1:
        raise SettingError(f"{what} is the same in every row: use one that varies")
    if task == "regression" or (task == "auto" and not _are_classes(distinct, len(rows), what)):
        return Labels(values, 0, f"{title}: numbers from {distinct[0]:g} to {distinct[-1]:g}.")
    return _classes(codes, [f"{value:.15g}" for value in distinct], title, what)


def _are_classes(distinct: Array, rows: int, what: str) -> bool:
    """Two values, or a few whole numbers that repeat."""
    if len(distinct) == 2:
        return True
    if (distinct % 1).any() or 2 * len(distinct) > rows:
        return False
    is_numbering = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    if is_numbering and MOST_GUESSED_CLASSES < len(distinct) <= rows / _ROWS_PER_CLASS:
        raise SettingError(
            f"{what} takes every whole number from {distinct[0]:g} to {distinct[-1]:g}, as "
            'classes or amounts could: say task="classification" or task="regression"'
        )
    return len(distinct) <= MOST_GUESSED_CLASSES


def _classes(codes: Array, names: list[str], title: str, what: str) -> Labels:
    count = len(names)
    if not 2 <= count <= len(codes) / 2:
        raise SettingError(
            f"{what} has {count} classes in {len(codes)} rows: use from 2 classes to half as many "
            'as rows, or numbers with task="regression"'
        )
    if count == 2:
        note = f"{title}: 2 classes, {names[0]} as −1 and {names[1]} as +1."
        return Labels(2.0 * codes[:, None] - 1, 2, note)
    require_size(len(codes), count, f"as one-hot columns, {what}")
    one_hot = (codes[:, None] == np.arange(count)).astype(np.float64)
    return Labels(one_hot, count, f"{title}: {count} classes, one-hot: {some(names)}.")


def _label_columns(given: Any, rows: Sequence[Any], task: str) -> Labels:
    if task == "classification":
        raise SettingError(
            f"labels have shape {list(given.shape)}: for classes give one for each row, as from "
            "argmax"
        )
    if isinstance(given, np.ndarray) and given.dtype.kind == "f":
        require_finite(given, rows, [f"column {k} of the labels" for k in range(given.shape[1])])
    values = as_numpy(as_tensor("labels", given)).astype(np.float64)
    return Labels(values, 0, f"Labels: {values.shape[1]} columns of numbers, whose errors add.")
