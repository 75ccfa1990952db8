"""Simulated committees against their equations, and the evidence for their margin."""

import dataclasses
import math

import pytest
from torch import nn

from perceptron_torch import learning_curve
from perceptron_torch.activations import Erf, Linear, ReLU, Tanh
from perceptron_torch.theory import finite_committees
from perceptron_torch.trainers import Backprop

ERF, ERROR = Erf(math.sqrt(0.5)), "generalization_error"
slow = pytest.mark.slow


def curve_of(teacher, student, trainer, M=2, K=2, **options):
    """By the exact chain, unless the inputs are given."""
    if "inputs" not in options:
        trainer, options["inputs"] = dataclasses.replace(trainer, solver="chain"), "gaussian"
    return learning_curve(teacher, student, trainer, teacher_units=M, student_units=K, **options)


def verdicts(curve, metric=None):
    return [row["verdict"] for row in curve.rows() if metric in (None, row["metric"])]


@pytest.mark.parametrize(
    ("teacher", "student", "trainer", "options"),
    [
        (ERF, ERF, Backprop(1), {"alphas": [0.5, 1]}),
        pytest.param(Tanh(), Tanh(), Backprop(0.5), {"inputs": "ising"}, marks=slow),
        pytest.param(nn.GELU(), nn.GELU(), Backprop(0.3, 0.3), {"output_noise": 0.2}, marks=slow),
        pytest.param(ReLU(), Tanh(), Backprop(0.3), {}, marks=slow),
        pytest.param(ERF, Erf(), Backprop(0.5, 0.5), {"M": 3, "flip": 0.05}, marks=slow),
    ],
)
def test_the_theory_agrees_and_that_of_a_rate_a_tenth_off_differs(
    teacher, student, trainer, options
):
    options = {"n": 400, "runs": 100, "alphas": [1, 2, 5]} | options
    curve = curve_of(teacher, student, trainer, **options)
    assert set(verdicts(curve, ERROR)) == set(verdicts(curve, "R_1_1")) == {"agrees"}
    assert "differs" not in verdicts(curve)
    for factor in 0.9, 1.1:
        wrong = dataclasses.replace(trainer, lr=factor * trainer.lr)
        theory = curve_of(teacher, student, wrong, **options | {"runs": 1}).theory
        assert "differs" in verdicts(dataclasses.replace(curve, prediction=theory))


@slow
@pytest.mark.parametrize("omitted", [{"output_lr": 1e-9}, {"output_noise": 0}])
def test_a_theory_differs_that_omits_the_second_layers_learning_or_the_noise(omitted):
    def curve(runs, output_lr=1, output_noise=0.5):
        trainer = Backprop(1, output_lr, initial_output=0.5)
        options = {"n": 200, "runs": runs, "alphas": [2, 10], "output_noise": output_noise}
        return curve_of(ERF, ERF, trainer, K=3, **options)

    right = curve(100)
    assert set(verdicts(right, ERROR)) == set(verdicts(right, "v_1")) == {"agrees"}
    wrong = dataclasses.replace(right, prediction=curve(1, **omitted).theory)
    assert "differs" in verdicts(wrong, ERROR)


@slow
def test_a_random_start_has_no_verdict_from_the_escape_on():
    alphas = [10, 60, 70]
    curve = curve_of(ERF, ERF, Backprop(1, initial_overlap=0), n=200, runs=100, alphas=alphas)
    assert verdicts(curve, ERROR)[0] == "agrees"
    assert list(curve.theory.valid) == [True, False, False]
    late = [row for row in curve.rows() if row["alpha"] > 10]
    assert {row["verdict"] for row in late} == {"inconclusive"}
    assert all(row["mean"] < 0.8 * row["theory"] for row in late if row["metric"] == ERROR)
    assert "runs leave the plateau by chance" in str(curve)


@slow
def test_a_random_start_is_judged_for_longer_at_a_larger_size():
    def judged_loads(n):
        trainer = Backprop(1, initial_overlap=0)
        return curve_of(ERF, ERF, trainer, n=n, runs=1, alphas="4..28/7").theory.valid.sum()

    assert 0 < judged_loads(30) < judged_loads(200)


@slow
def test_the_theory_ends_where_its_weights_diverge_and_says_so():
    curve = curve_of(Linear(), Linear(), Backprop(3), 1, 1, n=20, runs=2, alphas=[0.1, 10])
    assert verdicts(curve, ERROR)[0] != "no theory" == verdicts(curve, ERROR)[1]
    assert "the weights diverge" in " ".join(curve.theory.notes)


@slow
def test_near_the_critical_rate_a_right_theory_differs_without_the_effective_rate(monkeypatch):
    def curve():
        return curve_of(Linear(), Linear(), Backprop(1.8), 1, 1, n=100, runs=500, alphas=6)

    assert "differs" not in verdicts(curve())
    monkeypatch.setattr(finite_committees, "effective_rate", lambda lr, n: lr)
    assert verdicts(curve(), ERROR) == ["differs"]


@slow
def test_spare_units_part_by_chance_and_would_differ_without_the_runs_scatter(monkeypatch):
    curve = curve_of(ReLU(), ReLU(), Backprop(0.3), K=4, n=100, runs=100, alphas=[40, 80])
    assert "differs" not in verdicts(curve)
    assert "No verdict at α = 80: the runs have parted ways" in str(curve)
    monkeypatch.setattr(
        finite_committees, "log_error_bias", lambda errors, spread, units: 0 * spread
    )
    assert verdicts(dataclasses.replace(curve), ERROR)[-1] == "differs"


@slow
def test_a_tiny_error_lies_far_above_its_theory_and_gets_no_verdict():
    curve = curve_of(ReLU(), ReLU(), Backprop(0.6), 3, 3, n=100, runs=30, alphas=60)
    (row,) = (row for row in curve.rows() if row["metric"] == ERROR)
    assert row["mean"] - 4 * row["sem"] > row["theory"]
    assert row["verdict"] == "inconclusive"
    assert "does not cover errors below" in str(curve)
