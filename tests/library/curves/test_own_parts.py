"""A user's own part is used or refused, never bypassed."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from perceptron_torch import (
    Prediction,
    Readout,
    SettingError,
    Student,
    Teacher,
    learning_curve,
    overlay,
    rules,
)
from perceptron_torch.activations import Linear, Sign, Tanh
from perceptron_torch.examples import Gaussian, Ising
from perceptron_torch.metrics import classification_error
from perceptron_torch.selection import Pool, Random
from perceptron_torch.trainers import Adaline, EarlyStopping, Online, Pseudoinverse, Ridge, Trainer
from tests.helpers import SIGNS, assert_agrees, assert_same_values, theory

SMALL = {"n": 11, "runs": 4, "alphas": [1, 3]}


def verdicts(curve):
    return {row["verdict"] for row in curve.rows()}


def above_one(field):
    return torch.where(field > 1, 1.0, -1.0).to(field)


@pytest.mark.parametrize("base", [Ising, Gaussian])
def test_inputs_with_their_own_sample_are_used(base):
    class Doubled(base):
        def sample(self, *shape, **options):
            return 2 * super().sample(*shape, **options)

    curve = learning_curve(Linear(), Linear(), Ridge(1e9), inputs=Doubled(), alphas=1, runs=20)
    # A student at W = 0 misses the whole field, whose variance is now 4.
    assert curve.values("test_error").mean() == pytest.approx(2, abs=4 * 2 * math.sqrt(2 / 20_000))
    assert verdicts(curve) == {"no theory"}


@pytest.mark.parametrize("base", [Pool, Random])
def test_a_selections_own_choose_makes_the_queries(base):
    class Ones(base):
        def choose(self, weight, candidates):
            return torch.ones_like(weight)

    curve = learning_curve(*SIGNS, Online(rules.Hebb(), Ones()), **SMALL)
    np.testing.assert_allclose(curve.values("Q"), [[11, 99]] * 4)  # P equal steps: Q = P²/N
    assert verdicts(curve) == {"no theory"}
    with pytest.raises(SettingError, match="own choose"):
        learning_curve(*SIGNS, Online(rules.Hebb(), Ones(), "chain"), inputs="gaussian", **SMALL)


def test_a_trainers_own_update_is_used():
    class Twice(Online):
        def update(self, student, inputs, targets, seen=None):
            for _ in range(2):
                super().update(student, inputs, targets, seen)

    curve = learning_curve(*SIGNS, Twice(rules.Hebb()), **SMALL)
    doubled = learning_curve(*SIGNS, Online(rules.Hebb(lr=2)), **SMALL)
    np.testing.assert_allclose(curve.values("Q"), doubled.values("Q"))
    assert verdicts(curve) == {"no theory"}


def test_a_method_replaced_on_the_instance_is_used():
    trainer, teacher = Pseudoinverse(), Linear()
    trainer.fit = Ridge(0.5).fit
    teacher.forward = torch.tanh
    curve = learning_curve(teacher, Linear(), trainer, **SMALL)
    assert_same_values(curve, learning_curve(Tanh(), Linear(), Ridge(0.5), **SMALL))
    assert verdicts(curve) == {"no theory"}


def test_classification_error_counts_the_real_mistakes(rng):
    options = {"n": 100, "alphas": 10, "inputs": "gaussian", "save_weights": True}
    curve = learning_curve(above_one, Sign(), Ridge(), runs=40, **options)
    teacher, student = curve.teacher(), curve.student(10)
    inputs = Gaussian().sample(40_000, 100, generator=rng, dtype=torch.float64)
    counted = (teacher(inputs) != student(inputs)).double().mean().item()
    error = 4 * math.sqrt(0.25 / len(inputs))
    assert curve.values("classification_error")[0, 0] == pytest.approx(counted, abs=error)
    assert classification_error(teacher, student).item() == pytest.approx(counted, abs=error)
    assert curve.values("classification_error").mean() == pytest.approx(0.344, abs=0.003)
    assert curve.rows()[0]["verdict"] == "agrees"


def test_a_teacher_that_negates_the_sign_is_learnt_without_mistakes():
    teacher = Teacher.from_weight(torch.ones(4), lambda field: -Sign()(field))
    student = Student.from_weight(-torch.ones(4), Sign())
    assert classification_error(teacher, student) == pytest.approx(0, abs=1e-6)


@pytest.mark.slow
def test_the_perceptron_rule_takes_any_teacher_of_signs():
    trainer = Online(rules.Perceptron())
    assert_agrees(learning_curve(above_one, Sign(), trainer, alphas=[1, 4], inputs="gaussian"))


@pytest.mark.parametrize("trainer", [Adaline(max_steps=2), EarlyStopping(1e-3, max_steps=50)])
def test_the_theory_stops_at_the_step_limit_too(trainer):
    curve = learning_curve(Tanh(5), Linear(), trainer, alphas=0.9, n=200, runs=40)
    simulated = curve.rows()[0]
    predicted = theory(Tanh(5), Linear(), trainer, 0.9)["generalization_error"]
    assert abs(predicted - simulated["mean"]) < 4 * simulated["sem"] + 2 * predicted / 200


class Plain:
    def __init__(self, size):
        self.size = size

    def fit(self, student, inputs, targets):
        student.weight.data.fill_(self.size[0])


@overlay(Plain)
def _plain(setting, alphas):
    return [Prediction({"R": 0.0}), Prediction({"Q": setting.trainer.size[0] ** 2})]


def test_the_theory_is_that_of_the_trainer_as_simulated_and_keeps_all_its_parts():
    trainer = Plain([2.0])
    curve = learning_curve(Linear(), Linear(), trainer, **SMALL)
    trainer.size[0] = 3.0
    predicted = {row["metric"]: row["theory"] for row in curve.rows()}
    assert (predicted["R"], predicted["Q"]) == (0, 4)


@pytest.mark.parametrize(
    ("setting", "options", "advice"),
    [
        ((Tanh(), nn.Tanh(), Ridge()), {}, r"student=Tanh\(\) from perceptron_torch"),
        ((*SIGNS, rules.Hebb()), {}, r"Online\(rule\)"),
        ((*SIGNS, Online()), {"inputs": np.ones((5, 11))}, "one of ising, gaussian"),
        ((*SIGNS, Online()), {"dtype": np.ones(2)}, "one of float32, float64"),
    ],
)
def test_a_part_in_the_wrong_place_gets_advice(setting, options, advice):
    with pytest.raises(SettingError, match=advice):
        learning_curve(*setting, **SMALL, **options)


def test_advice_in_python_is_spelt_as_python_and_works():
    with pytest.raises(SettingError, match="save_weights=True"):
        learning_curve(*SIGNS, Online(), **SMALL).student(1)
    with pytest.raises(SettingError, match="fit a linear Readout") as refusal:
        Ridge().fit(Readout(2, 2, nn.Softmax(-1)), torch.eye(2), torch.eye(2))
    assert "adaline" not in str(refusal.value)


def test_an_inverse_set_on_the_instance_is_used_and_a_wrong_one_is_named():
    student = Tanh()
    student.inverse = lambda output: 2 * torch.atanh(output)
    with pytest.raises(SettingError, match="an inverse that does not undo it"):
        learning_curve(Tanh(), student, Pseudoinverse(), **SMALL)


def test_a_setting_that_is_named_like_a_method_is_no_replaced_method():
    class Mine(Trainer):
        def __init__(self):
            self.update, self.reset = 0.5, True

    overlay(Mine)(lambda setting, alphas: Prediction({"Q": setting.trainer.update}))
    assert theory(*SIGNS, Mine(), 1) == {"Q": 0.5}


def test_a_selections_own_queries_are_used_and_get_no_inherited_theory():
    class Ones(Random):
        def make_query(self, weight, candidates, is_binary):
            return torch.ones_like(weight)

    curve = learning_curve(*SIGNS, Online(rules.Hebb(), Ones()), **SMALL)
    np.testing.assert_allclose(curve.values("Q"), [[11, 99]] * 4)
    assert verdicts(curve) == {"no theory"}


def curve_of_rule(step):
    rule = type("Mine", (rules.Rule,), {"__call__": lambda self, h, y, state: step(h, y, state)})()
    return learning_curve(Sign(), Sign(), Online(rule), alphas=2, runs=20)


def test_a_rule_that_never_leaves_zero_has_no_theory_that_does():
    stuck = curve_of_rule(lambda h, y, state: y * (y * h < 0))
    assert (stuck.values("Q") == 0).all()
    assert verdicts(stuck) == {"no theory"}
    assert any("does not move at W = 0" in note for note in stuck.notes)
    moving = curve_of_rule(lambda h, y, state: y * (y * h <= 0))
    assert moving.rows()[0]["verdict"] in ("agrees", "inconclusive")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda h, y, state: y * (1 - state.R), "reads state.R.* needs_overlap"),
        (lambda h, y, state: y * state.R.abs(), "reads state.R.* needs_overlap"),
        (lambda h, y, state: y * math.exp(-h * h), "in place of math's"),
        (lambda h, y, state: y / state.alpha, "state.alpha, which starts at 0"),
    ],
)
def test_the_usual_slips_in_a_rule_are_named(step, message):
    with pytest.raises(SettingError, match=message):
        curve_of_rule(step)
