"""The loop of descent: it looks at a block of steps at a time, and ends each run at its goal."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ..._base import progress
from . import held_out
from .task import Outcome, Solve, Task, diverges, least_error, traced_steps

BLOCK = 32  # steps between two looks at the errors, each of which waits for the device


class Block(NamedTuple):
    """Consecutive steps of the runs that are still descending, each before it is taken."""

    weights: Tensor  # [runs, steps, K·N]
    errors: Tensor  # E_L [runs, steps]
    slopes: Tensor  # the gradient's length [runs, steps], in any fixed unit


class Stepper(Protocol):
    def take(self, steps: int) -> Block: ...

    def keep(self, runs: Tensor) -> None:
        """Go on with only these of the present runs."""


def descend(task: Task, solve: Solve, make_stepper: Callable[[Task], Stepper]) -> Outcome:
    """All runs step together. Each leaves with the weights of its first step within the goal."""
    task, held = task.split() if task.goal.held_out else (task, None)
    stepper, watch = make_stepper(task), held_out.Watch(task.step_size)
    goal, minimum = task.goal, least_error(task, solve)
    record = BestWeights(task)
    active = torch.arange(len(task.X), device=task.X.device)
    settled = torch.zeros_like(record.converged)

    for first in range(0, task.max_steps + 1, BLOCK):
        size = min(BLOCK, task.max_steps + 1 - first)
        block = stepper.take(size)
        watched = block.slopes if goal.epsilon is None else block.errors
        if first == 0:
            first_error, began_at = block.errors[:, :1], watched[:, :1]
            is_by_slope = goal.epsilon is None
            by_error = minimum + goal.excess(began_at, minimum)
            bound = goal.tolerance * began_at if is_by_slope else by_error

        within = watched <= bound
        ends = within.any(1)
        kept = torch.where(ends, within.byte().argmax(1), size - 1)
        is_better = torch.ones_like(ends)
        if held is not None:
            kept, is_better = watch.look(held.errors(block.weights), kept)
            has_settled = watch.has_settled() & ~ends
            settled[active], ends = has_settled, ends | has_settled
        record.note(active, first, block.weights, kept, is_better)
        record.converged[active] = ends

        exploded = (~ends & ~(block.errors[:, -1] <= 1e4 * first_error[:, 0])).any()
        has_exploded, ended = torch.stack([exploded, ends.sum()]).tolist()
        if has_exploded:
            diverges(task.step_size)
        progress.report(1 - len(active) / len(task.X) * (1 - first / (task.max_steps + 1)))
        if ended == len(active):
            break
        if ended:
            rest = (~ends).nonzero()[:, 0]
            active, first_error, bound = active[rest], first_error[rest], bound[rest]
            stepper.keep(rest)
            if held is not None:
                held = held.of_runs(rest)
                watch.keep(rest)

    return record.outcome()._replace(settled=None if held is None else settled)


class BestWeights:
    """Each run's best weights so far and its traced ones, kept also once it has left the batch."""

    def __init__(self, task: Task) -> None:
        runs, outputs, _ = task.y.shape
        self.weight = task.X.new_zeros(runs, outputs * task.X.shape[2])
        self.steps = torch.zeros(runs, dtype=torch.long, device=task.X.device)
        self.converged = torch.zeros_like(self.steps, dtype=torch.bool)
        self._marks = traced_steps(task.max_steps)
        self._at_marks: list[Tensor] = []

    def note(
        self, runs: Tensor, first: int, weights: Tensor, kept: Tensor, is_better: Tensor
    ) -> None:
        """Of `weights` [runs, steps, K·N] from step `first` on, hold `kept` where it is better."""
        reached = weights.take_along_dim(kept.view(-1, 1, 1), 1).squeeze(1)
        self.weight[runs] = torch.where(is_better.unsqueeze(1), reached, self.weight[runs])
        self.steps[runs] = torch.where(is_better, first + kept, self.steps[runs])
        for mark in self._marks[len(self._at_marks) :]:
            if mark >= first + weights.shape[1]:
                break
            self._at_marks.append(self.weight.index_copy(0, runs, weights[:, mark - first]))

    def outcome(self) -> Outcome:
        return Outcome(self.weight, self.steps, self.converged, self._trajectory)

    def _trajectory(self, traced: int) -> Tensor:
        unreached = [self.weight] * (len(self._marks) - len(self._at_marks))
        moving = torch.stack([w[:traced] for w in self._at_marks + unreached], 1)
        has_stopped = self.steps[:traced, None] <= self.steps.new_tensor(self._marks)
        return torch.where(has_stopped[..., None], self.weight[:traced, None], moving)
