"""The theory of the pseudoinverse, ridge and early stopping, for a covariance and for features."""

import dataclasses
import math

import numpy as np
import torch

from ..._base.quadrature import Array
from ..._base.quantities import EPSILON, LEARNING_ERROR, PENALTY, TEST_ERROR
from ...activations import Linear
from ...problems.anisotropic import Anisotropic, rest_of
from ...problems.featured import MAX_WIDTH, Featured
from ...theory import finite_size, spectral, spectral_descent
from ...theory.spectral import LinearFit, Modes
from ...trainers import EarlyStopping, Pseudoinverse, Ridge
from ...trainers.ridge import LEAVE_ONE_OUT
from ..base import Method
from ..descent.overlay import OWN_STOPS
from ..overlays import Findings, Prediction, overlay_of
from ..structured import StructuredEarlyStopping, StructuredRidge
from .overlay import OWN_PENALTIES, chosen_line, field_moments

Structured = Anisotropic | Featured

_UNKNOWN = LinearFit(math.nan, math.nan, math.nan, math.inf)
_RARE_RUNS = (
    "rare runs rule the mean, near a pole, with few examples, or with features that few "
    "examples use"
)


@overlay_of(Pseudoinverse, Anisotropic)
@overlay_of(Pseudoinverse, Featured)
def _pseudoinverse(method: Method[Pseudoinverse, Structured], alphas: Array) -> Findings:
    problem = method.problem
    return _why_unsolved(problem) or _ridge_fits(problem, alphas, np.zeros_like(alphas))


@overlay_of(Ridge, Anisotropic)
@overlay_of(Ridge, Featured)
def _ridge(method: StructuredRidge, alphas: Array) -> Findings:
    if method.trainer.penalty == LEAVE_ONE_OUT:
        return OWN_PENALTIES
    if why_unsolved := _why_unsolved(method.problem):
        return why_unsolved
    penalties = np.array([method.penalty_at(alpha) for alpha in alphas])
    fits = _ridge_fits(method.problem, alphas, penalties)
    return [fits, *chosen_line(method, PENALTY, penalties)]


@overlay_of(EarlyStopping, Anisotropic)
@overlay_of(EarlyStopping, Featured)
def _early_stopping(method: StructuredEarlyStopping, alphas: Array) -> Findings:
    trainer, problem = method.trainer, method.problem
    if type(problem.student) is not Linear:
        return "the path of gradient descent is solved for a linear student only"
    if trainer.held_out:
        return OWN_STOPS
    if trainer.minimum is not None or trainer.optimizer is not torch.optim.SGD:
        return "it needs plain gradient descent and the least-squares minimum"
    if trainer.step_size > 1:
        return "with a step size above 1, some runs are close to diverging on these inputs"
    if why_unsolved := _why_unsolved(problem):
        return why_unsolved
    epsilons = np.array([method.epsilon_at(alpha) for alpha in alphas])
    loads = list(zip(alphas, epsilons, strict=True))
    penalties = [
        spectral_descent.matching_penalty(problem.modes, a * problem.n, e) for a, e in loads
    ]
    stops = [_around_the_stop(method, *load, p) for load, p in zip(loads, penalties, strict=True)]
    before, at, after = (_columns(list(fits)) for fits in zip(*stops, strict=True))
    exact = _prediction(problem, alphas, at, np.array(penalties))
    neighbours = [_metrics(problem, fits) for fits in (before, after)]
    exact = dataclasses.replace(exact, lasting=neighbours)
    unsolved = ["at some loads, descent stops too late to be followed"] * np.isnan(
        at.R
    ).any().item()
    return [exact, *chosen_line(method, EPSILON, epsilons), *unsolved]


def _why_unsolved(problem: Structured) -> str:
    """Why this problem has no theory, if so."""
    if isinstance(problem, Anisotropic):
        return ""
    if type(problem.student) is not Linear:
        return "on features it is solved for a linear student only"
    if problem.n > MAX_WIDTH:
        return f"the modes of more than {MAX_WIDTH} features are not computed"
    return "" if problem.modes.rank else "all features are zero"


def _ridge_fits(problem: Structured, alphas: Array, penalties: Array) -> Prediction:
    """A linear student's outputs do not depend on its gain; another fits g⁻¹(y)."""
    modes = _fitted_modes(problem)
    points = zip(alphas * problem.n, penalties, strict=True)
    fits = _columns([spectral.ridge(modes, count, penalty) for count, penalty in points])
    return _prediction(problem, alphas, fits, penalties)


def _around_the_stop(
    method: StructuredEarlyStopping, alpha: float, epsilon: float, penalty: float
) -> list[LinearFit]:
    """At the step before the stop, at the stop and after it. Ridge at `penalty` fits as well."""
    modes, count, rate = (
        method.problem.modes,
        alpha * method.problem.n,
        method.rate_at(alpha),
    )
    most_steps = 100 + 30 / (rate * penalty)
    if not epsilon or most_steps > 1e12:
        return [_UNKNOWN] * 3
    path = spectral_descent.Path(modes, count, rate, most_steps)
    stop = path.stopping_step(epsilon)
    if stop is None or stop > method.step_limit / 2:  # runs differ in their step size
        return [_UNKNOWN] * 3
    distance = spectral.ridge(modes, count, penalty).distance
    before, after = finite_size.neighbouring_steps(np.array(stop))
    return [path.after(float(k))._replace(distance=distance) for k in (before, stop, after)]


def _prediction(
    problem: Structured, alphas: Array, fits: LinearFit, penalties: Array
) -> Prediction:
    factor = finite_size.softened_pole_factor(fits.distance)
    if isinstance(problem, Anisotropic):
        factor += finite_size.heavy_tail_share(problem.labels.kurtosis, alphas * problem.n)
    at_finite_n = fits._replace(test_error=fits.test_error * factor)
    points = zip(alphas * problem.n, penalties, strict=True)
    unevenness = np.array([spectral.unevenness(problem.modes, *point) for point in points])
    is_typical = finite_size.is_clear_of_the_pole(fits.distance)
    is_typical &= finite_size.has_even_leverages(unevenness)
    return Prediction(
        _metrics(problem, fits),
        nearby=[_metrics(problem, at_finite_n)],
        valid=is_typical | (fits.test_error == 0),
        caveat=_RARE_RUNS,
    )


def _metrics(problem: Structured, fits: LinearFit) -> dict[str, Array]:
    learning_error: dict[str, Array] = {LEARNING_ERROR: fits.learning_error}
    if isinstance(problem, Featured):
        return {TEST_ERROR: problem.clean_error(fits), **learning_error}
    if type(problem.student) is not Linear:
        return problem.metrics_at(fits.R, rest_of(fits, field_moments(problem)))
    D, gain = rest_of(fits, problem.labels.moments), problem.student.gain
    return problem.metrics_at(fits.R / gain, D / gain**2) | learning_error


def _fitted_modes(problem: Structured) -> Modes:
    if isinstance(problem, Anisotropic) and type(problem.student) is not Linear:
        return problem.modes_for(field_moments(problem))
    return problem.modes


def _columns(fits: list[LinearFit]) -> LinearFit:
    """One fit whose fields are arrays over the loads."""
    return LinearFit(*np.transpose(fits))
