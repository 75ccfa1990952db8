"""The theory of each trainer of Bös, Kinzel & Opper."""

import dataclasses

import numpy as np
import torch

from .._checks import SettingError
from .._inversion import fields_for
from .._quadrature import Array, Profile
from ..activations import Linear, PiecewiseLinear, Sign
from ..examples import Ising
from ..predictions import FEW_FLIPS, Findings, Prediction, overlay
from ..setting import Setting
from ..theory import descent, gibbs, pseudoinverse, restricted, ridge
from ..theory.labels import Labels, Moments, residual_shortfall
from ..trainers import Adaline, EarlyStopping, Gibbs, Pseudoinverse, Restricted, Ridge
from ..trainers.adaline import AUTOGRAD_STEPS

# Nearer to the pole than so many examples, the mean is ruled by rare runs. Its variance is
# infinite within 3, and Student's t needs a finite fourth moment, which takes 8.
_POLE_WIDTH = 8
_NEAR_POLE = "so close to the pole, rare runs rule the mean at this N"


@overlay(Pseudoinverse)
def _pseudoinverse(setting: Setting, alphas: Array) -> Prediction:
    moments, n = _field_moments(setting), setting.n

    def predicted(moments: Moments, size: float = np.inf) -> dict[str, Array]:
        R, D = pseudoinverse.order_parameters(moments, alphas, size)
        values = setting._metrics(R, D)
        if type(setting.student) is Linear:
            least = pseudoinverse.learning_error(moments, alphas)
            values["learning_error"] = setting.student.gain**2 * least
        elif not setting.output_noise:
            values["learning_error"] = np.zeros_like(alphas)
            for i in np.nonzero((alphas > 1) & (D > 0) & (np.inf > D))[0]:
                values["learning_error"][i] = pseudoinverse.nonlinear_learning_error(
                    setting._labels, _target(setting), setting._profiles[1], alphas[i], R[i], D[i]
                )
        return values

    if not moments.residual:
        return Prediction(predicted(moments))
    nearby = [predicted(moments, n), predicted(_as_sampled(setting, alphas))]
    valid = np.abs(alphas - 1) * n >= _POLE_WIDTH - 1e-6
    return Prediction(predicted(moments), nearby=nearby, valid=valid, caveat=_NEAR_POLE)


@overlay(Adaline)
def _adaline(setting: Setting, alphas: Array) -> Findings:
    """Plain descent from zero stays in the span of the examples, and so finds the pseudoinverse."""
    if setting.trainer.optimizer is not torch.optim.SGD:
        return "only plain gradient descent is known to find the pseudoinverse"
    if setting.trainer.tolerance > 1e-8:
        return "with a tolerance above 1e-8, descent stops short of the pseudoinverse"
    if type(setting.student) is Linear:
        return _linear_descent(setting, alphas)
    try:
        setting._require_inverse()
    except SettingError:
        return "descent has a known end only where the student has an inverse for every label"
    if type(setting.student) is PiecewiseLinear and type(setting.teacher) in (
        Sign,
        PiecewiseLinear,
    ):
        return "a saturated label does not fix the student's field"
    fit = _pseudoinverse(setting, alphas)
    if not setting._is_simulated and setting.trainer._step_limit(setting.student) < AUTOGRAD_STEPS:
        return "max_steps may end the descent before the minimum, and its path is not solved"
    if setting._is_realizable:
        return fit
    if type(setting.student) is PiecewiseLinear:
        return "descent can get stuck where a piecewise linear student saturates"
    values = {name: np.where(alphas < 1, value, np.nan) for name, value in fit.values.items()}
    below_one = Prediction(values, None, fit.nearby, fit.valid, fit.caveat)
    beyond = "from α = 1 on, descent and the pseudoinverse minimise different errors"
    return [below_one, beyond] if alphas[-1] >= 1 else below_one


def _linear_descent(setting: Setting, alphas: Array) -> Findings:
    """The pseudoinverse, or where the step limit comes first, the path at that step."""
    trainer, end = setting.trainer, _pseudoinverse(setting, alphas)
    if trainer.step_size >= 2:
        return "at N → ∞ this step size diverges"
    limit = trainer._step_limit(setting.student)
    if limit == descent.MAX_STEPS:
        return end
    paths = _paths(setting, alphas)
    is_cut = np.array([path.excess(limit) > 1e-14 * path.excess(0) for path in paths])
    cut, _, _ = _after(setting, paths, np.full(len(paths), limit))
    values = {name: np.where(is_cut, cut[name], value) for name, value in end.values.items()}
    return dataclasses.replace(end, values=values)


