"""Modules, `fit` and curves give a right answer under their defaults, or refuse."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from perceptron_torch import (
    Committee,
    Readout,
    SettingError,
    Student,
    data_curve,
    learning_curve,
    losses,
    metrics,
    rules,
    upgrade_state_dict,
)
from perceptron_torch.activations import Linear, ReLU, Sign, Tanh
from perceptron_torch.examples import Correlated, PowerLaw, RandomFeatures
from perceptron_torch.simulation import driver
from perceptron_torch.trainers import Backprop, EarlyStopping, EmpiricalRisk, Online, Ridge
from perceptron_torch.training import StoppingCriterion
from tests.helpers import SIGNS


def test_a_readout_and_a_linear_layer_do_not_load_each_others_weights():
    head, linear = Readout(9, 2, bias=True), nn.Linear(9, 2)
    with pytest.raises(RuntimeError, match="divides_by_sqrt_n"):
        linear.load_state_dict(head.state_dict())
    before = head.weight.clone()
    for strict in True, False:
        with pytest.raises(RuntimeError, match=r"from_linear.*upgrade_state_dict"):
            nn.Sequential(head).load_state_dict(nn.Sequential(nn.Linear(9, 2)).state_dict(), strict)
    assert head.weight.equal(before)


@pytest.mark.parametrize("bias", [True, False])
def test_from_linear_keeps_the_function(bias, rng):
    linear, inputs = nn.Linear(9, 2, bias).double(), torch.randn(5, 9, generator=rng).double()
    head = Readout.from_linear(linear, Tanh())
    torch.testing.assert_close(head(inputs), linear(inputs).tanh())


def test_an_upgrade_leaves_the_given_state_as_it_was():
    network = nn.Sequential(nn.BatchNorm1d(3), Readout(3))
    state = network.state_dict()
    del state["1.divides_by_sqrt_n"]
    network.load_state_dict(upgrade_state_dict(network, state))
    assert "1.divides_by_sqrt_n" not in state


FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)))
LABEL = (2 * FRAME[0]).rename("y")


@pytest.mark.parametrize(
    "learn",
    [
        lambda X, y: Ridge().fit(Student(3), X, y),
        lambda X, y: Ridge().fit(Readout(3), [(X, y)]),
        lambda X, y: Online(rules.Adaline()).fit(Student(3), X, y),
        lambda X, y: Backprop().fit(Committee(3, 1, Tanh()), X, y),
        lambda X, y: StoppingCriterion.for_linear(0.1, X, y),
        lambda X, y: data_curve(X, y, Ridge(), runs=2, sizes=9),
    ],
)
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (FRAME[::-1], LABEL),
        (FRAME.drop(3), LABEL.drop(30)),
        (FRAME[::-1].reset_index(drop=True), LABEL[::-1]),
    ],
)
def test_frames_with_different_indexes_are_refused_and_the_advice_works(learn, X, y):
    with pytest.raises(SettingError, match="another index"):
        learn(X, y)
    learn(*X.align(y, join="inner", axis=0))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize(
    ("trainer", "make", "scale"),
    [
        (Online(rules.Adaline()), lambda: Student(50, Sign()), 2.5),
        (Online(rules.GradientDescent(initial_norm=1e-7)), lambda: Student(50, ReLU()), 4),
        (Backprop(), lambda: Committee(50, 2, ReLU()), 2.5),
    ],
)
def test_a_fit_that_blows_up_is_refused_in_any_unit_of_the_labels(trainer, make, scale, unit, rng):
    X, student = torch.randn(500, 50, generator=rng), make()
    student.reset_parameters(rng)
    student.weight.data *= unit
    before = student.weight.clone()
    with pytest.raises(SettingError, match=r"blown|infinity"):
        trainer.fit(student, scale * X, unit * X[:, 0].relu() + unit / 7)
    assert student.weight.equal(before)
    trainer.fit(student, X, unit * X[:, 0].relu() + unit / 7)


def test_single_updates_that_blow_up_are_refused(rng):
    student, trainer = Student.from_weight(torch.zeros(20)), Online(rules.Adaline(3))

    def learn():
        for example in torch.randn(2000, 20, generator=rng):
            trainer.update(student, example, example[0])

    with pytest.raises(SettingError, match="blown up"):
        learn()
    assert student.weight.norm() < 1e9


@pytest.mark.parametrize("rule", [rules.ExpectedStability(), rules.AdaTron(), rules.Relaxation()])
def test_a_rule_that_overshoots_on_long_inputs_is_refused(rule, rng):
    X = torch.randn(300, 20, generator=rng)
    with pytest.raises(SettingError, match=r"mean square 1.*divide them by 3"):
        Online(rule).fit(Student(20), 3 * X, X[:, 0].sign())


@pytest.mark.parametrize(
    ("setting", "trainer", "options", "blown"),
    [
        ((Tanh(), Linear()), Online(rules.Adaline(3)), {}, True),
        ((ReLU(), ReLU()), Backprop(lr=3), {"student_units": 2}, True),
        ((Tanh(), Linear()), Online(rules.Adaline(1.8)), {"output_noise": 30}, False),
        ((Tanh(), Linear()), Online(rules.Hebb(1e6)), {}, False),
        (SIGNS, Online(rules.Relaxation(margin=2)), {}, False),  # only its norm grows
    ],
)
def test_a_curve_counts_the_runs_that_have_blown_up(setting, trainer, options, blown):
    curve = learning_curve(*setting, trainer, n=40, runs=5, alphas=[0.1, 15], **options)
    assert [row["unconverged"] for row in curve.rows()[:: len(curve.metrics)]] == [0, 5 * blown]
    assert any("blown up" in note for note in curve.notes) == blown


@pytest.mark.parametrize("solver", ["auto", "autograd"])
@pytest.mark.parametrize("epsilon", [1e-3, 0])
def test_early_stopping_reaches_epsilon_under_a_large_offset(solver, epsilon):
    X = torch.tensor([[1.0, -2], [1, -1], [1, 0], [1, 1], [1, 2]], dtype=torch.float64)
    y, student = 1e8 + 3 * X[:, 1], Student(2, dtype=torch.float64)
    assert EarlyStopping(epsilon, solver=solver).fit(student, X, y).converged
    assert metrics.learning_error(student, X, y) <= 1.001e-3


@pytest.mark.parametrize("size", [1e-4, 15, 50, 1000, 1e9])
def test_held_out_examples_do_not_end_the_descent_before_small_columns_are_learnt(size, rng):
    X, noise = torch.randn(400, 6, generator=rng).double().split([5, 1], 1)
    y, head = X.sum(1, keepdim=True) + 0.1 * noise, Readout(5, bias=True, dtype=torch.float64)
    X = X * X.new_tensor([size, 1, 1, 1, 1])
    assert EarlyStopping(0, held_out=0.2, step_size=0.5).fit(head, X, y).converged
    assert (head(X) - y).square().mean() < 0.015  # the noise alone gives 0.01


COVARIANCE = torch.eye(20) + 0.8


@pytest.mark.parametrize("inputs", [PowerLaw(1.5), Correlated(COVARIANCE)])
def test_the_metrics_of_a_curves_own_modules_are_the_curves(inputs):
    curve = learning_curve(
        Tanh(), Tanh(), Ridge(), inputs=inputs, n=20, alphas=1, runs=2, save_weights=True
    )
    pair = pickle.loads(pickle.dumps(curve.teacher(1))), curve.student(1, 1)
    found = dict(zip("QR", metrics.order_parameters(*pair), strict=True))
    for name in "generalization_error", "classification_error", "overlap":
        found[name] = getattr(metrics, name)(*pair)
    for name, value in found.items():
        assert value.item() == pytest.approx(curve.values(name)[1, 0], 1e-6), name


def test_on_features_the_weights_tell_no_error():
    options = {"inputs": RandomFeatures(8), "n": 8, "alphas": 1, "runs": 1, "save_weights": True}
    curve = learning_curve(Tanh(), Linear(), Ridge(), **options)
    with pytest.raises(SettingError, match="RandomFeatures inputs"):
        metrics.generalization_error(curve.teacher(), curve.student(1))


@pytest.mark.parametrize("size", [1e-15, 4e-32])
def test_dead_columns_change_no_choice_of_a_penalty(size, rng):
    X = torch.randn(120, 12, generator=rng)
    y = X[:, 0] + 0.3 * X[:, -1]
    dead = torch.cat([X[:, :9], size * X[:, 9:11]], 1)
    fits = [Ridge("leave_one_out").fit(Student(x.shape[1]), x, y) for x in (X[:, :9], dead)]
    assert 11 * fits[1].penalty.item() == pytest.approx(
        9 * fits[0].penalty.item(), 0.02
    )  # in units of 1/N


@pytest.mark.parametrize("name", ["Logistic", "Hinge", "SquaredHinge", "Exponential"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
def test_a_loss_of_the_margin_reads_the_label_0_as_minus_1(name, dtype):
    loss, fields, labels = getattr(losses, name)(), torch.tensor([-3, 0.5]), torch.tensor([0, 1])
    assert loss(fields, labels.to(dtype)).equal(loss(fields, 2.0 * labels - 1))
    with pytest.raises(SettingError, match=r"2 \* labels - 1"):
        EmpiricalRisk(loss).fit(Student(1), fields[:, None], labels)


def test_a_curve_multiplies_in_full_precision_and_puts_the_switch_back(monkeypatch):
    simulate, inside = driver.simulate, []

    def watched(*arguments):
        inside.append((torch.get_float32_matmul_precision(), torch.backends.cuda.matmul.allow_tf32))
        return simulate(*arguments)

    monkeypatch.setattr(driver, "simulate", watched)
    torch.set_float32_matmul_precision("medium")
    try:
        learning_curve(Linear(), Linear(), Ridge(), n=5, runs=2, alphas=2, dtype="float32")
        assert (inside, torch.get_float32_matmul_precision()) == ([("highest", False)], "medium")
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("gain", [1e-3, 1e-6])
def test_an_online_curve_at_a_tiny_gain_is_the_linear_one(gain):
    curves = [
        learning_curve(g, g, Online(rules.Hebb()), n=20, runs=3, alphas=1)
        for g in (Tanh(gain), Linear())
    ]
    tiny, linear = (curve.theory.at(curve.alphas, "overlap") for curve in curves)
    assert tiny == pytest.approx(linear, 1e-4)


class Sinh(nn.Module):
    def forward(self, field):
        return field.sinh()

    def inverse(self, output):
        return output.asinh()


def cubic(h):
    return (h**3 - 3 * h) / 6**0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("teacher", "student", "trainer", "options"),
    [
        (
            torch.abs,
            Linear(),
            EarlyStopping("optimal"),
            {"n": 30, "runs": 1000, "alphas": [3, 5, 8], "inputs": "gaussian", "seed": 1},
        ),
        (Linear(9.16), Sinh(), Ridge(0.00368), {"alphas": [1.31, 1.65], "seed": 285}),
        (cubic, cubic, Online(rules.GradientDescent(0.002)), {"alphas": 1000, "runs": 50}),
        (cubic, Linear(), Online(rules.Hebb()), {"alphas": 100}),
    ],
)
def test_a_right_theory_does_not_differ(teacher, student, trainer, options):
    rows = learning_curve(teacher, student, trainer, **options).rows()
    assert [row for row in rows if row["verdict"] == "differs"] == []
    assert all(row["margin"] for row in rows if row["metric"] == "generalization_error")
