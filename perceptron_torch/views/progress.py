"""A progress bar, where a person is watching."""

import contextlib
import importlib
import io
import sys
import threading
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from .. import _checks

_LOOK = "{desc} {percentage:3.0f}% |{bar:24}| {elapsed} so far, {remaining} to go"
_PATIENCE = 1.0  # seconds before a bar appears of its own accord, and between its ticks


@contextlib.contextmanager
def progress_bar(
    wanted: bool | str, total: int, done: int = 0, label: str = "simulating"
) -> Iterator["tqdm[Any]"]:
    """With "auto", only in a terminal or a notebook, and only for work that takes a while."""
    if not (isinstance(wanted, bool) or _checks.is_word(wanted, "auto")):
        _checks.refuse("progress", wanted, 'True, False or "auto"')
    is_watched = _is_notebook() or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if wanted == "auto" else wanted):
        yield tqdm(disable=True)
        return
    bar = tqdm(
        desc=label,
        total=total,
        initial=done,
        file=_NotebookLine() if _is_notebook() else sys.stderr,
        bar_format=_LOOK,
        leave=False,
        delay=_PATIENCE if wanted == "auto" else 0,
        miniters=0,
        smoothing=0,
    )
    has_ended = threading.Event()

    def tick() -> None:
        """One load can take minutes, and the clock shows that the work goes on."""
        while not has_ended.wait(_PATIENCE):
            bar.update(0)

    clock = threading.Thread(target=tick, daemon=True)
    with bar:
        clock.start()
        try:
            yield bar
        finally:
            has_ended.set()
            clock.join()


class _NotebookLine(io.StringIO):
    """One line of a cell's output, which each write replaces. It needs no widgets."""

    encoding = "utf-8"
    _handle: Any = None

    def write(self, text: str) -> int:
        line = {"text/plain": text.strip()}
        if self._handle:
            self._handle.update(line, raw=True)
        elif text.strip():
            display = importlib.import_module("IPython.display").display
            self._handle = display(line, raw=True, display_id=True)
        return len(text)


def _is_notebook() -> bool:
    """A notebook's kernel has imported IPython; nothing else needs to."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