def _paths(setting: Setting, alphas: Array) -> list[descent.Descent]:
    moments, step_size = setting._labels.moments, setting.trainer.step_size
    return [descent.Descent(moments, alpha, step_size) for alpha in alphas]


def _after(
    setting: Setting, paths: list[descent.Descent], steps: Array
) -> tuple[dict[str, Array], Array, Array]:
    """A linear student's metrics, R and D after so many steps of each path."""
    points = [(*p.order_parameters(k), p.excess(k)) for p, k in zip(paths, steps, strict=True)]
    assert isinstance(setting.student, Linear)
    (R, D, excess), gain = np.array(points).T, setting.student.gain
    R, D = R / gain, D / gain**2
    alphas = np.array([path.alpha for path in paths])
    least = pseudoinverse.learning_error(setting._labels.moments, alphas)
    return setting._metrics(R, D) | {"learning_error": least + excess}, R, D


@overlay(Ridge)
def _ridge(setting: Setting, alphas: Array) -> Findings:
    penalty = np.array([setting.trainer._penalty_at(setting, alpha) for alpha in alphas])
    chosen = _chosen(setting, "penalty", penalty)
    if not penalty.any():
        return [_pseudoinverse(setting, alphas), *chosen]
    a = ridge.a_of_penalty(alphas, penalty)
    R, D = ridge.order_parameters(_field_moments(setting), alphas, a)
    values = setting._metrics(R, D)
    if type(setting.student) is Linear:
        values["learning_error"] = ridge.learning_error(setting._labels.moments, alphas, a)
    return [_softened_pole(setting, alphas, a, values, R, D), *chosen]


@overlay(EarlyStopping)
def _early_stopping(setting: Setting, alphas: Array) -> Findings:
    trainer, moments = setting.trainer, setting._labels.moments
    if type(setting.student) is not Linear:
        return "the path of gradient descent is solved for a linear student only"
    if trainer.minimum is not None or trainer.optimizer is not torch.optim.SGD:
        return "it needs plain gradient descent and the least-squares minimum"
    if trainer.epsilon == 0:
        return _linear_descent(setting, alphas)
    if trainer.step_size >= 2:
        return "at N → ∞ this step size diverges"
    epsilon = np.array([trainer._epsilon_at(setting, alpha) for alpha in alphas])
    paths, limit = _paths(setting, alphas), trainer._step_limit(setting.student)
    stops = np.array([path.stopping_step(goal) for path, goal in zip(paths, epsilon, strict=True)])
    stops = np.minimum(stops, limit)
    # Each run stops on its own whole step, a little before or after the theory's.
    neighbours = [_after(setting, paths, np.maximum(stops + shift, 0))[0] for shift in (-1, 1)]
    a = ridge.a_of_epsilon(moments, alphas, epsilon)
    paper = setting._metrics(*ridge.order_parameters(_field_moments(setting), alphas, a))
    exact = _softened_pole(setting, alphas, a, *_after(setting, paths, stops), *neighbours)
    # Each mode holds about σ²/2P of the excess error. Where ε is worth only a few, some runs
    # have to fit their softest mode, and near the pole these rule the mean.
    modes = 2 * alphas * setting.n * epsilon / (moments.residual or 1e-300)
    is_tame = (np.abs(alphas - 1) * setting.n >= _POLE_WIDTH - 1e-6) | (modes >= 2 * _POLE_WIDTH)
    exact = dataclasses.replace(exact, valid=is_tame & np.asarray(exact.valid))
    return [exact, Prediction(paper, "finite temperature"), *_chosen(setting, "epsilon", epsilon)]


