"""Inputs that are features: the teacher sees D standard normals z, and the student N features."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._base import checks, on_sphere
from ..activations import Activation, Erf, Function, Linear, Sign, Tanh, checked_copy
from .base import Inputs
from .gaussian import Gaussian

_MAX_DIMENSION = 10**5
_ACTIVATIONS = {"tanh": Tanh, "erf": Erf, "sign": Sign, "linear": Linear, "relu": nn.ReLU}

FeatureFunction = Callable[[Tensor], Tensor]  # float64 [..., D] → [..., N]


class FeatureMap(Inputs):
    """A fixed function of z. A new kind writes `function`."""

    def __init__(self, dimension: int) -> None:
        checks.whole("dimension", dimension, 1, _MAX_DIMENSION)
        self.dimension = dimension

    def function(self, n: int, device: torch.device | str = "cpu") -> FeatureFunction:
        """For `n` features; refuses an `n` that does not fit."""
        raise NotImplementedError

    def _draw(self, shape: tuple[int, ...], dtype: torch.dtype, **where: Any) -> Tensor:
        *rows, n = shape
        z = Gaussian().sample(
            *rows, self.dimension, generator=where["generator"], dtype=torch.float64
        )
        return self.function(n, z.device)(z).to(dtype)


class RandomFeatures(FeatureMap):
    """φ(F·z/√D), where each row of F is a random direction of norm √D.

    F is the same in every run and under every seed, and a wider student's F begins with a
    narrower one's. The number of features is the curve's `n`.

    Args:
        dimension: D, the number of the teacher's inputs.
        activation: φ: an elementwise function, or one of "tanh", "erf", "sign", "linear", "relu".

    >>> RandomFeatures(dimension=3, activation="sign").sample(20, 8).unique()
    tensor([-1.,  1.])
    """

    def __init__(self, dimension: int = 50, activation: Activation | str = "tanh") -> None:
        super().__init__(dimension)
        if isinstance(activation, str):
            checks.one_of("activation", activation, *_ACTIVATIONS)
            activation = _ACTIVATIONS[activation]()
        self.activation = checked_copy("activation", activation)

    def directions(self, n: int) -> Tensor:
        """F/√D, [n, D]."""
        normals = np.random.default_rng(self.dimension).standard_normal((n, self.dimension))
        return on_sphere(torch.from_numpy(normals)) / math.sqrt(self.dimension)

    def function(self, n: int, device: torch.device | str = "cpu") -> FeatureFunction:
        directions = self.directions(n).to(device)
        activation = copy.deepcopy(self.activation).to(device)
        return lambda z: activation(z @ directions.T)

    def __repr__(self) -> str:
        return f"RandomFeatures(dimension={self.dimension}, activation={self.activation})"


class Features(FeatureMap):
    """The outputs of any frozen module. A copy of it runs in float64, in evaluation mode.

    Args:
        module: A module or function that maps [P, D] to [P, N], row by row. A curve's `n` must be
            this N.
        dimension: D, the number of its inputs and of the teacher's.

    >>> Features(nn.Sequential(nn.Linear(3, 8), nn.ReLU()), dimension=3).sample(5, 8).shape
    torch.Size([5, 8])
    """

    def __init__(self, module: FeatureFunction, dimension: int) -> None:
        super().__init__(dimension)
        if isinstance(module, type) or not callable(module):
            checks.refuse("module", module, "an instance of a module, or a function")
        own = copy.deepcopy(module if isinstance(module, nn.Module) else Function(module))
        self.module = own.cpu().double().eval().requires_grad_(False)
        self._width = _width_of(self.module, dimension)

    def function(self, n: int, device: torch.device | str = "cpu") -> FeatureFunction:
        if n != self._width:
            checks.refuse("n", n, f"n={self._width}, the number of the module's outputs")
        return functools.partial(_row_by_row, copy.deepcopy(self.module).to(device))

    def __repr__(self) -> str:
        return f"Features({type(self.module).__name__}, dimension={self.dimension})"


def _row_by_row(module: nn.Module, z: Tensor) -> Tensor:
    """In blocks, since its hidden layers may be wide; on copies, since it may work in place."""
    with torch.no_grad():
        blocks = [module(block.clone()) for block in z.reshape(-1, z.shape[-1]).split(1024)]
    return torch.cat(blocks).reshape(*z.shape[:-1], -1)


def _width_of(module: nn.Module, dimension: int) -> int:
    fix = f"one that maps float64 [P, {dimension}] to finite [P, N], row by row, without chance"
    z = Gaussian().sample(8, dimension, generator=torch.Generator().manual_seed(0)).double()
    try:
        with torch.random.fork_rng(devices=[]):
            whole, some = module(z.clone()), module(z[:3].clone())
    except (TypeError, ValueError, RuntimeError) as error:
        checks.refuse("module", module, f"{fix} ({str(error).splitlines()[0]})")
    is_sound = (
        isinstance(whole, Tensor)
        and (whole.ndim, len(whole), whole.dtype) == (2, len(z), z.dtype)
        and whole.isfinite().all()
        and some.shape == whole[:3].shape
        and torch.allclose(some, whole[:3])
    )
    if not is_sound:
        checks.refuse("module", module, fix)
    return whole.shape[1]
