"""A table from its file, by pandas. What is checked here would otherwise be misread in silence."""

import csv
import itertools
import re
import warnings
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas
from pandas.io.common import get_handle

from perceptron_torch import SettingError
from perceptron_torch.internal import require_size, some, tidy

from ..errors import UsageError
from .schema import DataSpec
from .table_keys import spelled, with_names

MOST_BYTES = 4 * 10**9
_ROWS_TO_THE_HEADER = 30
# Not pandas' own list, which has "None": that is often a category.
MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_SPACES = " \xa0\u202f\u2009'’"  # between thousands
# The columns by name, indexed as messages call the rows; the keys as the file spells them; notes.
File = tuple[Any, DataSpec, list[str]]


class _Header(NamedTuple):
    has_label: bool
    width: int
    row: int  # from 1
    names: list[str]


def read(path: Path, spec: DataSpec) -> File:
    readers = {".npz": _arrays, ".parquet": _parquet, ".xlsx": _sheet}
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                require_bytes(sum(member.file_size for member in archive.infolist()), path)
        with warnings.catch_warnings(action="error", category=pandas.errors.ParserWarning):
            return readers.get(path.suffix.lower(), _text)(path, spec)
    except (UsageError, SettingError):
        raise
    except UnicodeError as error:
        fix = "set its own, such as data.encoding=cp1252 or utf-16, or save it as .csv or .xlsx"
        raise UsageError(f"{path} is not text in the encoding {spec.encoding}: {fix}") from error
    except Exception as error:  # each format and compression has kinds of its own
        fix = "check that it is whole, that its quotes close, and that no row outruns the header"
        raise UsageError(f"{path} cannot be read ({error}): {fix}") from error


def require_bytes(size: int, path: Path) -> None:
    if size > MOST_BYTES:
        raise UsageError(f"{path} holds over {MOST_BYTES / 1e9:g} GB: use a part of the rows")


def _text(path: Path, spec: DataSpec) -> File:
    opened, size, lines = partial(get_handle, path, "r", compression="infer"), 0, 1
    with opened(encoding=spec.encoding) as file:
        while block := file.handle.read(2**22):
            require_bytes(size := size + len(block), path)
            lines += max(map(block.rstrip().count, "\n\r"))
    with opened(encoding=spec.encoding) as file:
        head = [line.lstrip("\ufeff") for line in itertools.islice(file.handle, 100)]
    marks = {"tab": "\t", "space": " "}.get(spec.separator or "", spec.separator) or "\t;,| "
    headers = {mark: _header(_records(head, mark), spec) for mark in marks}
    mark = max(marks, key=lambda one: (one != " " and headers[one].width > 1, *headers[one][:2]))
    header, body = headers[mark], [*filter(any, _records(head, mark)[headers[mark].row :])]
    require_size(lines - header.row, len(header.names) - 1, str(path))
    # R gives the rows' names no name. Between commas, unquoted, decimal ones would look the same.
    row_names = {row[0] for row in body if len(row) == len(header.names) + 1 and row[-1]}
    if len(row_names) == len(body) > 0 and (mark != "," or head[-1].startswith('"')):
        header.names.insert(0, "")
    options: dict[str, Any] = {"sep": r"\s+" if mark == " " else mark, "encoding": spec.encoding}
    options |= {"skip_blank_lines": False, "skipinitialspace": True, "index_col": False}
    if np.lib.NumpyVersion(pandas.__version__) < "3.1.0":  # which would drop digits
        options["float_precision"] = "round_trip"
    decimal = spec.decimal or _decimal_mark({cell.strip() for row in body for cell in row}, mark)
    load = partial(pandas.read_csv, path, low_memory=False, decimal=decimal or ".", **options)
    frame, spec, notes = _below(header, load, path, replace(spec, decimal=decimal))
    # Each of these checks needs the cells as they were typed.
    is_open = not decimal and any(map(_may_be_thousands, frame.select_dtypes(float).T.to_numpy()))
    if is_open or mark == " " or lines > frame.index[-1]:
        typed = _below(header, load, path, spec, as_typed=True)[0]
        _require_clear(typed, mark, is_open, path)
    return frame, spec, notes


