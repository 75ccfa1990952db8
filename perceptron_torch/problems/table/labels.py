"""The labels of a table: numbers, or classes."""

from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, SettingError
from . import text
from .common import as_table, numbers_of, require_bounded, require_size, some

MOST_GUESSED_CLASSES = 20
_ROWS_PER_CLASS = 5  # more numbered values than that, each this common, may be classes too
_THIN_TAIL = 0.02  # the share of the rows that the largest of some counts stays below


class Labels(NamedTuple):
    values: Array  # [M, K]: numbers as given, two classes as ∓1, and more as one-hot columns
    classes: list[Any]  # as the user gave them; none for regression
    notes: list[str]


def as_labels(labels: Any, rows: int) -> Any:
    """A series or an array [M], or an array [M, K] of numbers."""
    given = as_table("labels", labels)
    if given.ndim == 2 and given.shape[1] == 1:
        given = getattr(given, "iloc", given)[:, 0]
    if given.ndim not in (1, 2) or len(given) != rows or 0 in given.shape:
        raise SettingError(f"labels have shape {list(given.shape)}: use [{rows}], one for each row")
    if given.ndim == 1 or isinstance(given, np.ndarray):
        return given
    columns = [one for _, column in given.items() if (one := numbers_of(column)) is not None]
    if len(columns) < given.shape[1]:
        raise SettingError("labels in several columns hold text: use numbers, or one column")
    return np.column_stack(columns)


def has_label(given: Any) -> Array:
    numbers = given if isinstance(given, np.ndarray) else numbers_of(given)
    if numbers is None:
        return ~text.is_gap(given)
    return np.isnan(numbers).reshape(len(given), -1).sum(1) == 0


def labels_of(given: Any, rows: Any, task: str) -> Labels:
    """From `as_labels`, without gaps. Raises an `Obstacle`."""
    name = getattr(given, "name", None)
    title, what = (
        ("Labels", "the label") if name is None else (f"Label {name!r}", f"label {name!r}")
    )
    if task == "regression" and given.dtype.name == "category":
        given = given.astype(object)
    numbers = given.astype(np.float64) if isinstance(given, np.ndarray) else numbers_of(given)
    if numbers is None:
        return _of_text(given.set_axis(rows), task, title, what)
    require_bounded(numbers, rows, what)
    if numbers.ndim == 2:
        if task == "classification":
            raise SettingError(
                f"labels have shape {list(given.shape)}: for classes give one for each row, as "
                "from argmax"
            )
        return Labels(numbers, [], [f"Labels: {given.shape[1]} columns, whose errors add."])

    distinct, first, codes = np.unique(numbers, return_index=True, return_inverse=True)
    if len(distinct) == 1 and task != "regression":
        raise SettingError(f"{what} is the same in every row: use one that varies")
    are_few = 2 < len(distinct) <= min(MOST_GUESSED_CLASSES, len(rows) / 2)
    is_a_guess = task == "auto" and are_few and not (distinct % 1).any()
    if task == "classification" or (task == "auto" and _are_classes(distinct, codes, what)):
        title += ' (task="regression" would read amounts)' * is_a_guess
        return _classes(codes, np.asarray(given)[first].tolist(), title, what)
    title += ' (task="classification" would read classes)' * is_a_guess
    note = f"{title}: numbers from {distinct[0]:g} to {distinct[-1]:g}."
    return Labels(numbers[:, None].copy(), [], [note])


def _of_text(column: Any, task: str, title: str, what: str) -> Labels:
    if column.astype(str).str.fullmatch(r"\d{1,2}").all():  # class numbers, kept as text
        column = column.astype("category")
    if reason := text.why_no_categories(column, what):
        raise SettingError(f"{what} holds {reason}: use a column of numbers, or of a few classes")
    if task == "regression":
        raise SettingError(f'{what} holds text: use numbers, or task="classification"')
    categories, merged = text.categories_of(column, what)
    codes = text.places_of(column, categories)
    # Each class as most of its rows spell it.
    usual = column.astype(object).groupby(codes).agg(lambda own: own.value_counts().index[0])
    labels = _classes(codes, usual.tolist(), title, what)
    return labels._replace(notes=labels.notes + [f"Read {some(merged, 6)}."] * bool(merged))


def _are_classes(distinct: Array, codes: Array, what: str) -> bool:
    """Two values, or a few neighbouring whole numbers that repeat, and do not tail off."""
    count, rows = len(distinct), len(codes)
    if count == 2:
        return True
    if (distinct % 1).any() or 2 * count > rows or np.ptp(distinct) >= 2 * count:
        return False
    if count > 5 and np.mean(codes == count - 1) < min(_THIN_TAIL, 0.3 / count):
        return False
    is_numbering = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    if is_numbering and MOST_GUESSED_CLASSES < count <= rows / _ROWS_PER_CLASS:
        raise SettingError(
            f"{what} takes every whole number from {distinct[0]:g} to {distinct[-1]:g}, as "
            'classes or amounts could: say task="classification" or task="regression"'
        )
    return count <= MOST_GUESSED_CLASSES


def _classes(codes: Array, classes: list[Any], title: str, what: str) -> Labels:
    count = len(classes)
    names = [f"{one:.15g}" if isinstance(one, float) else repr(one) for one in classes]
    if not 2 <= count <= max(len(codes) / 2, 2):
        raise SettingError(
            f"{what} has {count} classes in {len(codes)} rows: use from 2 classes to half as many "
            'as rows, or numbers with task="regression"'
        )
    if count == 2:
        note = f"{title}: 2 classes, {names[0]} as −1 and {names[1]} as +1."
        return Labels(2.0 * codes[:, None] - 1, classes, [note])
    require_size(len(codes), count, f"as one-hot columns, {what}")
    one_hot = (codes[:, None] == np.arange(count)).astype(np.float64)
    return Labels(one_hot, classes, [f"{title}: {count} classes, one-hot: {some(names)}."])
