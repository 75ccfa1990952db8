"""The theory of each trainer of Kinouchi & Caticha."""

import math

import numpy as np
import torch

from .._inversion import fields_for
from .._quadrature import Array, Profile
from ..activations import Linear, Sign
from ..examples import Ising
from ..predictions import Findings, Prediction, overlay
from ..rules import ExpectedStability, State
from ..selection import Orthogonal
from ..setting import Setting
from ..theory import online, optimal
from ..theory.labels import Labels
from ..trainers import Iterated, MessagePassing, Online

# Each step errs by O(1/N²), so after αN steps a finite N has run ahead or behind by a share of α.
# The first step, from no knowledge at all, may count for one more example.
_DRIFT = 2.0


@overlay(Online)
def _online(setting: Setting, alphas: Array) -> Findings:
    trainer, n = setting.trainer, setting.n
    if trainer.selection._is_users:
        return "the selection has its own choose, so the fields of its queries are not known"
    # The last load tells whether the rule's drift outruns the chance overlap of its start.
    loads = np.concatenate([alphas, alphas + (_DRIFT * alphas + 1) / n, [1.0]])
    rule, norm = _modulation(setting, loads.max()), trainer.rule.initial_norm
    averages = _averages(setting, rule)
    if isinstance(averages, str):
        return averages

    def integrate(overlap: float = 0.0) -> tuple[Array, Array]:
        return online.learning_curve(rule, averages, loads, norm, overlap)

    def metrics(R: Array, D: Array, part: int = 0) -> dict[str, Array]:
        return setting._metrics(R[:-1].reshape(2, -1)[part], D[:-1].reshape(2, -1)[part])

    try:
        R, D = integrate()
        values, nearby = metrics(R, D), [metrics(R, D, part=1)]
        if norm and n * R[-1] ** 2 < D[-1]:
            # As for an even teacher, where R = 0 is a fixed point that only a finite N leaves.
            up, down = (metrics(*integrate(sign / math.sqrt(n + 1))) for sign in (1, -1))
            nearby.append({name: (up[name] + down[name]) / 2 for name in up})
    except online.NotIntegrable as error:
        return f"the rule's equations could not be integrated ({error})"
    if isinstance(setting.inputs, Ising) and setting._has_sign_labels:
        nearby.append(_with_ties(setting, rule, values))
    angle = np.arctan2(np.sqrt(D), R)[: len(alphas)]
    valid = _is_decay_valid(setting, alphas, angle)
    return Prediction(
        values, nearby=nearby, valid=valid, caveat="finite N ends the exponential decay"
    )


def _averages(setting: Setting, rule: online.Modulation) -> online.Averages | str:
    """How to average this rule, or why it cannot be done."""
    selection, fields = setting.trainer.selection, np.linspace(-3, 3, 200)
    with torch.random.fork_rng(devices=[]):
        one, other = (rule(fields, np.ones_like(fields), online.ANYWHERE) for _ in range(2))
    if not np.array_equal(one, other, equal_nan=True):
        return "the rule is random or keeps a state, so it is no function of the example"
    if setting._has_sign_teacher:
        if isinstance(selection, Orthogonal) and _jump(rule):
            return "the rule jumps at h = 0, where the queries lie, so rounding decides its step"
        return online.sign_averages(setting.flip, selection._density)
    if not selection._is_random:
        return "selection of examples is solved for the sign teacher only"
    if (labels := _labels_seen(setting)) is None:
        return "noisy labels that pass through a nonlinear inverse are not solved"
    return online.continuous_averages(labels, rule)


def _jump(rule: online.Modulation) -> float:
    """Of F at h = 0."""
    below, above = rule(np.array([-1e-12, 1e-12]), np.ones(2), online.ANYWHERE)
    return abs(below - above) if abs(below - above) > 1e-6 * abs(below) + 1e-9 else 0.0


def _with_ties(
    setting: Setting, rule: online.Modulation, values: dict[str, Array]
) -> dict[str, Array]:
    """With ±1 inputs, steps of one size J make h exactly 0 with a chance of about J/(N√Q).

    That biases the norm of a rule that jumps there, such as the perceptron's. A pool of K finds a
    tie K times as often, and then the errors move too.
    """
    pool = setting.trainer.selection._candidates
    factor = 1 + 2 * pool * _jump(rule) / (setting.n * np.sqrt(np.maximum(values["Q"], 1e-300)))
    return {name: values[name] * factor for name in (values if pool > 1 else ("R", "Q"))}


