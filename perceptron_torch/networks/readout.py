"""A perceptron with several outputs and a bias, as the head of a larger network."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .._base import checks
from .._base.weights import as_linear, matching, normal_like
from ..activations import Activation, Linear, as_module
from .perceptron import MAX_SIZE

# An entry of a readout's state dict, without which it could pass for an `nn.Linear`'s.
_MARK = "divides_by_sqrt_n"


class Readout(nn.Module):
    """A head on `n` features: y = g(W·S/√N + b), with W of shape [outputs, N].

    Args:
        n: The number of features N.
        outputs: The number of outputs.
        activation: g; by default the identity.
        bias: Whether there is a b, which starts at 0.
        generator: The source of the random weights; by default torch's global one.
        device: Of the weights.
        dtype: Of the weights.

    >>> Readout(4, outputs=3)(torch.ones(7, 4)).shape
    torch.Size([7, 3])
    """

    def __init__(
        self,
        n: int,
        outputs: int = 1,
        activation: Activation | None = None,
        *,
        bias: bool = False,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        checks.whole("n", n, 1, MAX_SIZE)
        checks.whole("outputs", outputs, 1, MAX_SIZE)
        self.n, self.outputs = n, outputs
        self.weight = nn.Parameter(torch.empty(outputs, n, device=device, dtype=dtype))
        activation = Linear() if activation is None else as_module(activation)
        self.activation = matching(activation, self.weight)
        self.bias = nn.Parameter(self.weight.new_empty(outputs)) if bias else None
        self.register_buffer(_MARK, self.weight.new_ones(()))
        self.reset_parameters(generator)

    @staticmethod
    def from_linear(linear: nn.Linear, activation: Activation | None = None) -> "Readout":
        """A readout whose field is the output of that layer. Draws no global randomness.

        Args:
            linear: Its weights are copied.
            activation: g; by default the identity.
        """
        weight = math.sqrt(linear.weight.shape[1]) * linear.weight
        return readout_of(weight, linear.bias, activation)

    @torch.no_grad()
    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """Draw a standard normal W from the `generator` or torch's global one, and set b to 0."""
        self.weight.copy_(normal_like(self.weight, generator))
        if self.bias is not None:
            self.bias.zero_()

    def field(self, inputs: Tensor) -> Tensor:
        """h = W·S/√N + b, which maps `inputs` [..., N] to [..., outputs]."""
        return nn.functional.linear(inputs, self.weight / math.sqrt(self.n), self.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        """g(h), which maps `inputs` [..., N] to [..., outputs]."""
        return self.activation(self.field(inputs))

    def to_linear(self) -> nn.Linear:
        """The `nn.Linear` that computes the field; `activation` gives the output from it."""
        return as_linear(self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"n={self.n}, outputs={self.outputs}, bias={self.bias is not None}"

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        *_, errors = others  # which torch raises also under strict=False
        if prefix + "weight" in state and prefix + _MARK not in state:
            errors.append(
                f"{prefix}weight may be an nn.Linear's, which a Readout would divide by √N: load "
                "it into one, and use Readout.from_linear. If it is a Readout's of version 0.1.0, "
                "load perceptron_torch.upgrade_state_dict(module, state)"
            )
        else:
            super()._load_from_state_dict(state, prefix, *others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not hasattr(self, _MARK):  # pickled by version 0.1.0
            self.register_buffer(_MARK, self.weight.new_ones(()))


def readout_of(
    weight: Tensor, bias: Tensor | None, activation: Activation | None = None
) -> Readout:
    """With copies of the weights [K, N] and the bias [K]."""
    like: dict[str, Any] = {"dtype": weight.dtype, "device": weight.device}
    like |= {"bias": bias is not None, "generator": torch.Generator()}
    readout = Readout(weight.shape[1], len(weight), activation, **like)
    readout.load_state_dict(readout.state_dict() | {"weight": weight, "bias": bias}, strict=False)
    return readout


def upgrade_state_dict(module: nn.Module, state: Mapping[str, Any]) -> dict[str, Any]:
    """A state dict of version 0.1.0, with the entry that tells a `Readout` from an `nn.Linear`.

    Args:
        module: The readout, or a network with any number of them, that it was saved from.
        state: As `module.state_dict()` then gave it. It is not changed.
    """
    marks = {key: one for key, one in module.state_dict().items() if key.split(".")[-1] == _MARK}
    upgraded: Any = copy.copy(state)  # with the versions that torch keeps beside the entries
    upgraded.update(marks)
    return upgraded
