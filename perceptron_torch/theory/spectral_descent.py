"""Gradient descent from zero on inputs of any covariance, as a weighted sum of ridge fits.

After k steps a mode of XᵀX lacks the share f(s) = (1 − ηs)ᵏ. By Cauchy's formula, the weights are
then Σ w·ridge(λ = −z), with w = f(z)dz/2πiz at the nodes z of a contour around the spectrum. Two
such fits have the joint test error

    G = [σ² + Σt(1 − m)(1 − m′)]/(1 − Σmm′/P),

so E_test = ½ΣΣ w·G·w′. E_L is the same with w·u in place of w, for u = Nλ/Pκ.
"""

import bisect
import math
from collections.abc import Callable

import numpy as np
import scipy

from .._base import Array, legendre_rule
from . import spectral
from .spectral import LinearFit, Modes


def spectrum_edge(modes: Modes, count: float) -> float:
    """s₊, the largest eigenvalue of XᵀX: where γ = 1, for κ below −e_max."""
    largest = modes.eigenvalues.max()

    def kappa(log_gap: float) -> float:
        return -largest * (1 + math.exp(log_gap))

    def surplus(log_gap: float) -> float:
        return np.square(modes.learnt(kappa(log_gap))).sum() - count

    root = kappa(scipy.optimize.brentq(surplus, -30, 30))
    return -root * (count - modes.learnt(root).sum()) / modes.n


class Path:
    """The descent at one load, for any number of steps up to `most_steps`."""

    def __init__(self, modes: Modes, count: float, rate: float, most_steps: float) -> None:
        self.modes, self.count, self.rate = modes, count, rate
        self.most_steps = math.ceil(most_steps)
        edge = spectrum_edge(modes, count)
        right = min(2 * edge, (edge + 2 / rate) / 2)
        left, top = -min(1 / (rate * self.most_steps), edge), right * (0.5 + 0.4j)
        # Both sides start at the top. Anticlockwise, the right one is walked the other way.
        z_right, dz_right = _side(top, right, gap=right - edge)
        z_left, dz_left = _side(top, left, gap=-left)
        upper_z, upper_dz = np.append(z_right, z_left), np.append(-dz_right, dz_left)
        upper_kappa = np.append(self._follow(top, z_right), self._follow(top, z_left))
        # The lower half mirrors the upper one.
        self.z, dz = np.append(upper_z, upper_z.conj()), np.append(upper_dz, -upper_dz.conj())
        kappa = np.append(upper_kappa, upper_kappa.conj())

        m = modes.learnt(kappa)
        self._measure = dz / (2j * math.pi * self.z)
        self._R = m @ modes.projection
        self._unfitted = -modes.n * self.z / (count * kappa)
        missed = modes.residual + ((1 - m) * modes.label_power) @ (1 - m).T
        self._joint_error = missed / (1 - m @ m.T / count)
        self.least_error = spectral.ridge(modes, count, 0).learning_error

    def after(self, steps: float) -> LinearFit:
        """Its `distance` is not known, and NaN."""
        w = self._measure * np.exp(steps * np.log1p(-self.rate * self.z))
        test, learning = (
            float((v @ self._joint_error @ v).real) / 2 for v in (w, w * self._unfitted)
        )
        return LinearFit(float((w @ self._R).real), test, learning, math.nan)

    def excess(self, steps: float) -> float:
        """E_L − E_min."""
        return self.after(steps).learning_error - self.least_error

    def stopping_step(self, epsilon: float) -> int | None:
        """The first with E_L ≤ E_min + ε, if that is among this path's."""
        if not self.excess(self.most_steps) <= epsilon:
            return None
        return bisect.bisect(range(self.most_steps), False, key=lambda k: self.excess(k) <= epsilon)

    def _follow(self, top: complex, nodes: Array) -> Array:
        """κ at each node, by Newton's method from the node before; NaN if it leaves its branch."""
        modes, count = self.modes, self.count
        kappa, found = -modes.n * top / count, []
        for _ in range(30):  # far from the real axis, the plain iteration finds the branch
            kappa = (-modes.n * top + kappa * modes.learnt(kappa).sum()) / count
        for z in nodes:
            for _ in range(50):
                m = modes.learnt(kappa)
                step = (kappa * (count - m.sum()) + modes.n * z) / (count - m @ m)
                kappa -= step
                if abs(step) < 1e-7 * abs(kappa):  # and so the next would be below 1e-14
                    break
            is_on_branch = abs(step) < 1e-7 * abs(kappa) and kappa.imag < 0
            found.append(kappa if is_on_branch else math.nan)
        return np.array(found)


def matching_penalty(modes: Modes, count: float, epsilon: float) -> float:
    """The λ at which ridge leaves the excess ε. Descent gets there after about 1/ηλ steps."""
    goal = spectral.ridge(modes, count, 0).learning_error + epsilon
    scale = modes.eigenvalues.mean()

    def surplus(log_penalty: float) -> float:
        return spectral.ridge(modes, count, scale * math.exp(log_penalty)).learning_error - goal

    low, high = -30, 20
    if surplus(low) >= 0 or surplus(high) <= 0:
        return scale * math.exp(low if surplus(low) >= 0 else high)
    return scale * math.exp(scipy.optimize.brentq(surplus, low, high, xtol=1e-3))


def best_epsilon(
    modes: Modes, count: float, rate: float, error: Callable[[LinearFit], float]
) -> float:
    """The ε whose stop gives the least `error`; 0 where no stop beats the minimum."""
    penalty = spectral.best_penalty(modes, count, error)
    if not penalty:
        return 0.0
    path = Path(modes, count, rate, most_steps=100 + 100 / (rate * penalty))
    log_steps = spectral.argmin(
        lambda log: error(path.after(round(math.exp(log)))), -1, math.log(path.most_steps)
    )
    steps = round(math.exp(log_steps))
    # Halfway to the step before, so that this step is the first past the goal.
    return max((path.excess(steps) + path.excess(max(steps - 1, 0))) / 2, 0.0)


def _side(top: complex, corner: float, gap: float) -> tuple[Array, Array]:
    """Nodes and weights from the top to a real corner, whose nearest singularity is `gap` away.

    The panels halve in length on the way.
    """
    halvings = max(2, math.ceil(math.log2(abs(top - corner) / gap)) + 1)
    nodes, weights = legendre_rule(np.append(1 - 0.5 ** np.arange(halvings + 1), 1))
    return top + (corner - top) * nodes, (corner - top) * weights
