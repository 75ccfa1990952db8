"""A progress bar, where a person is watching, and a notice that a wait will be long."""

import contextlib
import importlib
import io
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from tqdm import tqdm

from ..._base import checks

_LOOK = "{desc} {percentage:4.1f}% |{bar:24}| {elapsed} so far{postfix}"
_PATIENCE = 1.0  # seconds before a bar appears of its own accord, and between its ticks
_LONG = 60.0  # seconds
_STEADY = 2.0  # seconds for which a long forecast must hold


class Work(Protocol):
    on_progress: Callable[[], None]
    is_compiling: bool

    def share_done(self) -> float: ...

    def seconds_left(self) -> float: ...


class Wait:
    """One wait of a user, for a curve or for several. It is announced once, if it will be long."""

    def __init__(self, name: str = "") -> None:
        self.name, self.is_announced = name, False
        self._began = self._seemed_short_at = time.monotonic()
        self._modules = len(sys.modules)

    def to_announce(self, seconds_left: float) -> float | None:
        """Its whole length in seconds, if that is news."""
        now, modules = time.monotonic(), len(sys.modules)
        in_all = now - self._began + seconds_left
        # The time of an import would be taken for that of every load.
        if in_all <= _LONG or modules != self._modules:
            self._seemed_short_at, self._modules = now, modules
        is_news = not self.is_announced and now - self._seemed_short_at >= _STEADY
        self.is_announced |= is_news
        return in_all if is_news else None


class Display:
    """Of `work` that completes a job, of which a `share` is stored. `advice` would shorten it.

    The `wait` goes on for so many `repeats` of this work, as for the later curves of a figure.
    """

    def __init__(
        self,
        work: Work,
        label: str,
        advice: str,
        share: float = 0.0,
        wait: Wait | None = None,
        repeats: float = 0.0,
    ) -> None:
        self.label, self.share, self.wait = label, share, wait or Wait()
        self._work, self._advice, self._repeats = work, advice, repeats
        self._stored_share = share
        self._bar: tqdm[Any] | None = None
        self.began = self._ticked_at = time.monotonic()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def shown(self, wanted: bool | str, at_once: bool = True) -> Iterator[None]:
        """With "auto", a log gets only the notice, and short work no bar."""
        if not (isinstance(wanted, bool) or checks.is_word(wanted, "auto")):
            checks.refuse("progress", wanted, 'True, False or "auto"')
        if not wanted or sys.stderr is None:
            yield
            return
        if wanted == "auto" and not (_is_notebook() or sys.stderr.isatty()):
            with self.ticking():
                yield
            return
        self._bar = tqdm(
            desc=self.label,
            total=1,
            initial=self.share,
            file=_NotebookLine() if _is_notebook() else sys.stderr,
            bar_format=_LOOK,
            leave=False,
            delay=0 if at_once and wanted is True else _PATIENCE,
            miniters=0,
        )
        with self._bar, self.ticking():
            yield

    @contextlib.contextmanager
    def ticking(self) -> Iterator[None]:
        """At each report, and by the clock, since one silent load can take minutes."""
        has_ended = threading.Event()

        def keep_ticking() -> None:
            while not has_ended.wait(_PATIENCE):
                self._tick()

        self._work.on_progress = self._tick
        clock = threading.Thread(target=keep_ticking, daemon=True)
        clock.start()
        try:
            yield
        finally:
            has_ended.set()
            clock.join()

    def advance(self) -> None:
        """Never back, although a chunk may be begun again. The last percent is for scoring."""
        share = self._stored_share + (1 - self._stored_share) * self._work.share_done()
        self.share = max(self.share, min(share, 0.99))

    def draw(self, to_go: str) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(to_go, refresh=False)
            self._bar.update(self.share - self._bar.n)

    def say(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        sys.stderr.write(f"{line}\n")  # in one piece, beside the lines of other processes

    def _tick(self) -> None:
        with self._lock:
            now = time.monotonic()
            if now - self._ticked_at < _PATIENCE / 5:
                return
            self._ticked_at, left = now, self._work.seconds_left()
            self.advance()
            later = self._repeats * (now - self.began + left)
            if in_all := self.wait.to_announce(left + later):
                others = ", with the figure's other curves" if later else ""
                self.say(
                    f"{self.label} will take {_roughly(in_all)} or more{others}. "
                    f"To shorten it, {self._advice}."
                )
            if self._work.is_compiling and now - self.began >= _PATIENCE:
                self.draw("compiling its loop")
            else:
                self.draw(f"about {_roughly(left)} to go" if left else "")


def _roughly(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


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
