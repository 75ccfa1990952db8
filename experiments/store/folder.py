"""An output folder: what it was made for, and changing it without losing anything."""

import contextlib
import itertools
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..request import Command, Settings
from . import files, keys
from .files import Damaged
from .ledger import ANY, Ledger, digest_of
from .lock import locked, remove_if_empty
from .manifest import FORMAT, LEDGER, MANIFEST, PRODUCT, Manifest, read_manifest

CHUNKS = f"chunks/runs-{'[0-9]' * 7}-{'[0-9]' * 7}.npz"
MARK_LENGTH = 10
REPORT_TABLES = ("results.csv", "against_best.csv", "differences.csv", "extrapolation.csv")
_REPORT = ("report.html", *REPORT_TABLES, "figures/")
# Checked before any work, so that a stranger's file in the way costs no time.
_NEEDED = {
    "run": ("results.csv", "theory.npz", "curve.png", "curve.pdf", "chunks/", "simulation/"),
    "figure": ("results.csv", "curve.png", "curve.pdf", "all_curves/"),
    "sweep": (*_REPORT, "multirun.yaml", ".jobs/", ".submitit/"),
    "report": _REPORT,
    "reproduction": ("report.html", "results.csv", "figures/"),
    "prediction": ("theory.csv", "theory.png", "theory.pdf"),
}


@contextlib.contextmanager
def claim(
    path: Path, kind: str, settings: Settings, command: Command, parent: "Folder | None" = None
) -> Iterator["Folder"]:
    """Lock a folder, and refuse it if it holds something else. A job waits for its folder."""
    if parent and path.is_symlink():
        raise UsageError(f"{path} is a link, where a job's folder belongs: move it")
    with locked(path, wait=parent is not None):
        folder = Folder(path)
        if parent:
            folder.cleared = parent.cleared
        folder.prepare(kind, settings, command, parent)
        yield folder


def short_hash(settings: Settings) -> str:
    """What the name of a job's folder ends with."""
    return keys.fingerprint(settings)[:MARK_LENGTH]


