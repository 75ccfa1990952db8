"""The evidence for each correction in `finite_size`."""

import math

import numpy as np
import pytest
import torch

from perceptron_torch import learning_curve, rules
from perceptron_torch.activations import Linear, PiecewiseLinear, Sign, Tanh
from perceptron_torch.examples.base import White
from perceptron_torch.losses import Absolute
from perceptron_torch.methods import samples
from perceptron_torch.selection import Orthogonal, Pool
from perceptron_torch.theory import finite_size
from perceptron_torch.trainers import (
    EarlyStopping,
    EmpiricalRisk,
    Gibbs,
    Online,
    Pseudoinverse,
    Restricted,
    Ridge,
)
from tests.helpers import SIGNS

pytestmark = pytest.mark.slow


def always(first, *rest):
    return np.ones(np.shape(first), dtype=bool)


def cube(x):
    return x**3


class Sparse(White):
    """One entry in twenty is not 0, which gives the kurtosis 20."""

    def sample(self, *shape, generator=None, device=None, dtype=None):
        raise NotImplementedError

    def next_inputs(self, streams, purpose, count, n, into=None):
        unit = streams.take(purpose, lambda rng, size: rng.random((size, n)), count)
        return math.sqrt(20) * ((unit < 0.025).double() - (unit > 0.975).double())


# Each correction, what stands in for it when it is left out, and a setting that then differs.
NEEDED = {
    "self_averaging_bias": (
        lambda metric, predicted, n: 0 * predicted,
        (Tanh(5), Linear(), Gibbs(sweeps=20)),
        {"n": 20, "runs": 2000, "alphas": 5},
    ),
    "with_one_more_example": (
        lambda mean, its_part, examples: mean,
        (*SIGNS, EmpiricalRisk()),
        {"alphas": 0.5},
    ),
    "has_enough_flips": (
        lambda flip, examples: always(examples),
        (Linear(), Linear(), Pseudoinverse()),
        {"n": 50, "runs": 30, "alphas": [1.5, 3], "flip": 1e-4},
    ),
    "sees_the_tails": (
        lambda kurtosis, examples: always(examples),
        (lambda x: x.relu() ** 2, Linear(), EarlyStopping(0.1)),
        {"n": 50, "runs": 1000, "alphas": 0.2},
    ),
    "heavy_tail_share": (
        lambda kurtosis, examples: 0 * examples,
        (cube, Linear(), Online(rules.OptimalLinear())),
        {"n": 50, "runs": 1000, "alphas": 5},
    ),
    "label_sizes": (
        lambda kurtosis, examples, modes: [(1.0, 1.0)],
        (torch.exp, Linear(), Gibbs(20, 10, sweeps=5)),
        {"n": 100, "runs": 600, "alphas": 0.6, "inputs": "gaussian"},
    ),
    "has_light_tails": (
        lambda input_kurtosis: True,
        (Linear(), Linear(), Online(rules.OptimalLinear())),
        {"n": 50, "alphas": 3, "inputs": Sparse()},
    ),
    "fitted_modes": (
        lambda examples, n: examples,
        (torch.abs, Linear(), EarlyStopping(0.03)),
        {"n": 30, "runs": 1000, "alphas": 10, "inputs": "gaussian"},
    ),
    "all_runs_start_alike": (
        always,
        (torch.abs, Linear(), EarlyStopping("optimal")),
        {"n": 30, "runs": 2000, "alphas": 5, "inputs": "gaussian"},
    ),
    "neighbouring_steps": (
        lambda steps: [],
        (Tanh(5), Linear(), EarlyStopping(0.1, step_size=1)),
        {"alphas": [1, 3]},
    ),
    "kept_loads": (
        lambda load, share, n: [load, load],
        (Tanh(2), PiecewiseLinear(), Restricted()),
        {"n": 40, "runs": 4000, "alphas": [1, 1.2], "inputs": "gaussian"},
    ),
    "all_runs_keep_alike": (
        always,
        (Tanh(5), PiecewiseLinear(), Restricted()),
        {"n": 40, "runs": 300, "alphas": [4, 6]},
    ),
    "is_on_one_side_of_the_sphere": (
        always,
        (Tanh(5), Linear(), Gibbs(math.inf, Q=1.6)),
        {"n": 60, "runs": 2000, "alphas": 0.8},
    ),
    "drifted_loads": (
        lambda alphas, n: alphas,
        (Linear(), Linear(), Online(rules.OptimalLinear())),
        {"n": 20, "runs": 2000, "alphas": [5, 10]},
    ),
    "chance_overlaps": (
        lambda R, D, n: [],
        (torch.abs, torch.abs, Online(rules.GradientDescent())),
        {"n": 50, "runs": 500, "alphas": [2, 5, 15]},
    ),
    "stays_at_the_fixed_point": (
        always,
        (torch.abs, torch.abs, Online(rules.GradientDescent(1.4, initial_norm=0.1))),
        {"n": 50, "runs": 1000, "alphas": [5, 8]},
    ),
    "tie_factor": (
        lambda jump, candidates, Q, n: 1,
        (*SIGNS, Online(rules.Perceptron(), Pool())),
        {"runs": 100, "alphas": [1, 5]},
    ),
    "queries_resolve": (
        always,
        (*SIGNS, Online(rules.ExpectedStability("measured"), Orthogonal())),
        {"n": 30, "runs": 100, "alphas": 30},
    ),
    "all_runs_keep_up": (
        always,
        (*SIGNS, Online(selection=Orthogonal())),
        {"n": 30, "runs": 3000, "alphas": 30, "inputs": "gaussian"},
    ),
}


