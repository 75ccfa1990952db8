"""The theory of early stopping, for a covariance and for features."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..._base.quadrature import Array
from ..._base.quantities import EPSILON
from ...problems.anisotropic import Anisotropic
from ...problems.featured import Featured
from ...theory import finite_size, spectral, spectral_descent
from ...theory.spectral import LinearFit
from ...trainers import EarlyStopping
from ..least_squares.overlay import chosen_line
from ..least_squares.overlay_structured import as_columns, metrics_of, prediction_of, why_unsolved
from ..overlays import Findings, overlay_of
from .overlay import why_stop_is_unsolved

_UNKNOWN = LinearFit(math.nan, math.nan, math.nan, math.inf)


@overlay_of(EarlyStopping, Anisotropic, Featured)
def _early_stopping(method: Any, alphas: Array) -> Findings:
    trainer, problem = method.trainer, method.problem
    if reason := why_stop_is_unsolved(method):
        return reason
    if trainer.step_size > 1:
        return "with a step size above 1, some runs are close to diverging on these inputs"
    if reason := why_unsolved(problem):
        return reason
    epsilons = np.array([method.epsilon_at(alpha) for alpha in alphas])
    loads = list(zip(alphas, epsilons, strict=True))
    penalties = [
        spectral_descent.matching_penalty(problem.modes, a * problem.n, e) for a, e in loads
    ]
    stops = [_around_the_stop(method, *load, p) for load, p in zip(loads, penalties, strict=True)]
    before, at, after = (as_columns(list(fits)) for fits in zip(*stops, strict=True))
    exact = prediction_of(problem, alphas, at, np.array(penalties))
    neighbours = [metrics_of(problem, fits) for fits in (before, after)]
    exact = dataclasses.replace(exact, lasting=neighbours)
    unsolved = ["at some loads, descent stops too late to be followed"] * any(np.isnan(at.R))
    return [exact, *chosen_line(method, EPSILON, epsilons), *unsolved]


def _around_the_stop(method: Any, alpha: float, epsilon: float, penalty: float) -> list[LinearFit]:
    """At the step before the stop, at the stop and after it. Ridge at `penalty` fits as well."""
    problem = method.problem
    modes, count = problem.modes, alpha * problem.n
    rate = problem.descent_rate(alpha, method.trainer.step_size)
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
