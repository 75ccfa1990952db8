"""A network with one hidden layer, in the perceptrons' normalisation."""

import math
from typing import Any, Self

import torch
from torch import Tensor, nn

from .._base import checks
from .._base.weights import matching, normal_like, require_input_shape
from ..activations import Activation, Linear, as_module
from .perceptron import MAX_SIZE


class Committee(nn.Module):
    """y = Σ v_i g(W_i·S/√N), without biases. W starts standard normal, and v at 1.

    Its parameters are `weight`, which is W [units, N], and `output_weight`, which is v [units].

    Args:
        n: The number of inputs N.
        units: The number of hidden units.
        activation: g: any elementwise module or function; by default the identity.
        runs: Hold so many independent networks, along a further first axis of both parameters.
        generator: The source of the random weights; by default torch's global one.
        device: Of the weights.
        dtype: Of the weights.

    >>> Committee(4, 2, torch.tanh)(torch.ones(7, 4)).shape
    torch.Size([7])
    """

    def __init__(
        self,
        n: int,
        units: int,
        activation: Activation | None = None,
        *,
        runs: int | None = None,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        checks.whole("n", n, 1, MAX_SIZE)
        checks.whole("units", units, 1, MAX_SIZE)
        if runs is not None:
            checks.whole("runs", runs, 1, MAX_SIZE)
        self.n, self.units, self.runs = n, units, runs
        shape = (units,) if runs is None else (runs, units)
        self.weight = nn.Parameter(torch.empty(*shape, n, device=device, dtype=dtype))
        self.output_weight = nn.Parameter(self.weight.new_empty(shape))
        activation = Linear() if activation is None else as_module(activation)
        self.activation = matching(activation, self.weight)
        self.reset_parameters(generator)

    @classmethod
    def from_weight(
        cls,
        weight: Tensor,
        activation: Activation | None = None,
        output_weight: Tensor | None = None,
    ) -> Self:
        """A committee with copies of the given weights. Draws no global randomness.

        Args:
            weight: W: [units, N] or [runs, units, N].
            activation: g; by default the identity.
            output_weight: v, of the shape of W without N; by default ones.
        """
        shape = list(weight.shape)
        if len(shape) not in (2, 3):
            raise checks.SettingError(
                f"weight has shape {shape}: use [units, N] or [runs, units, N]"
            )
        if output_weight is not None and list(output_weight.shape) != shape[:-1]:
            raise checks.SettingError(
                f"output_weight has shape {list(output_weight.shape)}: use {shape[:-1]}"
            )
        options: dict[str, Any] = {"dtype": weight.dtype, "device": weight.device}
        options |= {"runs": shape[0] if len(shape) == 3 else None, "generator": torch.Generator()}
        committee = cls(shape[-1], shape[-2], activation, **options)
        with torch.no_grad():
            committee.weight.copy_(weight)
            if output_weight is not None:
                committee.output_weight.copy_(output_weight)
        return committee

    @torch.no_grad()
    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Draw a standard normal W from the `generator` or torch's global one, and set v to 1."""
        self.weight.copy_(normal_like(self.weight, generator))
        self.output_weight.fill_(1)

    def field(self, inputs: Tensor) -> Tensor:
        """h_i = W_i·S/√N, [..., units], for `inputs` [..., N]; with runs, for [runs, P, N]."""
        require_input_shape(inputs, self.n, self.runs)
        return inputs @ (self.weight.mT / math.sqrt(self.n))

    def forward(self, inputs: Tensor) -> Tensor:
        """y, of the shape of the `inputs` without N."""
        v = self.output_weight if self.runs is None else self.output_weight.unsqueeze(1)
        return (self.activation(self.field(inputs)) * v).sum(-1)

    def extra_repr(self) -> str:
        runs = "" if self.runs is None else f", runs={self.runs}"
        return f"n={self.n}, units={self.units}{runs}"
