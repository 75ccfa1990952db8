"""Reading a table from a CSV, TSV or .npz file. Nothing is unpickled."""

import csv
import hashlib
import itertools
import math
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from perceptron_torch.internal import require_size, some

from ..errors import UsageError

MOST_BYTES = 4 * 10**9
_TEXT = (".csv", ".tsv", ".txt")
_DELIMITERS = "\t;,"
_LINES_TO_THE_HEADER = 20
_ENCODING = "utf-8-sig"
# Not pandas' own list, which has "None": that is often a category.
_MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]


class Columns(NamedTuple):
    features: Any  # a frame, whose index is what messages call the rows
    labels: Any
    label: str  # this and `dropped` as the file spells them
    dropped: list[str]
    notes: list[str]


class _Header(NamedTuple):
    line: int  # from 0
    delimiter: str
    names: list[str]

    @property
    def width(self) -> int:
        """The first column may be that of the rows' names, which has none itself."""
        return 1 + sum(map(bool, self.names[1:]))

    def has(self, name: str) -> bool:
        return bool(name) and name.casefold() in map(str.casefold, self.names)


def digest_of(path: Path) -> str:
    """The SHA-256 of a file that may be a table."""
    if not path.is_file():
        raise UsageError(f"data.path={path} is not a file: name a .csv, .tsv or .npz file")
    if path.suffix.lower() not in (*_TEXT, ".npz"):
        raise UsageError(f"data.path={path} is of another type: save it as .csv, .tsv or .npz")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise UsageError(
            f"{path} has {size / 1e9:.3g} GB, and the limit is {MOST_BYTES / 1e9:g} GB: use a "
            "random part of the rows"
        )
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read(path: Path, label: str, drop: Sequence[str], decimal: str) -> Columns:
    if path.suffix.lower() == ".npz":
        try:
            return _read_arrays(path, label, drop)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise UsageError(f"{path} is damaged ({error}): save it with numpy.savez") from error
    try:
        return _read_text(path, label, drop, decimal)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 ({error.reason}): save it as UTF-8") from error
    except csv.Error as error:
        raise UsageError(f"{path} is not a table ({error}): check its quotes") from error


def _read_text(path: Path, label: str, drop: Sequence[str], decimal: str) -> Columns:
    import pandas

    header = _find_header(path, label)
    # Rows are numbered as a spreadsheet shows them, with the header and any blank ones.
    first_row = header.line + 2
    with path.open(encoding=_ENCODING) as file:
        rows = sum(1 for _ in file) - header.line - 1
    require_size(rows, len(header.names) - 1, str(path))
    names = [name or f"Unnamed: {i}" for i, name in enumerate(header.names)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"{path} has several columns named {twice[0]!r}: rename them")
    label, dropped = _label_and_dropped(path, names, label, drop)

    with warnings.catch_warnings(), path.open(encoding=_ENCODING) as file:
        warnings.simplefilter("ignore", pandas.errors.DtypeWarning)  # a stray word is named later
        warnings.simplefilter("error", pandas.errors.ParserWarning)  # pandas would cut a long row
        for _ in range(header.line + 1):
            file.readline()
        try:
            frame = pandas.read_csv(
                file,
                sep=header.delimiter,
                names=[*names, ""],  # room for a trailing delimiter
                index_col=False,
                decimal=decimal,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=_MISSING,
            )
        except (pandas.errors.ParserError, pandas.errors.ParserWarning) as error:
            if "EOF inside string" in str(error):
                raise UsageError(f"{path} has a quote that is never closed: close it") from error
            line = re.search(r"in line (\d+)", str(error))
            raise _too_long(path, first_row + (int(line[1]) - 1 if line else 0)) from error
    frame.index += first_row
    is_filled = frame.notna()
    if is_filled[""].any():
        raise _too_long(path, is_filled[""].idxmax())
    unnamed = [own for own, name in zip(names, header.names, strict=True) if not name]
    empty = [name for name in unnamed if not is_filled[name].any()]
    if not (has_values := is_filled.any(axis=1)).any():
        raise UsageError(f"{path} has a header and no rows: add them")
    if not has_values.all():
        frame = frame[has_values]
    features = frame.drop(columns=["", label, *dropped, *empty])
    if header.delimiter == ";" and decimal == ".":
        _refuse_thousands(path, frame.drop(columns=dropped))
    notes = [f"The header is in line {header.line + 1}."] if header.line else []
    return Columns(features, frame[label], label, dropped, notes)


