"""Predictions, the registry of overlays, and the theory of one curve."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike

from . import verdict
from ._checks import SettingError
from ._quadrature import Array
from .problems.base import Problem
from .problems.isotropic import Isotropic
from .procedures import Procedure
from .quantities import metric_named
from .setting import Setting
from .trainers.base import was_changed_in_place

THEORY = "theory"


@dataclass(frozen=True)
class Prediction:
    """What an overlay returns: each metric's value at each load, for N → ∞.

    Args:
        values: Metric → one value per load, or one for all; NaN where there is none.
        reference: A name for a curve that only approximates or bounds the trainer. It is drawn,
            and never judged.
        nearby: Each entry holds values that a finite N could give instead. Their offsets in one
            direction add up, and widen the verdict's margin.
        valid: Per load, whether to give a verdict.
        caveat: The reason where `valid` is false.
        facts: Named numbers that hold at every load.
        lasting: As `nearby`, for values that a larger N brings no nearer, so that none is advised.
    """

    values: Mapping[str, ArrayLike]
    reference: str | None = None
    nearby: Sequence[Mapping[str, ArrayLike]] = ()
    valid: ArrayLike = True
    caveat: str = ""
    facts: Mapping[str, float] = field(default_factory=dict)
    lasting: Sequence[Mapping[str, ArrayLike]] = ()


class Remark(str):
    """Among an overlay's findings, a sentence on the theory that there is."""


# Predictions, and sentences that say why there is none.
Findings = Prediction | str | Sequence[Prediction | str]
Overlay = Callable[[Any, Array], Findings]  # of a procedure, and of loads
_OverlayT = TypeVar("_OverlayT", bound=Overlay)
_OVERLAYS: dict[tuple[type, type], Overlay] = {}


def overlay_of(trainer: type, problem: type[Problem]) -> Callable[[_OverlayT], _OverlayT]:
    """Register `predict(procedure, alphas)` for exactly this type of trainer and of problem.

    A subclass of either may do anything, and so inherits no theory.
    """

    def register(predict: _OverlayT) -> _OverlayT:
        _OVERLAYS[trainer, problem] = predict
        return predict

    return register


def overlay(trainer_type: type) -> Callable[[_OverlayT], _OverlayT]:
    """A decorator that makes `predict(setting, alphas)` the theory of a trainer.

    It is asked only where one perceptron learns another from white inputs. It gets a `Setting` and
    a dense array of loads, and returns a `Prediction`, a string that says why there is none, or a
    list of these.

    Args:
        trainer_type: The trainer's class. Its subclasses get no theory from this.

    >>> from perceptron_torch import predicted_curve
    >>> class Idle:
    ...     def fit(self, student, inputs, targets):
    ...         pass
    >>> @overlay(Idle)
    ... def predict(setting, alphas):
    ...     return Prediction(setting.metrics(Q=0, R=0))
    >>> first = predicted_curve(torch.sign, torch.tanh, Idle(), alphas=1)[0]
    >>> first["metric"], round(first["value"], 6)
    ('generalization_error', 0.5)
    """

    def register(predict: _OverlayT) -> _OverlayT:
        @overlay_of(trainer_type, Isotropic)
        def with_setting(procedure: Procedure[Any, Isotropic], alphas: Array) -> Findings:
            problem = procedure.problem
            setting = Setting(
                problem.teacher,
                problem.student,
                procedure.trainer,
                problem.n,
                problem.inputs,
                problem.output_noise,
                problem.flip,
            )
            return predict(setting, alphas)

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
    lasting: dict[str, Array] | None = None  # the part of the allowance that a larger N leaves

    def at(self, alphas: Array, metric: str, line: str = THEORY) -> Array:
        values = self.lines.get(line, {}).get(metric)
        if values is None:
            return np.full(len(alphas), np.nan)
        return values[np.searchsorted(self.grid, alphas)]


