"""Online rules: how much an example counts in W += F·S/√N (Kinouchi & Caticha, eq. 3).

A rule is elementwise, so the trainer and the theory's equations call the same code.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ._base import checks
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
    """What a rule may know besides the example. Tensors are float64, and fit the field.

    A rule reads `Q`, `activation`, `alpha`, `overlap` and `sine`.

    Args:
        Q: |W|²/N; tiny, but never 0.
        activation: The student's.
        load: Behind `alpha`, where it is known.
        R: W·W*/N, behind `overlap` and `sine`, where it is measured.
        exact_sine: √(1 − ρ²), where it is known better than R and Q tell it.
        scheduled_sine: The √(1 − ρ²) that the optimal rule has reached at this load.
    """

    Q: Tensor
    activation: Activation
    load: float | None = None
    R: Tensor | None = None
    exact_sine: Tensor | None = None
    scheduled_sine: float = math.nan

    @property
    def alpha(self) -> float:
        """Examples seen so far, over N: 0 at the first."""
        if self.load is None:
            raise checks.SettingError("the rule depends on the load: pass seen= to update()")
        return self.load

    @property
    def overlap(self) -> Tensor:
        """ρ, measured against the teacher. Only for a rule with `needs_overlap`."""
        return self._measured_R() * self.Q.rsqrt()

    @property
    def sine(self) -> Tensor:
        """√(1 − ρ²), never 0. Only for a rule with `needs_overlap`."""
        if self.exact_sine is not None:
            return self.exact_sine
        R = self._measured_R()
        D = torch.addcmul(self.Q, R, R, value=-1)
        return D.div_(self.Q).clamp_min_(1e-30).sqrt_()

    def _measured_R(self) -> Tensor:
        if self.R is None:
            raise checks.SettingError("the rule reads the overlap: set needs_overlap = True on it")
        return self.R


class Rule:
    """Subclass this and write `__call__`. The attributes say what else the rule needs.

    >>> from perceptron_torch import predicted_curve, trainers
    >>> class Clipped(Rule):
    ...     def __call__(self, field, label, state):
    ...         return (label - field).clamp(-0.5, 0.5)
    >>> rows = predicted_curve(torch.sign, torch.tanh, trainers.Online(Clipped()), alphas=2)
    >>> [round(row["value"], 2) for row in rows if row["metric"] == "overlap"]
    [0.76]
    """

    initial_norm: float = 0.0  # √Q of the random starting weights
    needs_sign_labels: bool = False
    needs_overlap: bool = False  # measured against the teacher, so the rule is teacher-informed

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        """The size F of the step, elementwise, and without changing the arguments.

        Args:
            field: The student's h = W·S/√N, of any shape, in float64.
            label: The teacher's label, of the same shape.
            state: What else is known.
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        return type(self).__name__


@dataclass
class ExpectedStability(Rule):
    """The best rule for labels σ = ±1: F = σ·s·G(σh/s), with s = √(1 − ρ²) (eq. 12).

    G(z) = (1 − 2p)φ(z)/(p + (1 − 2p)Φ(z)).

    Args:
        overlap: Where ρ comes from: the student's own "norm", since √Q = ρ from W = 0 on; the
            theory's "schedule"; or "measured" against the teacher.
        flip: The chance p that the rule assumes for a wrong label.
    """

    overlap: Literal["norm", "schedule", "measured"] = "norm"
    flip: float = 0.0
    needs_sign_labels = True

    def __post_init__(self) -> None:
        checks.one_of("overlap", self.overlap, "norm", "schedule", "measured")
        checks.assumed_flip(self.flip)
        self.needs_overlap = self.overlap == "measured"

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        width: Tensor | float
        if self.overlap == "norm":
            width = width_from_norm(state.Q)
        else:
            width = state.sine if self.needs_overlap else state.scheduled_sine
        return optimal_step(field, label * width, self.flip)


