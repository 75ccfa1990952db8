"""Stored runs, read back as curves. Reading runs no code."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perceptron_torch import Curve, Student, Teacher, activations
from perceptron_torch.activations import Activation
from perceptron_torch.curves import Outline

from . import keys, storage
from .errors import UsageError
from .folder import MANIFEST, damaged, find_folders, read_json
from .request import Settings


@dataclass(frozen=True, eq=False)
class Entry:
    """A curve with the settings that made it."""

    label: str
    settings: Settings
    curve: Curve

    @property
    def flat(self) -> keys.Flat:
        return keys.flatten(self.settings)


class Results(Sequence[Curve]):
    """The finished curves of some folders, with their `labels` and `settings` in the same order."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self.labels = [entry.label for entry in entries]
        self.settings = [entry.settings for entry in entries]

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        return [entry.curve for entry in self._entries][index]

    def __iter__(self) -> Iterator[Curve]:
        return (entry.curve for entry in self._entries)

    def __repr__(self) -> str:
        return f"Results({self.labels})"

    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv. With several curves, each also has its label and varied keys."""
        if len(self) == 1:
            return self[0].rows()
        flats = [entry.flat for entry in self._entries]
        varied = [key for key in keys.varied(flats) if key != "alphas"]
        return [
            row | {"curve": entry.label} | {key: flat.get(key) for key in varied}
            for entry, flat in zip(self._entries, flats, strict=True)
            for row in entry.curve.rows()
        ]

    def student(self, alpha: float, run: int = 0, activation: Activation | None = None) -> Student:
        """As `Curve.student`, where there is one curve."""
        return self._only().student(alpha, run, activation)

    def teacher(self, run: int = 0, activation: Activation | None = None) -> Teacher:
        """As `Curve.teacher`, where there is one curve."""
        return self._only().teacher(run, activation)

    def _only(self) -> Curve:
        if len(self) != 1:
            raise UsageError(
                f"there are {len(self)} curves: pick one by its index in {self.labels}"
            )
        return self[0]


def load(*folders: str | os.PathLike[str]) -> Results:
    """Every finished curve at or below the folders: runs, presets and sweeps alike."""
    entries = load_entries([Path(folder) for folder in folders])
    if not entries:
        raise UsageError(f"no finished run in {', '.join(map(str, folders))}: name an out= of run")
    return Results(labelled(entries))


def load_entries(folders: Sequence[Path]) -> list[Entry]:
    """A run that is found twice counts once."""
    found: dict[str, Entry] = {}
    for root in folders:
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder: name the out= of a run or a sweep")
        for folder, manifest in find_folders(root):
            if manifest["kind"] == "run" and manifest.get("finished"):
                found.setdefault(manifest["fingerprint"], load_entry(folder, manifest))
    return sorted(found.values(), key=_natural_order)


def load_entry(folder: Path, manifest: dict[str, Any]) -> Entry:
    settings = read_json(folder / "settings.json")
    if keys.fingerprint(settings) != manifest["fingerprint"]:
        raise damaged(folder / "settings.json", "it was changed after the run")
    try:
        outline, label = Outline(**manifest["outline"]), manifest["label"]
    except (KeyError, TypeError) as error:
        raise damaged(folder / MANIFEST, error) from error
    arrays, theory = storage.load_chunks(folder, settings["runs"]), storage.load_theory(folder)
    networks = _built_in(settings["teacher"]), _built_in(settings["student"])
    return Entry(label, settings, Curve(outline, arrays, theory, networks))


def labelled(entries: list[Entry]) -> list[Entry]:
    """Keep the labels of a preset while they tell the curves apart; else name the varied keys."""
    labels = [entry.label for entry in entries]
    if not all(labels) or len(set(labels)) < len(labels):
        flats = [entry.flat for entry in entries]
        varied = keys.differing(flats)
        essential = [k for k in varied if k not in ("alphas", "save_weights", "test_examples")]
        labels = [keys.describe(flat, essential) for flat in flats]
        if len(set(labels)) < len(labels):
            labels = [keys.describe(flat, varied) for flat in flats]
    return [Entry(label, e.settings, e.curve) for label, e in zip(labels, entries, strict=True)]


def _natural_order(entry: Entry) -> list[tuple[str, bool, Any]]:
    flat = entry.flat | {"alphas": entry.settings["alphas"][0]}
    return [
        (key, False, value) if isinstance(value, int | float) else (key, True, str(value))
        for key, value in flat.items()
    ]


def _built_in(node: dict[str, Any]) -> Activation | None:
    module, _, name = node["_target_"].rpartition(".")
    if module != activations.__name__ or name not in activations.__all__:
        return None
    return getattr(activations, name)(node.get("gain", 1.0))
