"""A linear student's descent, for any number of steps at one cost."""

import torch
from torch import Tensor

from .modes import GramModes, SingularModes
from .task import Outcome, Task, diverges, input_curvature, traced_steps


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
