"""How a curve is computed: the user's options, and chunks of runs that fit the memory."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch

from .._base import checks, devices
from .._base.streams import PAGE_BYTES
from ..methods.base import Method
from ..results.info import COMPILED, EAGER

MAX_RUNS = 10**6
TRACED_LOADS = 4
_DTYPES = {"float32": torch.float32, "float64": torch.float64}
_ALLOCATOR_SLACK = 2  # freed memory is not returned at once
_USABLE_GPU_MEMORY = 0.8


@dataclass(frozen=True)
class RunContext:
    """All that concerns the simulation, and neither the problem nor the trainer."""

    runs: int
    seed: int
    save_weights: bool
    device: torch.device
    dtype: torch.dtype
    memory_gb: float
    workers: int  # processes that share the GPU's memory
    engine: str

    @classmethod
    def of(
        cls,
        runs: int = 1,
        seed: int = 0,
        save_weights: bool = False,
        device: torch.device | str = "cpu",
        dtype: torch.dtype | str = torch.float64,
        memory_gb: float = 2.0,
        workers: int = 1,
        engine: str = "auto",
    ) -> "RunContext":
        """Checked, from values as users write them."""
        checks.whole("runs", runs, 1, MAX_RUNS)
        checks.whole("seed", seed, 0, 2**63 - 1)
        checks.positive("memory_gb", memory_gb)
        checks.one_of("engine", engine, "auto", COMPILED, EAGER)
        if not (isinstance(dtype, torch.dtype) and dtype in _DTYPES.values()):
            checks.one_of("dtype", dtype, *_DTYPES)
            dtype = _DTYPES[str(dtype)]
        device = devices.resolve(device)
        return cls(runs, seed, save_weights, device, dtype, memory_gb, workers, engine)


class Plan(NamedTuple):
    runs_at_once: int
    threads: int


def plan(method: Method, options: RunContext) -> Plan:
    """Size the chunks to the memory budget, or refuse the job before it allocates anything."""
    problem, counts, runs = method.problem, method.counts, options.runs
    needs = method.needs()
    scoring = problem.scoring_bytes(counts, method.has_weights, method.keeps_examples)
    per_run = _ALLOCATOR_SLACK * (needs.bytes_per_run + scoring + 2 * PAGE_BYTES)
    stored = _stored_bytes(method, options)
    fitting = int((options.memory_gb * 1e9 - stored) // per_run)
    if fitting < 1:
        largest = problem.axis.where([counts[-1] / problem.n], problem.n)
        raise checks.SettingError(
            f"memory_gb={options.memory_gb:g} is too little: n={problem.n}, runs={runs} and up "
            f"to {largest} need {(per_run + stored) / 1e9:.3g} GB; raise it or lower those"
        )
    if options.device.type == "cuda":
        return Plan(min(runs, fitting, _runs_on_the_gpu(per_run, options)), 1)
    threads = min(torch.get_num_threads(), fitting, runs) if needs.threaded else 1
    most = min(needs.runs_at_once, fitting // threads)
    # Chunks of equal size, so that no thread waits for the last one.
    rounds = math.ceil(runs / (most * threads))
    return Plan(math.ceil(runs / (rounds * threads)), threads)


def _stored_bytes(method: Method, options: RunContext) -> int:
    """Of all runs' results, twice: as the chunks and as the joined curve."""
    loads = len(method.counts)
    per_run = 8 * (method.problem.most_metrics * loads + TRACED_LOADS * method.trace_size)
    if options.save_weights:
        per_run += options.dtype.itemsize * (loads + 1) * method.problem.weight_size
    return 2 * options.runs * per_run


def _runs_on_the_gpu(per_run: int, options: RunContext) -> int:
    device, workers = options.device, options.workers
    free, total = torch.cuda.mem_get_info(device)
    # What PyTorch keeps cached from an earlier job is free to this one.
    free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    share = _USABLE_GPU_MEMORY * min(free, total / workers)
    if share < per_run:
        shared = f" for each of {workers} workers" if workers > 1 else ""
        raise checks.SettingError(
            f"device={device} has {share / 1e9:.3g} GB to spare{shared}, and one run "
            f'needs {per_run / 1e9:.3g} GB: lower n or the loads, or use device="cpu"'
        )
    return int(share // per_run)
