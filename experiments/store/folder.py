"""A folder of results, and changing its files without losing anything."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..request import Settings
from . import files, keys
from .files import Damaged
from .ledger import ANY, Ledger, digest_of
from .lock import locked, remove_if_empty
from .manifest import LEDGER, MANIFEST, PRODUCT, Manifest, read_manifest

CHUNKS = f"chunks/runs-{'[0-9]' * 7}-{'[0-9]' * 7}.npz"
_HASH_LENGTH = 10


class Folder:
    """It changes only the files that its ledger calls ours."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest, self.damage = path, Manifest(), None
        if os.path.lexists(path / MANIFEST):
            try:
                self.manifest = read_manifest(path)
            except Damaged as error:
                self.damage = error
                kind = "run" if (path / "chunks").is_dir() else "unknown"
                self.manifest = {"kind": kind, "finished": False}
        self.ledger = Ledger(path, self.manifest)
        self.cleared: set[Path] = set()  # the files that made way for this command's results

    def update(self, **details: Any) -> None:
        self.manifest |= details
        files.write(self.path / MANIFEST, files.as_json(self.manifest))

    def holds(self, name: str, content: str) -> bool:
        return self.ledger.owns(name) and (self.path / name).read_bytes() == content.encode()

    def write(self, name: str, content: bytes | str) -> None:
        """Replaces only what we wrote there, or a beginning of the new contents."""
        content, path = content.encode() if isinstance(content, str) else content, self.path / name
        self.require_free(name)
        old = path.read_bytes() if path.exists() else b""
        if not (content.startswith(old) or self.ledger.vouches_for(name, old)):
            self._set_aside(name)
        self.ledger.record({name: digest_of(content)})
        files.write(self.path / name, content)

    def reserve(self, names: Iterable[str]) -> None:
        """Own files that another process is about to write."""
        reserved = dict.fromkeys(names, ANY)
        for name in reserved:
            self.require_free(name)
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
            is_first = not ("id" in job or "id" in self.manifest or self.damage)
            if is_first or job.get("place") == self.place_of(path.name):
                yield Folder(path)

    def chunks(self) -> set[Path]:
        """The files of its own runs, and of its jobs'."""
        return set(self.path.glob(CHUNKS)).union(*(job.chunks() for job in self.jobs()))

    def job_path(self, name: str, settings: Settings) -> Path:
        """The settings identify a job; the name only makes its folder readable."""
        fingerprint, stem = keys.fingerprint(settings), keys.slug(name)
        ending = fingerprint[:_HASH_LENGTH]
        # Another version's job ends in another hash, and is found by its name.
        alike = itertools.chain(self.jobs(f"*-{ending}"), self.jobs(f"{stem}-*"))
        same = (job.path for job in alike if job.fingerprint == fingerprint)
        return next(same, self.path / f"{stem}-{ending}")

    @property
    def fingerprint(self) -> str:
        """Of its settings, by today's defaults."""
        if self.ledger.owns("settings.json"):
            return keys.fingerprint(files.read_json(self.path / "settings.json"))
        return self.manifest.get("fingerprint", "")

    def require_free(self, name: str) -> None:
        """A name that ends in / is a folder, which may also hold a stranger's files."""
        path = self.path / name
        if link := files.first_link(self.path, name):
            raise UsageError(f"{link} is a link, and none is followed: move it, or use another out")
        is_usable = path.is_dir() if name[-1] == "/" else path.is_file() and self.ledger.knows(name)
        if path.exists() and not is_usable:
            raise self.in_the_way(name)

    def in_the_way(self, name: str) -> UsageError:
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
