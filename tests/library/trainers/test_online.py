import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from perceptron_torch import SettingError, Student, learning_curve, rules
from perceptron_torch.activations import Linear, Sign, Tanh
from perceptron_torch.examples import Gaussian, Ising
from perceptron_torch.results.averages import mean_and_error
from perceptron_torch.rules import ExpectedStability, Rule, State
from perceptron_torch.selection import Orthogonal, Pool, Random
from perceptron_torch.trainers import Online
from tests.helpers import SIGNS, assert_agrees, problem, source_of


class Margin(Rule):
    """Not in the package, and with a jump that the theory is not told about."""

    needs_sign_labels = True

    def __call__(self, field, label, state):
        return label * (label * field < 0.7) / (1 + 0.1 * state.alpha)


SIGN_RULES = [
    *(ExpectedStability(source) for source in ("norm", "schedule", "measured")),
    *(rules.Hebb(), rules.Perceptron(), rules.Adaline(), rules.AdaTron()),
    *(rules.Relaxation(), rules.Relaxation(0.59, "schedule"), Margin()),
]
SETTINGS = [
    *((*SIGNS, rule) for rule in SIGN_RULES),
    (Tanh(5), Tanh(2), rules.OptimalLinear()),
    (Tanh(), Tanh(), rules.GradientDescent()),
]


def modulation(rule, fields, Q=0.64, dtype=torch.float64):
    fields = torch.tensor(fields, dtype=dtype)
    return rule(fields, torch.ones_like(fields), State(torch.tensor(Q, dtype=dtype), Linear()))


def test_expected_stability_is_equation_12():
    expected = [2.15673025, 0.836002959, 0.478730736, 0.212051076, 0.000925764607]  # at 30 digits
    assert modulation(ExpectedStability(), [-2, -0.5, 0, 0.5, 2]).tolist() == pytest.approx(
        expected
    )
    noisy = modulation(ExpectedStability(flip=0.1), [-5, -1, 0, 1], Q=0)
    assert noisy.tolist() == pytest.approx([1.18937288e-05, 0.8530451, 0.638307649, 0.25039793])
    extreme = modulation(ExpectedStability(), [-1e4, 1e4], Q=0, dtype=torch.float32)
    assert extreme.tolist() == pytest.approx([1e4, 0])


