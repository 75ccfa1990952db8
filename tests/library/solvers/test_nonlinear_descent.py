"""A nonlinear student's shortcuts, against plain descent by autograd."""

import dataclasses

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from perceptron_torch import Readout, Student, Teacher, learning_curve, predicted_curve
from perceptron_torch.activations import Erf, Linear, PiecewiseLinear, ReLU, Sign, Tanh
from perceptron_torch.metrics import generalization_error
from perceptron_torch.solvers.descent.analytic_gradient import AnalyticGradient
from perceptron_torch.trainers import Adaline, EarlyStopping, Pseudoinverse
from tests.helpers import assert_agrees, job_of, problem

SMALL = {"n": 12, "runs": 5, "save_weights": True}


def both(teacher, student, trainer, **options):
    ways = (dataclasses.replace(trainer, solver=solver) for solver in ("auto", "autograd"))
    return [learning_curve(teacher, student, way, **SMALL | options).arrays for way in ways]


@pytest.mark.parametrize(
    "student", [Tanh(1.5), Erf(0.8), PiecewiseLinear(0.7), ReLU(2), nn.Softplus()], ids=str
)
@pytest.mark.parametrize(
    "trainer",
    [
        EarlyStopping(0.02, minimum=0, max_steps=900),
        EarlyStopping(0, held_out=0.3, step_size=0.2, max_steps=300),
        Adaline(1e-3, max_steps=200),
    ],
    ids=["epsilon", "held_out", "adaline"],
)
def test_the_shortcuts_follow_plain_descent_step_for_step(student, trainer):
    fast, plain = both(Tanh(), student, trainer, alphas=[0.6, 2.5])
    assert np.array_equal(fast["metric/stopping_step"], plain["metric/stopping_step"])
    assert np.array_equal(fast["converged"], plain["converged"])
    for name in "weight/student", "trace/step/learning_error":
        assert_close(fast[name], plain[name], rtol=0, atol=1e-9)


def test_strides_take_few_gradients(monkeypatch, rng):
    gradients, move_at = [], AnalyticGradient.move_at
    monkeypatch.setattr(AnalyticGradient, "move_at", lambda *a: gradients.append(1) or move_at(*a))
    fit = EarlyStopping(1e-3).fit(*problem(rng, Tanh(), Tanh(), 20, 60))
    assert len(gradients) < fit.steps / 3


@pytest.mark.parametrize(
    ("teacher", "student", "options"),
    [
        (Tanh(0.5), Tanh(), {"alphas": [0.3, 4]}),
        (Erf(0.3), nn.Softsign(), {"alphas": [0.3, 4]}),
        (Tanh(0.5), Erf(), {"alphas": 6, "output_noise": 0.2}),
        (Sign(), Tanh(), {"alphas": 12, "flip": 0.3}),
    ],
)
def test_newton_steps_end_where_plain_descent_does(teacher, student, options):
    fast, plain = both(teacher, student, Adaline(), **options)
    assert plain["converged"].all()
    assert fast["converged"].all()
    assert_close(fast["weight/student"], plain["weight/student"], rtol=0, atol=1e-6)
    assert fast["metric/stopping_step"].sum() < plain["metric/stopping_step"].sum() / 5


