"""Early stopping on held-out examples."""

import dataclasses

import numpy as np
import pytest
import torch
from sklearn import datasets
from torch.testing import assert_close

from perceptron_torch import Readout, SettingError, Student, learning_curve
from perceptron_torch.activations import Linear, Sign, Tanh
from perceptron_torch.metrics import learning_error
from perceptron_torch.solvers.descent.held_out import split
from perceptron_torch.trainers import Adaline, EarlyStopping
from tests.helpers import assert_same_values, problem
from tests.library._base.test_devices import on_pretend_device

WATCHED = EarlyStopping(0, held_out=0.25, step_size=1)


def test_sorted_and_alternating_classes_are_held_out_evenly():
    learnt, held = map(np.array, split(1000, 0.2))
    assert sorted([*learnt, *held]) == list(range(1000))
    for classes in (held // 100, held % 10):
        assert abs(np.bincount(classes) - 20).max() <= 3
    assert [len(split(2, share)[1]) for share in (0.01, 0.99)] == [1, 1]


@pytest.mark.filterwarnings("ignore:.*step limit")
@pytest.mark.parametrize(("activation", "bias"), [(Tanh(), False), (Linear(2), True)])
def test_it_keeps_the_best_step_of_plain_descent_on_the_other_rows(activation, bias, rng):
    _, inputs, clean = problem(rng, Tanh(2), activation, 20, 40)
    targets = clean.unsqueeze(1) + 0.5 * torch.randn(40, 2, generator=rng)
    (learnt, held), head = split(40, 0.25), Readout(20, 2, activation, bias=bias).double()

    def error_after(steps):
        Adaline(max_steps=steps).fit(head, inputs[learnt], targets[learnt])
        return learning_error(head, inputs[held], targets[held]).item()

    errors = [error_after(steps) for steps in range(1, 25)]
    fit = WATCHED.fit(head, inputs, targets)
    assert fit.converged
    assert fit.steps == 1 + np.argmin(errors) < 24
    assert_close(learning_error(head, inputs[held], targets[held]).item(), min(errors))


def test_epsilon_still_ends_a_run(rng):
    student, inputs, targets = problem(rng, Tanh(), Tanh(), 5, 80)
    learnt, _ = split(80, 0.25)
    plain = EarlyStopping(1e-3, step_size=1).fit(student, inputs[learnt], targets[learnt])
    assert dataclasses.replace(WATCHED, epsilon=1e-3).fit(student, inputs, targets) == plain


def test_a_slow_start_is_not_taken_for_the_end(rng):
    """The steep part of this activation makes the steps tiny where the fields are."""
    student, inputs, targets = problem(rng, Linear(0.3), lambda h: h + 30 * (h - 8).relu(), 3, 40)
    with pytest.warns(RuntimeWarning, match="step limit"):
        fit = dataclasses.replace(WATCHED, max_steps=200, step_size=0.2).fit(
            student, inputs, targets
        )
    assert not fit.converged


def test_a_column_too_small_for_plain_descent_is_still_learnt(rng):
    columns, student = torch.randn(40, 2, generator=rng).double(), Student(2, dtype=torch.float64)
    inputs = columns * torch.tensor([1e6, 1])
    assert WATCHED.fit(student, inputs, columns.sum(1)).converged
    torch.testing.assert_close(student(inputs), columns.sum(1), rtol=0, atol=1e-6)


@pytest.mark.slow
def test_a_raw_table_is_learnt_past_its_plateau_as_a_standardised_one_is():
    inputs, classes = datasets.load_breast_cancer(return_X_y=True)
    head, standard = Readout(30, bias=True), (inputs - inputs.mean(0)) / inputs.std(0)
    errors = []
    for columns in inputs, standard:
        assert EarlyStopping(held_out=0.2).fit(head, columns, classes).converged
        outputs = head(torch.tensor(columns).float()).detach().numpy()[:, 0]
        errors.append(((outputs - classes) ** 2).mean())
    assert errors[0] == pytest.approx(errors[1], rel=0.02)
    assert EarlyStopping(0.05, held_out=0.2).fit(head, inputs, classes).converged


class ByFit(EarlyStopping):
    def fit(self, student, inputs, targets):
        return super().fit(student, inputs, targets)


@pytest.mark.parametrize("student", [Tanh(), Linear()])
def test_a_curve_equals_fit_in_any_chunks_and_claims_no_theory(student):
    options = {"alphas": [1, 3], "n": 10, "output_noise": 0.5}
    curve = learning_curve(Tanh(), student, WATCHED, runs=5, **options)
    by_fit = learning_curve(
        Tanh(), student, ByFit(0, held_out=0.25, step_size=1), runs=2, **options
    )
    assert_same_values(by_fit, curve, runs=slice(2))
    assert {(row["theory"], row["unconverged"]) for row in curve.rows()} == {(None, 0)}
    assert "held-out examples" in curve.notes[0]


@pytest.mark.slow
def test_it_beats_descent_that_goes_on():
    options = {"alphas": 1.5, "n": 30, "runs": 20, "output_noise": 0.5}
    stopped, overfitted = (
        learning_curve(Tanh(), Tanh(), trainer, **options).values("generalization_error").mean()
        for trainer in (WATCHED, Adaline(max_steps=500))
    )
    assert stopped < 0.7 * overfitted


def test_it_keeps_to_its_device():
    trainer = dataclasses.replace(WATCHED, max_steps=130)
    assert on_pretend_device(Tanh(), Tanh(), trainer, [2], output_noise=0.5).uploaded


def test_bad_settings():
    for share in (1, -0.1, True, None, "0.2"):
        with pytest.raises(SettingError, match="a share from 0"):
            EarlyStopping(held_out=share)
    with pytest.raises(SettingError, match="or held_out=0"):
        EarlyStopping("optimal", held_out=0.2)
    with pytest.raises(SettingError, match="at least 2 examples"):
        learning_curve(Tanh(), Tanh(), WATCHED, alphas=[0.1, 1], n=10)
    with pytest.raises(SettingError, match=r"held_out=0\.2"):
        learning_curve(Sign(), Tanh(), EarlyStopping(), alphas=2)
