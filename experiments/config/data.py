"""From the `data.` keys to a table, and to the settings that identify it."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from perceptron_torch import SettingError
from perceptron_torch.internal import Table, some

from ..errors import UsageError
from ..request import Settings
from . import schema, table_files
from .errors import in_config_spelling

# What a table has no use for, and what takes its place.
_UNUSED = {
    "teacher": "its labels take the teacher's place",
    "student": "its student is linear",
    "inputs": "its columns are the inputs",
    "n": "its columns are the inputs",
    "alphas": "data.sizes gives the numbers of examples",
    "test_examples": "all rows that a run does not learn test it",
}
_UNCHOSEN = {
    "teacher": {
        "_target_": "perceptron_torch.activations.Tanh",
        "gain": 1,
        "output_noise": 0,
        "flip": 0,
    },
    "student": {"_target_": "perceptron_torch.activations.Linear", "gain": 1},
    "inputs": {"_target_": "perceptron_torch.examples.Ising"},
}


def take_table(settings: Settings, overrides: list[str]) -> tuple[Table, list[float]] | None:
    """The table and its loads, if `data.path` names one.

    `settings` is left with only the keys that apply, and with the file's SHA-256 as `contents`.
    """
    data = settings.pop("data")
    if data["path"] is None:
        for key, default in dataclasses.asdict(schema.DataSpec()).items():
            if data[key] != default:
                raise UsageError(f"data.{key} is set, but no file: add data.path=FILE")
        return None
    _take_out_unused(settings, overrides)
    if data["decimal"] not in (".", ","):
        raise UsageError(f"data.decimal={data['decimal']} is not allowed: use . or ,")
    listed = data["drop"] if isinstance(data["drop"], list) else [data["drop"]]
    path = Path(data["path"]).expanduser()
    contents = table_files.digest_of(path)
    with _naming_keys(path):
        table, label, drop = _table(
            path,
            contents,
            data["label"] or "",
            tuple(str(name) for name in listed if name is not None),
            *(data[key] for key in ("decimal", "bias", "standardize", "task")),
        )
        loads = table.loads(data["sizes"])
    sizes = sorted({round(load * table.n) for load in loads})
    settings["data"] = data | {"label": label, "drop": drop, "sizes": sizes, "contents": contents}
    return table, loads


@functools.lru_cache(maxsize=1)  # the curves of a preset and the jobs of a sweep share one
def _table(
    path: Path,
    contents: str,
    label: str,
    drop: tuple[str, ...],
    decimal: str,
    bias: bool,
    standardize: bool,
    task: str,
) -> tuple[Table, str, list[str]]:
    columns = table_files.read(path, label, drop, decimal)
    table = Table(columns.features, columns.labels, bias, standardize, task)
    dropped = [f"Dropped: {some([repr(name) for name in columns.dropped])}."]
    table.notes = [*table.notes, *dropped * bool(columns.dropped), *columns.notes]
    return table, columns.label, columns.dropped


def _take_out_unused(settings: Settings, overrides: list[str]) -> None:
    typed = {re.split(r"[.=]", o.lstrip("+"))[0] for o in overrides if o != "student=linear"}
    unchosen = schema.defaults() | _UNCHOSEN
    for key, reason in _UNUSED.items():
        value = settings.pop(key)
        if isinstance(value, dict) and value.get("units") == 1:
            value = {name: item for name, item in value.items() if name != "units"}
        if value != unchosen[key] or key in typed:
            raise UsageError(f"{key} does not apply to a table, since {reason}: leave {key} out")
    if settings["dtype"] != "float64":
        raise UsageError(f"dtype={settings['dtype']} does not apply to a table: use float64")


@contextlib.contextmanager
def _naming_keys(path: Path) -> Iterator[None]:
    """The library speaks of its arguments, and knows no file."""
    try:
        yield
    except SettingError as error:
        message = in_config_spelling(error).replace(
            "drop the column", "name the column in data.drop"
        )
        message = message.replace('decimal=","', "decimal=,")
        message = re.sub(r"\b(sizes|task|decimal)=", r"data.\1=", message)
        is_named = message.startswith(("data.", str(path)))
        raise UsageError(message if is_named else f"in {path}, {message}") from error
