"""Every run's own values along a curve, simulated a chunk of runs at a time.

A chunk is a dict of arrays, and chunks join along their first axis, the run:

    metric/NAME            [runs, loads]
    converged              [runs, loads]
    trace/AXIS/NAME        [traced runs, traced loads, points]
    weight/student         [runs, loads, N], with save_weights
    weight/teacher         [runs, N], with save_weights
    axis/AXIS              [points], the same in every chunk that has it
"""

import contextlib
import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import _checks
from ._quadrature import Array
from ._source import PAGE_BYTES, Purpose, Source
from .metrics import Geometry
from .perceptron import field_of
from .setting import Setting
from .trainers.base import TRACED_LOADS, Snapshot, Trace

Chunk = dict[str, Array]
Progress = Callable[[int], object]  # told of each further (run, load) that is done

MAX_RUNS = 10**6
_ALLOCATOR_SLACK = 2  # freed memory is not returned at once
_USABLE_GPU_MEMORY = 0.8
_TEST_BLOCK = 256
_LOADS_AT_ONCE = 16


class Plan(NamedTuple):
    runs_at_once: int
    threads: int


def plan(
    setting: Setting, counts: list[int], runs: int, memory_gb: float, workers: int = 1
) -> Plan:
    """Size the chunks to the memory budget, or refuse the job before it allocates anything.

    A GPU's memory is shared out among the `workers` that use it at the same time.
    """
    _checks.whole("runs", runs, 1, MAX_RUNS)
    _checks.positive("memory_gb", memory_gb)
    n, loads, trainer = setting.n, len(counts), setting.trainer
    needs = trainer._needs(setting, counts)
    scoring = 8 * (5 * loads * n + 64 * loads) if not trainer._is_weightless else 512 * loads
    scoring += 8 * 4 * counts[-1] * min(loads, _LOADS_AT_ONCE + 2) * trainer._keeps_examples
    scoring += 8 * 4 * _TEST_BLOCK * (n + loads) * bool(setting.test_examples)
    per_run = _ALLOCATOR_SLACK * (needs.bytes_per_run + scoring + 2 * PAGE_BYTES)
    # Twice, as the chunks and as the joined curve.
    stored = 8 * (12 * loads + TRACED_LOADS * trainer._trace_size(setting))
    stored = 2 * runs * (stored + setting.save_weights * setting.dtype.itemsize * (loads + 1) * n)
    fitting = int((memory_gb * 1e9 - stored) // per_run)
    if fitting < 1:
        raise _checks.SettingError(
            f"memory_gb={memory_gb:g} is too little: n={n}, runs={runs} and α up to "
            f"{counts[-1] / n:g} need {(per_run + stored) / 1e9:.3g} GB; raise it or lower those"
        )
    if setting.device.type == "cuda":
        free, total = torch.cuda.mem_get_info(setting.device)
        # What PyTorch keeps cached from an earlier job is free to this one.
        free += torch.cuda.memory_reserved(setting.device)
        free -= torch.cuda.memory_allocated(setting.device)
        share = _USABLE_GPU_MEMORY * min(free, total / workers)
        if share < per_run:
            shared = f" for each of {workers} workers" if workers > 1 else ""
            raise _checks.SettingError(
                f"device={setting.device} has {share / 1e9:.3g} GB to spare{shared}, and one run "
                f'needs {per_run / 1e9:.3g} GB: lower n or the loads, or use device="cpu"'
            )
        return Plan(min(runs, fitting, int(share // per_run)), 1)
    threads = min(torch.get_num_threads(), fitting, runs) if needs.threaded else 1
    largest = min(needs.runs_at_once, fitting // threads)
    rounds = -(-runs // (largest * threads))
    return Plan(-(-runs // (rounds * threads)), threads)


def simulate_all(
    setting: Setting, counts: list[int], missing: Iterable[range], how: Plan, progress: Progress
) -> Generator[tuple[range, Chunk], None, None]:
    """The chunks of the `missing` runs, each as soon as it is finished."""
    parts = [
        span[start : start + how.runs_at_once]
        for span in missing
        for start in range(0, len(span), how.runs_at_once)
    ]
    if how.threads == 1:
        for part in parts:
            with _own_randomness(setting, part):
                chunk = simulate(setting, counts, part, progress)
            yield part, chunk
        return

    cancelled = threading.Event()

    def checked_progress(done: int) -> None:
        if cancelled.is_set():
            raise InterruptedError
        progress(done)

    # LAPACK gains little from a second core on small matrices, so each core takes its own chunk.
    threads_before, queue = torch.get_num_threads(), iter(parts)
    running: dict[Future[Chunk], range] = {}
    pool = ThreadPoolExecutor(how.threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        while True:
            while len(running) <= how.threads and (ids := next(queue, None)):
                running[pool.submit(simulate, setting, counts, ids, checked_progress)] = ids
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads_before)


def simulate(setting: Setting, counts: list[int], run_ids: range, progress: Progress) -> Chunk:
    # A caller's autocast would round the fields to 16 bits.
    with _naming_memory(setting), torch.autocast(setting.device.type, enabled=False):
        source, snapshots = Source(setting, run_ids), []
        for snapshot in setting.trainer._path(source, counts):
            snapshots.append(snapshot)
            progress(len(run_ids))
        with torch.no_grad():
            return _score(source, counts, snapshots) | _score_traces(setting, snapshots)


@contextlib.contextmanager
def _naming_memory(setting: Setting) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        is_full = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not (is_full or re.search("out of memory|can't allocate memory", str(error))):
            raise
        raise _checks.SettingError(
            f"device={setting.device} ran out of memory: lower memory_gb, so that fewer runs are "
            "simulated at once, or end the other programs that use it"
        ) from error


def gather(chunks: Iterable[tuple[range, Chunk]], runs: int) -> Chunk:
    """Chunks in any order, as one. Each is let go at once, or it would fragment the heap."""
    whole: Chunk = {}
    filled: dict[str, int] = {}
    for run_ids, chunk in chunks:
        for key, values in chunk.items():
            if key.startswith("axis/"):
                whole[key] = values
                continue
            if key not in whole:
                whole[key] = np.empty((runs, *values.shape[1:]), values.dtype)
            end = run_ids.start + len(values)
            whole[key][run_ids.start : end] = values
            filled[key] = max(filled.get(key, 0), end)
    return {key: values[: filled.get(key)] for key, values in whole.items()}


def join(chunks: list[Chunk]) -> Chunk:
    """Chunks in the order of their runs, as one."""
    joined = {}
    for key in dict.fromkeys(key for chunk in chunks for key in chunk):
        parts = [chunk[key] for chunk in chunks if key in chunk]
        joined[key] = parts[0] if key.startswith("axis/") else np.concatenate(parts)
    return joined


@contextlib.contextmanager
def _own_randomness(setting: Setting, run_ids: range) -> Iterator[None]:
    """A user's code may draw from torch's global generator: seed it, and put it back after."""
    devices = [setting.device] if setting.device.type == "cuda" else []
    seed = int(
        np.random.default_rng([Purpose.TRAINER, run_ids.start, setting.seed]).integers(2**32)
    )
    with torch.random.fork_rng(devices):
        torch.default_generator.manual_seed(seed)
        for device in devices:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def _score(source: Source, counts: list[int], snapshots: list[Snapshot]) -> Chunk:
    setting, runs = source.setting, len(source.run_ids)
    students, chunk = [snapshot.student for snapshot in snapshots], {}
    measured: dict[str, Tensor] = {}
    if setting.trainer._is_weightless:
        geometry = Geometry(*(torch.stack(part, 1) for part in zip(*students, strict=True)))
    else:
        weights = torch.stack(students, 1).to(setting.dtype)  # type: ignore[arg-type]
        if not weights.isfinite().all():
            raise _checks.SettingError(
                f"trainer={setting.trainer} gave weights that are infinite or NaN: check that it "
                "suits this teacher and student"
            )
        geometry = source.measure(weights)
        if setting.trainer._keeps_examples and "learning_error" not in snapshots[0].metrics:
            measured["learning_error"] = _learning_errors(source, counts, weights)
        if setting.test_examples:
            measured["test_error"] = _test_errors(source, weights)
        if setting.save_weights:
            chunk["weight/student"] = _numpy(weights)
            chunk["weight/teacher"] = _numpy(source.teacher_weight)

    def by_load(values: list[Tensor | float]) -> Array:
        return np.stack([np.broadcast_to(_numpy(value), runs) for value in values], 1).astype(float)

    metrics = setting._metrics(*map(_numpy, geometry))
    metrics |= {name: _numpy(values) for name, values in measured.items()}
    metrics |= {
        name: by_load([s.metrics[name] for s in snapshots]) for name in snapshots[0].metrics
    }
    chunk["converged"] = by_load([1 if s.converged is None else s.converged for s in snapshots]) > 0
    return {f"metric/{name}": values for name, values in metrics.items()} | chunk


def _learning_errors(source: Source, counts: list[int], weights: Tensor) -> Tensor:
    inputs, answers = source.examples(counts[-1])
    inputs, errors = inputs.double(), []
    for start in range(0, len(counts), _LOADS_AT_ONCE):
        group = counts[start : start + _LOADS_AT_ONCE]
        sizes, most = inputs.new_tensor(group), group[-1]
        outputs = _outputs(source, weights[:, start : start + _LOADS_AT_ONCE], inputs[:, :most])
        in_set = torch.arange(most, device=sizes.device) < sizes.unsqueeze(1)
        squares = (outputs - answers.targets[:, None, :most]).square_()
        errors.append(squares.masked_fill_(~in_set, 0).sum(-1) / (2 * sizes))
    return torch.cat(errors, 1)


def _test_errors(source: Source, weights: Tensor) -> Tensor:
    total, count = (
        weights.new_zeros(weights.shape[:2], dtype=torch.float64),
        source.setting.test_examples,
    )
    for start in range(0, count, _TEST_BLOCK):
        inputs = source.draw(min(_TEST_BLOCK, count - start), Purpose.TEST).double()
        clean = source.teacher(field_of(source.teacher_weight.double(), inputs))
        total += (_outputs(source, weights, inputs) - clean.unsqueeze(1)).square_().sum(-1)
    return total / (2 * count)


def _outputs(source: Source, weights: Tensor, inputs: Tensor) -> Tensor:
    """[runs, loads, P] for weights [runs, loads, N] and inputs [runs, P, N]."""
    return source.student((weights.double() / source.setting.n**0.5) @ inputs.mT)


def _score_traces(setting: Setting, snapshots: list[Snapshot]) -> Chunk:
    traces = [snapshot.trace for snapshot in snapshots if snapshot.trace is not None]
    if not traces:
        return {}

    def values_of(trace: Trace) -> dict[str, Array]:
        values = {name: _numpy(value) for name, value in trace.metrics.items()}
        if trace.geometry is not None:
            # Runs that have stopped repeat their last point, which needs integrating only once.
            points = _numpy(trace.geometry.R) + 1j * _numpy(trace.geometry.D)
            distinct, where = np.unique(points, return_inverse=True)
            errors = setting._metrics(distinct.real, distinct.imag)
            values |= {name: error[where] for name, error in errors.items() if "error" in name}
        return values

    axis, values = traces[0].axis, [values_of(trace) for trace in traces]
    chunk = {f"trace/{axis}/{name}": np.stack([v[name] for v in values], 1) for name in values[0]}
    return chunk | {f"axis/{axis}": _numpy(traces[0].x)}


def _numpy(values: Tensor | float) -> Array:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)
