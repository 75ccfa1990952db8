"""How a long loop says how far it is, without being handed a callback."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Advance = Callable[[float], object]  # is told how much more is done; it may raise, to stop the work
_Item = TypeVar("_Item")


@dataclass
class _Meter:
    advance: Advance
    start: float = 0.0  # of the stretch of all work that the innermost loop stands for
    width: float = 1.0
    reached: float = 0.0


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


def report(share: float) -> None:
    """So much of the present loop is done."""
    if meter := _meter.get():
        step = max(meter.start + meter.width * min(share, 1) - meter.reached, 0)
        meter.reached += step
        meter.advance(step)


def counted(items: Collection[_Item], weights: Iterable[float] = ()) -> Iterator[_Item]:
    """The items of a loop, by default of equal weight. A loop within reports on one item."""
    meter = _meter.get() or _Meter(lambda step: None)
    start, width = meter.start, meter.width
    ends = list(itertools.accumulate(weights or [1] * len(items), initial=0))
    for item, before, after in zip(items, ends, ends[1:], strict=False):
        meter.start = start + width * before / ends[-1]
        meter.width = width * (after - before) / ends[-1]
        yield item
        meter.start, meter.width = start, width
        report(after / ends[-1])


@contextlib.contextmanager
def heard_by(advance: Advance) -> Iterator[None]:
    """For the reports of this thread, which add up to at most 1."""
    token = _meter.set(_Meter(advance))
    try:
        yield
    finally:
        _meter.reset(token)
