"""The theory of Gibbs learning (Bös, Kinzel & Opper, eqs. 26 to 30)."""

from .. import finite_size
from .._quadrature import Array
from ..predictions import Prediction, overlay_of
from ..problems.isotropic import Isotropic
from ..quantities import LEARNING_ERROR
from ..theory import gibbs, pseudoinverse, ridge
from ..theory.labels import Moments
from ..trainers.gibbs import Gibbs, GibbsProcedure
from . import samples
from .least_squares import field_moments


@overlay_of(Gibbs, Isotropic)
def _gibbs(procedure: GibbsProcedure, alphas: Array) -> Prediction:
    problem, gain = procedure.problem, procedure.gain
    beta, Q = procedure.trainer.beta, procedure.trainer.Q

    def predicted(moments: Moments) -> dict[str, Array]:
        R, error, _ = gibbs.solve(moments, alphas, beta, gain**2 * Q)
        return problem.metrics_at_norm(Q, R / gain) | {LEARNING_ERROR: error}

    *_, a = gibbs.solve(problem.labels.moments, alphas, beta, gain**2 * Q)
    valid = finite_size.is_clear_of_the_pole(ridge.distance_from_pole(alphas, a) * problem.n)
    if finite_size.is_cold(beta, problem.n):
        fit_R, fit_D = pseudoinverse.order_parameters(field_moments(problem), alphas)
        valid &= finite_size.is_on_one_side_of_the_sphere(fit_R**2 + fit_D, Q, alphas, problem.n)
    return Prediction(
        predicted(problem.labels.moments),
        nearby=[
            predicted(samples.with_typical_residual(problem, alphas)),
            predicted(samples.with_typical_slope(problem, alphas)),
            samples.over_samples(problem, alphas, alphas * problem.n, predicted),
        ],
        valid=valid,
        caveat="at this N the runs differ in kind",
    )
