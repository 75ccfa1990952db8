"""How long a job will still take, from the stopwatches of its chunks."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence

from .._base import progress
from .stopwatch import Stopwatch

# Seconds that may pass before the first progress: for imports, or for numba on a slow machine.
_START_UP, _COMPILING = 5.0, 40.0


class Forecast:
    """For `runs` that are still to do, in so many `threads`. Any thread may ask it."""

    def __init__(
        self, runs: int, counts: Sequence[int] = (1,), threads: int = 1, may_compile: bool = False
    ) -> None:
        self.on_progress: Callable[[], None] = lambda: None
        self._runs = self.runs_left = runs
        self._counts, self._threads = counts, threads
        self._start_up = _COMPILING if may_compile else _START_UP
        self.is_compiling = may_compile  # or loading what was compiled, until the first progress
        self._lock = threading.Lock()
        self._running: list[Stopwatch] = []
        self._first_pace = 0.0  # seconds a run, of a chunk that was the first or was given up
        self._timed_seconds, self._timed_runs = 0.0, 0  # of the chunks after the first
        self._has_finished_one = False

    @contextlib.contextmanager
    def timing(
        self, runs: int, review: Callable[[Stopwatch], None] = lambda watch: None
    ) -> Iterator[Stopwatch]:
        """Of one chunk, in this thread. `review` is called whenever that makes progress."""

        def on_progress() -> None:
            self.is_compiling &= not watch.share
            self.on_progress()
            review(watch)

        is_first = not self._has_finished_one
        watch = Stopwatch(runs, self._counts, self._start_up if is_first else 0, on_progress)
        with self._lock:
            self._running.append(watch)
        try:
            with progress.heard_by(watch.hear):
                yield watch
            with self._lock:
                self.runs_left -= runs
                self._has_finished_one = True
                if not is_first:
                    self._timed_seconds += watch.seconds
                    self._timed_runs += runs
        finally:
            with self._lock:
                self._running.remove(watch)
                if is_first:
                    self._first_pace = watch.expected() / runs

    def share_done(self) -> float:
        with self._lock:
            under_way = sum(watch.runs * watch.share for watch in self._running)
            return 1 - (self.runs_left - under_way) / self._runs

    def seconds_for(self, watch: Stopwatch) -> float:
        """Of that whole chunk. A finished one knows more of the later loads than it does itself."""
        if self._timed_runs:
            return max(watch.seconds, watch.runs * self._timed_seconds / self._timed_runs)
        if self._has_finished_one and self._first_pace:
            return max(watch.seconds, watch.runs * self._first_pace)
        return max(watch.expected(), watch.runs * self._first_pace)

    def seconds_left(self) -> float:
        with self._lock:
            chunks = [(watch, self.seconds_for(watch)) for watch in self._running]
            pace = max((whole / watch.runs for watch, whole in chunks), default=self._first_pace)
            if self._timed_runs:
                pace = self._timed_seconds / self._timed_runs
            waiting = max(self.runs_left - sum(watch.runs for watch, _ in chunks), 0)
            under_way = sum(max(whole - watch.seconds, 0) for watch, whole in chunks)
            return (under_way + waiting * pace) / self._threads
