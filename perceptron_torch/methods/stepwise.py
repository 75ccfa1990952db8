"""Which of the two loops a curve takes."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from .._base.checks import SettingError
from ..engines.compiled.tape import NotRecordable
from ..results.info import EAGER
from .base import Circumstances

# Loading numba and a cached kernel takes some 0.5 s, once in a process. A few such curves repay it.
_WORTH_SECONDS = 0.15


class Recording(Protocol):
    def verify(self) -> None:
        """Raise `NotRecordable`, unless the tape gives the values of the code that it is of."""

    @property
    def has_ties(self) -> bool:
        """Whether rounding may decide a step, so that single runs differ between the loops."""


RecordingT = TypeVar("RecordingT", bound=Recording)


def choose(
    circumstances: Circumstances, record: Callable[[], RecordingT], eager_seconds: float
) -> tuple[RecordingT | None, list[str]]:
    """The recording for the compiled loop, or None for the eager one; and notes for the curve.

    `record` raises `NotRecordable` for a setting that has no compiled loop.

    The choice follows from the job alone, and never from a clock or from what the process has
    loaded, so that a seed gives the same digits each time.
    """
    engine, device = circumstances.engine, circumstances.device
    if engine == EAGER or (engine == "auto" and device.type != "cpu"):
        return None, []
    pays = eager_seconds > _WORTH_SECONDS
    try:
        if device.type != "cpu":
            raise NotRecordable(f"runs on {device}, and the compiled loop only with device=cpu")
        recording = record()
        # With ties the size has no say, or a run would depend on how many others there are.
        if engine == "auto" and not (pays or recording.has_ties):
            return None, []
        _require_numba()
        recording.verify()
    except NotRecordable as reason:
        if engine == "auto":
            return None, [f"The slower, eager loop ran: this setting {reason}."] * pays
        raise SettingError(
            f"engine=compiled cannot serve a setting that {reason}: use engine=auto"
        ) from None
    return recording, []


def _require_numba() -> None:
    try:
        import numba
    except Exception as error:  # beside a NumPy or an LLVM that it does not know, of any kind
        raise NotRecordable(f"needs numba, which does not load ({error})") from None
    if numba.config.DISABLE_JIT:
        raise NotRecordable("needs numba, which NUMBA_DISABLE_JIT has switched off")
