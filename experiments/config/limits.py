"""How large a config or a sweep may be. Each is measured without building the thing itself."""

import functools
import io
import itertools
import math
import re
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.types import ChoiceSweep, Override

from ..errors import UsageError

MOST_JOBS = 10_000
MOST_CURVES = 250
MOST_BYTES = 1_000_000
MOST_VALUES = 20_000
MOST_DEPTH = 20


def check_brackets(text: str, where: object) -> None:
    steps = (1 if bracket in "[{(" else -1 for bracket in re.findall(r"[\[\]{}()]", text))
    if max(itertools.accumulate(steps), default=0) > MOST_DEPTH:
        raise _too_deep(where)


def check_file(path: Path) -> None:
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"{path} is larger than {MOST_BYTES // 10**6} MB: is it a config file?")
    _check_yaml(path.read_text("utf-8"), path)


@functools.lru_cache(maxsize=256)  # Hydra reads each file again for every job
def _check_yaml(text: str, path: Path) -> None:
    """Count the values as if every alias were written out."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    stream = io.StringIO(text)
    stream.name = str(path)  # for PyYAML's messages
    for event in yaml.parse(stream, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise UsageError(f"{path} uses *{event.anchor} inside itself: write the value out")
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
            if "${" in event.value:
                check_brackets(event.value, path)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        if len(opened) > MOST_DEPTH:
            raise _too_deep(path)
        if values > MOST_VALUES:
            raise _too_many(path, "aliases")


def check_references(config: Any) -> None:
    """Count the values of an unresolved config as if every ${key} were written out."""
    sizes: dict[tuple[str, ...], int] = {}

    def size(path: tuple[str, ...], depth: int) -> int:
        if depth > 3 * MOST_DEPTH:
            raise _too_deep("the config, through its ${…},")
        if path not in sizes:
            sizes[path] = 1  # OmegaConf itself refuses a cycle
            node = functools.reduce(lambda node, key: _children(node).get(key), path, config)
            inner = [(*path, key) for key in _children(node)] or _references(node, path)
            sizes[path] += sum(size(one, depth + 1) for one in inner)
        return sizes[path]

    if size((), 0) > 2 * MOST_VALUES:
        raise _too_many("the config", "${…}")


def check_sweep(overrides: list[Override]) -> None:
    # As in Hydra, a later value of a key replaces an earlier one.
    sizes = {override.get_key_element(): _choices(override) for override in overrides}
    if math.prod(sizes.values()) > MOST_JOBS or not all(sizes.values()):
        swept = " × ".join(f"{size:,} of {key}" for key, size in sizes.items() if size != 1)
        raise UsageError(
            f"a sweep has 1 to {MOST_JOBS:,} jobs, and this one has {swept}: "
            "sweep over fewer values; runs= gives more samples within one job"
        )


def check_curves(count: int) -> None:
    if count > MOST_CURVES:
        raise UsageError(f"a preset has up to {MOST_CURVES} curves, not {count}: use a sweep")


def _choices(override: Override) -> float:
    value: Any = override.value()
    if override.is_range_sweep():
        count = (value.stop - value.start) / value.step if value.step else math.inf
        return max(math.ceil(count), 0) if math.isfinite(count) else math.inf
    if isinstance(value, ChoiceSweep):
        return len(value.list)
    is_discrete = override.is_sweep_override() and override.is_discrete_sweep()
    return len(list(override.sweep_iterator())) if is_discrete else 1


def _children(node: Any) -> Any:
    return node if isinstance(node, dict) else {}


def _references(node: Any, path: tuple[str, ...]) -> list[tuple[str, ...]]:
    found = []
    texts = re.findall(
        r"\$\{(?:[\w.]+:)?\s*(\.*)([\w.\[\]]+)", node if isinstance(node, str) else ""
    )
    for dots, key in texts:
        found.append((*(path[: -len(dots)] if dots else ()), *re.findall(r"\w+", key)))
    return found


def with_lists_as_dicts(node: Any) -> Any:
    """The form that `check_references` takes."""
    if isinstance(node, dict | list):
        items = node.items() if isinstance(node, dict) else enumerate(node)
        return {str(key): with_lists_as_dicts(value) for key, value in items}
    return node


def _too_deep(where: object) -> UsageError:
    return UsageError(f"{where} is nested more than {MOST_DEPTH} levels deep: flatten it")


def _too_many(where: object, what: str) -> UsageError:
    return UsageError(
        f"{where} has more than {MOST_VALUES:,} values once its {what} are written out: "
        "shorten it; a grid of loads is written as 0.1..3/30"
    )