class Folder:
    """Nothing in it changes until `begin`, and then only what its ledger calls ours."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest, self._damage = path, Manifest(), None
        if os.path.lexists(path / MANIFEST):
            try:
                self.manifest = read_manifest(path)
            except Damaged as error:
                self._damage = error
                kind = "run" if (path / "chunks").is_dir() else "unknown"
                self.manifest = {"kind": kind, "finished": False}
        self.ledger = Ledger(path, self.manifest)
        self.is_continued = False
        self.cleared: set[Path] = set()  # the files that made way for this command's results
        self._fresh: tuple[Manifest, Settings] | None = None  # what `begin` is still to write

    def prepare(
        self, kind: str, settings: Settings, command: Command, parent: "Folder | None"
    ) -> None:
        """Decide between continuing and starting afresh."""
        old, fingerprint = self.manifest, keys.fingerprint(settings)
        has_lost_its_ledger = not self.ledger.names and (self.path / "settings.json").exists()
        if old and (has_lost_its_ledger or not ("id" in old or self._damage)):
            raise UsageError(
                f"out={self.path} has no ledger of its files, as in version 0.1.0, so nothing in "
                "it is changed; it still opens in report and load: use another out"
            )
        if old.get("kind") == kind == "sweep":
            self.is_continued = True  # it keeps the jobs that a command does not name
        elif old and not (old["kind"] == kind == "report" or command.replaces(old.get("begun", 0))):
            self._require_same(kind, settings)
            self.is_continued = True
        for name in (MANIFEST, LEDGER):
            if (self.path / name).is_symlink() or (not old and (self.path / name).exists()):
                raise self._in_the_way(name)
        for name in ("settings.json", *_NEEDED[kind]):
            self._require_free(name)
        if not self.is_continued:
            for chunk in self.path.glob(CHUNKS) if kind == "run" else ():
                self._require_free(f"chunks/{chunk.name}")
            manifest = {"product": PRODUCT, "format": FORMAT, "kind": kind, "finished": False}
            manifest |= {"fingerprint": fingerprint, "id": uuid.uuid4().hex}
            manifest |= {"begun": max(command.started, command.replace_before)}
            manifest |= {"place": parent.place_of(self.path.name) if parent else None}
            self._fresh = manifest, settings
        elif not (self.path / "settings.json").exists():
            self.write("settings.json", files.as_json(settings))

    def begin(self, **details: Any) -> None:
        """Make way for new results, unless the old ones are being continued."""
        if self._fresh is None:
            return
        (manifest, settings), self._fresh = self._fresh, None
        self.require_jobs_unused()
        self.clear()
        # The manifest comes first: from then on the folder is known to be ours.
        self.manifest = manifest
        self.update(**details)
        self.write("settings.json", files.as_json(settings))

    def update(self, **details: Any) -> None:
        self.manifest |= details
        files.write(self.path / MANIFEST, files.as_json(self.manifest))

    def discard(self) -> None:
        """Remove what this process began, once it is clear that it can never be finished."""
        if self._fresh is None and not self.is_continued:
            self.clear()

    def holds(self, name: str, content: str) -> bool:
        return self.ledger.owns(name) and (self.path / name).read_bytes() == content.encode()

    def write(self, name: str, content: bytes | str) -> None:
        """Replaces only what we wrote there, or a beginning of the new contents."""
        content, path = content.encode() if isinstance(content, str) else content, self.path / name
        self._require_free(name)
        old = path.read_bytes() if path.exists() else b""
        if not (content.startswith(old) or self.ledger.vouches_for(name, old)):
            self._set_aside(name)
        self.ledger.record({name: digest_of(content)})
        files.write(self.path / name, content)

    def reserve(self, names: Iterable[str]) -> None:
        """Own files that another process is about to write."""
        reserved = dict.fromkeys(names, ANY)
        for name in reserved:
            self._require_free(name)
            self._remove(name)
        self.ledger.record(reserved)

    def seal(self, name: str) -> None:
        """Record a reserved file as it now is, so that a later edit of it shows."""
        if self.ledger.owns(name):
            self.ledger.forget(name)
            self.ledger.record({name: digest_of((self.path / name).read_bytes())})

    def delete(self, pattern: str, but: str = "") -> None:
        """Our files whose names match."""
        for name in self.ledger.names:
            if re.fullmatch(pattern, name) and name != but:
                self._remove(name)
        self.ledger.record({})

    def _remove(self, name: str) -> None:
        """Delete a file of ours, or set it aside if somebody has changed it."""
        if not self.ledger.knows(name):
            return
        self.ledger.delete(name)
        if (self.path / name).is_file() and not files.first_link(self.path, name):
            self._set_aside(name)

    def _set_aside(self, name: str) -> None:
        """Keep a file that somebody has changed, under a new name."""
        path = self.path / name
        free = (path.with_name(f"changed-{k}-{path.name}") for k in itertools.count(1))
        path.rename(next(other for other in free if not os.path.lexists(other)))

    def place_of(self, name: str) -> str:
        """What a job records of its parent. A copy under another name or parent does not match."""
        return f"{self.manifest.get('id', '')}/{name}"

    def jobs(self, pattern: str = "*") -> Iterator["Folder"]:
        """The folders that this one made."""
        for path in sorted(self.path.glob(pattern)):
            if path.is_symlink() or not (path / MANIFEST).is_file():
                continue
            try:
                job = read_manifest(path)
            except UsageError:
                continue
            # The first release recorded no places. Its folders are only ever read.
            is_first = not ("id" in job or "id" in self.manifest or self._damage)
            if is_first or job.get("place") == self.place_of(path.name):
                yield Folder(path)

    def chunks(self) -> set[Path]:
        """The files of its own runs, and of its jobs'."""
        return set(self.path.glob(CHUNKS)).union(*(job.chunks() for job in self.jobs()))

    def job_path(self, name: str, settings: Settings) -> Path:
        """The settings identify a job; the name only makes its folder readable."""
        mark = short_hash(settings)
        fresh = self.path / f"{keys.slug(name)}-{mark}"
        return next((job.path for job in self.jobs(f"*-{mark}")), fresh)

    def _require_same(self, kind: str, settings: Settings) -> None:
        fix = "use another out" + ("" if kind == "report" else ", or overwrite=true to replace it")
        if self._damage:
            raise Damaged(self.path / MANIFEST, "it is unreadable", f"restore it, {fix}")
        if self.manifest["kind"] != kind:
            raise UsageError(
                f"out={self.path} holds a {self.manifest['kind']}, not a {kind}: {fix}"
            )
        if self.manifest["fingerprint"] != keys.fingerprint(settings):
            changes = keys.changes(files.read_json(self.path / "settings.json"), settings)
            raise UsageError(f"out={self.path} holds other settings ({changes}): {fix}")

    def _require_free(self, name: str) -> None:
        """A name that ends in / is a folder, which may also hold a stranger's files."""
        path = self.path / name
        if link := files.first_link(self.path, name):
            raise UsageError(f"{link} is a link, and none is followed: move it, or use another out")
        is_usable = path.is_dir() if name[-1] == "/" else path.is_file() and self.ledger.knows(name)
        if path.exists() and not is_usable:
            raise self._in_the_way(name)

    def _in_the_way(self, name: str) -> UsageError:
        return UsageError(
            f"out={self.path} already holds {name.rstrip('/')}, which {PRODUCT} did not write: "
            "move it, or use another out"
        )

    def require_jobs_unused(self) -> None:
        for job in self.jobs() if self.manifest else ():
            with locked(job.path):
                job.require_jobs_unused()

    def clear(self) -> None:
        """Delete all that is ours, jobs included."""
        if not self.manifest:
            return
        for job in self.jobs():
            with locked(job.path):
                job.clear()
            self.cleared |= job.cleared
            remove_if_empty(job.path)
        names = self.ledger.names
        self.cleared |= {self.path / name for name in names}
        for name in names:
            self._remove(name)
        inner = {Path(name).parent.as_posix() for name in [*names, "chunks/any", MANIFEST]}
        for folder in (self.path / name for name in inner if not files.first_link(self.path, name)):
            for leftover in folder.glob(f"{files.PARTIAL}*"):
                if leftover.name.removeprefix(files.PARTIAL).isdigit():
                    leftover.unlink()
            if folder != self.path:
                remove_if_empty(folder)
        for name in (LEDGER, MANIFEST):
            (self.path / name).unlink(missing_ok=True)
        self.manifest, self.ledger = {}, Ledger(self.path, {})
