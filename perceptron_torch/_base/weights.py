"""What all networks do with weights and inputs, in the normalisation h = W·S/√N."""

import copy
import math

import torch
from torch import Tensor, nn

from .checks import SettingError


def field_of(weight: Tensor, inputs: Tensor, divisor: float | None = None) -> Tensor:
    """h = W·S/√N: [N] maps [..., N] to [...], and [runs, N] maps [runs, P, N] to [runs, P]."""
    product = (
        inputs @ weight if weight.ndim == 1 else (weight.unsqueeze(-2) @ inputs.mT).squeeze(-2)
    )
    return product / (divisor or math.sqrt(weight.shape[-1]))


def design_matrix(inputs: Tensor) -> Tensor:
    """X = S/√N in float64, so that the fields are XW."""
    return inputs.double() / math.sqrt(inputs.shape[-1])


def require_input_shape(inputs: Tensor, n: int, runs: int | None) -> None:
    if runs is None:
        fits, expected = inputs.shape[-1:] == (n,), f"[..., {n}]"
    else:
        fits, expected = inputs.ndim == 3 and inputs.shape[::2] == (runs, n), f"[{runs}, P, {n}]"
    if not fits:
        raise SettingError(f"inputs have shape {list(inputs.shape)}: use {expected}")


def on_sphere(weight: Tensor) -> Tensor:
    """Rescale so that |W|² = N."""
    return weight * weight.square().mean(-1, keepdim=True).rsqrt()


def normal_like(like: Tensor, generator: torch.Generator | None) -> Tensor:
    """Drawn where the generator lives, so that one generator serves every device."""
    device = like.device if generator is None else generator.device
    return torch.randn(like.shape, generator=generator, dtype=like.dtype, device=device).to(like)


def matching(activation: nn.Module, weight: Tensor) -> nn.Module:
    """The activation, or a copy of it whose parameters have the weights' dtype and device."""
    own = [t for t in (*activation.parameters(), *activation.buffers()) if t.is_floating_point()]
    if all((t.dtype, t.device) == (weight.dtype, weight.device) for t in own):
        return activation
    return copy.deepcopy(activation).to(weight.device, weight.dtype)


def as_linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    outputs, n = weight.shape
    linear = nn.Linear(n, outputs, bias=bias is not None, device="meta")
    linear.weight = nn.Parameter(weight.detach() / math.sqrt(n))
    if bias is not None:
        linear.bias = nn.Parameter(bias.detach().clone())
    return linear
