"""The expected-stability rule, swept again and again over one set of examples."""

from dataclasses import dataclass
from typing import Any, Literal

from .._base import checks
from ..networks import Student
from ..solvers.sweeps import Sweeper
from ._fitting import Data, check_sign_labels, per_run, set_weight
from .base import Fit, Trainer, report


@dataclass
class Iterated(Trainer):
    """Sweeps of F = σλ·G(σh/(√Q·λ)) from W = 0 (Kinouchi & Caticha, eq. 12 with J = 1).

    Here λ = √(1 − ρ²)/ρ, and the labels are ±1. The result stays a little below the Bayes curve,
    which `MessagePassing` reaches.

    Args:
        sweeps: Passes over the examples, at most.
        overlap: Where ρ comes from: the "bayes" value at this load, or "measured" against the
            teacher.
        stop: After all "sweeps", or with the first that fails to lower the "learning_error".
        flip: The chance that the rule assumes for a wrong label.
    """

    sweeps: int = 50
    overlap: Literal["bayes", "measured"] = "bayes"
    stop: Literal["sweeps", "learning_error"] = "sweeps"
    flip: float = 0.0

    def __post_init__(self) -> None:
        checks.whole("sweeps", self.sweeps, 1, 10_000)
        checks.one_of("overlap", self.overlap, "bayes", "measured")
        checks.one_of("stop", self.stop, "sweeps", "learning_error")
        checks.assumed_flip(self.flip)

    def fit(self, student: Student, inputs: Any, targets: Any) -> Fit:
        if self.overlap == "measured":
            checks.refuse("overlap", self.overlap, "bayes, since fit() sees no teacher")
        data = Data.of(student, inputs, targets)
        check_sign_labels(data.targets)
        *_, last = sweeper_of(self).sweep(data.X, data.targets, [data.targets.shape[1]])
        set_weight(student, last.weight)
        if self.stop == "learning_error":
            return report(per_run(student, last.stopped), per_run(student, last.sweeps), "sweeps")
        return Fit(steps=per_run(student, last.sweeps))


def sweeper_of(trainer: Iterated) -> Sweeper:
    return Sweeper(trainer.sweeps, trainer.stop == "learning_error", trainer.flip)
