"""`run -m`: a folder of jobs, and the report on them, however the sweep ends."""

import contextlib
import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from perceptron_torch.internal import tally

from .. import shell
from ..config.errors import explain, is_config_error
from ..config.launch import SweepJob
from ..errors import UsageError
from ..report import missing
from ..request import Command, Request, continuable, how_to_continue
from ..store import history, status
from ..store.folder import Folder, claim, short_hash
from ..store.history import Job, Launch
from ..store.manifest import Manifest
from ..store.results import read_all
from ..store.status import DONE, FAILED, Status
from .report import show_report, write_interim_report, write_report
from .run import run, settings_of

# Drawing takes longer than a small job, and beyond so many jobs people read the report.
MOST_JOBS_WITH_FIGURES = 24


@contextlib.contextmanager
def open_sweep(
    out: Path, command: Command, jobs: list[list[str]], request_of: Callable[[list[str]], Request]
) -> Iterator[None]:
    """Open while the launcher works, in the launching process."""
    with continuable(command, out), claim(out, "sweep", {}, command) as folder:
        _refuse_half_overwritten(folder, command)
        launch = Launch(**command.record, jobs=_named(jobs))
        before, earlier = dict(folder.manifest), []
        if folder.is_continued:
            launch, *earlier = (
                _with_marks(one, request_of) if one.config_flags == launch.config_flags else one
                for one in (launch, *history.left_open(out))
            )
        folder.begin()
        folder.update(finished=False, **command.record)
        history.save_launches(folder, launch, earlier)
        folder.reserve(["multirun.yaml"])
        write_interim_report(folder)
        print(f"Sweep of {len(jobs)} jobs in {out}", flush=True)
        cause = ""
        try:
            yield
        except KeyboardInterrupt:
            _report(folder, launch)
            raise
        except Exception as error:
            if is_config_error(error):  # a value of the wrong type, found before the first job
                _withdraw(folder, before, earlier)
                raise
            cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        unfinished = _report(folder, launch)
    if unfinished:
        problem = UsageError(f"{len(unfinished)} of {len(jobs)} jobs did not finish")
        if cause:
            problem = UsageError(
                f"{problem}, since a worker ended or did not start ({cause}); "
                "if memory ran out, lower memory_gb or use fewer workers"
            )
        purpose = history.purpose(unfinished)
        problem.add_note(f"{purpose} {how_to_continue(command.continuation, out)}")
        raise problem


def run_job(job: SweepJob) -> None:
    """A failure is recorded, and stops no other job."""
    plan = status.read_plan(job.out) or []
    name = plan[job.number] if job.number < len(plan) else ",".join(job.overrides)
    try:
        sweep, with_figure = Folder(job.out), len(plan) <= MOST_JOBS_WITH_FIGURES
        outcome = run(job.request(len(plan)), sweep, name, with_figure=with_figure)
        verdicts = tally([row for entry in outcome.entries for row in entry.rows])
        result = Status(
            name, DONE, verdicts + " (stored)" * outcome.was_finished, outcome.folder.name
        )
        shown = result.reason + ("" if outcome.was_finished else f", on {outcome.device}")
    except Exception as error:
        if (reason := explain(error)) is None:
            traceback.print_exc()
        result, shown = (
            Status(name, FAILED, reason or f"{type(error).__name__}: {error}"),
            FAILED,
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


def _named(jobs: list[list[str]]) -> list[Job]:
    """By the overrides that not all of them have."""
    counts = Counter(override for job in jobs for override in job)
    return [Job(",".join(o for o in job if counts[o] < len(jobs)) or "job", job) for job in jobs]


def _with_marks(launch: Launch, request_of: Callable[[list[str]], Request]) -> Launch:
    """A job that is stored is then known as done, also if it is spelt anew and never reached."""

    def marked(job: Job) -> Job:
        if not job.mark and job.overrides is not None and launch.directory == os.getcwd():
            with contextlib.suppress(Exception):  # the job itself will fail, and say why
                return replace(job, mark=short_hash(settings_of(request_of(job.overrides))))
        return job

    return replace(launch, jobs=list(map(marked, launch.jobs)))


def _withdraw(folder: Folder, manifest: Manifest, earlier: list[Launch]) -> None:
    """Forget a command that Hydra refused, which could never be continued."""
    if folder.is_continued:
        folder.manifest = manifest
        folder.update()
        history.save_launches(folder, Launch(), earlier)
        _write_report(folder)
    elif not any(folder.jobs()):
        folder.discard()


def _report(folder: Folder, launch: Launch) -> list[Job]:
    """Report what there is, and name and return the jobs of this command that did not finish."""
    unfinished = history.read_launches(folder.path)[0].open_jobs
    folder.update(finished=not unfinished)
    findings, progress = _write_report(folder)
    print()
    show_report(folder.path, [*findings, *missing.lines(progress, but=launch)])
    shell.show_tensorboard(folder.path)
    for job in unfinished:
        print(": ".join(filter(None, [job.status, job.name, job.reason])), file=sys.stderr)
    return unfinished


def _write_report(folder: Folder) -> tuple[list[str], list[missing.Progress]]:
    folder.seal("multirun.yaml")
    stored = read_all([folder.path])
    progress = missing.survey(stored)
    return write_report([folder.path], stored, progress, folder), progress
