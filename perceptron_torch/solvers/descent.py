"""Gradient descent on the learning error until a goal is met: by autograd, or in closed form.

A step is W ← W − step_size·∇(P·E_L)/C, where C bounds the curvature of P·E_L. So a step size
means the same at every load and gain: 1 is safe, and above 2 a linear student diverges.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import torch
from torch import Tensor, nn

from .._checks import SettingError
from ..activations import Linear, derivative, probe_fields
from .spectrum import Spectrum

MakeOptimizer = Callable[..., torch.optim.Optimizer]
Solve = Callable[[Tensor, Tensor], Tensor]  # X [runs, P, N], y [runs, P] → least-squares weights

_BLOCK = 32  # steps between two looks at the errors, each of which waits for the device


class Goal(NamedTuple):
    """Stop at the first step with E_L ≤ E_min + `epsilon`, or |∇| ≤ `tolerance`·|first ∇|.

    E_min is `minimum` if given; else the least-squares minimum for a linear student, and else 0.
    """

    epsilon: float | None = None
    minimum: float | None = None
    tolerance: float = 0.0

    def excess(self, first_error: Tensor) -> Tensor:
        """ε, but no less than float64 resolves."""
        return (1e-14 * first_error).clamp(min=self.epsilon)


class Outcome(NamedTuple):
    weight: Tensor  # [runs, N]
    steps: Tensor
    converged: Tensor
    # The first r runs' weights [r, len(traced_steps), N]. A run that has stopped stays put.
    trajectory: Callable[[int], Tensor]


@dataclass(frozen=True)
class Task:
    """One descent for each run."""

    X: Tensor  # [runs, P, N]
    y: Tensor  # [runs, P]
    student: nn.Module
    step_size: float
    goal: Goal
    max_steps: int


def traced_steps(max_steps: int) -> list[int]:
    """Two steps to each doubling."""
    ladder = {round(2 ** (k / 2)) for k in range(int(2 * math.log2(max_steps)) + 1)}
    return sorted({0, max_steps} | ladder)


@torch.inference_mode(False)
def by_autograd(
    task: Task, solve: Solve, make_optimizer: MakeOptimizer = torch.optim.SGD
) -> Outcome:
    """All runs step together. Each keeps the weights of its own first step within the goal."""
    X, y = (t.clone() if t.is_inference() else t for t in (task.X, task.y))
    student, goal = task.student, task.goal
    minimum = _least_error(task, solve)
    runs, count, _ = X.shape
    largest = torch.linalg.eigvalsh(X @ X.mT if count < X.shape[2] else X.mT @ X)[:, -1]
    curvature = _input_curvature(X, largest) * _activation_curvature(student, y)
    loss_scale = (0.5 / curvature).view(runs, 1)
    weight = _start(student, X, y).unsqueeze(1).requires_grad_()
    optimizer = make_optimizer([weight], lr=task.step_size)
    transposed, row = X.mT, y.unsqueeze(1)

    def step() -> tuple[Tensor, Tensor, Tensor]:
        before = weight.detach().clone()
        weight.grad = None
        with torch.enable_grad():
            squares = (student(weight.bmm(transposed)) - row).square().sum(-1)
            squares.backward(loss_scale)
        assert weight.grad is not None
        gradient = weight.grad
        optimizer.step()
        return before, squares.detach(), gradient

    final = torch.zeros_like(X[:, 0])
    steps = torch.zeros(runs, dtype=torch.long, device=X.device)
    done = torch.zeros(runs, dtype=torch.bool, device=X.device)
    marks, at_marks = traced_steps(task.max_steps), []
    for start in range(0, task.max_steps + 1, _BLOCK):
        size = min(_BLOCK, task.max_steps + 1 - start)
        block = zip(*(step() for _ in range(size)), strict=True)
        weights, squares, gradients = (torch.cat(parts, dim=1) for parts in block)
        errors, slopes = squares / (2 * count), gradients.norm(dim=-1)
        if start == 0:
            first_error, first_slope = errors[:, :1], slopes[:, :1]
        if goal.epsilon is None:
            within = slopes <= goal.tolerance * first_slope
        else:
            within = errors <= minimum + goal.excess(first_error)
        last = torch.where(within.any(1), within.byte().argmax(1), size - 1)
        reached = weights.take_along_dim(last.view(-1, 1, 1), 1).squeeze(1)
        final = torch.where(done.unsqueeze(1), final, reached)
        steps = torch.where(done, steps, start + last)
        done = done | within.any(1)
        at_marks += [weights[:, k - start].clone() for k in marks if start <= k < start + size]
        exploded = (~done & ~(errors[:, -1] <= 1e4 * first_error[:, 0])).any()
        has_exploded, is_done = torch.stack([exploded, done.all()]).tolist()
        if has_exploded:
            diverges(task.step_size)
        if is_done:
            break

    def trajectory(traced: int) -> Tensor:
        unreached = [final] * (len(marks) - len(at_marks))
        moving = torch.stack([w[:traced] for w in at_marks + unreached], 1)
        has_stopped = steps[:traced, None] <= steps.new_tensor(marks)
        return torch.where(has_stopped[..., None], final[:traced, None], moving)

    return Outcome(final, steps, done, trajectory)


def is_stalled(task: Task, weight: Tensor, solve: Solve) -> Tensor:
    """Per run, whether the gradient has shrunk only because a direction is slow to learn.

    The gradient is Xᵀδ, with δ = (y − g)g′. The part of δ within the span of the columns says the
    same in any units; for a linear student its square is the excess error.
    """
    X, y, student = task.X, task.y, task.student
    if task.goal.epsilon is not None:  # that goal is on the error itself
        return torch.zeros_like(y[:, 0], dtype=torch.bool)

    def squares(weight: Tensor) -> tuple[Tensor, Tensor]:
        field = (X @ weight.unsqueeze(-1)).squeeze(-1)
        delta = (y - student(field)) * derivative(student, field)
        return (X @ solve(X, delta).unsqueeze(-1)).square().sum((1, 2)), delta.square().sum(1)

    (first, whole), (last, _) = squares(_start(student, X, y)), squares(weight)
    return last > math.sqrt(task.goal.tolerance) * first + 1e-20 * whole


def in_closed_form(task: Task, gain: float) -> Outcome:
    """Plain descent for a linear student: after k steps a mode lacks the share (1 − ηs)ᵏ.

    The error and the gradient both fall with every step, so the first step within the goal is
    found by bisection.
    """
    X, y, goal = task.X, task.y, task.goal
    spectrum = Spectrum(X, y)
    s, best = spectrum.s, spectrum.best
    decay = 1 - s * (task.step_size / _input_curvature(X, s[:, -1])).unsqueeze(1)
    if (decay <= -1).any():
        diverges(task.step_size)

    if goal.epsilon is None:
        parts = (s * best).square()
        bound = goal.tolerance**2 * parts.sum(1)
    else:
        parts, first_error = s * best.square() / (2 * X.shape[1]), y.square().mean(1) / 2
        bound = goal.excess(first_error)
        if goal.minimum is not None:
            least_squares_error = first_error - parts.sum(1)
            bound = bound + goal.minimum - least_squares_error
    log_decay = 2 * decay.abs().clamp_(min=1e-300).log_()

    def is_within(steps: Tensor) -> Tensor:
        # The clamp keeps exp away from its slow path for tiny results.
        left = (steps.unsqueeze(1) * log_decay).clamp_(min=-200).exp_()
        return torch.linalg.vecdot(parts, left) <= bound

    slowest = torch.where(s > 0, log_decay, -torch.inf).amax(1)
    enough = ((bound / parts.sum(1)).log() / slowest).nan_to_num(nan=torch.inf) + 1
    high = enough.clamp_(0, task.max_steps).ceil_()
    low = torch.full_like(high, -1)
    for _ in range(int(high.max() + 1).bit_length()):
        middle = (low + high).div_(2).ceil_()
        within = is_within(middle)
        low, high = torch.where(within, low, middle), torch.where(within, middle, high)

    def weights_after(steps: Tensor) -> Tensor:
        first = slice(len(steps))
        learnt = 1 - decay[first, None] ** steps.unsqueeze(-1)
        return spectrum.to_weights(learnt * best[first, None]) / gain

    def trajectory(traced: int) -> Tensor:
        marks = X.new_tensor(traced_steps(task.max_steps))
        return weights_after(high[:traced, None].minimum(marks))

    final = weights_after(high.unsqueeze(1)).squeeze(1)
    return Outcome(final, high.long(), is_within(high), trajectory)


def _least_error(task: Task, solve: Solve) -> Tensor | float:
    """The goal's E_min: one number, or [runs, 1]."""
    goal, X, y = task.goal, task.X, task.y
    if goal.epsilon is None or goal.minimum is not None or type(task.student) is not Linear:
        return goal.minimum or 0.0
    residuals = y.unsqueeze(-1) - X @ solve(X, y).unsqueeze(-1)
    return residuals.square().mean(1) / 2


