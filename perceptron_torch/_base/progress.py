"""How a long loop tells the driver how far it is, without being handed a callback.

The time that is left is extrapolated from the reports, so a loop that cannot know its length
should overstate its share. A report raises where the chunk is to be given up.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import Literal, TypeVar

Span = Literal["load", "curve", "once"]
Listener = Callable[[float, Span], None]
_Item = TypeVar("_Item")

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(share: float, of: Span) -> None:
    """So much of the work on the current load, or on the whole curve, is done for this chunk."""
    if listener := _listener.get():
        listener(share, of)


def counted(items: Collection[_Item], of: Span = "load") -> Iterator[_Item]:
    """The items of a loop, each of which is an equal share of the work."""
    report(0, of)
    for done, item in enumerate(items, 1):
        yield item
        report(done / len(items), of)


@contextlib.contextmanager
def part_of_load(index: int = 0, parts: int = 1) -> Iterator[None]:
    """What the loops within take for all their work is only one part of the current load."""
    listener = _listener.get()

    def scaled(share: float, of: Span) -> None:
        if listener and of == "once":
            listener(share, of)
        elif listener:
            listener((index + share) / parts, "load")

    with heard_by(scaled):
        yield
    report((index + 1) / parts, "load")


@contextlib.contextmanager
def once() -> Iterator[None]:
    """Work that other loads and chunks do not repeat, so that its time says nothing of theirs."""
    report(0, "once")
    with heard_by(lambda share, of: None):
        yield
    report(1, "once")


@contextlib.contextmanager
def heard_by(listener: Listener) -> Iterator[None]:
    """For the reports of this thread."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
