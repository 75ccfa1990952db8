"""How long one chunk of runs has taken, and how long it will take. Doubt shortens the estimate."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._base.progress import Span


class Position(NamedTuple):
    """How far a chunk is. Later positions compare as larger."""

    share_of_curve: float
    loads: int
    share_of_load: float


class _Loop:
    """The reports of one loop, as (seconds, share)."""

    def __init__(self, began: float) -> None:
        self._first = self._last = began, 0.0

    @property
    def share(self) -> float:
        return self._last[1]

    def add(self, seconds: float, share: float) -> None:
        if share < self.share:  # another loop follows the last
            self._first = seconds, share
        elif not self._first[1] and self.share < share:  # its preparation is not repeated
            self._first = self._last
        self._last = seconds, share

    def end(self) -> float:
        """When it will end, at its pace so far."""
        (began, first), (seconds, share) = self._first, self._last
        pace = (seconds - began) / (share - first) if share > first else 0
        return seconds + (1 - share) * pace


class Stopwatch:
    """It hears the reports of `_pace`, and the end of each load. After the last comes scoring.

    The first `start_up` seconds do not count unless the chunk has made progress in them: they may
    go to imports or to a compiler.
    """

    def __init__(
        self, runs: int, counts: Sequence[int], start_up: float, on_progress: Callable[[], None]
    ) -> None:
        self.runs, self._counts, self._on_progress = runs, counts, on_progress
        self._zero = time.monotonic() + start_up
        self._paused_at: float | None = None
        self._first_progress: float | None = None
        self._load_ends = [0.0]
        self._load, self._curve = _Loop(0), _Loop(0)
        self._is_one_loop = False

    @property
    def seconds(self) -> float:
        now = time.monotonic() if self._paused_at is None else self._paused_at
        return max(now - self._zero, 0)

    @property
    def seconds_under_way(self) -> float:
        """Since the first progress."""
        return 0 if self._first_progress is None else self.seconds - self._first_progress

    @property
    def position(self) -> Position:
        return Position(self._curve.share, len(self._load_ends) - 1, self._load.share)

    @property
    def share(self) -> float:
        """Of the chunk's work, where a load counts for as much as it has examples."""
        if self._is_one_loop:
            return self._curve.share
        loads = len(self._load_ends) - 1
        current = self._load.share * sum(self._counts[loads : loads + 1])
        return (sum(self._counts[:loads]) + current) / sum(self._counts)

    def hear(self, share: float, of: Span) -> None:
        if of == "once":
            if self._paused_at is not None:
                self._zero += time.monotonic() - self._paused_at
            self._paused_at = None if share else time.monotonic()
            return
        self._is_one_loop |= of == "curve"
        if share:
            self._note_progress()
        (self._curve if of == "curve" else self._load).add(self.seconds, min(share, 1))
        self._on_progress()

    def end_load(self) -> None:
        self._note_progress()
        self._load = _Loop(self.seconds)
        self._load_ends = [*self._load_ends, self.seconds]  # a new list: another thread may read
        self._on_progress()

    def expected(self) -> float:
        """The seconds of the whole chunk."""
        ends, end_of_load = self._load_ends, max(self.seconds, self._load.end())
        if len(ends) > len(self._counts):
            return end_of_load
        if self._is_one_loop:
            return max(end_of_load, self._curve.end())
        *finished, current = [b - a for a, b in zip(ends, [*ends[1:], end_of_load], strict=True)]
        # The first load also draws the examples.
        known = list(zip(self._counts, finished, strict=False))[1:]
        known = known or [(self._counts[len(finished)], current)]
        usual, *later = _extrapolated(known, self._counts[len(finished) :])
        return ends[-1] + max(current, usual) + sum(later)

    def _note_progress(self) -> None:
        if self._first_progress is None:
            self._zero = min(self._zero, time.monotonic())
            self._first_progress = self.seconds


def _extrapolated(known: list[tuple[int, float]], counts: Sequence[int]) -> list[float]:
    """The seconds of loads with these counts P, from pairs (P, seconds) of smaller ones.

    They grow as Pᵏ, with k from 0 to 1. Medians keep one slow load from standing for all.
    """

    def middle(pairs: list[tuple[int, float]]) -> tuple[float, float]:
        sizes, seconds = zip(*pairs, strict=True)
        return statistics.median_low(sizes), statistics.median_low(seconds)

    half, power = len(known) // 2, 0.0
    count, seconds = middle(known[half:])
    if half > 1:
        early_count, early_seconds = middle(known[:half])
        if seconds > early_seconds > 0:
            power = min(math.log(seconds / early_seconds) / math.log(count / early_count), 1)
    return [seconds * (later / count) ** power for later in counts]
