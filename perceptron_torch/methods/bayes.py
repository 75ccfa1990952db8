"""Message passing, and the Bayes curve that it reaches (Kinouchi & Caticha, eq. 16)."""

import numpy as np

from .._base import Array
from .._base.quantities import CLASSIFICATION_ERROR, GENERALIZATION_ERROR, OVERLAP, STOPPING_STEP
from ..activations import Sign
from ..problems import Examples, Isotropic, Source
from ..solvers.message_passing import posterior_mean
from ..theory import optimal
from ..trainers import MessagePassing
from .base import MemoryEstimate, Method, Snapshot, flip_notes, method_of
from .overlays import Findings, Prediction, overlay_of


@method_of(MessagePassing, Isotropic)
class MessagePassingMethod(Method[MessagePassing, Isotropic]):
    def prepare(self) -> None:
        self.problem.require_sign_labels("message passing")
        self.notes = flip_notes(self.trainer.flip, self.problem.flip, "trainer")

    def memory(self) -> MemoryEstimate:
        return self.holding(copies=4, gram_matrices=0, numbers=12 * self.counts[-1])

    def learn(self, examples: Examples, source: Source) -> Snapshot:
        trainer = self.trainer
        weight, steps, converged = posterior_mean(
            examples.X, examples.targets, trainer.flip, trainer.tolerance, trainer.max_steps
        )
        return Snapshot(weight, {STOPPING_STEP: steps}, converged)


@overlay_of(MessagePassing, Isotropic)
def _message_passing(method: MessagePassingMethod, alphas: Array) -> Findings:
    trainer, problem = method.trainer, method.problem
    if trainer.flip != problem.flip:
        return "message passing follows the Bayes curve only if it assumes the teacher's flip"
    if not problem.has_sign_teacher:
        return "message passing follows the Bayes curve only for the sign teacher"
    if trainer.tolerance > 1e-3:
        return "with a tolerance above 0.001, message passing stops short of the Bayes curve"
    if not method.context.is_simulated and trainer.max_steps < MessagePassing.max_steps:
        return [Prediction(_bayes(problem, alphas), "Bayes"), "max_steps may end it before Bayes"]
    return Prediction(_bayes(problem, alphas))


def bayes_bound(problem: Isotropic, alphas: Array) -> list[Prediction]:
    """The line to draw beside another trainer's, where it is known."""
    has_bound = problem.flip < 0.5 and problem.has_sign_teacher
    return [Prediction(_bayes(problem, alphas), "Bayes")] if has_bound else []


def _bayes(problem: Isotropic, alphas: Array) -> dict[str, Array]:
    """Bayes fixes the direction of the weights, and so only the metrics that ignore their norm."""
    sine = optimal.bayes_sine(alphas, problem.flip)
    mistakes = np.arcsin(sine) / np.pi
    values: dict[str, Array] = {}
    if problem.classes is None:  # else the student's mistakes depend on its norm too
        values[CLASSIFICATION_ERROR] = mistakes
    values[OVERLAP] = np.sqrt(1 - sine**2)
    if type(problem.student) is Sign:
        values[GENERALIZATION_ERROR] = 2 * mistakes
    return values
