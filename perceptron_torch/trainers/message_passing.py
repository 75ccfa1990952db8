"""Approximate message passing, which reaches the Bayes curve without seeing the teacher."""

from dataclasses import dataclass
from typing import Any

from .. import _checks
from .._fitting import Data, check_sign_labels, per_run, set_weight
from ..perceptron import Student
from ..problems.base import Examples, Source
from ..problems.isotropic import Isotropic
from ..procedures import Procedure, Snapshot, procedure_of
from ..quantities import STOPPING_STEP
from ..solvers.message_passing import posterior_mean
from .base import Fit, Trainer, flip_notes, report


@dataclass
class MessagePassing(Trainer):
    """The posterior mean of a sign teacher's weights, by generalized approximate message passing.

    It assumes labels ±1, and independent inputs of equal variance. `solvers.message_passing` has
    the equations.

    Args:
        flip: The chance that it assumes for a wrong label.
        tolerance: A run ends once a step moves the direction of W by less.
        max_steps: A run that reaches it is not `converged`.
    """

    flip: float = 0.0
    tolerance: float = 1e-5
    max_steps: int = 500

    def __post_init__(self) -> None:
        _checks.assumed_flip(self.flip)
        _checks.between("tolerance", self.tolerance, 1e-14, 1)
        _checks.whole("max_steps", self.max_steps, 1, 10**6)

    def fit(self, student: Student, inputs: Any, targets: Any) -> Fit:
        data = Data.of(student, inputs, targets)
        check_sign_labels(data.targets)
        weight, steps, converged = posterior_mean(
            data.X, data.targets, self.flip, self.tolerance, self.max_steps
        )
        set_weight(student, weight)
        return report(per_run(student, converged), per_run(student, steps), "max_steps")


@procedure_of(MessagePassing, Isotropic)
class MessagePassingProcedure(Procedure[MessagePassing, Isotropic]):
    copies, gram_matrices = 4, 0

    def prepare(self) -> None:
        self.problem.require_sign_labels("message passing")
        self.notes = flip_notes(self.trainer.flip, self.problem.flip, "trainer")

    def more_bytes(self) -> int:
        """A dozen numbers for each example."""
        return 8 * 12 * self.counts[-1]

    def learn(self, examples: Examples, source: Source) -> Snapshot:
        trainer = self.trainer
        weight, steps, converged = posterior_mean(
            examples.X, examples.targets, trainer.flip, trainer.tolerance, trainer.max_steps
        )
        return Snapshot(weight, {STOPPING_STEP: steps}, converged)
