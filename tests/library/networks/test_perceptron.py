import copy
import io
import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from perceptron_torch import Readout, SettingError, Student, Teacher
from perceptron_torch.activations import Erf, Linear, PiecewiseLinear, Sign, Tanh
from perceptron_torch.examples import Gaussian, Ising

MODULES = [
    lambda **options: Student(5, Tanh(2), **options),
    lambda **options: Readout(5, 3, torch.sin, bias=True, **options),
]


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        (Linear(2), [-2, 0, 0.5]),
        (Sign(), [-1, 1, 1]),
        (PiecewiseLinear(2), [-1, 0, 0.5]),
        (Tanh(2), [math.tanh(-2), 0, math.tanh(0.5)]),
        (Erf(2), [math.erf(-2), 0, math.erf(0.5)]),
    ],
)
def test_activation_and_its_inverse(activation, expected):
    output = activation(torch.tensor([-1, 0, 0.25], dtype=torch.float64))
    assert output.tolist() == pytest.approx(expected)
    assert_close(activation(activation.inverse(output)), output)


@pytest.mark.parametrize("gain", [0, -1, math.nan, math.inf, "2", True])
def test_bad_gain_is_refused(gain):
    with pytest.raises(SettingError, match="gain="):
        Tanh(gain)


def test_field_is_normalised_by_root_n():
    student = Student.from_weight(torch.tensor([1.0, 2, 3, 4]), Linear(3))
    assert student(torch.ones(4)).item() == 3 * 10 / 2


def test_teacher_is_frozen_on_the_sphere(rng):
    teacher = Teacher(50, runs=3, generator=rng)
    assert_close(teacher.weight.square().sum(1), torch.full((3,), 50.0))
    assert not list(teacher.parameters())
    assert "weight" in teacher.state_dict()


def test_runs_are_independent_perceptrons(rng):
    student, inputs = Student(4, Tanh(), runs=3, generator=rng), torch.randn(3, 7, 4, generator=rng)
    for run in range(3):
        assert_close(
            student(inputs)[run], Student.from_weight(student.weight[run], Tanh())(inputs[run])
        )
    for shape in [(7, 4), (1, 7, 4), (3, 7, 5)]:
        with pytest.raises(SettingError, match=r"use \[3, P, 4\]"):
            student(torch.zeros(shape))


def test_teacher_noise_has_the_stated_size(rng):
    count = 40_000
    inputs = Gaussian().sample(count, 8, generator=rng)
    flipping = Teacher(8, Sign(), flip=0.2, generator=rng)
    flipped = (flipping(inputs, rng) != Sign()(flipping.field(inputs))).float().mean()
    assert abs(flipped - 0.2) < 4 * math.sqrt(0.2 * 0.8 / count)
    noisy = Teacher(8, output_noise=0.5, generator=rng)
    assert abs((noisy(inputs, rng) - noisy.field(inputs)).std() - 0.5) < 4 * 0.5 / math.sqrt(
        2 * count
    )


def test_ising_inputs_are_signs(rng):
    assert Ising().sample(20, 5, generator=rng).unique().tolist() == [-1, 1]


@pytest.mark.parametrize("make", MODULES)
def test_modules_are_ordinary(make, rng):
    module = make(generator=rng, dtype=torch.float64)
    inputs = torch.randn(2, 6, 5, generator=rng, dtype=torch.float64)
    expected = module(inputs)
    assert expected.shape[:2] == (2, 6)
    assert_close(copy.deepcopy(module)(inputs), expected)
    assert_close(torch.vmap(module)(inputs), expected)
    assert_close(torch.compile(module, backend="aot_eager", fullgraph=True)(inputs), expected)
    assert_close(module.activation(module.to_linear()(inputs)).reshape(expected.shape), expected)

    torch.save(module.state_dict(), file := io.BytesIO())
    file.seek(0)
    other = make(generator=rng).double()
    other.load_state_dict(torch.load(file, weights_only=True))
    assert_close(other(inputs), expected)


def test_perceptrons_train_as_layers_of_a_network(rng):
    network = nn.Sequential(Readout(6, 8, Tanh(), generator=rng), Student(8, generator=rng))
    inputs = torch.randn(64, 6, generator=rng)
    targets, optimizer = (
        Teacher(6, Tanh(), generator=rng)(inputs),
        torch.optim.Adam(network.parameters(), 0.1),
    )
    losses = []
    for _ in range(100):
        optimizer.zero_grad()
        (loss := nn.functional.mse_loss(network(inputs), targets)).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 50
