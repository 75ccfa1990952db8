"""The `Committee` module, and `ReLU` beside the older trainers."""

import copy
import math
import pickle

import numpy as np
import pytest
import torch
from torch import nn

from perceptron_torch import (
    Committee,
    SettingError,
    Student,
    learning_curve,
    metrics,
    rules,
    trainers,
)
from perceptron_torch.activations import ReLU, Tanh


@pytest.mark.parametrize("runs", [None, 2])
def test_a_committee_is_the_weighted_sum_of_its_perceptrons(runs, rng):
    committee = Committee(5, 3, Tanh(2), runs=runs, generator=rng)
    nn.init.normal_(committee.output_weight, generator=rng)
    inputs = torch.randn(2, 7, 5, generator=rng)
    expected = sum(
        v.unsqueeze(-1) * Student.from_weight(W, Tanh(2))(inputs)
        for W, v in zip(
            committee.weight.unbind(-2), committee.output_weight.unbind(-1), strict=True
        )
    )
    torch.testing.assert_close(committee(inputs), expected)


def test_a_committee_is_an_ordinary_module(rng, tmp_path):
    committee, inputs = Committee(5, 3, nn.PReLU(), generator=rng), torch.randn(4, 5, generator=rng)
    assert list(committee.state_dict()) == ["weight", "output_weight", "activation.weight"]
    committee(inputs).sum().backward()
    assert all(parameter.grad.any() for parameter in committee.parameters())

    torch.save(committee.state_dict(), tmp_path / "weights")
    loaded = Committee(5, 3, nn.PReLU())
    loaded.load_state_dict(torch.load(tmp_path / "weights"))
    for same in (loaded, copy.deepcopy(committee), pickle.loads(pickle.dumps(committee))):
        assert torch.equal(same(inputs), committee(inputs))
    assert committee.double()(inputs.double()).dtype == torch.float64
    assert Committee(5, 3, nn.PReLU(), dtype=torch.float64)(inputs.double()).shape == (4,)


def test_from_weight_copies_and_draws_nothing():
    W, before = torch.ones(2, 4), torch.get_rng_state()
    committee = Committee.from_weight(W, output_weight=torch.tensor([1.0, 3.0]))
    W.zero_()
    assert committee(torch.ones(4)) == (1 + 3) * 4 / math.sqrt(4)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Committee(5, 0), "units=0"),
        (lambda: Committee(5, 2, Tanh), "an instance"),
        (lambda: Committee(5, 2)(torch.ones(3, 4)), r"use \[..., 5\]"),
        (lambda: Committee(5, 2, runs=3)(torch.ones(3, 5)), r"use \[3, P, 5\]"),
        (lambda: Committee.from_weight(torch.ones(5)), r"use \[units, N\]"),
        (lambda: Committee.from_weight(torch.ones(2, 5), None, torch.ones(1)), r"use \[2\]"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(SettingError, match=message):
        mistake()


def test_relu_has_a_gain_and_an_inverse():
    assert ReLU(2)(torch.tensor([-1.0, 0, 3])).tolist() == [0, 0, 6]
    assert ReLU(2).inverse(torch.tensor([0.0, 6])).tolist() == [0, 3]
    with pytest.raises(SettingError, match="no inverse for some labels"):
        learning_curve(Tanh(), ReLU(), trainers.Pseudoinverse(), alphas=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "trainer",
    [trainers.Pseudoinverse(), trainers.Ridge(), trainers.Online(rules.GradientDescent())],
    ids=lambda trainer: type(trainer).__name__,
)
def test_one_relu_perceptron_follows_its_theory(trainer):
    rows = learning_curve(ReLU(2), ReLU(), trainer, n=150, runs=200, alphas=[0.5, 2]).rows()
    assert "differs" not in {row["verdict"] for row in rows}
    assert rows[0]["verdict"] == "agrees"


@pytest.mark.parametrize("teacher_runs", [None, 2])
@pytest.mark.parametrize("activations", [(Tanh(), nn.GELU()), (ReLU(), ReLU())])
def test_the_error_of_any_two_committees_is_that_on_fresh_inputs(activations, teacher_runs, rng):
    options = {"generator": rng, "dtype": torch.float64}
    teacher = Committee(6, 2, activations[0], runs=teacher_runs, **options)
    student = Committee(6, 3, activations[1], runs=2, **options)
    for committee in teacher, student:
        nn.init.normal_(committee.output_weight, generator=rng)
    inputs = torch.randn(2, 100_000, 6, **options)
    halves = (teacher(inputs) - student(inputs)).detach().square() / 2
    torch.testing.assert_close(metrics.estimated_error(teacher, student, inputs), halves.mean(1))
    gap = metrics.generalization_error(teacher, student) - halves.mean(1)
    assert (gap.abs() < 4 * halves.std(1) / math.sqrt(100_000)).all()


def test_the_committees_of_a_curve_give_its_metrics_again():
    setting = {"teacher_units": 2, "student_units": 3, "n": 20, "runs": 2, "save_weights": True}
    curve = learning_curve(Tanh(), Tanh(), trainers.Backprop(), alphas=2, **setting)
    pair = curve.teacher(run=1), curve.student(2, run=1)
    Q, R = metrics.order_parameters(*pair)
    found = {"Q_2_3": Q[1, 2], "R_3_1": R[2, 0]}
    found["generalization_error"] = metrics.generalization_error(*pair)
    for name, value in found.items():
        assert value.item() == pytest.approx(curve.values(name)[1, 0])


def test_metrics_refuse_what_they_cannot_tell_of_committees():
    teacher, student = Committee(5, 2), Committee(5, 2)
    for metric in metrics.overlap, metrics.classification_error:
        with pytest.raises(SettingError, match="no single angle"):
            metric(teacher, student)
    with pytest.raises(SettingError, match="only one side"):
        metrics.order_parameters(teacher, Student(5, runs=2))
    student.register_forward_hook(lambda module, inputs, output: 2 * output)
    with pytest.raises(SettingError, match="hook of its own"):
        metrics.generalization_error(teacher, student)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_student_made_of_numpy_is_refused_for_its_missing_gradient():
    with pytest.raises(SettingError, match="torch's functions, which have gradients"):
        learning_curve(Tanh(), lambda h: np.tanh(h), trainers.Backprop(), alphas=1)