@pytest.mark.parametrize("inputs", ["ising", "gaussian"])
@pytest.mark.parametrize("n", [21, 400])
@pytest.mark.parametrize(
    "rule",
    [
        ExpectedStability(),
        ExpectedStability("measured"),
        pytest.param(Margin(), marks=pytest.mark.slow),
    ],
)
def test_the_fast_loop_equals_a_plain_one(rule, n, inputs):
    count = 300
    curve = learning_curve(
        *SIGNS, Online(rule), alphas=count / n, n=n, runs=2, inputs=inputs, save_weights=True
    )
    source = source_of(range(1, 2), n=n, inputs=inputs)
    teacher, weight = source.teacher_weight[0], torch.zeros(n, dtype=torch.float64)
    for seen, example in enumerate(source.draw(count)[0] / math.sqrt(n)):
        Q, R = (weight @ weight / n).clamp(min=1e-300), weight @ teacher / n
        state = State(Q, Sign(), seen / n, R)
        weight = weight + rule(weight @ example, torch.sign(teacher @ example), state) * example
    assert_close(curve.student(count / n, run=1).weight, weight)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "runs"), [(100, 300), pytest.param(199, 200, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(("teacher", "student", "rule"), SETTINGS)
def test_every_rule_follows_its_theory(teacher, student, rule, n, runs):
    assert_agrees(learning_curve(teacher, student, Online(rule), alphas=[1, 2], n=n, runs=runs))


@pytest.mark.parametrize("assumed", [0, 0.1])
def test_label_flips(assumed):
    curve = learning_curve(
        *SIGNS, Online(ExpectedStability(flip=assumed)), alphas=[1, 20], flip=0.1
    )
    assert_agrees(curve)
    assert bool(curve.notes) == (assumed != 0.1)


@pytest.mark.slow
def test_gradient_descent_for_a_relu_with_noise():
    trainer = Online(rules.GradientDescent())
    assert_agrees(learning_curve(torch.relu, torch.relu, trainer, alphas=[1, 2], output_noise=0.2))


@pytest.mark.slow
def test_no_rule_beats_expected_stability():
    options = {"alphas": [1, 5, 10], "n": 199, "runs": 200}
    best = learning_curve(*SIGNS, Online(), **options)
    assert_agrees(best)
    for rule in SIGN_RULES[3:]:
        other = learning_curve(*SIGNS, Online(rule), **options)
        lead, error = mean_and_error(
            other.values("classification_error") - best.values("classification_error")
        )
        assert (lead > -3 * error).all()


@pytest.mark.slow
def test_a_long_run_in_float32_tends_to_088_over_alpha():
    curve = learning_curve(
        *SIGNS, Online(), alphas=[0.02, 1000], n=50, runs=60, dtype=torch.float32
    )
    mean, error = mean_and_error(1000 * curve.values("classification_error")[:, 1])
    assert abs(mean - 0.881) < 4 * error + 2 / 50
    assert curve.values("Q")[:, 0] == pytest.approx(2 / math.pi / 50)


def test_learning_from_given_examples_at_any_pace(rng):
    student, inputs, labels = problem(rng, Sign(), Sign(), 10, 70)
    trainer = Online(ExpectedStability("schedule"))
    trainer.fit(student, inputs, labels)
    paced = Student(10, Sign(), dtype=torch.float64)
    trainer.reset(paced)
    trainer.update(paced, inputs[:40].numpy(), labels[:40], seen=0)
    for seen in range(40, 70):
        trainer.update(paced, inputs[seen].tolist(), labels[seen].item(), seen)
    assert_close(paced.weight, student.weight)
    with pytest.raises(SettingError, match="seen="):
        trainer.update(paced, inputs, labels)
    with pytest.raises(SettingError, match="teacher"):
        Online(ExpectedStability("measured")).fit(student, inputs, labels)


@pytest.mark.parametrize(
    ("teacher", "trainer", "message"),
    [
        (Tanh(), Online(), "use the sign teacher"),
        (Sign(), Online(rules.OptimalLinear()), "hides its field"),
        (Sign(), Online(rules.Adaline(50)), "lower its learning rate"),
        (Sign(), Online(solver="chain"), "inputs=Gaussian"),
    ],
)
def test_unsuitable_settings(teacher, trainer, message):
    with pytest.raises(SettingError, match=message):
        learning_curve(teacher, Linear(), trainer, alphas=10, runs=2)


def test_a_rule_must_ask_for_the_overlap():
    class Peeking(Rule):
        def __call__(self, field, label, state):
            return label * state.sine

    with pytest.raises(SettingError, match="needs_overlap"):
        learning_curve(*SIGNS, Online(Peeking()), alphas=1)
    Peeking.needs_overlap = True
    assert_agrees(learning_curve(*SIGNS, Online(Peeking()), alphas=2))


@pytest.mark.parametrize(
    ("teacher", "student", "rule", "selection"),
    [
        *((*setting, Random()) for setting in SETTINGS[:-2]),
        (Linear(), Linear(), rules.OptimalLinear(), Random()),
        (Tanh(), Linear(), rules.GradientDescent(), Random()),
        (*SIGNS, ExpectedStability(), Orthogonal()),
        (*SIGNS, rules.AdaTron(), Pool(3)),
    ],
)
@pytest.mark.slow
def test_the_chain_is_the_explicit_gaussian_simulation_at_small_n(
    teacher, student, rule, selection
):
    options = {"alphas": [0.5, 3], "n": 4, "runs": 1500, "inputs": "gaussian"}
    trainers = Online(rule, selection, "chain"), Online(rule, selection)
    curves = [
        learning_curve(teacher, student, t, seed=seed, **options) for seed, t in enumerate(trainers)
    ]
    for metric in ("classification_error", "R", "Q"):
        (one, error), (other, other_error) = (
            mean_and_error(curve.values(metric)) for curve in curves
        )
        assert (abs(one - other) < 4 * np.hypot(error, other_error)).all()  # 84 comparisons in all


def test_queries_lie_on_the_boundary(rng):
    weight = torch.randn(300, 149, generator=rng, dtype=torch.float64)
    for inputs, bound in [(Gaussian(), 1e-14), (Ising(), 2 * 300 / 149**3)]:
        query = Orthogonal().choose(
            weight, inputs.sample(300, 1, 149, generator=rng, dtype=torch.float64)
        )
        assert ((weight * query).sum(1) / weight.norm(dim=1)).square().mean().sqrt() < bound
    assert query.unique().tolist() == [-1, 1]
    pool = torch.tensor([[3.0, 0], [-1, 5], [2, 0]])
    assert Pool(3).choose(torch.tensor([1.0, 0]), pool).tolist() == [-1, 5]


@pytest.mark.parametrize(("n", "inputs"), [(149, "ising"), (249, "gaussian")])
@pytest.mark.slow
def test_selection_decays_exponentially_and_beats_the_constant_weight(n, inputs):
    options = {"alphas": [2, 10, 20], "n": n, "runs": 16, "inputs": inputs}
    curve = learning_curve(*SIGNS, Online(selection=Orthogonal()), **options)
    assert {row["verdict"] for row in curve.rows() if row["metric"] == "overlap"} == {"agrees"}
    assert "differs" not in {row["verdict"] for row in curve.rows()}
    constant = learning_curve(
        *SIGNS, Online(rules.Hebb(), Orthogonal()), **options | {"alphas": 10}
    )
    assert (
        curve.values("classification_error")[:, 1].max()
        < constant.values("classification_error").min()
    )


def test_the_verdict_says_where_finite_n_ends_the_decay():
    curve = learning_curve(*SIGNS, Online(selection=Orthogonal()), alphas=[3, 40], n=30, runs=8)
    assert {row["verdict"] for row in curve.rows() if row["alpha"] == 40} == {"inconclusive"}
    assert "α = 40: finite N ends the exponential decay" in curve.notes[0]


@pytest.mark.parametrize("n", [100, 199])
@pytest.mark.parametrize("trainer", [Online(selection=Pool(5)), Online(rules.Hebb(), Orthogonal())])
@pytest.mark.slow
def test_other_selections_follow_their_theory(trainer, n):
    assert_agrees(learning_curve(*SIGNS, trainer, alphas=[1, 3], n=n, runs=100, inputs="gaussian"))