def _input_curvature(X: Tensor, largest_eigenvalue: Tensor) -> Tensor:
    """(1 + √α)² for standard inputs: the edge of the Marchenko-Pastur law.

    It scales with the inputs, and gives way to the largest eigenvalue where that is far beyond it.
    """
    _, count, n = X.shape
    power = torch.linalg.vector_norm(X, dim=(1, 2)).square() / count
    edge = power * (1 + math.sqrt(count / n)) ** 2
    return edge.maximum(largest_eigenvalue / 1.5).clamp(min=1e-300)


def _activation_curvature(student: nn.Module, y: Tensor) -> Tensor:
    """A bound, per run, on the second derivative of ½(y − g(h))², which is g′² − (y − g)g″."""
    h = probe_fields(y.device)
    slope = derivative(student, h)
    bend = (derivative(student, h * (1 + 1e-6)) - slope).abs() / (1e-6 * h.abs())
    residual = y.abs().amax(1, keepdim=True) + student(h).abs()
    return (slope.square() + residual * bend).amax(1)


def _start(student: nn.Module, X: Tensor, y: Tensor) -> Tensor:
    """Zero, or a small Hebbian vector for a student such as ReLU, which has no gradient there."""
    if derivative(student, X.new_zeros(1)).item():
        return torch.zeros_like(X[:, 0])
    return 1e-3 * (y.unsqueeze(1) @ X).squeeze(1) * (X.shape[2] / X.shape[1])


def diverges(step_size: float) -> NoReturn:
    raise SettingError(f"step_size={step_size:g} makes gradient descent diverge: use 1 or less")
