"""Progress on standard error: a bar where a person watches, and now and then a line in a log."""

import contextlib
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from .._base import checks
from .._base.progress import Advance

_LOOK = "{desc}: {percentage:.0f}% |{bar:24}| {elapsed} so far, {remaining} to go"
_SECONDS_BEFORE_A_BAR, _SECONDS_BETWEEN_LINES = 1, 30


class _Lines(tqdm):
    _lock = threading.RLock()  # tqdm's own is shared between processes, and outlives a killed one

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            sys.stderr.write(f"{self}\n")


@contextlib.contextmanager
def bar(
    label: str, wanted: bool | str, total: float = 1, done: float = 0, is_alone: bool = True
) -> Iterator[Advance]:
    """With "auto", short work shows nothing. Processes that are not alone would share one line."""
    if not (isinstance(wanted, bool) or checks.is_word(wanted, "auto")):
        checks.refuse("progress", wanted, 'True, False or "auto"')
    if not wanted or sys.stderr is None:
        yield lambda step: None
        return
    context: dict[str, Any] = {"desc": label, "bar_format": _LOOK, "leave": False, "miniters": 0}
    context |= {"total": total + 1e-6, "initial": done, "smoothing": 0}  # a sum of shares rounds
    if is_alone and (wanted is True or sys.stderr.isatty() or "ipykernel" in sys.modules):
        with warnings.catch_warnings(action="ignore"):  # of a notebook without widgets
            from tqdm import auto
        shown: Any = auto.tqdm(delay=0 if wanted is True else _SECONDS_BEFORE_A_BAR, **context)
    else:
        shown = _Lines(delay=_SECONDS_BETWEEN_LINES, mininterval=_SECONDS_BETWEEN_LINES, **context)
    with shown:
        yield shown.update
