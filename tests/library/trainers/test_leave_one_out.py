"""Ridge that chooses its own penalty."""

import numpy as np
import pytest
import torch
from sklearn import datasets, linear_model
from torch.testing import assert_close

from perceptron_torch import Readout, SettingError, Student, learning_curve
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.solvers.least_squares.leave_one_out import LeaveOneOut
from perceptron_torch.trainers import Ridge
from tests.helpers import assert_same_values, problem, theory
from tests.library._base.test_devices import on_pretend_device

CHOOSER = Ridge("leave_one_out")


def noisy(rng, count, n=8, outputs=2):
    S = torch.randn(count, n, generator=rng).double()
    y = S @ torch.randn(n, outputs, generator=rng).double()
    return S, y + 2 * torch.randn(count, outputs, generator=rng)


def refitted_error(S, y, penalty, bias):
    """Leaves each example out in earnest."""
    head, misses = Readout(S.shape[1], y.shape[1], bias=bias, dtype=torch.float64), []
    for out in torch.eye(len(S), dtype=torch.bool):
        Ridge(penalty).fit(head, S[~out], y[~out])
        misses.append(head(S[out]) - y[out])
    return torch.cat(misses).square().mean().item()


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("count", [5, 9, 16])
def test_the_formula_equals_refitting_and_the_choice_is_its_minimum(count, bias, rng):
    S, y = noisy(rng, count)
    S[:, 0], S[:, 1] = S[:, 2] - S[:, 3], torch.arange(count) == 0  # dependent; in one row only
    X, t = (S - S.mean(0), y - y.mean(0)) if bias else (S, y)
    search = LeaveOneOut(X[None] / 8**0.5, t[None], bias)
    penalties = torch.tensor([[1e-9, 0.1, 30]], dtype=torch.float64)
    expected = [refitted_error(S, y, penalty, bias) for penalty in penalties[0].tolist()]
    np.testing.assert_allclose(search.errors(penalties)[0], expected, 1e-8)

    chosen = CHOOSER.fit(Readout(8, 2, bias=bias), S, y).penalty
    least = search.errors(torch.logspace(-6, 3, 500, dtype=torch.float64)[None]).min()
    assert refitted_error(S, y, chosen.item(), bias) <= least * (1 + 1e-6)


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_iris])
@pytest.mark.parametrize("bias", [False, True])
def test_it_chooses_as_scikit_learn_does(load, bias):
    S, classes = load(return_X_y=True)
    y, n, grid = np.eye(3)[classes], S.shape[1], np.geomspace(1e-2, 1e2, 201)
    head = Readout(n, 3, bias=bias, dtype=torch.float64)
    alpha = n * CHOOSER.fit(head, S, y).penalty.item()
    peer = linear_model.RidgeCV(grid, fit_intercept=bias, gcv_mode="svd").fit(S, y)
    assert grid[0] < peer.alpha_ < grid[-1]
    assert abs(np.log(alpha / peer.alpha_)) < np.log(grid[1] / grid[0])
    peer = linear_model.Ridge(alpha, fit_intercept=bias, solver="svd").fit(S, y)
    np.testing.assert_allclose(head(torch.tensor(S)).detach(), peer.predict(S), atol=1e-10)


def test_each_run_chooses_for_itself(rng):
    student, inputs, targets = problem(rng, Tanh(3), Linear(2), 10, 30, runs=3)
    penalties = CHOOSER.fit(student, inputs, targets).penalty
    assert len(penalties.unique()) == 3
    for run, single in enumerate(Student(10, Linear(2), dtype=torch.float64) for _ in range(3)):
        assert_close(CHOOSER.fit(single, inputs[run], targets[run]).penalty, penalties[run])
        assert_close(single.weight, student.weight[run])


def test_the_choice_follows_the_units_and_ignores_offsets(rng):
    S, y = noisy(rng, 30)
    head = Readout(8, 2, bias=True, dtype=torch.float64)
    plain = CHOOSER.fit(head, S, y).penalty
    assert_close(CHOOSER.fit(head, 1e-9 * (S + 1e4), 1e5 * y + 1e9).penalty * 1e18, plain)


def test_clean_labels_are_fitted_and_constant_inputs_leave_the_mean(rng):
    student, inputs, targets = problem(rng, Linear(), Linear(), 10, 30)
    CHOOSER.fit(student, inputs, targets)
    assert_close(student(inputs), targets, atol=1e-5, rtol=0)
    head = Readout(2, bias=True)
    CHOOSER.fit(head, torch.ones(3, 2), [1, 2, 6])
    assert (head.weight.tolist(), head.bias.item()) == ([[0, 0]], 3)


class ByFit(Ridge):
    def fit(self, student, inputs, targets):
        return super().fit(student, inputs, targets)


@pytest.mark.parametrize("student", [Linear(2), Tanh()])
def test_a_curve_equals_fit_and_claims_no_theory(student):
    options = {"alphas": [0.2, 0.5, 1, 3], "n": 12, "runs": 8, "flip": 0.1}
    curve = learning_curve(Tanh(2), student, CHOOSER, **options)
    assert_same_values(curve, learning_curve(Tanh(2), student, ByFit("leave_one_out"), **options))
    assert "penalty" in curve.metrics
    assert {(row["theory"], row["teacher_informed"]) for row in curve.rows()} == {(None, False)}
    assert "chooses its own penalty" in curve.notes[0]


@pytest.mark.slow
def test_it_comes_close_to_the_optimal_penalty_which_is_drawn_beside_it():
    setting, options = (Tanh(5), Linear()), {"alphas": 2, "runs": 100, "output_noise": 0.3}
    chosen, best, unpenalised = (
        learning_curve(*setting, trainer, **options).values("generalization_error").mean()
        for trainer in (CHOOSER, Ridge("optimal"), Ridge(0))
    )
    assert best < chosen < 1.1 * best < unpenalised
    drawn = theory(*setting, CHOOSER, 2, "optimal penalty", output_noise=0.3)
    exact = theory(*setting, Ridge("optimal"), 2, output_noise=0.3)
    assert drawn["generalization_error"] == exact["generalization_error"]


def test_it_keeps_to_its_device():
    assert on_pretend_device(Tanh(), Linear(), CHOOSER, [0.5, 2]).uploaded


def test_what_it_cannot_choose_from_is_refused(rng):
    S, y = noisy(rng, 30)
    with pytest.raises(SettingError, match="at least 3 examples"):
        CHOOSER.fit(Readout(8, 2, bias=True), S[:2], y[:2])
    with pytest.raises(SettingError, match="at least 2 examples"):
        learning_curve(Tanh(), Linear(), CHOOSER, alphas=[0.1, 1], n=10)
    with pytest.raises(SettingError, match="all examples at once"):
        CHOOSER.fit(Readout(8, 2), [(S, y)])
    for units in (torch.logspace(0, 20, 8), 1e170, 1e-170):
        with pytest.raises(SettingError, match="standardise"):
            CHOOSER.fit(Readout(8, 2, dtype=torch.float64), S * units, y)
    with pytest.raises(SettingError, match="or leave_one_out"):
        Ridge("loo")
