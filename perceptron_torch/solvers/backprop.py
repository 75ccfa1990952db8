"""One pass of stochastic gradient descent through a two-layer network, for many runs at once.

With Δ = y − Σ v_i g(h_i), an example moves the weights by

    W_i += F_i·S/√N,   F_i = η v_i Δ g′(h_i),   v_i += η_v Δ g(h_i)/N.

So it moves the field of a later example S′ by F_i·S·S′/N. The steps of a block therefore need only
its first fields and its Gram matrix, and W is touched once for each block.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .slopes import value_and_slope

BLOCK = 16


class Layers(NamedTuple):
    """W [runs, K, any number of coordinates], and v [runs, K] in float64."""

    W: Tensor
    v: Tensor


@dataclass(frozen=True)
class BackpropSteps:
    """What does not change from step to step."""

    activation: nn.Module
    lr: float
    output_lr: float
    n: int

    def after(self, layers: Layers, inputs: Tensor, labels: Tensor) -> Layers:
        """New layers, after a block of `inputs` [runs, B, ...] with `labels` [runs, B]."""
        W, root = layers.W, math.sqrt(self.n)
        # The runs come last, so that each step reads and writes contiguous memory.
        fields = _runs_last(inputs @ W.mT / root)
        gram = _runs_last(inputs @ inputs.mT * (self.lr / self.n))
        v = _runs_last(layers.v).clone()
        steps = self._steps(fields, gram, _runs_last(labels), v)
        moved = torch.baddbmm(W, steps.permute(2, 1, 0).to(W.dtype), inputs, alpha=self.lr / root)
        return Layers(moved, v.T)

    def _steps(self, fields: Tensor, gram: Tensor, labels: Tensor, v: Tensor) -> Tensor:
        """F/η [B, K, runs]. Changes `fields` [B, K, runs] and `v` [K, runs] on the way."""
        steps = []
        for h, overlaps, label in zip(fields, gram.unsqueeze(2), labels, strict=True):
            g, slope = value_and_slope(self.activation, h)
            error = label - torch.linalg.vecdot(v, g, dim=0)
            steps.append((v * error).mul_(slope))
            if self.output_lr:
                v.addcmul_(error, g, value=self.output_lr / self.n)
            fields.addcmul_(overlaps, steps[-1])  # last, since g may be a view of h
        return torch.stack(steps)


def _runs_last(values: Tensor) -> Tensor:
    return values.movedim(0, -1).double().contiguous()
