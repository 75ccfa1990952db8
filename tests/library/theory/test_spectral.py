"""Values to ten digits, from an independent evaluation of the formulas in the docstrings."""

import numpy as np
import pytest
import torch

from perceptron_torch._base.quadrature import PiecewiseSmooth
from perceptron_torch.activations import Linear, Sign, Tanh
from perceptron_torch.examples import Correlated, PowerLaw
from perceptron_torch.problems.anisotropic import rest_of
from perceptron_torch.theory import descent, features, spectral, spectral_descent
from perceptron_torch.theory.labels import Labels
from tests.helpers import problem_of

# Teacher, a, b, P and the noise, at N = 200.
CASES = {
    "tanh": (Tanh(5), 1.5, 1.5, 100, {}),
    "flips": (Sign(), 1, 2, 400, {"flip": 0.1}),
    "noise": (Linear(), 1.5, 2, 50, {"output_noise": 0.3}),
    "steep": (Linear(), 2, 3, 80, {}),
    "white": (Tanh(5), 0, 0, 400, {}),
}


def case(name):
    teacher, a, b, count, noise = CASES[name]
    return problem_of(teacher, Linear(), PowerLaw(a, b), n=200, **noise), count


def results(problem, fit):
    """R, Q, E_G and E_L."""
    Q = fit.R**2 + rest_of(fit, problem.labels.moments)
    return [fit.R, Q, problem.clean_error(fit), fit.learning_error]


@pytest.mark.parametrize(
    ("name", "penalty", "expected"),
    [
        ("tanh", 0, [0.7435819663, 0.943019683, 0.3091367032, 0]),
        ("tanh", 0.05, [0.7127098466, 0.6579678682, 0.1908513126, 0.02355925527]),
        ("flips", 0, [0.6383076486, 1, 0.4907041821, 0.1481408364]),
        ("flips", 0.05, [0.6354075577, 0.790874338, 0.3884552889, 0.1517322802]),
        ("noise", 0.05, [0.9434988557, 0.962227227, 0.03761475782, 0.005058181082]),
        ("steep", 0, [0.9990408074, 0.9983212129, 0.0001197990705, 0]),
        ("white", 0.3, [0.6281529617, 0.5127396937, 0.1846305474, 0.06646699708]),
    ],
)
def test_ridge(name, penalty, expected):
    problem, count = case(name)
    fit = spectral.ridge(problem.modes, count, penalty)
    assert results(problem, fit) == pytest.approx(expected, rel=1e-7, abs=1e-10)


@pytest.mark.parametrize(
    ("name", "expected"), [("tanh", 0.3672786294), ("flips", 4.821874667), ("steep", 0)]
)
def test_the_penalty_that_is_best_on_the_noisy_labels(name, expected):
    problem, count = case(name)
    found = spectral.best_penalty(problem.modes, count, lambda fit: fit.test_error)
    assert found == pytest.approx(expected, rel=1e-4)


def test_three_blocks_of_eigenvalues_give_several_descents():
    inputs = Correlated(np.repeat([1, 1e-2, 1e-4], 60))
    problem = problem_of(Linear(), Linear(), inputs, n=180, output_noise=0.5)
    errors = [problem.clean_error(spectral.ridge(problem.modes, P, 0)) for P in (32, 62, 83, 122)]
    assert errors == pytest.approx([0.3724608487, 0.6857291043, 0.5512541332, 1.389984295], 1e-7)


@pytest.mark.parametrize(
    ("name", "epsilon", "rate", "edge", "steps", "expected"),
    [
        ("tanh", 0.01, 0.02, 49.66100831, 1454, [0.7342766795, 0.7596611253, 0.2247638537]),
        ("flips", 0.01, 0.01, 76.01142234, 515, [0.6361995453, 0.7100634962, 0.3474179533]),
        ("noise", 0.01, 0.02, 27.05191078, 331, [0.9481444701, 0.9658201547, 0.03476560727]),
        ("steep", 1e-4, 0.01, 60.74610569, 1384, [0.9975618506, 0.9958686051, 0.0003724519653]),
    ],
)
def test_early_stopping(name, epsilon, rate, edge, steps, expected):
    problem, count = case(name)
    path = spectral_descent.Path(problem.modes, count, rate, most_steps=10_000)
    assert spectral_descent.spectrum_edge(problem.modes, count) == pytest.approx(edge)
    assert path.stopping_step(epsilon) == steps
    assert results(problem, path.after(steps))[:3] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("steps", [1, 7, 300])
@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_on_white_inputs_the_contour_gives_the_marchenko_pastur_path(alpha, steps):
    problem, _ = case("white")
    white = descent.Descent(problem.labels.moments, alpha, step_size=1)
    path = spectral_descent.Path(problem.modes, 200 * alpha, 1 / (1 + alpha**0.5) ** 2, 300)
    fit = path.after(steps)
    found = fit.R, rest_of(fit, problem.labels.moments), path.excess(steps)
    assert found == pytest.approx((*white.order_parameters(steps), white.excess(steps)), abs=1e-7)


@pytest.mark.parametrize(
    ("n", "activation", "order", "expected"),
    [
        (40, torch.tanh, 1, (0.2389857192, 0.07421420079)),
        (40, torch.tanh, 9, (0.2340575399, 0.07350766808)),
        (160, torch.tanh, 9, (0.09721638757, 0.006200062304)),
        (160, torch.relu, 9, (0.1539353559, 0.002362395843)),
    ],
)
def test_random_features(n, activation, order, expected):
    directions = np.sin(np.outer(np.arange(1, n + 1), np.arange(1, 31) ** 2))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    teacher, weights = PiecewiseSmooth.of(Tanh(2)), np.full((1, 30), 30**-0.5)
    moments = features.random_feature_moments(
        directions, PiecewiseSmooth.of(activation), weights, teacher, order
    )
    fit = spectral.ridge(features.modes_of(*moments, Labels(teacher)), 80, 0.01)
    assert (fit.test_error, fit.learning_error) == pytest.approx(expected, rel=1e-6)