def _may_be_thousands(values: Any) -> bool:
    return bool((values % 1 > 0).any() and not (abs(values.round(3) - values) > 0).any())


def _require_clear(typed: Any, mark: str, is_open: bool, path: Path) -> None:
    if mark == " " and (is_short := typed.iloc[:, -1].isna()).any():
        fix = "quote names that hold a space, and write NA for a gap"
        raise UsageError(f"{path} has fewer values in row {is_short.idxmax()} than names: {fix}")
    for name, cells in typed.fillna("").items():
        breaks, marks = cells.str.count("\n"), cells.str.count(re.escape(mark))
        has_rows = (breaks > 0) & (marks >= breaks * (typed.shape[1] - 1)) & (mark != " ")
        if has_rows.any():
            raise UsageError(f"{path} has a stray quote in row {has_rows.idxmax()}: remove it")
        pointed = cells[cells.str.contains(".", regex=False)]
        is_likely = mark != "," or cells.str.fullmatch(r"\d{3}").any()
        if is_open and is_likely and set(pointed.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")) == {True}:
            raise UsageError(
                f"{path} has {pointed.iloc[0]} in column {name!r}: set data.thousands=. if points "
                "separate thousands, and else data.decimal=."
            )


def _records(lines: list[str], mark: str) -> list[list[str]]:
    if mark == " ":
        lines = [line.expandtabs().strip().removeprefix("#").strip() for line in lines]
    try:
        return list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
    except csv.Error:  # under a wrong separator, a whole line is one cell
        return []


def _decimal_mark(cells: set[str], separator: str) -> str | None:
    """The one that some number needs, as 1,25 does and 1,250 does not."""
    point, comma = ({cell for cell in cells if _number(mark).fullmatch(cell)} for mark in ".,")
    has_comma = len(comma - point) > 9 * (separator == ",")  # a few may be lists, such as "1,3"
    return None if bool(point - comma) == has_comma else ".,"[has_comma]


def _number(decimal: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_SPACES}{'.,'.replace(decimal, '')}]\d{{3}})+"
    return re.compile(
        rf" *[-+]?(?=\{decimal}?\d)(?:{grouped}|\d*)(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)? *"
    )


def _sheet(path: Path, spec: DataSpec) -> File:
    with pandas.ExcelFile(path, "openpyxl") as book:
        sheets, headers = [str(name) for name in book.sheet_names], {}
        for name in [spelled("sheet", spec.sheet, sheets, path)] if spec.sheet else sheets:
            require_size(book.book[name].max_row or 0, book.book[name].max_column or 0, str(path))
            head = pandas.read_excel(book, name, header=None, nrows=100, dtype=str, na_filter=False)
            headers[name] = _header(head.to_numpy().tolist(), spec)
        name, *others = [name for name in headers if headers[name].has_label] or headers
        if others:
            raise UsageError(f"{path} has several sheets: name one of {some(sheets)} in data.sheet")
        load = partial(pandas.read_excel, book, name)
        return _below(headers[name], load, path, replace(spec, sheet=name))


def _header(rows: list[list[str]], spec: DataSpec) -> _Header:
    """The row that names the label, or else the first of the widest. Titles may stand above it."""
    if spec.header == 0:
        width = max(map(len, rows), default=0)
        return _Header(True, width, 0, [str(number + 1) for number in range(width)])
    best = _Header(False, 0, 1, [])
    for number, row in enumerate(rows[: spec.header or _ROWS_TO_THE_HEADER], 1):
        names = [*map(tidy, row)]
        width = 1 + sum(map(bool, names[1:]))  # an index has no name
        has_label = width > 1 and (spec.label or "\n").casefold() in map(str.casefold, names)
        if spec.header in (None, number) and (has_label, width) > best[:2]:
            best = _Header(has_label, width, number, names)
    return best


