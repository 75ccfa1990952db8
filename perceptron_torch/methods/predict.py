"""Predictions, the registry of overlays, and the theory of one curve."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from .._base.checks import SettingError
from .._base.quadrature import Array
from .._base.quantities import metric_named
from ..problems.isotropic import Isotropic
from ..results import verdict
from ..results.theory import THEORY, Theory
from .base import Method
from .binding import was_changed_in_place
from .overlays import Prediction, Remark, overlay_for


def predict(method: Method, alphas: Array, dtype: torch.dtype, points: int = 120) -> Theory:
    """Evaluate the overlay on a dense grid, and one example to either side of each load."""
    problem, one_example = method.problem, 1 / method.problem.n
    sides = np.maximum(alphas - one_example, one_example / 100), alphas + one_example
    dense = _dense_grid(alphas, points, method.critical_load)
    grid = np.unique(np.concatenate([alphas, dense, *sides]))
    here, below, above = (np.searchsorted(grid, loads) for loads in (alphas, *sides))

    found = _findings(method, grid)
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

    caveats: dict[str, Array] = {}
    for part in (one for one in found if isinstance(one, Prediction) and not one.reference):
        reason, is_trusted = part.caveat or "not valid there", _on_grid("valid", part.valid, grid)
        caveats[reason] = caveats.get(reason, False) | ~(is_trusted[here] > 0)
    if THEORY in lines:
        caveats |= problem.caveats(alphas, method.keeps_examples)
    valid = np.ones(len(alphas), dtype=bool)
    for reason, is_doubtful in caveats.items():
        if (valid & is_doubtful).any():
            where = problem.axis.where(alphas[valid & is_doubtful], problem.n)
            notes.append(f"No verdict at {where}: {reason}.")
            valid &= ~is_doubtful
    facts = {name: float(value) for p in predictions.values() for name, value in p.facts.items()}
    return Theory(grid, lines, allowance, rounding, valid, notes, facts, lasting)


def _findings(method: Method, grid: Array) -> Sequence[Prediction | str]:
    trainer, predict = type(method.trainer).__name__, overlay_for(method)
    if was_changed_in_place(method.trainer):
        return [f"this {trainer} has had a method replaced"]
    if predict is None and type(method.problem) is Isotropic:
        return [f"none is registered for {trainer}; add one with @overlay"]
    if predict is None:
        return [f"{trainer} is not solved for this kind of problem"]
    found = predict(method, grid)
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
