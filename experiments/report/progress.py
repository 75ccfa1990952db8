"""Progress on standard error: a bar in a terminal, and now and then a plain line in a log."""

import sys
import time
from contextlib import AbstractContextManager

from perceptron_torch.internal import Display

_SECONDS_BETWEEN_LINES = 10


class Progress(Display):
    _has_lines = False
    _logged_at: float | None = None

    def watched(self, is_alone: bool, at_once: bool = True) -> AbstractContextManager[None]:
        """The bars of several processes would share one line."""
        self._has_lines = not (is_alone and sys.stderr.isatty())
        return self.ticking() if self._has_lines else self.shown(True, at_once)

    def saved(self, share: float, at_once: bool) -> None:
        """Only now does a short job log, so that no line comes before a refusal."""
        self.share = max(self.share, share)
        if self._has_lines and not self.wait.is_announced:
            self._log("", at_once)

    def draw(self, to_go: str) -> None:
        super().draw(to_go)
        if self._has_lines and self.wait.is_announced:
            self._log(to_go)

    def _log(self, to_go: str, at_once: bool = False) -> None:
        now, last = time.monotonic(), self._logged_at
        # The longer it has taken, the fewer lines.
        pause = min(max((now - self.began) / 5, _SECONDS_BETWEEN_LINES), 600)
        if (at_once and last is None) or now > (last or self.began) + pause:
            self.say(", ".join(filter(None, [f"{self.label}: {self.share:.0%}", to_go])))
            self._logged_at = now
