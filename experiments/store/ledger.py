"""Which files of a folder we wrote, and with what contents.

ledger.jsonl has a line [name, SHA-256] for each write, added before the file appears. A file is
ours while a line matches it. Only such a file is ever replaced, deleted or read as a result.
"""

import contextlib
import hashlib
import json
import os
from pathlib import Path

from . import files
from .manifest import LEDGER, Manifest

ANY = "any"  # in place of a digest, for what another program writes for us


class Ledger:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        """Without a manifest, nothing in the folder is ours."""
        self._folder, self._is_saved = folder, False
        self._digests: dict[str, set[str]] = {}
        if manifest and (folder / LEDGER).is_file():
            for line in (folder / LEDGER).read_bytes().splitlines():
                with contextlib.suppress(ValueError, TypeError):  # a line cut short by a kill
                    name, digest = json.loads(line)
                    if not Path(name).anchor and ".." not in Path(name).parts:
                        self._digests.setdefault(name, set()).add(digest)

    @property
    def names(self) -> list[str]:
        return list(self._digests)

    def knows(self, name: str) -> bool:
        return name in self._digests

    def vouches_for(self, name: str, content: bytes, exactly: bool = False) -> bool:
        known = self._digests.get(name, set())
        return digest_of(content) in known or (ANY in known and not exactly)

    def owns(self, name: str) -> bool:
        """Whether the file is there, as we wrote it, and not behind a link."""
        path = self._folder / name
        is_plain = path.is_file() and not files.first_link(self._folder, name)
        return self.knows(name) and is_plain and self.vouches_for(name, path.read_bytes())

    def record(self, digests: dict[str, str]) -> None:
        if not self._is_saved:
            # A fresh file: the old one may end in half a line, or be hard-linked into a backup.
            lines = [_line(n, d) for n, known in self._digests.items() for d in sorted(known)]
            files.write(self._folder / LEDGER, b"".join(lines))
            self._is_saved = True
        with (self._folder / LEDGER).open("ab") as file:
            file.writelines(_line(name, digest) for name, digest in digests.items())
            file.flush()
            os.fsync(file.fileno())
        for name, digest in digests.items():
            self._digests.setdefault(name, set()).add(digest)

    def delete(self, name: str) -> None:
        """Delete a file if it is ours, and give up the name."""
        if self.owns(name):
            (self._folder / name).unlink()
        self.forget(name)

    def forget(self, name: str) -> None:
        if self._digests.pop(name, None):
            self._is_saved = False


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _line(name: str, digest: str) -> bytes:
    return json.dumps([name, digest]).encode() + b"\n"
