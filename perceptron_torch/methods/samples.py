"""What a finite set of examples shows of the labels. With heavy tails, it is far from the truth."""

from collections.abc import Callable

import numpy as np

from .._base import Array
from ..problems import Planted
from ..theory import finite_size
from ..theory.labels import Labels, Moments, residual_shortfall, slope_shortfall


def with_typical_residual(problem: Planted, alphas: Array) -> Moments:
    """The labels' moments, with the smaller σ² that most runs see."""
    moments = problem.labels.moments
    return Moments(
        moments.slope, moments.residual / residual_factor(problem, problem.labels, alphas)
    )


def with_typical_slope(problem: Planted, alphas: Array) -> Moments:
    """The labels' moments, with the c that runs see on average."""
    moments = problem.labels.moments
    lack = slope_shortfall(problem.labels, alphas * problem.n, _binary_inputs(problem))
    return Moments(moments.slope - lack, moments.residual)


def residual_factor(problem: Planted, labels: Labels, alphas: Array) -> Array:
    """The true σ² of these labels, over that of a typical sample."""
    return 1 + residual_shortfall(labels, alphas * problem.n, _binary_inputs(problem))


def over_samples(
    problem: Planted, alphas: Array, modes: Array, predict: Callable[[Moments], dict[str, Array]]
) -> dict[str, Array]:
    """The mean of `predict` over samples whose labels happen to be larger or smaller.

    `modes` counts the directions in which the trainer measures them.
    """
    sizes = finite_size.label_sizes(problem.labels.kurtosis, alphas * problem.n, modes)
    results = [(predict(problem.labels.moments.scaled(size)), chance) for size, chance in sizes]
    return {name: np.sum([p * one[name] for one, p in results], 0) for name in results[0][0]}


def _binary_inputs(problem: Planted) -> float:
    return problem.n if problem.inputs.is_binary else np.inf