@pytest.mark.parametrize("name", NEEDED)
def test_without_its_correction_a_right_theory_differs(name, monkeypatch):
    left_out, setting, options = NEEDED[name]

    def verdicts():
        return {row["verdict"] for row in learning_curve(*setting, **options).rows()}

    assert "differs" not in verdicts()
    monkeypatch.setattr(finite_size, name, left_out)
    assert "differs" in verdicts()


@pytest.mark.parametrize(
    ("name", "teacher", "trainer", "options"),
    [
        ("with_typical_residual", cube, Gibbs(sweeps=5), {"alphas": [1.2, 2]}),
        ("with_typical_residual", cube, EarlyStopping(0.001), {"n": 50, "runs": 1000, "alphas": 5}),
        ("with_typical_residual", cube, Ridge(), {"n": 50, "runs": 1000, "alphas": 5}),
        ("with_typical_slope", cube, Pseudoinverse(), {"n": 50, "runs": 300, "alphas": 30}),
    ],
)
def test_heavy_tails_differ_from_a_theory_that_expects_the_true_moments(
    name, teacher, trainer, options, monkeypatch
):
    def verdicts():
        curve = learning_curve(teacher, Linear(), trainer, **options)
        assert curve.theory.valid.all()
        return {row["verdict"] for row in curve.rows()}

    assert "differs" not in verdicts()
    monkeypatch.setattr(samples, name, lambda problem, alphas: problem.labels.moments)
    assert "differs" in verdicts()


def share_of_the_worst_percent(teacher, trainer, alpha):
    curve = learning_curve(teacher, Linear(), trainer, n=50, runs=2000, alphas=alpha)
    errors = np.sort(curve.values("generalization_error")[:, 0])
    return errors[-20:].sum() / errors.sum()


def test_rare_runs_rule_the_mean_only_near_the_pole():
    assert share_of_the_worst_percent(Tanh(5), Pseudoinverse(), 52 / 50) > 0.15
    assert share_of_the_worst_percent(Tanh(5), Pseudoinverse(), 58 / 50) < 0.05


def test_rare_runs_rule_early_stopping_only_if_epsilon_is_worth_few_modes():
    mode = (1 - 2 / math.pi) / (2 * 50)
    assert share_of_the_worst_percent(Sign(), EarlyStopping(4 * mode), 1) > 0.5
    assert share_of_the_worst_percent(Sign(), EarlyStopping(16 * mode), 1) < 0.05


def test_the_softened_pole_bounds_a_real_excess():
    options = {"n": 50, "runs": 4000, "alphas": 1.2, "output_noise": 1, "inputs": "gaussian"}
    curve = learning_curve(Linear(), Linear(), Ridge(1e-5), **options)
    predicted = {row["metric"]: row["theory"] for row in curve.rows()}
    rest = curve.values("Q") - curve.values("R") ** 2
    ratios = rest / (predicted["Q"] - predicted["R"] ** 2)
    error = 4 * ratios.std() / math.sqrt(len(ratios))
    assert 1 + error < ratios.mean() < finite_size.softened_pole_factor(np.array(10)) + error


def test_nearly_separable_samples_bias_the_norm_by_less_than_its_scatter_allows():
    curve = learning_curve(
        *SIGNS, EmpiricalRisk(penalty=0.001), flip=0.05, n=50, runs=400, alphas=4
    )
    (row,) = (row for row in curve.rows() if row["metric"] == "Q")
    bias, Q = row["mean"] - row["theory"], curve.values("Q")
    assert 4 * row["sem"] + curve.theory.allowance["Q"] < bias < finite_size.scatter_bias(Q)
    assert not finite_size.has_steady_norm(Q)


def test_before_exact_recovery_some_runs_have_reached_it():
    curve = learning_curve(
        Linear(), Linear(), EmpiricalRisk(Absolute()), flip=0.05, runs=50, alphas=1.2
    )
    assert 0.05 < (curve.values("generalization_error") < 1e-10).mean() < 0.95
    assert not curve.theory.valid.any()
