"""A user's rule gives one right result in every loop, or is refused."""

import functools
import itertools
import random
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptron_torch import SettingError, Student, data_curve, learning_curve, predicted_curve
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.losses import Hinge
from perceptron_torch.rules import AdaTron, Hebb, Rule
from perceptron_torch.trainers import EmpiricalRisk, Online, Ridge
from tests.helpers import SIGNS, assert_same_values

CALLS, LOG, TICKS, BOX = 0, [], itertools.count(), SimpleNamespace(seen=np.zeros(1))
SMALL = {"n": 10, "runs": 3, "alphas": [2, 8]}


def rule_of(step, **attributes):
    """From `step(self, field, label, state)`."""
    return type("Mine", (Rule,), {"__call__": step, "__module__": __name__, **attributes})()


def counts(self, h, y, state):
    self.calls = getattr(self, "calls", 0) + 1
    return y / (1 + self.calls // 10**6)


def counts_in_its_class(self, h, y, state):
    type(self).calls = getattr(self, "calls", 0) + 1
    return y


def tick():
    global CALLS
    CALLS += 1
    return CALLS


def counts_in_an_array(self, h, y, state):
    BOX.seen += 1
    return y


def counts_in_a_closure():
    calls = torch.zeros(())
    return lambda self, h, y, state: y / calls.add_(1)


def with_momentum(self, h, y, state):
    self.velocity = 0.9 * getattr(self, "velocity", 0) + y
    return self.velocity


def latches_late(self, h, y, state):
    """No trial has so large a Q."""
    self.is_late = getattr(self, "is_late", False) or bool(state.Q.max() > 5)
    return y


def replaces_Q(self, h, y, state):
    state.Q = 2 * state.Q
    return y


def scheduled():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1000)
    optimizer.step()
    return lambda self, h, y, state: scheduler.step() or scheduler.get_last_lr()[0] * y


