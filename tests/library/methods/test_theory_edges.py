"""Settings at the edge of the theory: it is right there, or says that it does not apply."""

import math

import pytest
import torch

from perceptron_torch import learning_curve, rules
from perceptron_torch.activations import Linear, PiecewiseLinear, Tanh
from perceptron_torch.selection import Orthogonal, Pool
from perceptron_torch.trainers import Adaline, Online, Pseudoinverse, Restricted
from tests.helpers import SIGNS, assert_agrees, assert_same_values, theory


def online(function):
    class Mine(rules.Rule):
        def __call__(self, field, label, state):
            return function(field, label, state)

    return Online(Mine())


@pytest.mark.slow
def test_a_rule_that_jumps_in_the_label():
    clipped = online(lambda field, label, state: label.sign())
    expected = math.erf(1 / (2 * math.sqrt(2))) * math.sqrt(2 / math.pi)
    assert theory(*SIGNS, clipped, 1, output_noise=2)["R"] == pytest.approx(expected, rel=1e-5)
    above = online(lambda field, label, state: (label > math.tanh(0.7)).double())
    density = math.exp(-(0.7**2) / 2) / math.sqrt(2 * math.pi)
    assert theory(Tanh(), Linear(), above, 1)["R"] == pytest.approx(density, rel=1e-5)


def test_a_rule_that_warms_up():
    trainer = online(lambda field, label, state: label * min(state.alpha, 1))
    assert_agrees(learning_curve(torch.sign, torch.sign, trainer, alphas=[2, 5]))


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ((*SIGNS, online(lambda h, y, state: y * (state.alpha > 0.5))), "initial_norm"),
        ((*SIGNS, online(lambda h, y, state: y * state.Q.sqrt())), "initial_norm"),
        ((*SIGNS, online(lambda h, y, state: y * (torch.rand_like(h) < 0.5))), "is random"),
        ((*SIGNS, Online(rules.Perceptron(), Orthogonal())), "jumps at h = 0"),
        ((Tanh(), Linear(), Adaline(tolerance=0.01)), "stops short"),
    ],
)
def test_no_theory_comes_with_its_reason(setting, reason):
    before = torch.get_rng_state()
    curve, again = (learning_curve(*setting, alphas=2, n=10, runs=3) for _ in range(2))
    assert {row["verdict"] for row in curve.rows()} == {"no theory"}
    assert reason in curve.notes[0]
    assert_same_values(curve, again)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("setting", "options"),
    [
        ((*SIGNS, Online(rules.Perceptron(), Pool())), {"alphas": [1, 5], "n": 400}),
        ((torch.abs, torch.abs, Online(rules.GradientDescent())), {"alphas": [1, 15], "n": 100}),
        ((Linear(), Linear(), Pseudoinverse()), {"alphas": [1.5, 3, 12], "flip": 0.005}),
        ((Tanh(), Tanh(), Pseudoinverse()), {"alphas": [1.5, 3], "flip": 0.04}),
        ((Tanh(2), PiecewiseLinear(), Restricted(0.85)), {"alphas": [4, 8, 60], "flip": 0.002}),
    ],
)
@pytest.mark.slow
def test_large_finite_size_effects_raise_no_false_alarm_and_leave_a_verdict(setting, options):
    rows = learning_curve(*setting, runs=100, **options).rows()
    assert [row for row in rows if row["verdict"] == "differs"] == []
    assert "agrees" in [row["verdict"] for row in rows if row["metric"] == "Q"]
