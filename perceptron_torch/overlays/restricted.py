"""The theory of restricted learning (Bös, Kinzel & Opper, eqs. 43 to 55)."""

import numpy as np

from .. import finite_size
from .._quadrature import Array
from ..predictions import Findings, Prediction, overlay_of
from ..problems.isotropic import Isotropic
from ..quantities import EFFECTIVE_GAIN, EFFECTIVE_LOAD, LEARNING_ERROR
from ..theory.restricted import Kept, optimum
from ..trainers.restricted import Restricted, RestrictedProcedure

_TABLE_I = "optimal student gain", "boundary x₀", "threshold g*(x₀)"


@overlay_of(Restricted, Isotropic)
def _restricted(procedure: RestrictedProcedure, alphas: Array) -> Findings:
    problem, gain, n = procedure.problem, procedure.gain, procedure.problem.n
    if problem.output_noise:
        return "with output noise, which examples are kept depends on the noise"
    kept = Kept.of(problem.labels, procedure.threshold)

    def at(load: Array, size: float = np.inf) -> dict[str, Array]:
        R, D = kept.order_parameters(load, size)
        own = {LEARNING_ERROR: kept.learning_error(load), EFFECTIVE_GAIN: np.sqrt(R**2 + D)}
        return problem.metrics_at(R / gain, D / gain**2) | own

    load = kept.share * alphas
    fewer, more = (at(other, n) for other in finite_size.kept_loads(load, kept.share, n))
    valid = finite_size.all_runs_keep_alike(load, kept.share, n)
    valid &= finite_size.has_enough_flips(problem.flip, np.maximum(load, 1) * n)
    facts = {}
    if procedure.teacher_informed:
        facts = dict(zip(_TABLE_I, optimum(problem.teacher_profile), strict=True))
    return Prediction(
        at(load) | {EFFECTIVE_LOAD: load},
        nearby=[{name: (fewer[name] + more[name]) / 2 for name in fewer}],
        valid=valid,
        caveat="runs keep too few examples or flipped labels, or some keep about N",
        facts=facts,
    )
