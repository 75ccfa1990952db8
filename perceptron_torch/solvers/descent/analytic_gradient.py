"""Plain descent with its gradient written out: W ← W + η·δX, where δ = (y − g)g′."""

import torch
from torch import Tensor, nn

from ..slopes import value_and_slope
from .across_outputs import AcrossOutputs
from .loop import Block
from .task import Task, curvature, start


def residual_and_delta(student: nn.Module, fields: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """y − g and δ."""
    if isinstance(student, AcrossOutputs):
        return y - student(fields), student.delta(fields, y)
    outputs, slope = value_and_slope(student, fields)
    residual = y - outputs
    return residual, slope * residual


class AnalyticGradient:
    """Moves, and their sum since the block began, the offset, are [runs, K·D].

    They are changes of the weights, with D = N. For P < N they are the c in ΔW = cX, with D = P:
    then a step takes one product, with the Gram matrix XXᵀ, in place of two larger ones.
    """

    def __init__(self, task: Task) -> None:
        X = task.X
        self._student, self._X, self._y = task.student, X, task.y
        self._gram = X @ X.mT if X.shape[1] < X.shape[2] else None
        self._rate = (task.step_size / curvature(task)).view(-1, 1, 1)
        self._weight = start(task)
        self._fields = self._weight @ X.mT

    def take(self, steps: int) -> Block:
        return self.advance(*self.steps(steps))

    def steps(self, count: int) -> tuple[Tensor, Tensor]:
        """The next moves [runs, count, K·D], and E_L [runs, count] before each."""
        offset, moves, residuals = self.no_offset(), [], []
        for _ in range(count):
            move, residual = self.move_at(offset)
            offset += move
            moves.append(move)
            residuals.append(residual)
        return torch.stack(moves, 1), torch.stack(residuals, 1).square_().mean((2, 3)) / 2

    def no_offset(self) -> Tensor:
        return torch.zeros_like(self._weight if self._gram is None else self._y).flatten(1)

    def move_at(self, offset: Tensor) -> tuple[Tensor, Tensor]:
        """The move, and the residuals [runs, K, P]."""
        to_fields = self._X.mT if self._gram is None else self._gram
        fields = self._fields.baddbmm(offset.view(*self._y.shape[:2], -1), to_fields)
        residual, delta = residual_and_delta(self._student, fields, self._y)
        move = delta.bmm(self._X) if self._gram is None else delta
        return (move * self._rate).flatten(1), residual

    def advance(self, moves: Tensor, errors: Tensor) -> Block:
        """Make these moves, as `steps` gives them."""
        runs, count, _ = moves.shape
        if self._gram is not None:
            moves = moves.reshape(runs, -1, self._gram.shape[1]).bmm(self._X).view(runs, count, -1)
        weights = torch.cat([self._weight.view(runs, 1, -1), moves], 1).cumsum_(1)
        self._weight = weights[:, -1].reshape(self._weight.shape).contiguous()
        self._fields = self._weight @ self._X.mT
        return Block(weights[:, :-1], errors, moves.norm(dim=-1))

    def keep(self, runs: Tensor) -> None:
        self._X, self._y, self._rate = self._X[runs], self._y[runs], self._rate[runs]
        self._weight, self._fields = self._weight[runs], self._fields[runs]
        self._gram = None if self._gram is None else self._gram[runs]
