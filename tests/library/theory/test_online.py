"""Kinouchi & Caticha: the one theory for all rules, against closed forms and other solvers."""

import math

import numpy as np
import pytest
import torch

from perceptron_torch import SettingError, rules
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.selection import Orthogonal, Pool
from perceptron_torch.theory import optimal
from perceptron_torch.trainers import MessagePassing, Online
from tests.helpers import SIGNS, theory


@pytest.mark.parametrize("alpha", [0.01, 1, 20])
def test_hebb(alpha):
    values = theory(*SIGNS, Online(rules.Hebb()), alpha)
    assert values["R"] == pytest.approx(alpha * math.sqrt(2 / math.pi), rel=1e-5)
    assert values["Q"] == pytest.approx(alpha + 2 * alpha**2 / math.pi, rel=1e-5)


@pytest.mark.parametrize("alpha", [0.5, 5, 80])
def test_the_optimal_linear_rule(alpha):
    mistakes = theory(Tanh(3), Tanh(3), Online(rules.OptimalLinear()), alpha)[
        "classification_error"
    ]
    assert mistakes == pytest.approx(math.asin(math.exp(-alpha / 2)) / math.pi, rel=1e-4, abs=0)


@pytest.mark.parametrize("alpha", [0.5, 5, 60])
def test_selection_is_equation_19(alpha):
    mistakes = theory(*SIGNS, Online(selection=Orthogonal()), alpha)["classification_error"]
    assert mistakes == pytest.approx(
        math.asin(math.exp(-alpha / math.pi)) / math.pi, rel=1e-4, abs=0
    )


@pytest.mark.parametrize(
    ("alpha", "flip", "overlap"),
    [(0.01, 0, 0.0796157278), (1, 0, 0.658604616), (10, 0, 0.975111419), (5, 0.1, 0.858138793)],
)
def test_expected_stability_is_equation_15(alpha, flip, overlap):
    class Unrecognised(rules.ExpectedStability):
        """Keeps its own norm as the source of the overlap, in the theory too."""

    for rule in (rules.ExpectedStability(flip=flip), Unrecognised(flip=flip)):
        values = theory(*SIGNS, Online(rule), alpha, flip=flip)
        assert (values["overlap"], values["Q"] ** 0.5) == pytest.approx(
            (overlap, overlap), abs=1e-6
        )
    assert optimal.schedule(alpha, flip)(np.array(alpha)) == pytest.approx(
        math.sqrt(1 - overlap**2)
    )


@pytest.mark.parametrize(
    ("trainer", "alpha", "metric", "expected"),
    [
        (Online(rules.Perceptron()), 5, "classification_error", 0.182221782),
        (Online(rules.Perceptron()), 20, "Q", 1.55479222),
        (Online(rules.Adaline()), 20, "classification_error", 0.130930671),
        (Online(rules.AdaTron()), 20, "classification_error", 0.0700266289),
        (Online(rules.Relaxation()), 5, "classification_error", 0.147372327),
        (Online(rules.Hebb(), Orthogonal()), 5, "overlap", 0.953628701),
        (Online(selection=Pool(10)), 20, "classification_error", 0.00752679217),
        (Online(), 1e4, "classification_error", 8.83183806e-05),
        (MessagePassing(), 1, "overlap", 0.697326062),
        (MessagePassing(), 1e4, "classification_error", 4.41700037e-05),
    ],
)
def test_known_points(trainer, alpha, metric, expected):
    assert theory(*SIGNS, trainer, alpha)[metric] == pytest.approx(expected, rel=1e-5)


def test_the_scheduled_margin_nearly_matches_the_optimal_rule():
    mistakes = theory(*SIGNS, Online(rules.Relaxation(0.59, "schedule")), 1000)[
        "classification_error"
    ]
    assert 0.881 < 1000 * mistakes < 0.9


@pytest.mark.slow
def test_noisy_linear_regression_in_closed_form():
    """The distance to the teacher obeys dε/dα = −η(2 − η)ε + η²σ², from ε = 1."""
    floor = 0.5 * 0.3**2 / 1.5
    values = theory(Linear(), Linear(), Online(rules.Adaline(0.5)), 3, output_noise=0.3)
    assert 2 * values["generalization_error"] == pytest.approx(
        floor + (1 - floor) * math.exp(-2.25), rel=1e-5
    )


def test_a_rule_without_finite_averages_has_no_theory():
    class Undefined(rules.Rule):
        def __call__(self, field, label, state):
            return torch.log(field)

    with pytest.raises(SettingError, match="could not be integrated"):
        theory(*SIGNS, Online(Undefined()), 1)
