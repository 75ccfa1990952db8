"""The values of some runs, as a dict of arrays. Chunks join along their first axis, the run.

metric/NAME            [runs, loads]
converged              [runs, loads]
trace/AXIS/NAME        [traced runs, traced loads, points]
weight/student         [runs, loads, N], with save_weights; a table or committee [runs, loads, K, N]
weight/bias            [runs, loads, K], likewise, for a table
weight/fill            [runs, loads, N], likewise, for a table: what stands in for its gaps
first/ROLE             [1, loads, ...]: without save_weights, a table keeps those of its first run
weight/output          [runs, loads, K], likewise, for a committee
weight/teacher         [runs, N], with save_weights; for a committee [runs, M, N]
axis/AXIS              [points], the same in every chunk that has it
"""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import numpy as np
import torch

from .._base import Array

Chunk = dict[str, Array]
Check = Callable[[], None]  # raises once the chunk is no longer wanted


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


def in_threads(
    simulate: Callable[[range, Check], Chunk], parts: Iterable[range], threads: int
) -> Generator[tuple[range, Chunk], None, None]:
    """Each chunk as soon as it is finished. Closing the generator stops the others.

    Chunks run side by side, since LAPACK gains little from a second core on small matrices.
    """
    cancelled = threading.Event()

    def check() -> None:
        if cancelled.is_set():
            raise InterruptedError

    threads_before, queue = torch.get_num_threads(), iter(parts)
    running: dict[Future[Chunk], range] = {}
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        while True:
            while len(running) <= threads and (run_ids := next(queue, None)):
                running[pool.submit(simulate, run_ids, check)] = run_ids
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads_before)


def join(chunks: list[Chunk]) -> Chunk:
    """Chunks in the order of their runs, as one."""
    joined = {}
    for key in dict.fromkeys(key for chunk in chunks for key in chunk):
        parts = [chunk[key] for chunk in chunks if key in chunk]
        joined[key] = parts[0] if key.startswith("axis/") else np.concatenate(parts)
    return joined
