"""A column of text: as categories, unless it holds dates, names of rows or mistyped numbers.

Python's own `re` reads the distinct values, since that of pandas may know only ASCII.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..._base import Array
from .common import Obstacle, some

GAP = ""  # the category of a missing value
_MOST_GRADES = 10  # so few, such as 0, 1, 2 and 3+, or 5 mg and 10 mg, are categories
_FEW = 3  # words among numbers, or units after them
# Also with decimal commas, separated thousands, a currency or a per cent sign.
_DIGITS = r"(?:\d+(?:[.'’ ]\d{3}|,\d{2,3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = rf"[-+−<>$€£¥( ]{{0,3}}{_DIGITS}[-%$€£) ]{{0,2}}"
_MONTHS = "January February March April May June July August September October November December"
_MONTH = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]}|\\.)?" for name in _MONTHS.split()) + ")"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    r"|(?:19|20)\d\d-\d\d|\d\d?/(?:19|20)\d\d"
    rf"|(?:\w+, )?(?:\d\d?\.?[- ])?{_MONTH}[- ](?:\d\d?,? )?(?:\d\d){{1,2}}"
)
_DATE = re.compile(rf"(?:{_DAY})(?:[ T]\d\d?:.*)?", re.IGNORECASE)


def categories_of(column: Any, what: str) -> tuple[list[str], list[str]]:
    """Its sorted categories, and the spellings that count as one of them."""
    codes, words = _words(column)
    counts: Counter[str] = Counter()
    for word, count in zip(words, np.bincount(codes % len(words)), strict=False):
        counts[word] += count
    counts = +counts
    if column.dtype == "category":  # the user has said what they are, and in which order
        used = map(_clean, column.cat.remove_unused_categories().cat.categories)
        return list(dict.fromkeys([*[GAP] * (GAP in counts), *used])), []
    usual: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        other = usual.setdefault(key := _folded(word), word)
        if other != word and len(key) <= 2 and key.isalpha() and key != "no":  # as in aa and Aa
            raise Obstacle(f"{what} has {other!r} and {word!r}, which may be one category or two")
    merged = [f"{w!r} as {usual[_folded(w)]!r}" for w in counts if w != usual[_folded(w)]]
    return sorted(usual.values()), merged


def places_of(column: Any, categories: list[str]) -> Array:
    """Each row's place among the categories, or −1."""
    exact = {word: place for place, word in enumerate(categories)}
    alike = {_folded(word): place for word, place in exact.items()}
    codes, words = _words(column)
    return np.array([exact.get(word, alike.get(_folded(word), -1)) for word in words])[codes]


def why_no_categories(column: Any, what: str) -> str:
    """Such as "dates"; empty if they are. As one-hot columns, numbers would mean nothing."""
    if column.dtype == "category":
        return ""
    if column.dtype.kind == "M":
        return "dates"
    codes, words = _words(column)
    given = [word for word in dict.fromkeys(words) if word != GAP]
    if not given:
        return "empty"
    if 2 * sum(bool(_DATE.fullmatch(word)) for word in given) > len(given):
        return "dates"

    def cell(word: str) -> str:
        return f"{word[:40]!r} in row {column.index[(codes == words.index(word)).argmax()]}"

    others = [word for word in given if not re.fullmatch(_NUMBER, word)]
    if not others:
        odd = next((word for word in given if not re.fullmatch(r"-?\d+(\.\d+)?", word)), given[0])
        raise Obstacle(f"{what} holds numbers as text, such as {cell(odd)}")
    if len(given) <= _MOST_GRADES:
        return ""
    if len(others) <= max(_FEW, len(given) / 20):
        raise Obstacle(f"{what} holds numbers, but also {some([*map(cell, others[:9])], 8)}")
    units = Counter(re.sub(f"^{_NUMBER}", "0", word) for word in others).most_common(_FEW)
    if sum(k for unit, k in units if re.fullmatch(r"0[^\W\d].{0,7}", unit)) > 0.9 * len(others):
        raise Obstacle(f"{what} holds numbers with a unit, such as {cell(others[0])}")
    return "names" if 2 * len(given) > (codes >= 0).sum() else ""


def groups_of(column: Any) -> Array:
    """Numbers from 0. Spellings that may mean one group count as one, which is the safe side."""
    codes, words = _words(column)
    return np.unique(np.array([*map(_folded, words)])[codes], return_inverse=True)[1]


def with_gaps(column: Any, gaps: Sequence[str]) -> Any:
    """With NaN for these words and numbers."""
    if not gaps or column.dtype == "category":
        return column
    if column.dtype.kind in "iuf":
        numbers = [float(gap) for gap in gaps if re.fullmatch(r"-?\d+(\.\d*)?", gap)]
        return column.mask(column.isin(numbers)) if numbers else column
    codes, words = _words(column)
    return column.mask(np.array([word in gaps for word in words])[codes])


def is_gap(column: Any) -> Array:
    return places_of(column, [GAP]) == 0


def _words(column: Any) -> tuple[Array, list[str]]:
    """Each row's place among the distinct values, and those as text. A gap's place is −1."""
    try:
        codes, values = column.factorize()
    except TypeError:  # lists, as a nested file has them
        codes, values = column.astype(str).factorize()
    return codes, [*map(_clean, values), GAP]


def _clean(value: Any) -> str:
    """What looks alike is alike, however its spaces and accents were typed. So are 1 and 1.0."""
    if isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0:
        value = int(value)  # type: ignore[call-overload]
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _folded(word: str) -> str:
    """Without letter case, a stray full stop, or the zeros that a number has lost as a number."""
    if re.fullmatch(r"\d{1,15}(\.\d+)?", word):
        return str(float(word))
    return word.casefold().removesuffix(".") or word