IMPURE = {
    "scheduler": (scheduled(), "remembers"),
    "mean for a while": (lambda self, h, y, s: y + (1 < s.alpha < 2) * h.mean(), "affect each"),
    "NumPy's mean": (
        lambda self, h, y, state: (y - h.std()) * np.random.rand(),
        "affect each other",
    ),
    "counter": (counts, "remembers"),
    "class counter": (counts_in_its_class, "remembers"),
    "global counter": (lambda self, h, y, state: y * (tick() > 0), "remembers"),
    "array": (counts_in_an_array, "remembers"),
    "closure": (counts_in_a_closure(), "remembers"),
    "iterator": (lambda self, h, y, state: y / (1 + next(TICKS) // 500), "remembers"),
    "log": (lambda self, h, y, state: LOG.append(1) or y, "remembers"),
    "momentum": (with_momentum, "remembers"),
    "latch": (latches_late, "remembers"),
    "mean": (lambda self, h, y, state: y * (y * h <= h.abs().mean()), "affect each other"),
    "mean of Q": (lambda self, h, y, state: y / (1 + state.Q.mean()), "affect each other"),
    "maximum": (lambda self, h, y, state: (y - h) / (1 + (y - h).max()), "affect each other"),
    "length": (lambda self, h, y, state: y / len(y), "affect each other"),
    "random mean": (lambda self, h, y, state: h.std() * torch.rand_like(h), "affect each other"),
    "field": (lambda self, h, y, state: y * (h.mul_(y) <= 0), "in place"),
    "label": (lambda self, h, y, state: y.sub_(h), "in place"),
    "Q": (lambda self, h, y, state: y * state.Q.sqrt_(), "in place"),
    "state": (replaces_Q, "changes its state"),
}


@pytest.mark.parametrize("name", IMPURE)
def test_an_impure_rule_is_refused_in_a_curve_and_in_fit(name, rng):
    step, cause = IMPURE[name]
    inputs, student = torch.randn(200, 10, generator=rng), Student.from_weight(torch.ones(10))
    with pytest.raises(SettingError, match=f"{cause}.*state.alpha gives any schedule"):
        learning_curve(*SIGNS, Online(rule_of(step)), **SMALL)
    with pytest.raises(SettingError, match=cause):
        Online(rule_of(step)).fit(student, inputs, inputs[:, 0].sign())
    assert student.weight.tolist() == [1] * 10


@pytest.mark.parametrize(
    "call",
    [
        lambda trainer: predicted_curve(*SIGNS, trainer, alphas=1),
        lambda trainer: learning_curve(*SIGNS, trainer, engine="compiled", **SMALL),
        lambda trainer: data_curve(np.eye(9), np.arange(9.0) / 3, trainer, runs=2, sizes=4),
    ],
)
def test_the_theory_the_compiled_loop_and_a_table_refuse_it_too(call):
    with pytest.raises(SettingError, match="remembers"):
        call(Online(rule_of(counts)))


def test_a_cache_and_work_on_its_own_tensors_are_no_memory():
    class Tidy(Rule):
        @functools.cached_property
        def rate(self):
            return 2**0.5

        def __call__(self, field, label, state):
            step = label.clone()
            step *= self.rate
            return step

    curves = (learning_curve(*SIGNS, Online(rule), **SMALL) for rule in (Tidy(), Hebb(2**0.5)))
    assert_same_values(*curves)


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "step",
    [
        lambda self, h, y, state: y + torch.randn_like(y),
        lambda self, h, y, state: y * (RNG.random() > 1e-9),
        lambda self, h, y, state: y * (np.random.rand() > 1e-9),
        lambda self, h, y, state: y * (random.random() > 1e-9),
        lambda self, h, y, state: y * np.random.default_rng().random(),
    ],
)
def test_a_random_rule_runs_eagerly_and_without_a_theory(step):
    curve = learning_curve(*SIGNS, Online(rule_of(step)), **SMALL)
    assert {row["verdict"] for row in curve.rows()} == {"no theory"}
    assert "the rule is random" in curve.notes[0]
    with pytest.raises(SettingError, match="draws random numbers"):
        learning_curve(*SIGNS, Online(rule_of(step)), engine="compiled", **SMALL)


def test_a_rule_is_tried_only_on_the_loads_and_labels_that_it_will_meet(rng):
    def step(self, h, y, state):
        if (y.abs() != 1).any():
            raise AssertionError(y)
        return [1.0, 1.0][int(state.alpha)] * y

    inputs, mine, hebb = torch.randn(20, 10, generator=rng), Student(10), Student(10)
    Online(rule_of(step)).fit(mine, inputs, inputs[:, 0].sign())
    Online(Hebb()).fit(hebb, inputs, inputs[:, 0].sign())
    assert mine.weight.equal(hebb.weight)
    options = SMALL | {"alphas": 2}
    curves = (learning_curve(*SIGNS, Online(rule), **options) for rule in (rule_of(step), Hebb()))
    assert_same_values(*curves)


def test_a_rule_for_sign_labels_can_blow_up_too(rng):
    inputs = 1.8 * torch.randn(2000, 10, generator=rng, dtype=torch.float64)
    rule = rule_of(lambda self, h, y, state: y - h, needs_sign_labels=True)
    with pytest.raises(SettingError, match="blown up"):
        Online(rule).fit(Student(10).double(), inputs[:200], inputs[:200, 0].sign())


def test_growing_weights_whose_direction_follows_the_labels_have_not_blown_up():
    curve = learning_curve(*SIGNS, Online(AdaTron(lr=8)), n=400, runs=20, alphas=3)
    assert curve.values("Q").min() > 1e6
    assert curve.rows()[0]["verdict"] == "agrees"


@pytest.mark.parametrize("scale", [lambda y: y.square().mean(), lambda y: (y > 0).double().mean()])
def test_a_loss_that_joins_the_labels_is_refused(scale):
    with pytest.raises(SettingError, match="affect each other"):
        EmpiricalRisk(lambda h, y: (h - y).square() / scale(y))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bool, torch.int64])
def test_a_label_0_counts_as_minus_1_in_any_dtype(dtype):
    assert Hinge()(torch.tensor([0.5, 0.5]), torch.tensor([0, 1]).to(dtype)).tolist() == [1.5, 0.5]


def test_a_division_by_the_first_load_is_named():
    with pytest.raises(SettingError, match=r"state\.alpha starts at 0"):
        learning_curve(*SIGNS, Online(rule_of(lambda _, h, y, s: 1 / s.alpha * y)), **SMALL)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda h: h + torch.randn_like(h), "is random.*output_noise"),
        (lambda h: h * (tick() > 0), "remembers"),
        (lambda h: h - h.mean(), "affect each other"),
    ],
)
def test_activations_and_losses_meet_the_same_check(function, cause):
    with pytest.raises(SettingError, match=f"teacher=.*{cause}"):
        learning_curve(function, Linear(), Ridge(), **SMALL)
    with pytest.raises(SettingError, match=f"loss=.*{cause.partition('.')[0]}"):
        EmpiricalRisk(lambda h, y: function(h - y).square())


def test_a_loss_over_classes_is_not_told_to_set_what_it_has():
    with pytest.raises(SettingError, match="several classes") as refusal:
        EmpiricalRisk(torch.nn.CrossEntropyLoss(reduction="none"))
    assert "reduction" not in str(refusal.value)


