"""Settings as flat keys: their fingerprint, their differences, and labels made of those."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from ..config import defaults

Flat = dict[str, Any]


def fingerprint(settings: Any) -> str:
    return digest(defaults.essential(settings))


def digest(settings: Any) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def flatten(settings: dict[str, Any], prefix: str = "") -> Flat:
    """{"teacher": "Tanh", "teacher.gain": 5, ...}. A user's class keeps its module's name."""
    flat: Flat = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        elif key == "_target_":
            flat[prefix[:-1]] = re.sub(r"^perceptron_torch\.\w+\.", "", value)
        else:
            flat[prefix + key] = value
    return flat


def varied(flats: Sequence[Flat]) -> list[str]:
    """The keys that take several values. One that only some have counts only among those."""
    keys = dict.fromkeys(key for flat in flats for key in flat)
    return [key for key in keys if len({repr(flat[key]) for flat in flats if key in flat}) > 1]


def differing(flats: Sequence[Flat]) -> list[str]:
    """The varied keys that a label needs."""
    found = [key for key in varied(flats) if not _follows_its_group(key, flats)]
    if "data.contents" not in found:  # one table under several names is one table
        return [key for key in found if key != "data.path"]
    files = {(flat.get("data.path"), flat.get("data.contents")) for flat in flats}
    is_told_by_name = len(files) == len({path for path, _ in files})
    return [key for key in found if not (key == "data.contents" and is_told_by_name)]


def describe(flat: Flat, keys: Sequence[str]) -> str:
    return ", ".join(f"{key}={show(flat[key])}" for key in keys if key in flat)


def changes(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Such as "n: 20 → 21"."""
    old, new = flatten(defaults.completed(before)), flatten(defaults.completed(after))
    found = {
        # The curves of a figure are numbered, and mostly differ in the same way.
        f"{key.lstrip('0123456789.')}: {show(old.get(key))} → {show(new.get(key))}": None
        for key in old | new
        if old.get(key) != new.get(key)
    }
    return "; ".join([*found][:8]) + ("; …" if len(found) > 8 else "")


def show(value: Any) -> str:
    if isinstance(value, list) and len(value) > 4:
        return f"[{show(value[0])} to {show(value[-1])}, {len(value)} values]"
    if isinstance(value, list):
        return "[" + ", ".join(map(show, value)) + "]"
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value):  # a file's SHA-256
        return value[:10]
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def slug(text: str) -> str:
    """A readable piece of a file name that is safe on every system."""
    return safe(text).strip("._-")[:60] or "job"


def safe(text: str) -> str:
    return re.sub(r"[^\w.=,+-]+", "_", text.replace(" = ", "="))


def _follows_its_group(key: str, flats: Sequence[Flat]) -> bool:
    """Such as rule.lr, where it differs only because the rules do."""
    group, dot, _ = key.partition(".")
    pairs = {(repr(flat.get(group)), repr(flat[key])) for flat in flats if key in flat}
    return bool(dot) and len(pairs) == len({option for option, _ in pairs})
