"""manifest.json, which makes a folder ours and names its kind.

A `run` holds one curve. A `figure`, a `sweep` and a `reproduction` hold other folders, their jobs.
A `report` and a `prediction` hold only what is quickly made again.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .files import Damaged, read_json

Manifest = dict[str, Any]

PRODUCT = "perceptron-torch"
FORMAT = 1
# Goes up with each release that corrects a value. Runs of two such versions are never joined.
RESULTS = 2
MANIFEST = "manifest.json"
LEDGER = "ledger.jsonl"
_REQUIRED = {"format": int, "kind": str, "fingerprint": str, "finished": bool}


class Foreign(UsageError):
    """Another program's manifest.json."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was not written by {PRODUCT}: use another out")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise Foreign(path)
    try:
        manifest = read_json(path)
    except Damaged:
        if _was_ours(folder):
            raise
        raise Foreign(path) from None
    if not (isinstance(manifest, dict) and manifest.get("product") == PRODUCT):
        raise Foreign(path)
    if isinstance(manifest.get("format"), int) and manifest["format"] > FORMAT:
        raise UsageError(
            f"{folder} has format {manifest['format']}, but this version reads up to {FORMAT}: "
            f"upgrade {PRODUCT}"
        )
    for key, kind in _REQUIRED.items():
        if not isinstance(manifest.get(key), kind):
            raise Damaged(path, f"it has no {key}")
    return manifest


def results_version(manifest: Manifest) -> int:
    """The two releases that recorded none differ in having listed their corrections."""
    return int(manifest.get("results", "corrections" in manifest))


def find_folders(root: Path) -> Iterator[tuple[Path, Manifest | UsageError]]:
    """Our folders at and below `root`, each with its manifest or with why that is unreadable."""
    for path in sorted(Path(folder) for folder, _, files in os.walk(root) if MANIFEST in files):
        try:
            yield path, read_manifest(path)
        except Foreign:
            continue
        except UsageError as error:
            yield path, error


def _was_ours(folder: Path) -> bool:
    """For a manifest that is no JSON: by what is left of it, or by the files beside it."""
    with (folder / MANIFEST).open("rb") as file:
        if f'"product": "{PRODUCT}"'.encode() in file.read(100):
            return True
    has_results = (folder / LEDGER).exists() or any(folder.glob("chunks/runs-*.npz"))
    return has_results and (folder / "settings.json").exists()