def _below(header: _Header, load: Any, path: Path, spec: DataSpec, as_typed: bool = False) -> File:
    """The rows beneath the header, numbered as a spreadsheet shows them."""
    if header.width < 2:
        raise UsageError(f"{path} has no header of two columns or more: check data.separator")
    names = [name or f"Unnamed: {i}.1" for i, name in enumerate(header.names)]
    numbers = [float(name) for name in names if re.fullmatch(r"-?\d*\.?\d+", name)]
    are_years = len(numbers) > 2 and all(np.diff(numbers) > 0)  # or wavelengths, or 0, 1, 2
    no_header = UsageError(
        f"{path} has a header that looks like data, or that occurs again below: set data.header=0 "
        f"to call the columns 1, 2, 3…, or data.header={header.row} if that row holds their names"
    )
    if spec.header is None and 2 * len(numbers) >= len(names) and not are_years:
        raise no_header
    spec, names = with_names(names, spec, path), [*names, ""]  # with room for a last separator
    as_text = names if as_typed else spec.categories
    gaps = {name: [""] if name in as_text else MISSING for name in names}
    options = {"names": names, "na_values": gaps, "dtype": dict.fromkeys(as_text, str)}
    frame = load(header=None, skiprows=header.row, keep_default_na=False, **options)
    frame = frame.set_axis(frame.index + header.row + 1).dropna(how="all")
    notes = [f"The header is in row {header.row}."] if header.row > 1 else []
    if (last := frame.iloc[:, 1:].last_valid_index()) is None:
        raise UsageError(f"{path} has a header and no rows: add them")
    if below := [text for text in frame.loc[last + 1 :, names[0]] if isinstance(text, str)]:
        notes.append(f"Skipped below the table: {some([repr(text[:40]) for text in below], 3)}.")
        frame = frame.loc[:last]
    if (row := frame.pop("").first_valid_index()) is not None:
        raise UsageError(
            f"{path} has more values in row {row} than names in its header: name every column, "
            "and quote values that hold the separator, such as decimal commas"
        )
    if spec.header is None and frame[spec.label].astype(object).eq(spec.label).any():
        raise no_header
    return frame, spec, notes


def with_numbers(column: Any, decimal: str | None) -> Any:
    """Text that is nearly all numbers, as those. pandas' `thousands` would read 1,5 as 15."""
    if column.ndim > 1 or column.dtype.kind != "O":
        return column
    cells = {cell for cell in column.astype(object) if isinstance(cell, str)}
    others = {".": ",", ",": "."}.get(decimal or "", "")
    number, plain = _number(decimal or "."), str.maketrans(decimal or ".", ".", _SPACES + others)
    found = [cell for cell in cells if number.fullmatch(cell) and (decimal or "," not in cell)]
    numbers = {cell: float(cell.translate(plain)) for cell in found}
    is_mostly = numbers and len(cells) - len(numbers) <= 5
    return column.astype(object).map(lambda c: numbers.get(c, c)) if is_mostly else column


def _parquet(path: Path, spec: DataSpec) -> File:
    try:
        from pyarrow.parquet import read_metadata
    except ImportError:
        raise UsageError(f"{path} needs pyarrow: install it, or our extra parquet") from None
    require_size((about := read_metadata(path)).num_rows, about.num_columns - 1, str(path))
    frame = pandas.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None]).rename(columns=str)
    return frame, with_names(frame.columns, spec, path), []


def _arrays(path: Path, spec: DataSpec) -> File:
    """Each is a column, or several. Nothing is unpickled."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        spec = with_names(archive, spec, path)
        arrays = {name: np.atleast_1d(archive[name]) for name in archive if name not in spec.drop}
    rows, columns = len(arrays[str(spec.label)]), {}
    require_size(rows, sum(array.size // max(rows, 1) for array in arrays.values()) - 1, str(path))
    for name, array in arrays.items():
        if len(array) != rows:
            fix = f"give it {rows} rows like the label, or name it in data.drop"
            raise UsageError(f"{path} has {name!r} of shape {list(array.shape)}: {fix}")
        block = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(rows, -1)
        names = [name] if array.size == rows else [f"{name}[{i}]" for i in range(block.shape[1])]
        columns[name] = pandas.DataFrame(block, columns=names, copy=False)
    return columns, spec, []
