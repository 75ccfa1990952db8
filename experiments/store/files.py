"""Single files, written whole or not at all."""

import json
import os
from pathlib import Path
from typing import Any

from ..errors import UsageError

PARTIAL = ".partial-"


class Damaged(UsageError):
    """A stored part that cannot be trusted."""

    def __init__(self, path: Path, cause: object, fix: str = "") -> None:
        fix = fix or "restore it, or run again with overwrite=true"
        super().__init__(f"{path} is damaged ({cause}): {fix}")


def write(path: Path, content: bytes) -> None:
    """All or nothing, also if the process is killed or the disk fills up."""
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{os.getpid()}")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_json(data: Any) -> bytes:
    return (json.dumps(data, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode()


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, FileNotFoundError, RecursionError) as error:
        raise Damaged(path, error) from error


def first_link(folder: Path, name: str) -> Path | None:
    """The symlink on the way from a folder to the file of that name, if there is one."""
    steps = [*reversed(Path(name).parents[:-1]), Path(name)]
    return next((folder / step for step in steps if (folder / step).is_symlink()), None)