@overlay(Restricted)
def _restricted(setting: Setting, alphas: Array) -> Findings:
    if setting.output_noise:
        return "with output noise, which examples are kept depends on the noise"
    assert isinstance(setting.student, PiecewiseLinear)
    labels, gain, n = setting._labels, setting.student.gain, setting.n
    kept = restricted.Kept.of(labels, setting.trainer._threshold_in(setting))

    def at(load: Array, size: float = np.inf) -> dict[str, Array]:
        R, D = kept.order_parameters(load, size)
        values = setting._metrics(R / gain, D / gain**2)
        return values | {
            "learning_error": kept.learning_error(load),
            "effective_gain": np.sqrt(R**2 + D),
        }

    load = kept.share * alphas
    # The number of kept examples is binomial; its spread biases a curved function.
    spread = np.sqrt(load * (1 - kept.share) / n)
    low, high = (at(np.maximum(load + side * spread - 1 / n, 0), n) for side in (-1, 1))
    at_finite_n = {name: (low[name] + high[name]) / 2 for name in low}
    valid = (np.abs(load - 1) >= _POLE_WIDTH / n + 3 * spread) & (load * n >= _POLE_WIDTH)
    valid &= not setting.flip or setting.flip * np.maximum(load, 1) * n >= FEW_FLIPS
    caveat = "runs keep too few examples or flipped labels, or some keep about N"
    is_optimal = setting.trainer.threshold == "optimal"
    names = "optimal student gain", "boundary x₀", "threshold g*(x₀)"
    facts = dict(zip(names, restricted.optimum(labels.teacher), strict=True)) if is_optimal else {}
    values = at(load) | {"effective_load": load}
    return Prediction(values, None, [at_finite_n], valid, caveat, facts)


@overlay(Gibbs)
def _gibbs(setting: Setting, alphas: Array) -> Prediction:
    assert isinstance(setting.student, Linear)
    trainer, gain = setting.trainer, setting.student.gain
    R, error, a = gibbs.solve(setting._labels.moments, alphas, trainer.beta, gain**2 * trainer.Q)
    values = setting.metrics(trainer.Q, R / gain) | {"learning_error": error}
    valid = ridge.distance_from_pole(alphas, a) * setting.n >= _POLE_WIDTH
    if trainer.beta > setting.n:
        # Cold samples change in kind where the exact fit just reaches the sphere. Its norm
        # scatters from run to run, so near that load the runs lie on both sides.
        R, D = pseudoinverse.order_parameters(_field_moments(setting), alphas)
        with np.errstate(divide="ignore", invalid="ignore"):
            scatter = np.sqrt(2 / (setting.n * alphas * (1 - alphas)))
            valid &= ~(np.abs(np.log((R**2 + D) / trainer.Q)) < 3 * scatter)
    return Prediction(values, valid=valid, caveat="at this N the runs differ in kind")


def _chosen(setting: Setting, name: str, values: Array) -> list[Prediction]:
    """What `optimal` stands for. The simulation was told it, so it is drawn and not judged."""
    return [Prediction({name: values}, "optimal")] if setting.trainer._teacher_informed else []


def _softened_pole(
    setting: Setting,
    alphas: Array,
    a: Array,
    values: dict[str, Array],
    R: Array,
    D: Array,
    *nearby: dict[str, Array],
) -> Prediction:
    """A penalty widens the pole's distance |P − N| to N(1 − α/a²); a finite N takes 1 from it."""
    distance = ridge.distance_from_pole(alphas, a) * setting.n * np.maximum(alphas, 1)
    at_finite_n = setting._metrics(R, D * (1 + 1 / np.maximum(distance - 1, 1)))
    moments = _field_moments(setting)
    usual, typical = (
        ridge.order_parameters(m, alphas, a)[1] for m in (moments, _as_sampled(setting, alphas))
    )
    light_tailed = setting._metrics(R, D * typical / np.maximum(usual, 1e-300))
    return Prediction(
        values, None, [at_finite_n, light_tailed, *nearby], distance >= _POLE_WIDTH, _NEAR_POLE
    )


def _target(setting: Setting) -> pseudoinverse.TargetField:
    def target(x: Array, sign: int) -> Array:
        return fields_for(setting.teacher, setting.student, torch.as_tensor(x), sign).numpy()

    return target


def _as_sampled(setting: Setting, alphas: Array) -> Moments:
    """The fields' moments as a finite set of examples typically shows them."""
    moments, labels = _field_moments(setting), setting._labels
    if type(setting.student) is not Linear and not setting.output_noise:
        labels = Labels(Profile(lambda x: _target(setting)(x, 1)), flip=setting.flip)
    size = setting.n if isinstance(setting.inputs, Ising) else np.inf
    return Moments(
        moments.slope, moments.residual / (1 + residual_shortfall(labels, alphas * setting.n, size))
    )


def _field_moments(setting: Setting) -> Moments:
    """The moments of g⁻¹(y), which the student's fields are fitted to."""
    if type(setting.student) is Linear:
        return setting._labels.moments.scaled(1 / setting.student.gain)
    inverse = Profile.of(setting.student.inverse)  # type: ignore[arg-type]
    return pseudoinverse.inverted_moments(setting._labels, _target(setting), inverse)
