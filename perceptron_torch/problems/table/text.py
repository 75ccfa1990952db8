"""A column of text as categories, unless it holds mistyped numbers or the names of rows."""

from typing import Any

import numpy as np

from ..._base import Array, SettingError
from .common import missing_value

_SPACES = "[\\s\xa0\u202f]+"
_PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Also with decimal commas, separated thousands, a currency or a per cent sign.
_ANY_NUMBER = r"[^\w]{0,3}\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[^\w]{0,3}"
_WITH_A_UNIT = rf"{_ANY_NUMBER}\s?[^\W\d][\w/²³]{{0,7}}"
_DOTTED_DATE = r"\d{1,2}\.\d{1,2}\.(?:\d\d){1,2}"  # which would pass for a mistyped number
_MOST_GRADES = 10  # so few, such as 1st and 2nd or 5 mg and 10 mg, may be categories


def categories(column: Any, what: str, other_fix: str) -> tuple[Array, list[Any]]:
    """Each row's place among the column's sorted values, and those values."""
    if column.dtype.kind != "O":
        raise SettingError(f"{what} is of type {column.dtype}: use real numbers{other_fix}")
    # What looks alike is alike, however its spaces and accents were typed.
    text = column.astype(str).str.normalize("NFC").str.replace(_SPACES, " ", regex=True).str.strip()
    if (is_missing := (column.isna() | (text == "")).to_numpy()).any():
        raise missing_value(what, column.index, is_missing)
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
    if np.mean(values.str.fullmatch(_DOTTED_DATE)) > 0.5:
        raise SettingError(
            f"{what} holds dates, as {_cell(text, int(is_number.argmax()))}: turn them into "
            f"numbers, such as days{other_fix}"
        )
    has_comma = text.str.fullmatch(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?").to_numpy(bool)
    is_plain = text.str.fullmatch(_PLAIN_NUMBER).to_numpy(bool)
    if not is_number.all():
        row = is_number.argmin()
        fix = "correct that value, or begin each with a letter if they are categories"
    elif has_comma.any() and not text.str.contains(".", regex=False).any():
        row, fix = has_comma.argmax(), 'set decimal="," if that is a decimal comma'
    else:
        row = (is_plain | has_comma).argmin() or has_comma.argmax()
        fix = "use plain numbers with one kind of decimal mark"
    raise SettingError(
        f"{what} holds numbers, but {_cell(text, int(row))} is text: {fix}{other_fix}"
    )


def _cell(text: Any, position: int) -> str:
    return f"{text.iloc[position][:40]!r} in row {text.index[position]}"
