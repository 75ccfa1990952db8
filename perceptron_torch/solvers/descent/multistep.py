"""Plain descent in strides, for as long as its steps change smoothly from one to the next.

A polynomial through the moves at every s-th step then gives all the moves between them. This is
the Adams predictor and corrector, with a sum over steps where it has an integral. So it follows
the steps themselves, and not their limit of a small step size, for two gradients in s steps.

Each forecast is checked against the gradient. A block with a miss is taken again in shorter
strides, down to single steps.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...activations import Erf, Linear, Tanh
from .analytic_gradient import AnalyticGradient
from .loop import BLOCK, Block
from .task import Task

_NODES = 10  # of a forecast; with more, long strides are unstable
_SHORTEST = 4  # a stride of 2 would save nothing
_MEMORY = _SHORTEST * (_NODES + 1)  # nodes enough to try the next longer stride
_MISS = 3e-9  # the most that a forecast may be off; the weights then stay within about 1e-12


def suits(student: nn.Module) -> bool:
    """Only a g that is known to be smooth: a field could graze a kink between two nodes, unseen."""
    return type(student) in (Linear, Tanh, Erf)


class Polynomial(NamedTuple):
    """Matrices that take its values at the nodes to those at other steps."""

    between: Tensor  # [stride, nodes], for the steps 0 to stride − 1
    ahead: Tensor  # [2, nodes]: the sum of those, and the value at the stride's end


@functools.lru_cache(1024)
def _polynomial(nodes: tuple[int, ...], stride: int, device: torch.device) -> Polynomial:
    """In Lagrange's form."""
    with torch.inference_mode(False):
        at = torch.tensor(nodes, dtype=torch.float64, device=device)
        steps = torch.arange(stride + 1, dtype=torch.float64, device=device)
        factors = (steps.view(-1, 1, 1) - at) / (at.unsqueeze(1) - at)
        factors.diagonal(0, 1, 2).fill_(1)
        values = factors.prod(2)
        return Polynomial(values[:-1], torch.stack([values[:-1].sum(0), values[-1]]))


class AdamsMultistep:
    """A node [runs, K·D + 1] holds the move at some step, and last the learning error there."""

    def __init__(self, task: Task) -> None:
        self._single, self._device = AnalyticGradient(task), task.X.device
        self._nodes: dict[int, Tensor] = {}  # by step, the oldest first
        self._step, self._stride, self._next_trial = 0, 1, 0

    def take(self, steps: int) -> Block:
        self._stride = self._stride if steps == BLOCK else 1
        if steps == BLOCK and self._step >= self._next_trial:
            self._try_a_longer_stride()
        while self._stride > 1 and (path := self._in_strides()) is None:
            self._stride = self._stride // 2 if self._stride > _SHORTEST else 1
            self._next_trial = self._step + self._step // 4
        if self._stride == 1:
            path = self._in_single_steps(steps)
        assert path is not None
        self._step += steps
        self._nodes = dict(list(self._nodes.items())[-_MEMORY:])
        return self._single.advance(path[..., :-1], path[..., -1])

    def keep(self, runs: Tensor) -> None:
        self._single.keep(runs)
        kept = torch.stack(list(self._nodes.values()))[:, runs]
        self._nodes = dict(zip(self._nodes, kept, strict=True))

    def _in_single_steps(self, steps: int) -> Tensor:
        moves, errors = self._single.steps(steps)
        path = torch.cat([moves, errors.unsqueeze(2)], 2)
        self._nodes.update(enumerate(path.unbind(1), self._step))
        return path

    def _in_strides(self) -> Tensor | None:
        """The nodes [runs, BLOCK, ·] of every step, or None after a miss."""
        stride, nodes, offset = self._stride, dict(self._nodes), self._single.no_offset()
        if self._step not in nodes:
            nodes[self._step] = self._node_at(offset)
        path, forecasts, found = [], [], []
        for step in range(self._step, self._step + BLOCK, stride):
            at, known = _latest(nodes, step, stride)
            travel, forecast = _polynomial(at, stride, self._device).ahead @ known.flatten(1)
            forecasts.append(forecast.view_as(known[0]))
            found.append(self._node_at(offset + travel.view_as(known[0])[:, :-1]))

            known = torch.cat([known, found[-1][None]])
            corrected = _polynomial((*at, stride), stride, self._device).between
            path.append((corrected @ known.flatten(1)).view(stride, *known.shape[1:]))
            offset = offset + path[-1].sum(0)[:, :-1]
            nodes[step + stride] = self._node_at(offset)
        if not _is_hit(torch.stack(forecasts), torch.stack(found), _MISS):
            return None
        self._nodes = nodes
        return torch.cat(path).transpose(0, 1)

    def _try_a_longer_stride(self) -> None:
        """Adopt it if it would have foretold the latest node, with room to spare."""
        longer = max(2 * self._stride, _SHORTEST)
        on_its_grid = [step for step in self._nodes if step % longer == 0]
        if longer > BLOCK or len(on_its_grid) < _NODES + 1:
            return
        at, known = _latest(self._nodes, on_its_grid[-2], longer)
        forecast = _polynomial(at, longer, self._device).ahead[1] @ known.flatten(1)
        if _is_hit(forecast.view_as(known[0]), self._nodes[on_its_grid[-1]], _MISS / 2):
            self._stride = longer
        else:
            self._next_trial = self._step + self._step // 8

    def _node_at(self, offset: Tensor) -> Tensor:
        move, residual = self._single.move_at(offset)
        return torch.cat([move, residual.square_().mean((1, 2)).div_(2).unsqueeze(1)], 1)


def _latest(nodes: dict[int, Tensor], last: int, stride: int) -> tuple[tuple[int, ...], Tensor]:
    """The nodes [nodes, runs, ·] on the stride's grid up to `last`, and their steps from there."""
    steps = [step for step in nodes if step % stride == 0 and step <= last][-_NODES:]
    return tuple(step - last for step in steps), torch.stack([nodes[step] for step in steps])


def _is_hit(forecast: Tensor, found: Tensor, share: float) -> bool:
    """Whether every run's move and error were foretold to that share of their size."""
    miss = forecast - found
    moves_hit = miss[..., :-1].norm(dim=-1) <= share * found[..., :-1].norm(dim=-1)
    return bool((moves_hit & (miss[..., -1].abs() <= share * found[..., -1])).all())