def test_no_tanh_student_reaches_the_step_limit_and_all_find_the_pseudoinverse():
    options = {"alphas": [0.2, 0.5, 0.8, 1.2, 1.5, 3], "runs": 10, "save_weights": True}
    found, exact = (
        learning_curve(Tanh(), Tanh(), trainer, **options).arrays
        for trainer in (Adaline(), Pseudoinverse())
    )
    assert found["converged"].all()
    assert_close(found["weight/student"], exact["weight/student"], rtol=0, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("teacher", [Tanh(), Tanh(2), Erf(0.5)], ids=str)
def test_newton_steps_follow_the_theory(teacher):
    assert_agrees(learning_curve(teacher, Tanh(), Adaline(), alphas=[0.2, 0.4], runs=300))


def test_a_run_without_an_isolated_minimum_is_left_to_plain_descent(rng):
    student, inputs, targets = problem(rng, Tanh(0.5), Tanh(), 6, 40, runs=3)
    inputs[1, :, 0] = inputs[1, :, 1]
    twin = Student.from_weight(student.weight.clone(), Tanh())
    fast = Adaline().fit(student, inputs, targets)
    plain = Adaline(solver="autograd").fit(twin, inputs, targets)
    assert (fast.steps == plain.steps).tolist() == [False, True, False]
    assert_close(student.weight, twin.weight, rtol=0, atol=1e-7)


def test_labels_at_the_students_limit_are_not_called_fitted():
    """No finite weights give tanh = ±1, however small the error gets."""
    curve = learning_curve(Sign(), Tanh(), Adaline(), alphas=0.5, n=6, runs=2)
    assert not curve.arrays["converged"].any()


def test_a_readout_with_a_bias_reaches_the_same_minimum(rng):
    inputs = torch.randn(60, 5, generator=rng, dtype=torch.float64) + 1
    targets = torch.rand(60, 1, generator=rng, dtype=torch.float64)
    heads = [Readout(5, 1, nn.Sigmoid(), bias=True, dtype=torch.float64) for _ in range(2)]
    for head, solver in zip(heads, ("auto", "autograd"), strict=True):
        assert Adaline(solver=solver).fit(head, inputs, targets).converged
    assert_close(heads[0](inputs), heads[1](inputs), rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("student", "trainer", "solver"),
    [
        (Tanh(), Adaline(), "newton"),
        (Tanh(), Adaline(max_steps=20_000), "plain steps"),
        (Tanh(), Adaline(step_size=0.5), "plain steps"),
        (Tanh(), Adaline(1e-4), "plain steps"),
        (Tanh(), Adaline(solver="autograd"), "autograd"),
        (Tanh(), Adaline(optimizer=torch.optim.Adam), "autograd"),
        (Tanh(), EarlyStopping(), "plain steps"),
        *(
            (student, Adaline(), "plain steps")
            for student in (ReLU(), PiecewiseLinear(), nn.GELU())
        ),
        (Linear(), Adaline(), "closed form"),
    ],
)
def test_newton_steps_serve_only_where_no_path_is_asked_for(student, trainer, solver):
    assert job_of(Tanh(), student, trainer, [2]).method.solver == solver


@pytest.mark.parametrize(
    ("student", "trainer"), [(Tanh(), Adaline(max_steps=500)), (PiecewiseLinear(), Adaline())]
)
def test_a_theory_alone_claims_no_minimum_that_descent_may_miss(student, trainer):
    assert predicted_curve(Tanh(), Tanh(), Adaline(), alphas=0.5)
    with pytest.raises(ValueError, match="descent"):
        predicted_curve(student, student, trainer, alphas=0.5)


@pytest.mark.parametrize("kind", [Linear, Sign, Tanh, Erf, PiecewiseLinear, ReLU])
@pytest.mark.parametrize("teacher", [Sign(), Tanh(3)], ids=str)
def test_a_built_in_students_error_equals_the_general_integral(kind, teacher, rng):
    teacher = Teacher(4, teacher, runs=12, generator=rng, dtype=torch.float64)
    apart = torch.logspace(-7, 1, 12).unsqueeze(1) * torch.randn(12, 4, generator=rng)
    sizes = torch.logspace(-2, 3, 12)[torch.randperm(12, generator=rng)].unsqueeze(1)
    weight = sizes * (teacher.weight + apart)
    fast, general = (
        generalization_error(teacher, Student.from_weight(weight, activation(1.3)))
        for activation in (kind, type("Own", (kind,), {}))
    )
    assert_close(fast, general, rtol=1e-6, atol=1e-12)
