"""The operations of torch that can be recorded, by the names that its dispatcher gives them."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .tape import Op

# One instruction each, on the operands in their order.
PRIMITIVES = {
    **{op.name.lower(): op for op in Op},
    **{"lt": Op.LESS, "le": Op.AT_MOST, "eq": Op.EQUAL, "isnan": Op.IS_NAN},
    **{"clamp_min": Op.MAXIMUM, "clamp_max": Op.MINIMUM, "special_erfcx": Op.ERFCX},
}
# Their result shares the memory of their operand, and so its row.
VIEWS = {"detach", "alias", "lift_fresh", "expand", "view", "_unsafe_view"}
COPIES = {"clone", "_to_copy", "lift_fresh_copy"}
# Their result is one number throughout, whatever the operand holds.
FILLS = {"scalar_tensor", "ones_like", "zeros_like", "full_like", "new_full", "new_ones"}
FILLS |= {"new_zeros", "ones", "zeros", "full"}


def _number(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else torch.scalar_tensor(value, dtype=torch.float64)


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    x = x if low is None else x.clamp_min(low)
    return x if high is None else x.clamp_max(high)


def _softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    return torch.where(beta * x > threshold, x, (beta * x).exp().log1p() / beta)


def _normal_cdf(x: Tensor) -> Tensor:
    return (1 + (x * math.sqrt(0.5)).erf()) / 2


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, inner: float = 1) -> Tensor:
    return scale * torch.where(x > 0, x, alpha * (inner * x).expm1())


def _elu_backward(
    grad: Tensor, alpha: float, scale: float, inner: float, is_result: bool, x: Tensor
) -> Tensor:
    below = inner * (x + alpha * scale if is_result else alpha * scale * (inner * x).exp())
    return grad * torch.where(x > 0, scale, below)


# The others, in terms of those above. A keyword that is not listed here ends the recording.
REWRITES: dict[str, Callable[..., Tensor]] = {
    "neg": lambda x: x * -1,
    "rsub": lambda x, y: _number(y) - x,
    "reciprocal": lambda x: _number(1) / x,
    "rsqrt": lambda x: _number(1) / x.sqrt(),
    "addcmul": lambda x, y, z, value=1: x + value * y * z,
    "addcdiv": lambda x, y, z, value=1: x + value * y / z,
    "lerp": lambda x, y, share: x + share * (y - x),
    "hypot": lambda x, y: (x * x + y * y).sqrt(),
    "gt": lambda x, y: _number(y) < x,
    "ge": lambda x, y: _number(y) <= x,
    "ne": lambda x, y: (x == y) == 0,
    **dict.fromkeys(["logical_not", "bitwise_not"], lambda x: x == 0),
    **dict.fromkeys(["logical_and", "bitwise_and"], lambda x, y: (x != 0) * (y != 0)),
    **dict.fromkeys(["logical_or", "bitwise_or"], lambda x, y: (x != 0) + (y != 0)),
    **dict.fromkeys(["logical_xor", "bitwise_xor"], lambda x, y: (x != 0) != (y != 0)),
    **dict.fromkeys(["sign", "sgn"], lambda x: _number(1) * (x > 0) + _number(-1) * (x < 0)),
    "heaviside": lambda x, at_zero: torch.where(x == 0, at_zero, _number(1) * (x > 0)),
    "ceil": lambda x: -(-x).floor(),
    "masked_fill": lambda x, mask, value: torch.where(mask, value, x),
    "clamp": lambda x, min=None, max=None: _clamp(x, min, max),
    "hardtanh": lambda x, low=-1, high=1: _clamp(x, low, high),
    "log2": lambda x: x.log() / math.log(2),
    "log10": lambda x: x.log() / math.log(10),
    "sinh": lambda x: (x.expm1() - (-x).expm1()) / 2,
    "cosh": lambda x: (x.exp() + (-x).exp()) / 2,
    "asin": lambda x: (x / ((1 - x) * (1 + x)).sqrt()).atan(),
    "sigmoid": lambda x: _number(1) / (1 + (-x).exp()),
    "relu": lambda x: x.clamp_min(0),
    "leaky_relu": lambda x, slope=0.01: x.clamp_min(0) + slope * x.clamp_max(0),
    "softplus": _softplus,
    "silu": lambda x: x * x.sigmoid(),
    "gelu": lambda x: x * _normal_cdf(x),
    "elu": _elu,
    # What autograd calls for a derivative.
    "tanh_backward": lambda grad, y: grad * (1 - y * y),
    "sigmoid_backward": lambda grad, y: grad * (1 - y) * y,
    "threshold_backward": lambda grad, x, threshold: grad * (x > threshold),
    "hardtanh_backward": lambda grad, x, low, high: grad * (x > low) * (x < high),
    "leaky_relu_backward": lambda grad, x, slope, _: torch.where(x > 0, grad, slope * grad),
    "softplus_backward": lambda grad, x, beta, threshold: torch.where(
        beta * x > threshold, grad, grad * (beta * x).sigmoid()
    ),
    "silu_backward": lambda grad, x: grad * x.sigmoid() * (1 + x * (1 - x.sigmoid())),
    "gelu_backward": lambda grad, x: (
        grad * (_normal_cdf(x) + x * (x * x / -2).exp() / math.sqrt(2 * math.pi))
    ),
    "elu_backward": _elu_backward,
}

# As torch itself takes them. A general power costs as much as all the rest of a typical rule.
QUICK_POWERS: dict[float, Callable[[Tensor], Tensor]] = {
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: torch.sqrt,
    -0.5: lambda x: 1 / x.sqrt(),
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}
