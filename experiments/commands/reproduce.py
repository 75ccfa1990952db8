"""The `reproduce` command: its arguments, and the worker that starts before any import."""

import contextlib
import importlib
import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from unittest import mock

from ..config import workers
from ..errors import UsageError
from ..request import Command
from ..start_up import importing
from .presets import request_of

_KEYS = "out overwrite replace_before seed runs device engine dtype memory_gb"
_MEMORY_FOR_TWO = 2.0  # GB


def reproduce(overrides: list[str]) -> None:
    for override in overrides:
        if override.partition("=")[0] not in _KEYS.split():
            keys = _KEYS.replace(" ", "=, ")
            raise UsageError(f"reproduce does not take {override}: use one of {keys}=")
    # One preset shows whether the overrides are sound. Its runs are recorded as the folder's.
    sample = request_of("kc_fig2", Command("reproduce", overrides))
    if sample.engine not in ("auto", "eager"):
        raise UsageError(
            f"engine={sample.engine} is not allowed: use auto or eager, "
            "since only some of the papers' trainers have a compiled loop"
        )
    cores = usable_cores()
    is_shared = cores > 1 and sample.memory_gb >= _MEMORY_FOR_TWO
    with second_process(cores // 2) if is_shared else contextlib.nullcontext() as pool:
        with importing():
            from .papers import write_reproduction

        write_reproduction(sample, pool)


def usable_cores() -> int:
    """Those that this process may run on, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores or 1, int(limit)) if limit.isdecimal() and int(limit) else cores or 1


@contextlib.contextmanager
def second_process(threads: int) -> Iterator[Executor]:
    context = multiprocessing.get_context("spawn")  # torch's threads do not survive a fork
    others = set(multiprocessing.active_children())
    # Both processes read these on importing torch and NumPy, whose idle threads keep a core busy.
    shares = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    pool = ProcessPoolExecutor(1, context, _start_worker, (os.getpid(),))
    with mock.patch.dict(os.environ, shares), pool:
        try:
            pool.submit(int)  # which starts the worker
            yield pool
        except BrokenExecutor:
            raise UsageError("a worker was killed: if memory ran out, add memory_gb=1") from None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # every file is written whole, so any moment is safe
                worker.join()


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    workers.end_with(parent)
    with importing():
        importlib.import_module(f"{__package__}.papers")