class WithoutTheory(Online):
    pass


def under_auto_and_eager(rule, setting=SIGNS, trainer=Online, **options):
    """Large enough for `auto` to try the compiled loop."""
    options = {"n": 30, "runs": 3, "alphas": [7, 110]} | options
    return [learning_curve(*setting, trainer(rule), engine=e, **options) for e in ("auto", "eager")]


def window(a, low, high):
    return (a > low) & (a < high)


@pytest.mark.parametrize(
    ("size", "engine"),
    [
        (lambda h, a: 1 + window(a, 5, 35) + h * 0, "compiled"),
        (lambda h, a: window(a, 5, 35) + window(a, 10, 30) + 0.5, "eager"),
        (lambda h, a: (a > 60.01) + window(a, 60, 60.1) + 0.5, "eager"),  # for two steps only
        (lambda h, a: 1 + (window(a, 50, 90) + (a > 70)) * (h.abs() > 40), "eager"),
        (lambda h, a: (2 * (h > 0).int() + (h > 1).int()) & 1 | (h == 0), "eager"),
    ],
)
def test_the_meaning_of_a_float_load_wins(size, engine):
    rule = rule_of(lambda self, h, y, state: y * size(h, state.alpha))
    auto, eager = under_auto_and_eager(rule)
    assert auto.engine == engine
    assert_same_values(auto, eager, tolerance=1e-9)


def test_a_rule_with_a_parameter_has_both_loops_and_a_theory():
    lr = torch.nn.Parameter(torch.tensor(0.7))
    rule = rule_of(lambda self, h, y, state: self.lr * y * torch.sigmoid(-y * h), lr=lr)
    auto, eager = under_auto_and_eager(rule)
    assert (auto.engine, auto.rows()[0]["theory"] > 0) == ("compiled", True)
    assert_same_values(auto, eager)


@pytest.mark.parametrize("trouble", ["does not load", "NUMBA_DISABLE_JIT"])
def test_without_a_working_numba_the_eager_loop_runs(trouble, monkeypatch):
    if trouble == "does not load":
        monkeypatch.setitem(sys.modules, "numba", None)
    else:
        monkeypatch.setattr("numba.config.DISABLE_JIT", True)
    curve, _ = under_auto_and_eager(Hebb())
    assert (curve.engine, trouble in curve.notes[0]) == ("eager", True)
    with pytest.raises(SettingError, match=trouble):
        learning_curve(*SIGNS, Online(), engine="compiled", **SMALL)


# Random rules, as Python source. Every part is bounded, so that no run is chaotic.
NUMBERS = st.integers(-200, 200).map(lambda k: f"({k / 100 + 0.003})")
LOADS = st.integers(0, 1100).map(lambda k: k / 10 + 0.01)
FLAGS = st.recursive(
    st.builds("(a {} {})".format, st.sampled_from(["<", ">", ">="]), LOADS),
    lambda flags: st.builds("({} {} {})".format, flags, st.sampled_from("&|^+*"), flags),
    max_leaves=4,
)
UNARY = "tanh sigmoid sin cos atan erf abs neg relu sign"
TERMS = st.recursive(
    st.sampled_from(["h.tanh()", "y", "(y * h).clamp(-1, 2)", "(1 / (1 + Q))", "(y / (1 + a))"]),
    lambda terms: st.one_of(
        st.builds("{}.{}()".format, terms, st.sampled_from(UNARY.split())),
        st.builds("({} {} {})".format, terms, st.sampled_from("+-*"), terms | NUMBERS | FLAGS),
        st.builds("({} + {})".format, terms, FLAGS),
        st.builds("torch.maximum({}, {})".format, terms, terms),
        st.builds("torch.where(h > {}, {}, {})".format, NUMBERS, terms, terms),
        st.builds("({} * ((y * h < {}) + {}))".format, terms, NUMBERS, FLAGS),
    ),
    max_leaves=6,
)


@pytest.mark.slow
def test_random_rules_give_the_same_runs_in_both_loops():
    engines = []

    @settings(max_examples=60)
    @given(TERMS, FLAGS)
    def holds(term, flag):
        size = eval(f"lambda h, y, Q, a: y - h / 2 + ({term}).tanh() * (1 + {flag} / 2) / 8")
        rule = rule_of(lambda self, h, y, s: size(h, y, s.Q, s.alpha), initial_norm=0.5)
        auto, eager = under_auto_and_eager(rule, (Tanh(), Linear()), WithoutTheory)
        engines.append(auto.engine)
        assert_same_values(auto, eager)

    holds()
    assert 30 <= engines.count("compiled") < len(engines)
