"""Predictions, their registry, and how far a finite N may fall from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike

from ._checks import SettingError
from ._quadrature import Array
from .setting import Setting

THEORY = "theory"

# A self-averaging quantity is biased by O(1/N). docs/theory.md gives the measured sizes.
_RELATIVE_BIAS = 2.0
# A flip can be a continuous label's whole error; with fewer than so many, nothing self-averages.
FEW_FLIPS = 5
_ROUNDING = {torch.float64: 1e-7, torch.float32: 1e-5}


@dataclass(frozen=True)
class Prediction:
    """Each metric's value at each load, for N → ∞; NaN where there is none.

    A prediction with a `reference` name only approximates or bounds the trainer: it is drawn, and
    never judged. Each entry of `nearby` holds values that a finite N could give instead; their
    offsets in one direction add up, and widen the verdict's margin. Where `valid` is False no
    verdict is given, for the reason in `caveat`.
    """

    values: Mapping[str, ArrayLike]
    reference: str | None = None
    nearby: Sequence[Mapping[str, ArrayLike]] = ()
    valid: ArrayLike = True
    caveat: str = ""
    facts: Mapping[str, float] = field(default_factory=dict)  # numbers that hold at every load


# Predictions, and sentences that say why there is none.
Findings = Prediction | str | Sequence[Prediction | str]
Overlay = Callable[[Setting, Array], Findings]
_Predict = TypeVar("_Predict", bound=Overlay)
_OVERLAYS: dict[type, Overlay] = {}


def overlay(trainer_type: type) -> Callable[[_Predict], _Predict]:
    """Register `predict(setting, alphas)` as the theory of exactly this type of trainer."""

    def register(predict: _Predict) -> _Predict:
        _OVERLAYS[trainer_type] = predict
        return predict

    return register


@dataclass(frozen=True)
class Theory:
    """The predictions for one curve."""

    grid: Array  # dense loads, among them the curve's own
    lines: dict[str, dict[str, Array]]  # THEORY or a reference's name → metric → values on the grid
    allowance: dict[str, Array]  # for finite N, at the curve's loads
    rounding: dict[str, Array]  # below this, a value is numerically zero
    valid: Array
    notes: list[str]
    facts: dict[str, float]

    def at(self, alphas: Array, metric: str, line: str = THEORY) -> Array:
        values = self.lines.get(line, {}).get(metric)
        if values is None:
            return np.full(len(alphas), np.nan)
        return values[np.searchsorted(self.grid, alphas)]


def predict(setting: Setting, trainer_type: type, alphas: Array, points: int = 120) -> Theory:
    """Evaluate the overlay on a dense grid, and one example to either side of each load."""
    step = 1 / setting.n
    sides = np.maximum(alphas - step, step / 100), alphas + step
    dense = _dense_grid(alphas, points, setting.trainer._critical_load(setting))
    grid = np.unique(np.concatenate([alphas, dense, *sides]))
    found = _findings(setting, trainer_type, grid)
    notes = [f"No theory: {reason}." for reason in found if isinstance(reason, str)]
    predictions: dict[str, Prediction] = {}
    for one in found:
        if isinstance(one, Prediction):
            name = one.reference or THEORY
            predictions[name] = (
                _merged(predictions[name], one, grid) if name in predictions else one
            )

    def on_grid(values: Mapping[str, ArrayLike]) -> dict[str, Array]:
        arrays = {name: _on_grid(name, value, grid) for name, value in values.items()}
        if setting.test_examples and "generalization_error" in arrays:
            arrays["test_error"] = arrays["generalization_error"]
        return arrays

    lines = {name: on_grid(prediction.values) for name, prediction in predictions.items()}
    here, below, above = (np.searchsorted(grid, loads) for loads in (alphas, *sides))
    exact = predictions.get(THEORY, Prediction({}))
    nearby = [on_grid(values) for values in exact.nearby]
    allowance, rounding = {}, {}
    for name, line in lines.get(THEORY, {}).items():
        value = line[here]
        with np.errstate(invalid="ignore"):
            shift = np.fmax(abs(line[below] - value), abs(line[above] - value))
            offsets = [0 * value, *(other[name][here] - value for other in nearby if name in other)]
            shifts = np.maximum(np.maximum(offsets, 0).sum(0), -np.minimum(offsets, 0).sum(0))
        allowance[name] = (
            np.nan_to_num(shift) + shifts + _bias_scale(name, value) * _RELATIVE_BIAS * step
        )
        rounding[name] = _ROUNDING[setting.dtype] * np.fmax(abs(value), _unit(setting, name))

    valid = _on_grid("valid", exact.valid, grid)[here] > 0
    if not valid.all():
        notes.append(
            f"No verdict at α = {_list(alphas[~valid])}: {exact.caveat or 'not valid there'}."
        )
    if setting.flip and not setting._has_sign_teacher and THEORY in lines:
        # An online student remembers about N examples.
        remembered = setting.n * (np.maximum(alphas, 1) if setting.trainer._keeps_examples else 1)
        if (is_rare := valid & (setting.flip * remembered < FEW_FLIPS)).any():
            notes.append(f"No verdict at α = {_list(alphas[is_rare])}: a run sees too few flips.")
            valid &= ~is_rare
    facts = {name: float(value) for p in predictions.values() for name, value in p.facts.items()}
    return Theory(grid, lines, allowance, rounding, valid, notes, facts)


def has_overlay(trainer_type: type) -> bool:
    return trainer_type in _OVERLAYS


def _findings(setting: Setting, trainer_type: type, grid: Array) -> Sequence[Prediction | str]:
    if trainer_type not in _OVERLAYS:
        return [f"none is registered for {trainer_type.__name__}; add one with @overlay"]
    found = _OVERLAYS[trainer_type](setting, grid)
    found = [found] if isinstance(found, Prediction | str) else found
    if not isinstance(found, list | tuple) or not all(
        isinstance(f, Prediction | str) for f in found
    ):
        raise SettingError(
            f"the overlay of {trainer_type.__name__} returned a {type(found).__name__}: return a "
            "Prediction, a string that says why there is none, or a list of these"
        )
    return found


def _merged(one: Prediction, other: Prediction, grid: Array) -> Prediction:
    """Two parts of one line. A load has a verdict only where both are valid."""
    if twice := sorted(one.values.keys() & other.values.keys()):
        raise SettingError(
            f"the overlay predicts {twice[0]} twice: give one of the two a reference name"
        )
    return Prediction(
        {**one.values, **other.values},
        one.reference,
        [*one.nearby, *other.nearby],
        _on_grid("valid", one.valid, grid) * _on_grid("valid", other.valid, grid),
        "; ".join(dict.fromkeys(p.caveat for p in (one, other) if p.caveat)),
        {**one.facts, **other.facts},
    )


def _on_grid(name: str, values: Any, grid: Array) -> Array:
    if np.shape(values) not in ((), grid.shape):
        raise SettingError(
            f"the prediction's {name} has shape {np.shape(values)}: give one per load"
        )
    return np.broadcast_to(np.asarray(values, dtype=float), grid.shape)


def _dense_grid(alphas: Array, points: int, pole: float) -> Array:
    """Smooth on linear and on logarithmic axes, and around the pole, where a line may break."""
    low, high = alphas[0], alphas[-1]
    around = pole * (1 + np.outer([-1, 1], [0, 0.001, 0.003, 0.01, 0.02, 0.04, 0.07]).ravel())
    even = np.linspace(low, high, 2 * points // 3), np.geomspace(low, high, points // 3)
    grid = np.append(np.concatenate(even).round(9), around)
    return grid[(low < grid) & (grid < high)]


def _bias_scale(name: str, value: Array) -> Array:
    """What the O(1/N) bias is relative to. An overlap near 1 is biased only through its angle."""
    return np.minimum(abs(value), 2 * (1 - value**2)) if name == "overlap" else abs(value)


def _unit(setting: Setting, name: str) -> float:
    if name in ("generalization_error", "learning_error", "test_error"):
        return setting._labels.moments.power
    return 1.0 if name in ("classification_error", "overlap") else 0.0


def _list(alphas: Array) -> str:
    shown = [f"{alpha:.4g}" for alpha in alphas]
    return ", ".join(shown if len(shown) <= 6 else [*shown[:3], "…", shown[-1]])
