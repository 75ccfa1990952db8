"""How far the work in some folders has come, what is missing, and the commands that get it."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import shell
from ..request import how_to_continue
from ..store import history, status
from ..store.history import Job, Launch
from ..store.manifest import Manifest
from ..store.results import Stored
from ..store.status import DONE, FAILED, PENDING
from .page import Block, Paste
from .tables import Table, counted, cut_short

_MOST_JOBS = 40
_MOST_COMMANDS = 10


@dataclass
class Gap:
    """The jobs that one command left open."""

    out: Path
    launch: Launch

    @property
    def purpose(self) -> str:
        return history.purpose(self.launch.open_jobs)

    def command(self, from_anywhere: bool = False) -> str:
        directory, continuation = self.launch.directory, self.launch.continuation
        if not from_anywhere and directory in ("", os.getcwd()):
            return how_to_continue(continuation, self.out)
        return shell.in_directory(directory, how_to_continue(continuation, self.out.absolute()))


@dataclass
class Progress:
    """Of one sweep, or of another command that is unfinished."""

    summary: str
    gaps: list[Gap] = field(default_factory=list)


def survey(stored: Stored) -> list[Progress]:
    found = []
    damage = {
        folder: str(error)
        for path, error in stored.damaged.items()
        for folder in (path, path.parent)
    }
    for path, manifest in stored.manifests.items():
        is_a_job = manifest.get("place") and path.parent in stored.manifests
        if manifest["kind"] == "sweep":
            found.append(of_sweep(path, manifest, damage))
        elif manifest["kind"] in ("run", "figure", "reproduction") and not manifest["finished"]:
            fate = " and left out" if manifest["kind"] == "run" else ""
            # A job is continued through the folder that holds it.
            gaps = [] if manifest.get("place") else [Gap(path, Launch.of(manifest, []))]
            found += [] if is_a_job else [Progress(f"{path} is unfinished{fate}.", gaps)]
    return found


def of_sweep(path: Path, manifest: Manifest, damage: dict[Path, str]) -> Progress:
    """`damage` says why a job's folder cannot be read."""

    def checked(job: Job) -> Job:
        reason = damage.get(path / job.folder) if job.folder else None
        return replace(job, status=FAILED, reason=reason) if reason else job

    launches = [
        replace(launch, jobs=list(map(checked, launch.jobs)))
        for launch in history.read_launches(path)
    ]
    counts = Counter(job.status for launch in launches for job in launch.jobs)
    summary = f"Jobs in {path}: {', '.join(f'{counts[s]} {s}' for s in (DONE, FAILED, PENDING))}."
    if status.read_plan(path) is None:
        summary += " More may be missing, since its list of jobs is lost."
    if status.is_half_overwritten(path, manifest):
        summary += " Its pending jobs may show results from before the overwrite."
    return Progress(summary, [Gap(path, launch) for launch in launches if launch.open_jobs])


def swept_keys(progress: list[Progress]) -> list[str]:
    """The keys that tell the missing jobs apart, which the finished ones should name too."""
    jobs = (job for one in progress for gap in one.gaps for job in gap.launch.open_jobs)
    found = (o.partition("=")[0] for job in jobs for o in job.overrides or () if o in job.name)
    return list(dict.fromkeys(key.lstrip("+") for key in found))


def blocks(progress: list[Progress]) -> list[Block]:
    """For a page, which may be read anywhere."""
    found: list[Block] = []
    for one in progress:
        found.append(one.summary)
        for gap in one.gaps[:_MOST_COMMANDS]:
            jobs = sorted(gap.launch.open_jobs, key=lambda job: job.status != FAILED)
            if rows := [[job.name, job.status, job.reason] for job in jobs[:_MOST_JOBS]]:
                note = cut_short(len(rows), len(jobs), "missing jobs", "the command runs all")
                found.append(Table(["job", "status", "reason"], rows, note))
            if gap.launch.continuation:
                found.append(Paste(gap.purpose, gap.command(from_anywhere=True)))
            else:
                found.append("To continue, run the same command with the same out.")
        found += _on_further_commands(one)
    return found


def lines(progress: list[Progress], but: Launch | None = None) -> list[str]:
    """For the terminal, without the command of one launch."""
    found = []
    for one in progress:
        found.append(one.summary)
        for gap in one.gaps[:_MOST_COMMANDS]:
            continuation = gap.launch.continuation
            if continuation and not (but and continuation == but.continuation):
                found.append(f"{gap.purpose} {gap.command()}")
        found += _on_further_commands(one)
    return found


def _on_further_commands(progress: Progress) -> list[str]:
    rest = sum(len(gap.launch.open_jobs) for gap in progress.gaps[_MOST_COMMANDS:])
    return [f"Not listed: {counted(rest, 'missing job')} of older commands."] if rest else []
