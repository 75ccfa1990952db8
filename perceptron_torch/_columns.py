"""A table's columns as numbers: text becomes one-hot columns, and what is unclear is refused.

pandas is imported only for a frame, or for labels that are not numbers.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from . import _checks
from ._arrays import as_numpy, as_tensor, epsilon_of
from ._checks import SettingError
from ._quadrature import Array
from ._rounding import remove_rounding

MOST_NUMBERS = 200_000_000  # of the features, one-hot columns included: 1.6 GB
MOST_GUESSED_CLASSES = 20
_ROWS_PER_CLASS = 5  # more numbered values than that, each this common, may be classes too
_SPACES = "[\\s\xa0\u202f]+"
_PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Also with decimal commas, separated thousands, a currency or a per cent sign.
_ANY_NUMBER = r"[^\w]{0,3}\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[^\w]{0,3}"
_WITH_A_UNIT = rf"{_ANY_NUMBER}\s?[^\W\d][\w/²³]{{0,7}}"
_MOST_GRADES = 10  # so few, such as 1st and 2nd or 5 mg and 10 mg, may be categories


class Features(NamedTuple):
    values: Array  # [M, N] in float64, and nobody else's
    is_one_hot: Array  # [N]
    rows: Sequence[Any]  # what messages call the rows
    notes: list[str]


class Labels(NamedTuple):
    values: Array  # [M, K]: numbers as given, two classes as ∓1, and more as one-hot columns
    classes: int  # 0 for regression
    note: str


def features_of(features: Any) -> Features:
    """From a frame, or from a tensor, array or list [M, N]."""
    if hasattr(features, "iloc"):
        return _features_of_frame(features if features.ndim == 2 else features.to_frame())
    given = _as_array("features", features)
    if given.ndim != 2 or 0 in given.shape:
        raise SettingError(f"features have shape {list(given.shape)}: use [rows, columns]")
    if given.dtype.kind not in "biuf":
        return _features_of_frame(_as_frame(given))
    require_size(*given.shape)
    values = np.array(given, dtype=np.float64, order="C")
    rows, n = range(len(values)), values.shape[1]
    _require_finite(values, rows, [f"column {column} of the features" for column in range(n)])
    notes = [f"Features: {n} columns of numbers."]
    notes += _without_rounding(values, np.full(n, max(epsilon_of(features)) > 1e-10))
    return Features(values, np.zeros(n, dtype=bool), rows, notes)


def labels_of(labels: Any, rows: Sequence[Any], task: str) -> Labels:
    """From numbers [M] or [M, K], or from one class for each row."""
    _checks.one_of("task", task, "auto", "regression", "classification")
    is_pandas = hasattr(labels, "iloc")
    given: Any = labels if is_pandas else _as_array("labels", labels)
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
        column = (given if is_pandas else _as_frame(given)[0]).infer_objects().set_axis(rows)
        if task == "regression" and column.dtype == "category":
            column = column.astype(object).infer_objects()
        if column.dtype.kind not in "biuf":
            if column.astype(str).str.fullmatch(r"\d{1,2}").all():  # class numbers, kept as text
                column = column.astype("category")
            codes, classes = _categories(column, what, "")
            if task == "regression":
                raise SettingError(f'{what} holds text: use numbers, or task="classification"')
            return _classes(codes, [repr(c) for c in classes], title, what)
        given = column.to_numpy(np.float64, na_value=np.nan)
    values = np.array(given, dtype=np.float64)[:, None]
    _require_finite(values, rows, [what])
    distinct, codes = np.unique(values[:, 0], return_inverse=True)
    if len(distinct) == 1:
        raise SettingError(f"{what} is the same in every row: use one that varies")
    if task == "regression" or (task == "auto" and not _are_classes(distinct, len(rows), what)):
        return Labels(values, 0, f"{title}: numbers from {distinct[0]:g} to {distinct[-1]:g}.")
    return _classes(codes, [f"{value:.15g}" for value in distinct], title, what)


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
        i: _categories(column, f"column {column.name!r}", ", or drop the column")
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
        _require_finite(numbers[:, None], frame.index, [f"column {column.name!r}"])
        if (np.diff(numbers) == 1).all():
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
    return [f"{count} directions of the features are float32's rounding, and count as 0."] * bool(
        count
    )


def _names_the_rows(column: Any) -> bool:
    """As pandas and R write their index: without a name. Joined frames repeat its values."""
    if not re.fullmatch(r"|Unnamed: 0", str(column.name)):
        return False
    return column.dtype.kind != "f" or bool((column % 1 == 0).all())


def _categories(column: Any, what: str, other_fix: str) -> tuple[Array, list[Any]]:
    """Each row's place among the column's sorted values, and those values."""
    if column.dtype.kind != "O":
        raise SettingError(f"{what} is of type {column.dtype}: use real numbers{other_fix}")
    # What looks alike is alike, however its spaces and accents were typed.
    text = column.astype(str).str.normalize("NFC").str.replace(_SPACES, " ", regex=True).str.strip()
    if (is_missing := (column.isna() | (text == "")).to_numpy()).any():
        raise _missing(what, column.index[is_missing.argmax()])
    if column.dtype == "category":  # the user has said what it is
        codes, values = column.factorize(sort=True)
        return codes, values.tolist()
    codes, values = text.factorize(sort=True)
    _refuse_numbers(text, values, what, other_fix)
    if len(values) > _MOST_GRADES and np.mean(values.str.fullmatch(_WITH_A_UNIT)) > 0.9:
        raise SettingError(
            f"{what} holds numbers with a unit, as {_cell(text, 0)}: remove the unit{other_fix}"
        )
    if 2 * len(values) > len(text):
        raise SettingError(
            f"{what} has {len(values)} different texts in {len(text)} rows, such as "
            f"{_cell(text, 0)}, so it names rows and not categories: use numbers{other_fix}"
        )
    folded = values.str.casefold()
    if folded.has_duplicates:
        one, other = np.flatnonzero(folded == folded[folded.duplicated()][0])[:2]
        cells = (_cell(text, int((codes == code).argmax())) for code in (one, other))
        raise SettingError(
            f"{what} has {' and '.join(cells)}, which differ only in letter case: spell them alike"
        )
    return codes, values.tolist()


def _refuse_numbers(text: Any, values: Any, what: str, other_fix: str) -> None:
    """One-hot columns of numbers would give a curve, and a meaningless one."""
    are_numbers = np.asarray(values.str.fullmatch(_ANY_NUMBER), dtype=bool)
    is_number = text.isin(values[are_numbers]).to_numpy()
    if are_numbers.mean() < 0.5 and is_number.mean() < 0.5:
        return
    has_comma = text.str.fullmatch(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?").to_numpy(bool)
    is_plain = text.str.fullmatch(_PLAIN_NUMBER).to_numpy(bool)
    if not is_number.all():
        row, fix = (
            is_number.argmin(),
            "correct that value, or begin each with a letter if they are categories",
        )
    elif has_comma.any() and not text.str.contains(".", regex=False).any():
        row, fix = has_comma.argmax(), 'set decimal="," if that is a decimal comma'
    else:
        row = (is_plain | has_comma).argmin() or has_comma.argmax()
        fix = "use plain numbers with one kind of decimal mark"
    raise SettingError(
        f"{what} holds numbers, but {_cell(text, int(row))} is text: {fix}{other_fix}"
    )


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
        _require_finite(given, rows, [f"column {k} of the labels" for k in range(given.shape[1])])
    values = as_numpy(as_tensor("labels", given)).astype(np.float64)
    return Labels(values, 0, f"Labels: {values.shape[1]} columns of numbers, whose errors add.")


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


def _as_frame(array: Array) -> Any:
    import pandas

    return pandas.DataFrame(array.astype(str) if array.dtype.kind == "S" else array)


def _require_finite(values: Array, rows: Sequence[Any], columns: list[str]) -> None:
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):  # the quick way, with no second array
            return
    if not (is_finite := np.isfinite(values)).all():
        row, column = divmod(int(is_finite.argmin()), values.shape[1])
        if np.isnan(values[row, column]):
            raise _missing(columns[column], rows[row])
        raise SettingError(
            f"{columns[column]} is infinite in row {rows[row]}: correct it, or remove the row"
        )


def _missing(what: str, row: Any) -> SettingError:
    return SettingError(f"{what} has no value in row {row}: fill it in, or remove the row")


def _cell(text: Any, position: int) -> str:
    return f"{text.iloc[position][:40]!r} in row {text.index[position]}"
