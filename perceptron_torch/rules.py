"""Online rules: how much an example counts in W += F·S/√N (Kinouchi & Caticha, eq. 3).

A rule is elementwise, so the trainer and the theory's equations call the same code.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from . import _checks
from .activations import Activation, derivative

__all__ = [
    "AdaTron",
    "Adaline",
    "ExpectedStability",
    "GradientDescent",
    "Hebb",
    "OptimalLinear",
    "Perceptron",
    "Relaxation",
    "Rule",
    "State",
]

# A step costs as much as it has tensor calls, and a Python number as an operand costs one more.
_ONE, _MINUS_ROOT_HALF, _PEAK = torch.tensor(
    [1, -math.sqrt(0.5), math.sqrt(2 / math.pi)], dtype=torch.float64, device="cpu"
)


@dataclass(slots=True)
class State:
    """What a rule may know besides the example. Tensors are float64, and fit the field."""

    Q: Tensor  # |W|²/N; tiny, but never 0
    activation: Activation  # the student's
    _alpha: float | None = None
    _R: Tensor | None = None
    _sine: Tensor | None = None
    _scheduled_sine: float = math.nan  # √(1 − ρ²) that the optimal rule reaches at this load

    @property
    def alpha(self) -> float:
        """Examples seen so far, over N: 0 at the first."""
        if self._alpha is None:
            raise _checks.SettingError("the rule depends on the load: pass seen= to update()")
        return self._alpha

    @property
    def overlap(self) -> Tensor:
        """ρ, measured against the teacher. Only for a rule with `needs_overlap`."""
        return self._measured_R() * self.Q.rsqrt()

    @property
    def sine(self) -> Tensor:
        """√(1 − ρ²), never 0. Only for a rule with `needs_overlap`."""
        if self._sine is not None:
            return self._sine
        R = self._measured_R()
        return torch.addcmul(self.Q, R, R, value=-1).div_(self.Q).clamp_min_(1e-30).sqrt_()

    def _measured_R(self) -> Tensor:
        if self._R is None:
            raise _checks.SettingError("the rule reads the overlap: set needs_overlap = True on it")
        return self._R


class Rule:
    """Subclass this and write `__call__`. The attributes say what else the rule needs."""

    initial_norm: float = 0.0  # √Q of the random starting weights
    needs_sign_labels: bool = False
    needs_overlap: bool = False  # measured against the teacher, so the rule is teacher-informed
    _needs_schedule: bool = False
    _needs_fields: bool = False  # labels arrive as g⁻¹(label)

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        """F for the student's field h = W·S/√N and the teacher's label, of the field's shape."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return type(self).__name__


@dataclass
class ExpectedStability(Rule):
    """The best rule for labels σ = ±1: F = σ·s·G(σh/s), with s = √(1 − ρ²) (eq. 12).

    G(z) = (1 − 2p)φ(z)/(p + (1 − 2p)Φ(z)), where p = `flip` is the chance that the rule assumes
    for a wrong label. From W = 0 the norm follows √Q = ρ, so `overlap` may come from the student's
    own `norm`, from the theory's `schedule`, or be `measured` against the teacher.
    """

    overlap: Literal["norm", "schedule", "measured"] = "norm"
    flip: float = 0.0
    needs_sign_labels = True

    def __post_init__(self) -> None:
        _checks.one_of("overlap", self.overlap, "norm", "schedule", "measured")
        _checks.assumed_flip(self.flip)
        self.needs_overlap = self.overlap == "measured"
        self._needs_schedule = self.overlap == "schedule"

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        width: Tensor | float
        if self.overlap == "norm":
            width = width_from_norm(state.Q)
        else:
            width = state.sine if self.needs_overlap else state._scheduled_sine
        return surprise(field, label * width, self.flip)


@dataclass
class OptimalLinear(Rule):
    """The best rule when a label reveals the teacher's field x: F = x − h (eq. 9 at √Q = ρ)."""

    _needs_fields = True

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return label - field


@dataclass
class _WithRate(Rule):
    lr: float = 1.0

    def __post_init__(self) -> None:
        _checks.positive("lr", self.lr)


@dataclass
class Hebb(_WithRate):
    """F = ησ: every example counts the same."""

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * label


@dataclass
class Perceptron(_WithRate):
    """F = ησ where σh ≤ 0. A tie counts as a mistake, or W = 0 would never move."""

    needs_sign_labels = True

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * label * (label * field <= 0)


@dataclass
class Adaline(_WithRate):
    """F = η(σ − h), stable for η < 2."""

    lr: float = 0.5

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * (label - field)


@dataclass
class AdaTron(_WithRate):
    """F = −ηh where σh < 0. It cannot leave W = 0, so it starts at Q = 1."""

    needs_sign_labels = True
    initial_norm = 1.0

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return -self.lr * field * (label * field < 0)


@dataclass
class Relaxation(_WithRate):
    """F = ησ(κ − σh)₊, which pulls the stability up to a margin.

    A number as `margin` gives κ = margin·√Q, from a start at Q = 1. With `schedule`,
    κ = 1.48·√(1 − ρ²) shrinks along the optimal rule's curve, from W = 0; η = 0.59 is then best.
    """

    margin: float | Literal["schedule"] = 0.5
    needs_sign_labels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.non_negative("margin", self.margin, "schedule")
        self._needs_schedule = self.margin == "schedule"
        self.initial_norm = 0.0 if self._needs_schedule else 1.0

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        kappa: Tensor | float
        if self.margin == "schedule":
            kappa = 1.48 * state._scheduled_sine
        else:
            kappa = self.margin * state.Q.sqrt()
        return self.lr * label * (kappa - label * field).clamp(min=0)


@dataclass
class GradientDescent(_WithRate):
    """F = η(y − g(h))g′(h): one step down ½(y − g)² (Bös, Kinzel & Opper, eq. 12)."""

    lr: float = 0.5
    initial_norm: float = 0.5  # away from 0, where a ReLU has no gradient

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.between("initial_norm", self.initial_norm, 0, 1e6)

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * (label - state.activation(field)) * derivative(state.activation, field)


def width_from_norm(Q: Tensor) -> Tensor:
    """√(1 − Q), never 0."""
    return (_ONE - Q).clamp_min_(1e-30).sqrt_()


def surprise(field: Tensor, scale: Tensor, flip: float = 0.0) -> Tensor:
    """c·G(h/c) for the `scale` c = σs, with G(z) = (1 − 2p)φ(z)/(p + (1 − 2p)Φ(z))."""
    x = (field / scale).mul_(_MINUS_ROOT_HALF)
    # √(2/π)/G. At p = 0 it is erfcx, which stays exact on gross mistakes, where φ/Φ is 0/0.
    inverse = (
        torch.special.erfcx(x)
        if flip == 0
        else (x.erfc() + 2 * flip / (1 - 2 * flip)) * x.square().exp()
    )
    return (scale / inverse).mul_(_PEAK)
