"""The equations of motion of a committee's order parameters, for N → ∞ (Saad & Solla).

With the fields z = (h, x), their weights c = (−v, u) in Δ, and g_a for g or g*,

    dR_in/dα = ⟨F_i x_n⟩,   dQ_ik/dα = ⟨F_i h_k + F_k h_i + F_i F_k⟩,   dv_i/dα = η_v⟨Δ g_i⟩.

By Stein's lemma, the mean step of unit i is a sum Σ G_ia W_a of all units, with

    G_ia = η v_i [c_a ⟨g′_i g′_a⟩ + δ_ia Σ_b c_b ⟨g″_i g_b⟩].
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from ..._base import Array, SettingError
from .averages import Averages
from .erf import ErfAverages
from .error import covariance, output_weights
from .state import Learning, State

_LARGEST = 1e6  # of any order parameter
_MOST_STEPS = 2000  # for a few units; many get fewer, since each step costs more
_DIVERGES = "the weights diverge: lower the learning rate"
_TOO_STEEP = "the student's activation is too steep for its averages to be sampled: lower its gain"


@dataclass(frozen=True)
class Path:
    """A solution from α = 0 to `end`. If that is short of the last load, `failure` says why."""

    start: State
    solution: Callable[[Array], Array]
    end: float
    failure: str = ""

    def at(self, alphas: Array) -> State:
        """NaN beyond the end."""
        flat = self.solution(np.minimum(alphas, self.end)).T
        return self.start.shaped(np.where(alphas[:, None] <= self.end, flat, np.nan))


def averages_for(learning: Learning, K: int, is_rough: bool = False) -> Averages | ErfAverages:
    return ErfAverages(learning, K) if learning.is_erf else Averages(learning, K, is_rough)


def velocity(averages: Averages | ErfAverages, state: State) -> State:
    """d(R, D, v)/dα."""
    learning, K = averages.learning, len(state.v)
    pairs = averages.pairs(covariance(state.Q, state.R @ learning.teacher_rows.T, learning.T))
    c = output_weights(state.v, learning.kept * learning.u)
    G = c * pairs.slopes
    G[:, :K] += np.diag(pairs.curvatures @ c)
    G *= learning.lr * state.v[:, None]
    among_students, to_teacher = G[:, :K], G[:, K:]
    half = among_students @ state.D + averages.step_noise(state) / 2
    return State(
        among_students @ state.R + to_teacher @ learning.teacher_rows,
        half + half.T,
        learning.output_lr * pairs.products @ c,
    )


def solve(learning: Learning, start: State, last_alpha: float, is_rough: bool = False) -> Path:
    """Integrate by Runge and Kutta's method, in a bounded number of steps.

    A rough solution is some times cheaper and less accurate, and shares no sample with the other.
    """
    K, M = start.R.shape
    averages, kinds = averages_for(learning, K, is_rough), _kinds_of_entries(learning, start)
    relative, absolute = (1e-8, 1e-12) if learning.is_erf else (1e-5, 1e-9)
    # One entry of each kind is integrated. Otherwise, rounding would end a plateau.
    _, first, kind, count = np.unique(kinds, True, True, True)

    def rates(_: float, entries: Array) -> Array:
        if not abs(entries).max() < 100 * _LARGEST:
            return np.full_like(entries, np.nan)  # a trial step that went too far is then rejected
        return np.bincount(kind, velocity(averages, start.shaped(entries[kind])).flat()) / count

    times, pieces, failure = [0.0], [], ""
    try:
        with np.errstate(all="ignore"):
            entries = start.flat()[first]
            if not np.isfinite(rates(0, entries)).all():
                raise SettingError("their averages are not finite")
            solver = scipy.integrate.RK45(
                rates,
                0,
                entries,
                last_alpha,
                rtol=relative * (10 if is_rough else 1),
                atol=absolute,
            )
            while solver.status == "running" and not failure:
                solver.step()
                if solver.status == "failed" or abs(solver.y).max() > _LARGEST:
                    failure = _DIVERGES
                    break
                if not (is_rough or averages.is_resolved(start.shaped(solver.y[kind]))):
                    failure = _TOO_STEEP
                    break
                times.append(solver.t)
                pieces.append(solver.dense_output())
                if solver.nfev > 6 * _MOST_STEPS / (1 + K * (K + M) / 100):
                    failure = "the equations take too many steps"
    except SettingError as error:  # an activation that is too rough
        failure = str(error)
    if not pieces:
        return Path(start, lambda alphas: np.outer(start.flat(), np.ones_like(alphas)), 0, failure)
    solution = scipy.integrate.OdeSolution(times, pieces)
    return Path(start, lambda alphas: solution(alphas)[kind], times[-1], failure)


def _kinds_of_entries(learning: Learning, start: State) -> Array:
    """A number for each entry of the flat state, the same where a symmetry keeps entries equal.

    The first few units may each be paired with a teacher's unit, in the same way. Then pairs can
    be swapped with each other, and so can the spare units of either side. Any other start is
    taken to have no symmetry.
    """
    (K, M), flat = start.R.shape, start.flat()
    paired = np.count_nonzero(start.R.diagonal())
    i, n = np.arange(K)[:, None], np.arange(M)
    is_spare = i >= paired
    R = np.where((i == n) & ~is_spare, 4, 2 * is_spare + (n >= paired))
    D = 5 + np.where(i == i.T, 3 + is_spare, 1 * is_spare + is_spare.T)
    kinds = State(R, D, 10 + is_spare[:, 0]).flat()
    is_symmetric = (
        all(np.ptp(flat[kinds == kind]) < 1e-15 for kind in set(kinds))
        and np.array_equal(learning.teacher_rows, np.eye(M))
        and np.ptp(learning.u) == 0
    )
    return kinds if is_symmetric else np.arange(len(flat))
