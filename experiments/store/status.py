"""How far a sweep has come: .jobs holds its latest plan, and a record for each job that ended."""

from pathlib import Path
from typing import NamedTuple

from . import files
from .folder import Folder


class Status(NamedTuple):
    name: str
    status: str  # done, failed or pending
    reason: str = ""


def save_plan(sweep: Folder, names: list[str]) -> None:
    sweep.delete(r"\.jobs/.*")
    sweep.write(".jobs/plan.json", files.as_json(names))
    sweep.reserve(f".jobs/{number}.json" for number in range(len(names)))


def read_plan(sweep: Path) -> list[str]:
    path = sweep / ".jobs" / "plan.json"
    return files.read_json(path) if path.exists() else []


def save_status(sweep: Path, number: int, status: Status) -> None:
    files.write(sweep / ".jobs" / f"{number}.json", files.as_json(status._asdict()))


def read_statuses(sweep: Path) -> list[Status]:
    return [_read(sweep, number, name) for number, name in enumerate(read_plan(sweep))]


def _read(sweep: Path, number: int, name: str) -> Status:
    try:
        return Status(**files.read_json(sweep / ".jobs" / f"{number}.json"))
    except (files.Damaged, TypeError):
        return Status(name, "pending")
