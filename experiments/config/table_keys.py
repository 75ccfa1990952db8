"""The `data.` keys, checked, and with names as the file spells them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from perceptron_torch.internal import some

from ..errors import UsageError
from ..request import Settings
from .schema import DataSpec


def checked(data: Settings) -> DataSpec:
    allowed = {"decimal": [".", ","], "thousands": [".", ",", "'", " ", "space"]}
    for key, marks in allowed.items():
        if data[key] not in (None, *marks) or data["decimal"] == data["thousands"] is not None:
            raise UsageError(f"data.{key}={data[key]} is not allowed: use . or , and not for both")
    if data["separator"] not in (None, "tab", "space") and len(data["separator"]) != 1:
        raise UsageError(f"data.separator={data['separator']}: use one character, tab or space")
    for key in ("drop", "categories", "missing_values"):
        listed = data[key] if isinstance(data[key], list) else [data[key]]
        data = data | {key: [str(name) for name in listed if name is not None]}
    # One mark settles the other.
    decimal = data["decimal"] or {".": ",", ",": "."}.get(data["thousands"])
    return replace(DataSpec(**data), decimal=decimal)


def with_names(given: Iterable[str], spec: DataSpec, path: Path) -> DataSpec:
    names = list(given)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"{path} has several columns named {twice[0]!r}: rename them")
    label = spelled("label", spec.label, names, path)
    groups = spec.groups and spelled("groups", spec.groups, names, path)
    drop, categories = (
        sorted({spelled(key, name, names, path) for name in getattr(spec, key)})
        for key in ("drop", "categories")
    )
    drop = [name for name in drop if name not in (label, groups)]
    return replace(spec, label=label, groups=groups, drop=drop, categories=categories)


def spelled(key: str, wanted: str | None, names: list[str], path: Path) -> str:
    """Letter case matters only where it tells two names apart."""
    alike = [name for name in names if name.casefold() == (wanted or "").casefold()]
    if wanted in names or len(alike) == 1:
        return wanted if wanted in names else alike[0]
    problem = (
        f"data.{key}={wanted} is not among the names in" if wanted else f"data.{key} is not set for"
    )
    raise UsageError(
        f"{problem} {path}: use one of {some([repr(name) for name in names], 30)}; if these are "
        "not its names, set data.header or data.separator"
    )
