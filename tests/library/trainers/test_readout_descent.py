"""Adaline and early stopping on a readout, and their closed form in `fit`."""

import copy
import dataclasses
import warnings

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from perceptron_torch import Readout, SettingError, Student
from perceptron_torch.activations import Linear, Sign, Tanh
from perceptron_torch.metrics import learning_error
from perceptron_torch.trainers import Adaline, EarlyStopping, Pseudoinverse
from perceptron_torch.training import StoppingCriterion
from tests.helpers import problem


def head_of(n, outputs, activation=None, bias=True):
    return Readout(n, outputs, activation, bias=bias, dtype=torch.float64)


def table(rng, count, n=6, outputs=3):
    inputs, targets = (torch.randn(count, size, generator=rng).double() for size in (n, outputs))
    return inputs + 0.5, targets + 2


def assert_both_solvers_agree(trainer, student, inputs, targets):
    results = []
    for solver in ("auto", "autograd"):
        own = copy.deepcopy(student)
        with warnings.catch_warnings(record=True, action="always") as said:
            fit = dataclasses.replace(trainer, solver=solver).fit(own, inputs, targets)
        assert bool(said) != (fit.converged.all() and fit.steps.any())
        results.append((own.state_dict(), fit.steps, fit.converged))
    assert_close(*results, atol=1e-10, rtol=1e-10)


TRAINERS = [
    Adaline(1e-4),
    Adaline(max_steps=7),
    EarlyStopping(0.01, step_size=0.5),
    EarlyStopping(0.01, minimum=0.2, step_size=0.5, max_steps=60),
]


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize(("count", "bias"), [(3, False), (3, True), (30, False), (30, True)])
def test_a_readouts_closed_form_equals_its_steps(trainer, count, bias, rng):
    assert_both_solvers_agree(trainer, head_of(6, 3, Linear(2), bias), *table(rng, count))


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_students_closed_form_equals_its_steps(trainer, rng):
    assert_both_solvers_agree(trainer, *problem(rng, Tanh(5), Linear(2), 6, 30, runs=3))


def test_a_tiny_column_takes_its_tiny_steps(rng):
    inputs, targets = table(rng, 30, n=3)
    heads = head_of(3, 3), head_of(3, 3)
    for head, solver in zip(heads, ("auto", "autograd"), strict=True):
        trainer = EarlyStopping(0, max_steps=50, solver=solver)
        with pytest.warns(RuntimeWarning, match="step limit"):
            trainer.fit(head, inputs * torch.tensor([1, 1, 1e-9]), targets)
    assert_close(heads[0].weight, heads[1].weight, atol=0, rtol=1e-6)


def test_near_the_pole_the_closed_form_goes_beyond_the_steps_of_autograd(rng):
    student, inputs, targets = problem(rng, Sign(), Linear(), 100, 110)
    fit = EarlyStopping(1e-4).fit(student, inputs, targets)
    least = StoppingCriterion.for_linear(0, inputs, targets).minimum
    assert fit.converged
    assert fit.steps > 20_000
    assert 0.96e-4 < learning_error(student, inputs, targets) - least <= 1e-4


@pytest.mark.parametrize("trainer", [Adaline(1e-13), EarlyStopping(0)])
@pytest.mark.parametrize(("count", "bias"), [(4, False), (4, True), (30, False), (30, True)])
def test_descent_ends_at_the_pseudoinverse_also_for_rounded_sums(trainer, count, bias, rng):
    inputs, targets = table(rng, count)
    inputs = torch.cat([inputs, inputs.sum(1, keepdim=True)], 1).add(30 * bias).float()
    descended, exact = head_of(7, 3, bias=bias), head_of(7, 3, bias=bias)
    assert trainer.fit(descended, inputs, targets).converged
    Pseudoinverse().fit(exact, inputs, targets)
    assert_close(descended.state_dict(), exact.state_dict(), atol=1e-4, rtol=1e-4)


