"""Sweeps on Hydra's launchers: the plan, each job's fate, and the report at the end.

The folder .jobs holds the plan of the latest command, and one record for each job that has ended.
"""

import contextlib
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from .errors import UsageError, exit_on_bad_input, explain
from .folder import MANIFEST, Folder, claim, discard, read_json, write_json
from .request import Request, check, out_of

# Drawing takes longer than a small job, and beyond so many jobs people read the report.
MOST_JOBS_WITH_FIGURES = 24


# The folder of the running sweep. The command line closes it, since Hydra tells no callback of
# an error between a sweep's start and its end.
OPEN = contextlib.ExitStack()


class Fate(NamedTuple):
    name: str
    status: str  # done, failed or pending
    reason: str = ""


class SweepCallback(Callback):
    """Runs in the launching process. Hydra turns a callback's exception into a mere warning."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _fatal():
            check(config, config.hydra)
            jobs = _expand(config)
            if config.hydra.job.name == "theory":
                _predict_sweep(config, jobs)
                sys.exit(0)
            self._folder = OPEN.enter_context(_open_sweep(config, jobs))
            print(f"Sweep of {len(jobs)} jobs in {self._folder.path}", flush=True)

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        with _fatal():
            from .report import show_report, write_report
            from .run import show_tensorboard

            path = self._folder.path
            jobs = fates(path)
            unfinished = [job for job in jobs if job.status != "done"]
            write_report([path], path)
            self._folder.update(finished=not unfinished)
            if (earlier := len(list(path.glob(f"*/{MANIFEST}"))) - len(jobs)) > 0:
                print(f"The report also holds {earlier} jobs of earlier sweeps into this folder.")
            print()
            show_report(path)
            show_tensorboard(path)
            for job in unfinished:
                print(f"{job.status}: {job.name}: {job.reason}", file=sys.stderr)
            if unfinished:
                raise UsageError(f"{len(unfinished)} of {len(jobs)} jobs did not finish")


def run_job(config: DictConfig, context: Any) -> None:
    """One job, wherever the launcher put it. A failure is recorded, and stops no other job."""
    records, number = out_of(config) / ".jobs", context.job.num
    plan = read_json(records / "plan.json")
    name = plan[number] if number < len(plan) else ",".join(context.overrides.task)
    try:
        from .run import run
        from .tables import tally

        outcome = run(Request.of(config, context), name, len(plan) <= MOST_JOBS_WITH_FIGURES)
        verdicts = tally([row for entry in outcome.entries for row in entry.curve.rows()])
        fate = Fate(name, "done", verdicts + " (stored)" * outcome.was_finished)
    except Exception as error:
        if (reason := explain(error)) is None:
            traceback.print_exc()
        fate = Fate(name, "failed", reason or f"{type(error).__name__}: {error}")
    write_json(records / f"{number}.json", fate._asdict())
    print(
        f"[{number + 1}/{len(plan)}] {name}: {fate.reason if fate.status == 'done' else 'failed'}",
        flush=True,
    )


def fates(sweep: Path) -> list[Fate]:
    records = sweep / ".jobs"
    plan = read_json(records / "plan.json") if (records / "plan.json").exists() else []
    return [
        Fate(**read_json(record))
        if (record := records / f"{number}.json").exists()
        else Fate(name, "pending")
        for number, name in enumerate(plan)
    ]


@contextlib.contextmanager
def _open_sweep(config: DictConfig, jobs: list[list[str]]) -> Iterator[Folder]:
    with claim(out_of(config), "sweep", {}, config.overwrite) as folder:
        folder.begin()
        records = folder.path / ".jobs"
        for old in records.glob("*.json"):
            old.unlink()
        counts = Counter(override for job in jobs for override in job)
        names = [",".join(o for o in job if counts[o] < len(jobs)) or "job" for job in jobs]
        write_json(records / "plan.json", names)
        folder.update(finished=False)
        try:
            yield folder
        except HydraException:  # a value of the wrong type, found before the first job
            if not any(folder.path.glob(f"*/{MANIFEST}")):
                discard(folder)
            raise


@contextlib.contextmanager
def _fatal() -> Iterator[None]:
    try:
        with exit_on_bad_input():
            yield
    except Exception:
        sys.exit(traceback.format_exc())


def _expand(config: DictConfig) -> list[list[str]]:
    """The overrides of every job, in the order in which Hydra's own sweeper will number them."""
    listed = [
        f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()
    ]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    overrides = parser.parse_overrides([*listed, *config.hydra.overrides.task])
    return BasicSweeper.split_arguments(overrides, None)[0]


def _predict_sweep(config: DictConfig, jobs: list[list[str]]) -> None:
    from .theory import write_theory

    name = config.hydra.job.config_name
    write_theory([Request.of(hydra.compose(name, job), config.hydra, job) for job in jobs])
