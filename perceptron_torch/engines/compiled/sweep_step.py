"""One step of the iterated rule, as a tape."""

from enum import IntEnum

from torch import Tensor

from ...solvers.sweeps import Sweeper
from .recording import record


class Row(IntEnum):
    """The arguments of the tape."""

    STABILITY = 0
    Q = 1
    WIDTH = 2
    R = 3


class RecordedSweepStep:
    has_ties = False  # the rule is smooth

    def __init__(self, sweeper: Sweeper, n: int, measures_overlap: bool) -> None:
        def size(stability: Tensor, Q: Tensor, width: Tensor, R: Tensor) -> Tensor:
            return sweeper.step_size(stability, Q, width, R if measures_overlap else None, n)

        self.tape = record(size, len(Row))

    def verify(self) -> None:
        """No user's code takes part, and the tests hold this tape."""
