"""The Bayes curve (Kinouchi & Caticha, eq. 16): message passing reaches it, and none passes it."""

import numpy as np

from .._quadrature import Array
from ..activations import Sign
from ..predictions import Findings, Prediction, overlay_of
from ..problems.isotropic import Isotropic
from ..quantities import CLASSIFICATION_ERROR, GENERALIZATION_ERROR, OVERLAP
from ..theory import optimal
from ..trainers.iterated import Iterated, IteratedProcedure
from ..trainers.message_passing import MessagePassing, MessagePassingProcedure


@overlay_of(Iterated, Isotropic)
def _iterated(procedure: IteratedProcedure, alphas: Array) -> Findings:
    bound = bayes_bound(procedure.problem, alphas)
    return [*bound, "the iterated rule is not solved; the Bayes curve bounds it"]


@overlay_of(MessagePassing, Isotropic)
def _message_passing(procedure: MessagePassingProcedure, alphas: Array) -> Findings:
    trainer, problem = procedure.trainer, procedure.problem
    if trainer.flip != problem.flip:
        return "message passing follows the Bayes curve only if it assumes the teacher's flip"
    if not problem.has_sign_teacher:
        return "message passing follows the Bayes curve only for the sign teacher"
    if trainer.tolerance > 1e-3:
        return "with a tolerance above 0.001, message passing stops short of the Bayes curve"
    if not procedure.is_simulated and trainer.max_steps < MessagePassing.max_steps:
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
