"""Progress on standard error: a bar in a terminal, and now and then a plain line in a log."""

import contextlib
import sys
import time
from typing import Self

from perceptron_torch.views.progress import progress_bar

_SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, label: str, total: int, done: int) -> None:
        self._label, self._total, self._done = f"simulating {label}".strip(), total, done
        self._has_logged, self._last_line = False, time.monotonic()
        self._open = contextlib.ExitStack()

    def update(self, count: int) -> None:
        self._done += count
        self._bar.update(count)

    def log(self, at_once: bool) -> None:
        """Call once work has been saved, so that no line comes before a refusal."""
        is_due = time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES
        if self._bar.disable and (is_due or (at_once and not self._has_logged)):
            print(f"{self._label}: {self._done / self._total:.0%}", file=sys.stderr)
            self._has_logged, self._last_line = True, time.monotonic()

    def __enter__(self) -> Self:
        bar = progress_bar(sys.stderr.isatty(), self._total, self._done, self._label)
        self._bar = self._open.enter_context(bar)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()
