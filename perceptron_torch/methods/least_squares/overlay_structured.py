"""The theory of the pseudoinverse and ridge, for a covariance and for features."""

from typing import Any

import numpy as np

from ..._base.quadrature import Array
from ..._base.quantities import LEARNING_ERROR, PENALTY, TEST_ERROR
from ...activations import Linear
from ...problems.anisotropic import Anisotropic, rest_of
from ...problems.featured import MAX_WIDTH, Featured
from ...theory import finite_size, spectral
from ...theory.spectral import LinearFit, Modes
from ...trainers import Pseudoinverse, Ridge
from ...trainers.ridge import LEAVE_ONE_OUT
from ..overlays import Findings, Prediction, overlay_of
from .overlay import OWN_PENALTIES, chosen_line, field_moments

Structured = Anisotropic | Featured

_RARE_RUNS = (
    "rare runs rule the mean, near a pole, with few examples, or with features that few "
    "examples use"
)


@overlay_of(Pseudoinverse, Anisotropic, Featured)
@overlay_of(Ridge, Anisotropic, Featured)
def _ridge(method: Any, alphas: Array) -> Findings:
    """A linear student's outputs do not depend on its gain; another fits g⁻¹(y)."""
    problem = method.problem
    if method.penalty == LEAVE_ONE_OUT:
        return OWN_PENALTIES
    if reason := why_unsolved(problem):
        return reason
    modes, penalties = _fitted_modes(problem), np.array([method.penalty_at(a) for a in alphas])
    points = zip(alphas * problem.n, penalties, strict=True)
    fits = as_columns([spectral.ridge(modes, count, penalty) for count, penalty in points])
    return [
        prediction_of(problem, alphas, fits, penalties),
        *chosen_line(method, PENALTY, penalties),
    ]


def why_unsolved(problem: Structured) -> str:
    """Why this problem has no theory, if so."""
    if isinstance(problem, Anisotropic):
        return ""
    if type(problem.student) is not Linear:
        return "on features it is solved for a linear student only"
    if problem.n > MAX_WIDTH:
        return f"the modes of more than {MAX_WIDTH} features are not computed"
    return "" if problem.modes.rank else "all features are zero"


def prediction_of(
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
        metrics_of(problem, fits),
        nearby=[metrics_of(problem, at_finite_n)],
        valid=is_typical | (fits.test_error == 0),
        caveat=_RARE_RUNS,
    )


def metrics_of(problem: Structured, fits: LinearFit) -> dict[str, Array]:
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


def as_columns(fits: list[LinearFit]) -> LinearFit:
    """One fit whose fields are arrays over the loads."""
    return LinearFit(*np.transpose(fits))
