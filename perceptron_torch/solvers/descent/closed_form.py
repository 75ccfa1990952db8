"""A linear student's descent, for any number of steps at one cost: its modes decouple."""

import torch
from torch import Tensor

from ..least_squares.equilibrated import SVD_ROUNDING
from .task import Outcome, Task, diverges, input_curvature, traced_steps


class GramModes:
    """The eigenvalues `s` [runs, min(P, N)] of XᵀX, and each mode's least-squares weight `best`.

    Null modes get s = 0 and best = 0. `least_error` [runs] is E_L once every mode is learnt.
    """

    def __init__(self, X: Tensor, y: Tensor) -> None:
        is_wide = X.shape[1] < X.shape[2]
        s, vectors = torch.linalg.eigh(X @ X.mT if is_wide else X.mT @ X)
        is_real = s > 1e-14 * s[:, -1:]
        self.s = s * is_real
        inverse = torch.where(is_real, s, torch.inf).reciprocal_()
        row = y.unsqueeze(1)
        # With P < N the modes are XᵀU/√s, for the eigenvectors U of the smaller matrix XXᵀ.
        self._scale = inverse.sqrt() if is_wide else inverse
        self.best = ((row if is_wide else row @ X) @ vectors).squeeze(1) * self._scale
        learnable = (self.s * self.best.square() / (2 * X.shape[1])).sum(1)
        whole = y.square().mean(1) / 2
        self.least_error = (whole - learnable) * (whole - learnable > 1e-13 * whole)  # not rounding
        self._vectors, self._X = vectors, X if is_wide else None

    def to_weights(self, modes: Tensor) -> Tensor:
        """Weights [r, K, N] from their components [r, K, min(P, N)], for the first r runs."""
        first = slice(len(modes))
        if self._X is None:
            return modes @ self._vectors[first].mT
        return (modes * self._scale[first, None]) @ self._vectors[first].mT @ self._X[first]


class SingularModes:
    """As `GramModes`, for y [runs, K, P]: each mode appears K times, and weights are [..., K·N].

    It decomposes X and not XᵀX, which is slower, and resolves columns of very different size. Only
    the strongest `rank` [runs] modes count, if that is given.
    """

    def __init__(self, X: Tensor, y: Tensor, rank: Tensor | None = None) -> None:
        U, sigma, Vh = torch.linalg.svd(X, full_matrices=False)
        is_real = sigma > SVD_ROUNDING * sigma[:, :1]
        if rank is not None:
            is_real &= torch.arange(sigma.shape[1], device=X.device) < rank.unsqueeze(1)
        components = (y @ U) * is_real.unsqueeze(1)
        self.s = (sigma * is_real).square().repeat(1, y.shape[1])
        self.best = (components / torch.where(is_real, sigma, 1).unsqueeze(1)).flatten(1)
        self.least_error = (y - components @ U.mT).square().mean((1, 2)) / 2
        self._Vh = Vh

    def to_weights(self, modes: Tensor) -> Tensor:
        Vh = self._Vh[: len(modes)]
        return (modes.reshape(len(modes), -1, Vh.shape[1]) @ Vh).view(*modes.shape[:2], -1)


def in_closed_form(
    task: Task, gain: float, spectrum: GramModes | SingularModes, minimum: Tensor | float | None
) -> Outcome:
    """Plain descent for a linear student: after k steps a mode lacks the share (1 − ηs)ᵏ.

    The error and the gradient both fall with every step, so the first step within the goal is
    found by bisection. `minimum` is E_min, unless that is the spectrum's own least error.
    """
    X, y, goal = task.X, task.y.flatten(1), task.goal
    s, best = spectrum.s, spectrum.best
    rate = s * (task.step_size / input_curvature(X, s.amax(1))).unsqueeze(1)
    decay = 1 - rate
    if (decay <= -1).any():
        diverges(task.step_size)

    if goal.epsilon is None:
        parts = (s * best).square()
        bound = goal.tolerance**2 * parts.sum(1)
    else:
        parts, first_error = s * best.square() / (2 * y.shape[1]), y.square().mean(1) / 2
        bound = goal.excess(first_error, spectrum.least_error)
        if minimum is not None:
            bound = bound + (minimum - spectrum.least_error)
    # 1 − ηs rounds off a slow mode's last digits, which only singular values have to lose.
    is_slow = (rate < 0.5) & isinstance(spectrum, SingularModes)
    log_decay = 2 * torch.where(is_slow, (-rate).log1p_(), decay.abs().clamp_(min=1e-300).log_())

    def is_within(steps: Tensor) -> Tensor:
        # The clamp keeps exp away from its slow path for tiny results.
        left = (steps.unsqueeze(1) * log_decay).clamp_(min=-200).exp_()
        return torch.linalg.vecdot(parts, left) <= bound

    # A decay that rounds to 1 has a rate of 0, whose sign must not turn the estimate round.
    slowest = torch.where(s > 0, log_decay, -torch.inf).amax(1).clamp_(max=-1e-300)
    enough = ((bound / parts.sum(1)).log() / slowest).nan_to_num(nan=torch.inf) + 1
    high = enough.clamp_(0, task.max_steps).ceil_()
    low = torch.full_like(high, -1)
    for _ in range(int(high.max() + 1).bit_length()):
        middle = (low + high).div_(2).ceil_()
        within = is_within(middle)
        low, high = torch.where(within, low, middle), torch.where(within, middle, high)

    def weights_after(steps: Tensor) -> Tensor:
        first, steps = slice(len(steps)), steps.unsqueeze(-1)
        slowly = -(steps * log_decay[first, None] / 2).expm1_()
        learnt = torch.where(is_slow[first, None], slowly, 1 - decay[first, None] ** steps)
        return spectrum.to_weights(learnt * best[first, None]) / gain

    def trajectory(traced: int) -> Tensor:
        marks = X.new_tensor(traced_steps(task.max_steps))
        return weights_after(high[:traced, None].minimum(marks))

    final = weights_after(high.unsqueeze(1)).squeeze(1)
    return Outcome(final, high.long(), is_within(high), trajectory)