def predict(procedure: Procedure, alphas: Array, dtype: torch.dtype, points: int = 120) -> Theory:
    """Evaluate the overlay on a dense grid, and one example to either side of each load."""
    problem, one_example = procedure.problem, 1 / procedure.problem.n
    sides = np.maximum(alphas - one_example, one_example / 100), alphas + one_example
    dense = _dense_grid(alphas, points, procedure.critical_load)
    grid = np.unique(np.concatenate([alphas, dense, *sides]))
    here, below, above = (np.searchsorted(grid, loads) for loads in (alphas, *sides))

    found = _findings(procedure, grid)
    sentences = [one for one in found if isinstance(one, str)]
    notes = [str(one) if isinstance(one, Remark) else f"No theory: {one}." for one in sentences]
    predictions = _by_line([one for one in found if isinstance(one, Prediction)])
    judged = predictions.get(THEORY, Prediction({}))

    def on_grid(values: Mapping[str, ArrayLike]) -> dict[str, Array]:
        arrays = {name: _on_grid(name, value, grid) for name, value in values.items()}
        return {str(name): array for name, array in problem.completed(arrays).items()}

    lines = {name: on_grid(prediction.values) for name, prediction in predictions.items()}
    staying = [on_grid(values) for values in judged.lasting]
    nearby = [on_grid(values) for values in judged.nearby] + staying
    allowance, lasting, rounding = {}, {}, {}
    for name, line in lines.get(THEORY, {}).items():
        metric, predicted = metric_named(name), line[here]
        lasting_bias = problem.lasting_bias(metric, predicted)
        allowance[name] = verdict.finite_size_part(
            predicted,
            one_example_off=[line[below], line[above]],
            nearby=[other[name][here] for other in nearby if name in other],
            bias=problem.bias(metric, predicted, alphas) + lasting_bias,
        )
        others = [other[name][here] for other in staying if name in other]
        lasting[name] = verdict.largest_offset(predicted, others) + lasting_bias
        rounding[name] = verdict.rounding_part(metric, predicted, problem.label_power, dtype)

    doubts: dict[str, Array] = {}
    for part in (one for one in found if isinstance(one, Prediction) and not one.reference):
        reason, is_trusted = part.caveat or "not valid there", _on_grid("valid", part.valid, grid)
        doubts[reason] = doubts.get(reason, False) | ~(is_trusted[here] > 0)
    if THEORY in lines:
        doubts |= problem.doubts(alphas, procedure.keeps_examples)
    valid = np.ones(len(alphas), dtype=bool)
    for reason, is_doubtful in doubts.items():
        if (valid & is_doubtful).any():
            where = problem.axis.where(alphas[valid & is_doubtful], problem.n)
            notes.append(f"No verdict at {where}: {reason}.")
            valid &= ~is_doubtful
    facts = {name: float(value) for p in predictions.values() for name, value in p.facts.items()}
    return Theory(grid, lines, allowance, rounding, valid, notes, facts, lasting)


def overlay_for(procedure: Procedure) -> Overlay | None:
    return _OVERLAYS.get((type(procedure.trainer), type(procedure.problem)))


def _findings(procedure: Procedure, grid: Array) -> Sequence[Prediction | str]:
    trainer, predict = type(procedure.trainer).__name__, overlay_for(procedure)
    if was_changed_in_place(procedure.trainer):
        return [f"this {trainer} has had a method replaced"]
    if predict is None and type(procedure.problem) is Isotropic:
        return [f"none is registered for {trainer}; add one with @overlay"]
    if predict is None:
        return [f"{trainer} is not solved for this kind of problem"]
    found = predict(procedure, grid)
    listed = found if isinstance(found, list | tuple) else [found]
    if not all(isinstance(one, Prediction | str) for one in listed):
        raise SettingError(
            f"the overlay of {trainer} returned a {type(found).__name__}: return a "
            "Prediction, a string that says why there is none, or a list of these"
        )
    return listed  # type: ignore[return-value]


def _by_line(parts: list[Prediction]) -> dict[str, Prediction]:
    """THEORY or a reference's name → all that is predicted under it."""
    lines: dict[str, Prediction] = {}
    for part in parts:
        name = part.reference or THEORY
        lines[name] = _merged(lines[name], part) if name in lines else part
    return lines


def _merged(one: Prediction, other: Prediction) -> Prediction:
    """The values of two parts of one line. Each part keeps its own reason for no verdict."""
    if twice := sorted(one.values.keys() & other.values.keys()):
        raise SettingError(
            f"the overlay predicts {twice[0]} twice: give one of the two a reference name"
        )
    return Prediction(
        {**one.values, **other.values},
        one.reference,
        [*one.nearby, *other.nearby],
        facts={**one.facts, **other.facts},
        lasting=[*one.lasting, *other.lasting],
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
