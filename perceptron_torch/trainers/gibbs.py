"""Samples from the Gibbs distribution on the sphere."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .._base import checks
from .._base.weights import normal_like
from ..activations import Linear
from ..networks import Student
from ..solvers.least_squares import equilibrated
from ..solvers.metropolis import SMALLEST_EIGENVALUE, Sampler
from ._fitting import Data, set_weight
from .base import Fit, Trainer


@dataclass
class Gibbs(Trainer):
    """One sample of exp(−βP·E_L) on the sphere |W|² = N·Q (Bös, Kinzel & Opper, eq. 13).

    The student is linear.

    Args:
        beta: The inverse temperature β, which may be infinite.
        Q: The squared norm |W|²/N.
        sweeps: Metropolis sweeps, whose stationary distribution is exact at any N. They start
            from a Gaussian draw, which is exact as N → ∞.
    """

    beta: float = 5.0
    Q: float = 1.0
    sweeps: int = 50

    def __post_init__(self) -> None:
        if not (checks.is_number(self.beta) and self.beta > 0):
            checks.refuse("beta", self.beta, "a number above 0, or inf")
        checks.between("Q", self.Q, 1e-12, 1e12)
        checks.whole("sweeps", self.sweeps, 0, 10**6)

    def fit(
        self, student: Student, inputs: Any, targets: Any, generator: torch.Generator | None = None
    ) -> Fit:
        """Draw the student's weights.

        Args:
            student: A linear one, changed in place.
            inputs: [P, N], or [runs, P, N] for a student with runs.
            targets: [P], or [runs, P].
            generator: The source of randomness; by default torch's global one.
        """
        data = Data.of(student, inputs, targets)
        X, like = linear_gain(data.activation) * data.X, data.inputs[:, 0]
        self._require_resolved(X, data.targets, data.epsilon)
        sampler = Sampler(self.beta, self.Q, self.sweeps)
        set_weight(student, sampler.sample(X, data.targets, lambda: normal_like(like, generator)))
        return Fit()

    def _require_resolved(self, X: Tensor, y: Tensor, epsilon: Tensor) -> None:
        """Refuse columns so unequal that the eigenvalues lose one which pulls on the weights."""
        s, basis = torch.linalg.eigh(X.mT @ X)
        is_lost = s <= SMALLEST_EIGENVALUE * s[:, -1:]
        pulls = ((y.unsqueeze(1) @ X @ basis).squeeze(1) * is_lost).norm(dim=1)
        would_matter = self.beta * pulls * math.sqrt(X.shape[2] * self.Q) > 0.1
        for run in would_matter.nonzero().flatten().tolist():
            if equilibrated.rank(X[run], epsilon) > (~is_lost[run]).sum():
                raise checks.SettingError(
                    "inputs have columns too unequal in size for Gibbs learning: standardise them"
                )


def linear_gain(student: nn.Module) -> float:
    if type(student) is not Linear:
        raise checks.SettingError(
            f"student={student} does not suit Gibbs learning: use student=Linear()"
        )
    return student.gain
