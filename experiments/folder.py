"""Output folders: who owns one, what it was made for, and writing to it without losing anything.

Each has a manifest.json that names its kind: a `run` holds one curve, a `figure` and a `sweep`
hold other folders, and a `report` holds only what can be made again.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from . import keys
from .errors import UsageError

FORMAT = 1
MANIFEST = "manifest.json"
_LOCK = ".lock"
# Overwriting removes these, the folders below that have a manifest, and nothing else.
_OUR_FILES = (
    *("settings.json", "theory.npz", "chunks/runs-*.npz", "*/events.out.tfevents.curve"),
    *("results.csv", "differences.csv", "extrapolation.csv", "theory.csv", "report.html"),
    *("curve.png", "curve.pdf", "theory.png", "theory.pdf", "figures/report-*"),
    *("multirun.yaml", ".jobs/*.json", ".partial-*", "*/.partial-*"),
)


def write(path: Path, content: bytes | str) -> None:
    """All or nothing, also if the process is killed or the disk fills up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, data: Any) -> None:
    write(path, json.dumps(data, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, FileNotFoundError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, cause: object) -> UsageError:
    return UsageError(f"{path} is damaged ({cause}): restore it, or run again with overwrite=true")


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    if not _is_ours(manifest):
        raise UsageError(
            f"{folder / MANIFEST} was not written by perceptron-torch: use another out"
        )
    if manifest["format"] > FORMAT:
        raise UsageError(
            f"{folder} has format {manifest['format']}, but this version reads up to {FORMAT}: "
            "upgrade perceptron-torch"
        )
    return manifest


def find_folders(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Our folders at and below `root`, with their manifests."""
    for path in sorted(root.rglob(MANIFEST)):
        if _is_ours(read_json(path)):
            yield path.parent, read_manifest(path.parent)


class Folder:
    """A folder that this process has to itself. Nothing in it changes until `begin`."""

    def __init__(self, path: Path, kind: str, settings: dict[str, Any], overwrite: bool) -> None:
        self.path, self.kind, self.settings = path, kind, settings
        self.manifest = self._continued_manifest(overwrite)
        self.is_continued = bool(self.manifest)

    def begin(self, **details: Any) -> None:
        """Make way for new results, unless the old ones are being continued."""
        if self.manifest:
            return
        if (self.path / MANIFEST).exists():
            _clear(self.path)
        self.manifest = {"product": "perceptron-torch", "format": FORMAT, "kind": self.kind}
        self.manifest |= {"fingerprint": keys.fingerprint(self.settings), "finished": False}
        # The manifest comes first: from then on the folder is known to be ours.
        self.update(**details)
        write_json(self.path / "settings.json", self.settings)

    def update(self, **details: Any) -> None:
        self.manifest |= details
        write_json(self.path / MANIFEST, self.manifest)

    def _continued_manifest(self, overwrite: bool) -> dict[str, Any]:
        if not (self.path / MANIFEST).exists():
            found = (
                f
                for pattern in _OUR_FILES
                if "partial" not in pattern
                for f in self.path.glob(pattern)
            )
            for file in found:
                if not overwrite:
                    raise UsageError(f"out={self.path} already holds {file.name}: use another out")
            return {}
        try:
            manifest = read_manifest(self.path)
        except UsageError as error:
            if overwrite and isinstance(error.__cause__, ValueError):
                return {}
            raise
        is_same_kind = manifest["kind"] == self.kind
        # A sweep passes `overwrite` on to its jobs, and keeps those that it does not name.
        if (overwrite and not (is_same_kind and self.kind == "sweep")) or (
            is_same_kind and self.kind == "report"
        ):
            return {}
        fix = "use another out, or overwrite=true to replace it"
        if not is_same_kind:
            raise UsageError(
                f"out={self.path} holds a {manifest['kind']}, not a {self.kind}: {fix}"
            )
        if manifest["fingerprint"] != keys.fingerprint(self.settings):
            raise UsageError(f"out={self.path} holds other settings ({self._changes()}): {fix}")
        if not (self.path / "settings.json").exists():
            write_json(self.path / "settings.json", self.settings)
        return manifest

    def _changes(self) -> str:
        old, new = keys.flatten(read_json(self.path / "settings.json")), keys.flatten(self.settings)
        changes = {
            # The curves of a figure are numbered, and mostly differ in the same way.
            f"{key.lstrip('0123456789.')}: {keys.show(old.get(key))} → {keys.show(new.get(key))}": 0
            for key in old | new
            if old.get(key) != new.get(key)
        }
        return "; ".join([*changes][:8]) + ("; …" if len(changes) > 8 else "")


@contextlib.contextmanager
def claim(
    path: Path, kind: str, settings: dict[str, Any], overwrite: bool, wait: bool = False
) -> Iterator[Folder]:
    """Lock the folder. The lock is the operating system's, so it dies with the process."""
    created = [folder for folder in (path, *path.parents) if not folder.exists()]
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / _LOCK, timeout=-1 if wait else 0)
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"out={path} is in use by another process: wait, or use another out"
        ) from None
    except OSError as error:
        raise UsageError(
            f"out={path} cannot be written ({error.strerror}): use another out"
        ) from error
    try:
        yield Folder(path, kind, settings, overwrite)
    finally:
        if not (path / MANIFEST).exists():
            (path / _LOCK).unlink(missing_ok=True)
            _remove_if_empty(*created)
        lock.release()


def discard(folder: Folder) -> None:
    """Remove what this process began, once it is clear that it can never be finished."""
    if folder.manifest and not folder.is_continued:
        _clear(folder.path)


def _clear(path: Path) -> None:
    for child in path.glob(f"*/{MANIFEST}"):
        with contextlib.suppress(UsageError), claim(child.parent, "run", {}, overwrite=True):
            _clear(child.parent)
        _remove_if_empty(child.parent)
    files = [file for pattern in _OUR_FILES for file in path.glob(pattern)]
    for file in [*files, path / MANIFEST]:
        file.unlink(missing_ok=True)
    _remove_if_empty(*{file.parent for file in files} - {path})


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


def _is_ours(manifest: Any) -> bool:
    return isinstance(manifest, dict) and manifest.get("product") == "perceptron-torch"