def test_a_readout_stops_where_the_criterion_of_an_ordinary_loop_does(rng):
    (inputs, targets), head = table(rng, 30), head_of(6, 3)
    stop = StoppingCriterion.for_linear(0.01, inputs, targets, bias=True)
    steps = EarlyStopping(0.01).fit(head, inputs, targets).steps
    assert stop(learning_error(head, inputs, targets))
    with pytest.warns(RuntimeWarning, match="step limit"):
        EarlyStopping(0.01, max_steps=steps.item() - 1).fit(head, inputs, targets)
    assert not stop(learning_error(head, inputs, targets))


def test_a_readout_of_one_output_is_a_student(rng):
    student, inputs, targets = problem(rng, Tanh(), Tanh(), 6, 30)
    head, trainer = head_of(6, 1, Tanh(), bias=False), EarlyStopping(step_size=1)
    assert trainer.fit(head, inputs, targets) == trainer.fit(student, inputs, targets)
    assert_close(head.weight[0], student.weight)


@pytest.mark.parametrize("activation", [Tanh(), nn.ReLU(), nn.Softmax(1), nn.PReLU(3, 0.5)])
def test_a_nonlinear_readout_learns_its_like(activation, rng):
    teacher, head = head_of(4, 3, activation), head_of(4, 3, activation)
    teacher.reset_parameters(rng)
    inputs = torch.randn(60, 4, generator=rng).double() / 2
    with torch.inference_mode():
        targets = teacher.activation(teacher.field(inputs) + torch.tensor([0.3, -0.2, 0.1]))
        assert Adaline(1e-5).fit(head, inputs + 100, targets).converged
    assert learning_error(head, inputs + 100, targets) < 1e-8


@pytest.mark.parametrize("activation", [nn.Softmax(-1), lambda h: (30 * h).softmax(-1)])
def test_the_default_step_never_raises_the_error_of_a_softmax(activation, rng):
    inputs, targets = table(rng, 20)
    head, classes, errors = head_of(6, 3, activation), torch.eye(3)[targets.argmax(1)], []
    for steps in (1, 2, 3, 4, 30):
        with pytest.warns(RuntimeWarning, match="step limit"):
            Adaline(max_steps=steps).fit(head, inputs, classes)
        errors.append(learning_error(head, inputs, classes).item())
    assert errors == sorted(set(errors), reverse=True)


@pytest.mark.parametrize("trainer", [Adaline(), EarlyStopping()])
@pytest.mark.parametrize("size", [1e12, 1e15, 1e30])
@pytest.mark.parametrize("student", [Student(2, dtype=torch.float64), head_of(2, 1)])
def test_the_closed_form_does_not_pass_off_a_column_that_it_cannot_reach(trainer, size, student):
    columns = torch.tensor([[1, 1], [1, -1], [-1, 3], [-1, -3]], dtype=torch.float64)
    with pytest.warns(RuntimeWarning, match="stalled"):
        fit = trainer.fit(student, columns * columns.new_tensor([size, 1]), columns.sum(1))
    assert not fit.converged


def test_a_minimum_that_no_weights_reach_is_named(rng):
    with pytest.warns(RuntimeWarning, match="raise minimum"):
        assert not EarlyStopping(minimum=0).fit(head_of(6, 3), *table(rng, 30)).converged


@pytest.mark.parametrize("activation", [Linear(), Tanh()])
def test_constant_inputs_leave_only_the_bias(activation):
    head = head_of(2, 1, activation)
    assert Adaline().fit(head, [[0.1, 7]] * 3, [0.1, 0.2, 0.6]).converged
    assert_close(activation(head.bias).item(), 0.3)
    assert not head.weight.any()


@pytest.mark.parametrize(
    ("activation", "cause"),
    [
        (Sign(), "no gradient"),
        (lambda h: (h == h.amax(1, keepdim=True)).double(), "no gradient"),
        (nn.Softmax(0), "mixes examples"),
        (nn.GLU(), "changes their shape"),
    ],
)
def test_an_activation_that_cannot_be_descended_is_refused(activation, cause, rng):
    with pytest.raises(SettingError, match=cause):
        Adaline().fit(head_of(6, 4, activation), *table(rng, 9, outputs=4))
