"""The processes of a sweep, which end when the command that launched them does."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
from omegaconf import read_write

_GPUS = "CUDA_VISIBLE_DEVICES"
_SUBMITITS_MINUTES, _YEAR_IN_MINUTES = 60, 525_600


def launcher_of(context: Any) -> str:
    """Such as BasicLauncher, JoblibLauncher, LocalLauncher or SlurmLauncher."""
    return str(context.launcher["_target_"]).rpartition(".")[2]


def count_on_this_machine(context: Any, jobs: int) -> int:
    if launcher_of(context) == "JoblibLauncher":
        import joblib

        return min(jobs, joblib.effective_n_jobs(context.launcher.n_jobs))
    return jobs if launcher_of(context) == "LocalLauncher" else 1


@dataclass(frozen=True)
class Parent:
    """The process that launches a sweep."""

    pid: int = field(default_factory=os.getpid)
    directory: str = field(default_factory=os.getcwd)
    gpus: str | None = field(default_factory=lambda: os.environ.get(_GPUS))


def follow_parent(context: Any, parent: Parent) -> None:
    """In a local worker. Otherwise it outlives a killed parent, and holds its job's folder."""
    launcher = launcher_of(context)
    if parent.pid == os.getpid() or launcher not in ("JoblibLauncher", "LocalLauncher"):
        return
    end_with(parent.pid)
    os.chdir(parent.directory)  # joblib reuses the workers of an earlier sweep, wherever that ran
    if launcher == "LocalLauncher" and not context.launcher.gpus_per_node:  # it hid all of them
        os.environ.pop(_GPUS, None)
        os.environ.update({} if parent.gpus is None else {_GPUS: parent.gpus})


@contextlib.contextmanager
def supervised(context: Any) -> Iterator[None]:
    """Submitit leaves its jobs running after Ctrl-C, and stops waiting at the first that fails."""
    if launcher_of(context) not in ("LocalLauncher", "SlurmLauncher"):
        yield
        return
    import submitit

    is_typed = any("timeout_min=" in override for override in context.overrides.hydra)
    is_default = context.launcher.timeout_min == _SUBMITITS_MINUTES and not is_typed
    if launcher_of(context) == "LocalLauncher" and is_default:  # nobody else waits for this machine
        with read_write(context):
            context.launcher.timeout_min = _YEAR_IN_MINUTES
    # A worker starts as `python -m`, which would prefer a user's own experiments.py to our package.
    safe_path = {} if Path(__file__).parents[2].samefile(".") else {"PYTHONSAFEPATH": "1"}
    jobs: list[Any] = []
    map_array = submitit.AutoExecutor.map_array

    def recording(*arguments: Any) -> Any:
        jobs.extend(submitted := map_array(*arguments))
        return submitted

    try:
        # Hydra's launcher keeps the jobs to itself.
        with (
            mock.patch.object(submitit.AutoExecutor, "map_array", recording),
            mock.patch.dict(os.environ, safe_path),
        ):
            yield
    except Exception:
        for job in jobs:
            job.wait()
        raise
    finally:
        for job in jobs:
            if not job.done():
                job.cancel(check=False)


@functools.cache
def end_with(parent: int) -> None:
    def wait_and_exit() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)  # every file is written whole, so any moment is safe

    threading.Thread(target=wait_and_exit, daemon=True).start()
