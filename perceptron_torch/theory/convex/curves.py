"""The equations along the loads: at a fixed penalty, and at the best one."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy

from ..._base import Array, progress
from .equations import Equations, Solution

_RETRY_AFTER = 1.3  # failures are slow, so the load must change by this factor before the next try
_LOG_PENALTIES = np.linspace(np.log(1e3), np.log(1e-5), 9)


def solutions(
    equations: Equations, alphas: Array, penalties: Array
) -> Iterator[tuple[int, Solution]]:
    """Those that exist, each with its place among the rising loads.

    Without a penalty the way leads down, to where V becomes infinite.
    """
    failed_at = np.nan
    for i in progress.counted(range(len(alphas))[:: 1 if penalties.all() else -1]):
        if not abs(np.log(alphas[i] / failed_at)) < np.log(_RETRY_AFTER):
            solution = equations.solve(alphas[i], penalties[i])
            failed_at = np.nan if solution else alphas[i]
            if solution:
                yield i, solution
            elif equations.is_at_a_wall:
                return


def best_penalties(
    equations: Equations, alphas: Sequence[float], error: Callable[[Solution], float]
) -> Array:
    """The λ from 1e-5 to 1000 of least `error`, at each load.

    The error is flat at both ends, so a scan must find the valley before Brent's method can.
    """
    best = []
    for alpha in progress.counted(alphas):

        def at(log_penalty: float, alpha: float = alpha) -> float:
            solution = equations.follow(alpha, np.exp(log_penalty))
            return error(solution) if solution else 1e100

        errors = [at(_LOG_PENALTIES[0])]
        while len(errors) < len(_LOG_PENALTIES) and errors[-1] <= min(errors) * (1 + 1e-6):
            errors.append(at(_LOG_PENALTIES[len(errors)]))
        # Of penalties that are equally good, the largest is the easiest to simulate.
        lowest = int(np.argmax(np.array(errors) <= min(errors) * (1 + 1e-7)))
        high, low = _LOG_PENALTIES[[max(lowest - 1, 0), min(lowest + 1, len(errors) - 1)]]
        result = scipy.optimize.minimize_scalar(at, bounds=(low, high), options={"xatol": 3e-3})
        is_better = result.fun < errors[lowest] * (1 - 1e-7)
        best.append(result.x if is_better else _LOG_PENALTIES[lowest])
    return np.exp(best)
