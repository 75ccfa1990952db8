"""What a user's overlay is told about a curve."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike
from torch import nn

from ._quadrature import Array
from .examples import Ising
from .examples.base import White
from .problems.isotropic import Isotropic


@dataclass
class Setting:
    """What an overlay is given: one perceptron that learns another from white inputs.

    Args:
        teacher: The teacher's activation, in float64.
        student: The student's activation, in float64.
        trainer: The trainer, as it was simulated.
        n: The number of inputs N.
        inputs: Their distribution.
        output_noise: The standard deviation of the noise on each label.
        flip: The chance that a label is negated.
    """

    teacher: nn.Module
    student: nn.Module
    trainer: Any
    n: int = 100
    inputs: White = field(default_factory=Ising)
    output_noise: float = 0.0
    flip: float = 0.0

    def metrics(self, Q: ArrayLike, R: ArrayLike) -> dict[str, Array]:
        """Every metric that follows from the order parameters, by name.

        Args:
            Q: |W|²/N, a number or one for each load.
            R: W·W*/N, likewise.
        """
        return {str(name): values for name, values in self._problem.metrics_at_norm(Q, R).items()}

    @cached_property
    def _problem(self) -> Isotropic:
        return Isotropic(self.teacher, self.student, Ising())