def _refuse_thousands(path: Path, frame: Any) -> None:
    """Where semicolons separate, 1.137 beside 770 may well be the larger number."""
    for name, column in frame.select_dtypes(float).items():
        sizes = column.dropna().abs()
        whole, others = sizes[sizes % 1 == 0], sizes[sizes % 1 > 0]
        could_be_thousands = others.between(1, 1000).all() and others.round(3).equals(others)
        if could_be_thousands and whole.median() > 10 * others.median():
            raise UsageError(
                f"{path} has {others.iloc[0]} beside {whole.max():g} in column {name!r}: remove "
                "the points if they separate thousands, or else separate the columns by commas"
            )


def _find_header(path: Path, label: str) -> _Header:
    """The line and the delimiter that give the label a column, or else the most columns."""
    with path.open(encoding=_ENCODING) as file:
        lines = list(itertools.islice(file, _LINES_TO_THE_HEADER))
    candidates = []
    for delimiter in _DELIMITERS:
        widest = 1
        for number, line in enumerate(lines):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = _Header(number, delimiter, [cell.strip() for cell in cells])
            if header.width > widest:  # only a title, which is narrower, may stand above a header
                candidates.append(header)
                widest = header.width
    if not candidates:
        raise UsageError(
            f"{path} has no header of two or more columns in its first {_LINES_TO_THE_HEADER} "
            "lines: separate them by commas, semicolons or tabs"
        )
    return max(candidates, key=lambda header: (header.has(label), header.width))


def _too_long(path: Path, row: object) -> UsageError:
    return UsageError(
        f"{path} has more values in row {row} than names in its header: name every column, and "
        "quote values that hold the delimiter, such as decimal commas"
    )


def _read_arrays(path: Path, label: str, drop: Sequence[str]) -> Columns:
    """One array is the label, and all others are features."""
    import pandas

    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        label, dropped = _label_and_dropped(path, list(members), label, drop)
        used = [name for name in members if name not in dropped]
        headers = {name: _array_header(archive, members[name], path) for name in used}
        shapes = {name: shape for name, (shape, _) in headers.items()}
        for name, shape in shapes.items():
            if not shape or shape[:1] != shapes[label][:1]:
                raise UsageError(
                    f"{path} has {name!r} of shape {list(shape)}, and the label of shape "
                    f"{list(shapes[label])}: give each one row per example, or name it in data.drop"
                )
        rows, widths = shapes[label][0], {name: math.prod(s[1:]) for name, s in shapes.items()}
        require_size(rows, sum(widths.values()) - 1, str(path))
        if sum(size for _, size in headers.values()) > MOST_BYTES:
            raise UsageError(f"{path} unpacks to over {MOST_BYTES / 1e9:g} GB: use fewer rows")
        frames = {}
        for name in used:
            try:
                with archive.open(members[name]) as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
            except ValueError as error:
                raise zipfile.BadZipFile(error) from error
            array = array.astype(str) if array.dtype.kind == "S" else array
            array = array.astype(array.dtype.newbyteorder("="), copy=False)
            columns = [name] if widths[name] == 1 else [f"{name}[{i}]" for i in range(widths[name])]
            frames[name] = pandas.DataFrame(
                array.reshape(rows, widths[name]), None, columns, copy=False
            )
    labels = frames.pop(label)
    features = pandas.concat(frames.values(), axis=1) if frames else labels.iloc[:, :0]
    return Columns(features, labels, label, dropped, [])


def _array_header(archive: zipfile.ZipFile, member: str, path: Path) -> tuple[tuple[int, ...], int]:
    """The array's shape and its bytes, without loading it."""
    npy = np.lib.format
    with archive.open(member) as file:
        try:
            is_first = npy.read_magic(file) == (1, 0)
            shape, _, dtype = (
                npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            )(file)
        except ValueError as error:
            raise zipfile.BadZipFile(f"{member!r} is not an array") from error
    if dtype.kind not in "biufUS":
        kind = "pickled objects, which are never loaded" if dtype.hasobject else f"the type {dtype}"
        raise UsageError(
            f"{path} has {member!r} with {kind}: save it with astype(float) or astype(str), or "
            "name it in data.drop"
        )
    return shape, math.prod(shape) * dtype.itemsize


def _label_and_dropped(
    path: Path, names: list[str], label: str, drop: Sequence[str]
) -> tuple[str, list[str]]:
    def spelled(key: str, wanted: str) -> str:
        """Letter case matters only where it tells two columns apart."""
        alike = [name for name in names if name.casefold() == wanted.casefold()]
        if wanted in names or len(alike) == 1:
            return wanted if wanted in names else alike[0]
        problem = (
            f"data.{key}={wanted} is not among the names in"
            if wanted
            else "data.label is not set for"
        )
        raise UsageError(f"{problem} {path}: use one of {some([repr(n) for n in names], 30)}")

    label = spelled("label", label)
    return label, sorted({spelled("drop", name) for name in drop} - {label})
