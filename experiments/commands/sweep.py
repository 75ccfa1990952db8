"""`run -m`: a folder of jobs, and the report on them, however the sweep ends."""

import contextlib
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .. import shell
from ..config.errors import explain, is_config_error
from ..config.launch import SweepJob
from ..errors import UsageError
from ..request import Command, continuable, how_to_continue
from ..store import status
from ..store.folder import Folder, claim
from ..store.status import Status

# Drawing takes longer than a small job, and beyond so many jobs people read the report.
MOST_JOBS_WITH_FIGURES = 24


@contextlib.contextmanager
def open_sweep(out: Path, command: Command, jobs: list[list[str]]) -> Iterator[None]:
    """Open while the launcher works, in the launching process."""
    with continuable(command, out), claim(out, "sweep", {}, command) as folder:
        _refuse_half_overwritten(folder, command)
        folder.begin()
        counts = Counter(override for job in jobs for override in job)
        names = [",".join(o for o in job if counts[o] < len(jobs)) or "job" for job in jobs]
        folder.update(finished=False, continuation=command.continuation)
        status.save_plan(folder, names)
        folder.reserve(["multirun.yaml"])
        print(f"Sweep of {len(jobs)} jobs in {out}", flush=True)
        cause = ""
        try:
            yield
        except KeyboardInterrupt:
            if any(job.status == "done" for job in status.read_statuses(out)):
                _report(folder)
            raise
        except Exception as error:
            if is_config_error(error):  # a value of the wrong type, found before the first job
                if not any(folder.jobs()):
                    folder.discard()
                raise
            cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        unfinished = _report(folder)
    if unfinished:
        problem = UsageError(f"{len(unfinished)} of {len(jobs)} jobs did not finish")
        if cause:
            problem = UsageError(
                f"{problem}, since a worker ended or did not start ({cause}); "
                "if memory ran out, lower memory_gb or use fewer workers"
            )
        problem.add_note(f"To continue: {how_to_continue(command.continuation, out)}")
        raise problem


def run_job(job: SweepJob) -> None:
    """A failure is recorded, and stops no other job."""
    plan = status.read_plan(job.out)
    name = plan[job.number] if job.number < len(plan) else ",".join(job.overrides)
    try:
        from ..pages.tables import tally
        from .run import run

        sweep, with_figure = Folder(job.out), len(plan) <= MOST_JOBS_WITH_FIGURES
        outcome = run(job.request(len(plan)), sweep, name, with_figure=with_figure)
        verdicts = tally([row for entry in outcome.entries for row in entry.curve.rows()])
        result = Status(
            name, "done", verdicts + " (stored)" * outcome.was_finished, outcome.folder.name
        )
        shown = result.reason + ("" if outcome.was_finished else f", on {outcome.device}")
    except Exception as error:
        if (reason := explain(error)) is None:
            traceback.print_exc()
        result, shown = (
            Status(name, "failed", reason or f"{type(error).__name__}: {error}"),
            "failed",
        )
    status.save_status(job.out, job.number, result)
    print(f"[{job.number + 1}/{len(plan)}] {name}: {shown}", flush=True)


def _refuse_half_overwritten(folder: Folder, command: Command) -> None:
    """A plain rerun would take the jobs that the overwrite had not reached for finished."""
    is_plain = not (command.overwrite or command.replace_before)
    if (
        is_plain
        and folder.is_continued
        and status.is_half_overwritten(folder.path, folder.manifest)
    ):
        problem = UsageError(
            f"an overwrite of out={folder.path} was interrupted, so some jobs hold old results: "
            "finish it first, or add replace_before=1 to keep all that is there"
        )
        line = how_to_continue(folder.manifest["continuation"], folder.path)
        problem.add_note(f"To continue: {line}")
        raise problem


def _report(folder: Folder) -> list[Status]:
    """Report what there is, and name and return the jobs that did not finish."""
    from ..store.results import read_all
    from .report import show_report, write_report

    jobs = status.read_statuses(folder.path)
    unfinished = [job for job in jobs if job.status != "done"]
    folder.update(finished=not unfinished)
    folder.seal("multirun.yaml")
    stored = read_all([folder.path])
    write_report([folder.path], stored, folder)
    found = sum(path.parent == folder.path for path in stored.manifests if path != folder.path)
    if found > len(jobs):
        print(f"The report also holds {found - len(jobs)} jobs of earlier sweeps into this folder.")
    for reason in stored.left_out:
        print(f"Left out: {reason}.")
    print()
    show_report(folder.path)
    shell.show_tensorboard(folder.path)
    for job in unfinished:
        print(": ".join(filter(None, [job.status, job.name, job.reason])), file=sys.stderr)
    return unfinished