def _is_decay_valid(setting: Setting, alphas: Array, angle: Array) -> Array:
    trainer, n, valid = setting.trainer, setting.n, np.ones(len(alphas), dtype=bool)
    if isinstance(trainer.selection, Orthogonal):
        if isinstance(setting.inputs, Ising):
            # A ±1 query keeps a field of about 300/N³, which must stay well below the angle.
            valid &= angle > 10 * 300 / n**3
        if isinstance(trainer.rule, ExpectedStability) and not trainer.rule.needs_overlap:
            # A run that falls behind the assumed overlap never catches up. The lag x obeys
            # dx/dα ∝ x² + noise/√N, so it runs away at α ∝ N^⅓: at 20 for N = 149.
            valid &= alphas <= 3.8 * n ** (1 / 3)
    return valid


@overlay(Iterated)
def _iterated(setting: Setting, alphas: Array) -> Findings:
    has_bound = setting.flip < 0.5 and setting._has_sign_teacher
    bound = [Prediction(_bayes(setting, alphas), "Bayes")] if has_bound else []
    return [*bound, "the iterated rule is not solved; the Bayes curve bounds it"]


@overlay(MessagePassing)
def _message_passing(setting: Setting, alphas: Array) -> Findings:
    if setting.trainer.flip != setting.flip:
        return "message passing follows the Bayes curve only if it assumes the teacher's flip"
    if not setting._has_sign_teacher:
        return "message passing follows the Bayes curve only for the sign teacher"
    if setting.trainer.tolerance > 1e-3:
        return "with a tolerance above 0.001, message passing stops short of the Bayes curve"
    if not setting._is_simulated and setting.trainer.max_steps < MessagePassing.max_steps:
        return [Prediction(_bayes(setting, alphas), "Bayes"), "max_steps may end it before Bayes"]
    return Prediction(_bayes(setting, alphas))


def _bayes(setting: Setting, alphas: Array) -> dict[str, Array]:
    """Bayes fixes the direction of the weights, and so only the metrics that ignore their norm."""
    sine = optimal.bayes_sine(alphas, setting.flip)
    mistakes = np.arcsin(sine) / np.pi
    values = {"classification_error": mistakes, "overlap": np.sqrt(1 - sine**2)}
    if setting._classes is not None:  # such a student's mistakes depend on the norm too
        del values["classification_error"]
    return values | (
        {"generalization_error": 2 * mistakes} if type(setting.student) is Sign else {}
    )


def _labels_seen(setting: Setting) -> Labels | None:
    """The labels as the rule gets them."""
    teacher, student = setting.teacher, setting.student
    if not setting.trainer.rule._needs_fields:
        return setting._labels
    fields = Profile.of(lambda x: fields_for(teacher, student, x, 1))
    if type(student) is Linear:
        return Labels(fields, setting.output_noise / student.gain, setting.flip)
    x = torch.linspace(0.1, 3, 8, dtype=torch.float64)
    is_odd = torch.allclose(
        fields_for(teacher, student, x, -1), -fields_for(teacher, student, x, 1)
    )
    if setting.output_noise or (setting.flip and not is_odd):
        return None
    return Labels(fields, 0.0, setting.flip)


def _modulation(setting: Setting, last_alpha: float) -> online.Modulation:
    """The trainer's own rule, as a function on arrays."""
    rule = setting.trainer.rule
    if type(rule) is ExpectedStability and rule.flip == setting.flip and setting._has_sign_teacher:
        # All sources of the overlap have this limit, and only this one does not amplify rounding.
        rule = ExpectedStability("measured", rule.flip)
    schedule = setting.trainer._schedule(last_alpha) if rule._needs_schedule else None

    def modulation(field: Array, label: Array, at: online.Point) -> Array:
        Q, R, sine = torch.tensor([at.Q, at.overlap * at.Q**0.5, at.sine], dtype=torch.float64)
        state = State(Q, setting.student, at.alpha, R, sine)
        if schedule is not None:
            state._scheduled_sine = max(float(schedule(np.array(at.alpha))), 1e-15)
        return rule(torch.tensor(field), torch.tensor(label), state).double().numpy()

    return modulation
