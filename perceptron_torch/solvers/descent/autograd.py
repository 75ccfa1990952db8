"""Steps by autograd and a torch optimizer: the textbook way, and the reference for the others."""

from collections.abc import Callable

import torch
from torch import Tensor

from .loop import Block
from .task import Task, curvature, start

MakeOptimizer = Callable[..., torch.optim.Optimizer]


class Autograd:
    """Runs that have ended step on unseen, since an optimizer's state cannot be cut."""

    @torch.inference_mode(False)
    def __init__(self, task: Task, make_optimizer: MakeOptimizer) -> None:
        X, self._y = (t.clone() if t.is_inference() else t for t in (task.X, task.y))
        self._transposed, self._student = X.mT, task.student
        self._loss_scale = (0.5 / curvature(task)).view(-1, 1).expand(self._y.shape[:2])
        self._weight = start(task).requires_grad_()
        self._optimizer = make_optimizer([self._weight], lr=task.step_size)
        self._wanted = torch.arange(len(X), device=X.device)

    @torch.inference_mode(False)
    def take(self, steps: int) -> Block:
        taken = zip(*(self._step() for _ in range(steps)), strict=True)
        weights, squares, gradients = (torch.stack(parts, 1).flatten(2) for parts in taken)
        whole = weights, squares.mean(2) / (2 * self._y.shape[2]), gradients.norm(dim=-1)
        return Block(*(part[self._wanted] for part in whole))

    def keep(self, runs: Tensor) -> None:
        self._wanted = self._wanted[runs]

    def _step(self) -> tuple[Tensor, Tensor, Tensor]:
        weight = self._weight
        before, weight.grad = weight.detach().clone(), None
        with torch.enable_grad():
            squares = (self._student(weight.bmm(self._transposed)) - self._y).square().sum(-1)
            squares.backward(self._loss_scale)
        assert weight.grad is not None
        gradient = weight.grad
        self._optimizer.step()
        return before, squares.detach(), gradient