@dataclass
class OptimalLinear(Rule):
    """The best rule when a label reveals the teacher's field x: F = x − h (eq. 9 at √Q = ρ)."""

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return label - field


@dataclass
class _WithRate(Rule):
    lr: float = 1.0

    def __post_init__(self) -> None:
        checks.positive("lr", self.lr)


@dataclass
class Hebb(_WithRate):
    """F = ησ: every example counts the same. The learning rate `lr`, η, only scales W."""

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * label


@dataclass
class Perceptron(_WithRate):
    """F = ησ where σh ≤ 0. A tie counts as a mistake, or W = 0 would never move.

    Args:
        lr: The learning rate η, which here only scales the weights.
    """

    needs_sign_labels = True

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * label * (label * field <= 0)


@dataclass
class Adaline(_WithRate):
    """F = η(σ − h), which is stable for a learning rate `lr`, η, below 2."""

    lr: float = 0.5

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * (label - field)


@dataclass
class AdaTron(_WithRate):
    """F = −ηh where σh < 0. It cannot leave W = 0, so it starts at Q = 1.

    Args:
        lr: The learning rate η. At 1, a mistaken example ends on the boundary.
    """

    needs_sign_labels = True
    initial_norm = 1.0

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return -self.lr * field * (label * field < 0)


@dataclass
class Relaxation(_WithRate):
    """F = ησ(κ − σh)₊, which pulls the stability up to a margin.

    Args:
        lr: The learning rate η.
        margin: A number gives κ = margin·√Q, from a start at Q = 1. With "schedule",
            κ = 1.48·√(1 − ρ²) shrinks along the optimal rule's curve, from W = 0; η = 0.59 is
            then best.
    """

    margin: float | Literal["schedule"] = 0.5
    needs_sign_labels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.non_negative("margin", self.margin, "schedule")
        self.initial_norm = 0.0 if self.margin == "schedule" else 1.0

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        kappa: Tensor | float
        if self.margin == "schedule":
            kappa = 1.48 * state.scheduled_sine
        else:
            kappa = self.margin * state.Q.sqrt()
        return self.lr * label * (kappa - label * field).clamp(min=0)


@dataclass
class GradientDescent(_WithRate):
    """F = η(y − g(h))g′(h): one step down ½(y − g)² (Bös, Kinzel & Opper, eq. 12).

    Args:
        lr: The learning rate η.
        initial_norm: √Q of the random start: away from 0, where a ReLU has no gradient.
    """

    lr: float = 0.5
    initial_norm: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.between("initial_norm", self.initial_norm, 0, 1e6)

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return self.lr * (label - state.activation(field)) * derivative(state.activation, field)


def follows_the_schedule(rule: Rule) -> bool:
    """Whether the rule reads `State.scheduled_sine`."""
    if isinstance(rule, ExpectedStability):
        return rule.overlap == "schedule"
    return isinstance(rule, Relaxation) and rule.margin == "schedule"


def takes_fields(rule: Rule) -> bool:
    """Whether its labels arrive as the student's g⁻¹(label)."""
    return isinstance(rule, OptimalLinear)


def width_from_norm(Q: Tensor) -> Tensor:
    """√(1 − Q), never 0."""
    return (_ONE - Q).clamp_min_(1e-30).sqrt_()


def optimal_step(field: Tensor, scale: Tensor, flip: float = 0.0) -> Tensor:
    """F = c·G(h/c) for the `scale` c = σs, with G(z) = (1 − 2p)φ(z)/(p + (1 − 2p)Φ(z))."""
    x = (field / scale).mul_(_MINUS_ROOT_HALF)
    # √(2/π)/G. At p = 0 it is erfcx, which stays exact on gross mistakes, where φ/Φ is 0/0.
    inverse = (
        torch.special.erfcx(x)
        if flip == 0
        else (x.erfc() + 2 * flip / (1 - 2 * flip)) * x.square().exp()
    )
    return (scale / inverse).mul_(_PEAK)
