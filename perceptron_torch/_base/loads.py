"""Loads α = P/N as users write them, and the numbers of examples that they stand for."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import checks

Loads = float | str | Iterable[float]

MAX_LOADS = 1000
MAX_EXAMPLES = 10**9
_FORMS = "a number, a list such as [0.5,2], or a grid such as 0.1..4/40 or 0.1..100/30/log"
_GRID = re.compile(r"(.+?)\.\.(.+?)/(\d+)(/log)?")


def parse_loads(alphas: Any) -> list[float]:
    """Sorted, distinct loads from a number, a list, or a grid `start..stop/count[/log]`."""
    if hasattr(alphas, "tolist"):
        alphas = alphas.tolist()
    if isinstance(alphas, str):
        grid = _GRID.fullmatch(alphas.replace(" ", "").lower())
        loads = _grid(alphas, *grid.groups()) if grid else [_load(alphas, alphas)]
    elif isinstance(alphas, Iterable) and not isinstance(alphas, dict):
        loads = [_load(alpha, alphas) for alpha in alphas]
    else:
        loads = [_load(alphas, alphas)]
    if not loads:
        checks.refuse("alphas", alphas, "at least one load: " + _FORMS)
    if len(set(loads)) > MAX_LOADS:
        raise checks.SettingError(f"alphas has {len(set(loads))} loads: use at most {MAX_LOADS}")
    return sorted(set(loads))


def example_counts(loads: list[float], n: int) -> tuple[list[int], list[str]]:
    """The distinct P = αN, rounded to nearest, and a note on loads that round to no example."""
    if loads[-1] * n > MAX_EXAMPLES:
        raise checks.SettingError(
            f"alphas={loads[-1]:g} at n={n} is more than {MAX_EXAMPLES:,} examples: lower either"
        )
    counts = [math.floor(load * n + 0.5 + 1e-9) for load in loads]
    if counts[-1] == 0:
        raise checks.SettingError(
            f"alphas={loads[-1]:g} at n={n} rounds to no example: use a load from {1 / n:g} up"
        )
    skipped = ", ".join(f"{load:g}" for load, count in zip(loads, counts, strict=True) if not count)
    notes = [f"Skipped α = {skipped}: no example at N = {n}."] if skipped else []
    return sorted(set(counts) - {0}), notes


def _load(value: Any, alphas: object) -> float:
    try:
        load = float(value)
    except (TypeError, ValueError):
        checks.refuse("alphas", alphas, _FORMS)
    if isinstance(value, bool) or not 0 <= load < math.inf:
        checks.refuse("alphas", value, "finite loads from 0 up")
    return load


def _grid(text: str, start: str, stop: str, count: str, log: str | None) -> list[float]:
    ends = _load(start, text), _load(stop, text)
    if int(count) > MAX_LOADS:
        checks.refuse("alphas", text, f"at most {MAX_LOADS} loads")
    if log and min(ends) == 0:
        checks.refuse("alphas", text, "ends above 0 for a logarithmic grid")
    points = np.geomspace(*ends, int(count)) if log else np.linspace(*ends, int(count))
    return [float(f"{point:.12g}") for point in points]
