"""A committee's error and equations, against plain sums and against independent integrations.

The reference values come from a separate program that integrates the equations for Q, and not for
D, with Saad and Solla's averages for erf and with quadrature otherwise.
"""

import math

import numpy as np
import pytest
import scipy.stats
import torch
from torch import nn

from perceptron_torch import SettingError, predicted_curve, rules
from perceptron_torch.activations import Erf, Linear, PiecewiseLinear, ReLU, Sign, Tanh
from perceptron_torch.problems.committee import TwoLayer
from perceptron_torch.problems.setting import Setting
from perceptron_torch.theory.committee.equations import averages_for, solve, velocity
from perceptron_torch.theory.committee.error import generalization_error
from perceptron_torch.theory.committee.state import Learning, State
from perceptron_torch.trainers import Backprop, Online

ERF = Erf(math.sqrt(0.5))
slow = pytest.mark.slow

# A state without any symmetry, of three units that learn from two which overlap.
Q = np.array([[0.3, 0.05, -0.02], [0.05, 0.25, 0.04], [-0.02, 0.04, 0.2]])
R = np.array([[0.2, 0.02], [-0.03, 0.15], [0.05, 0.06]])
T, V, U = np.array([[1, 0.2], [0.2, 1]]), np.array([0.6, 0.5, 0.4]), np.array([1, 0.7])
ROWS = np.linalg.cholesky(T)
UNEVEN = State.of(Q, R @ np.linalg.inv(ROWS).T, V)


def plain_erf(x):
    """Which the theory cannot recognise."""
    return torch.erf(x / math.sqrt(2))


def unit(activation):
    return TwoLayer(Setting(activation, activation, None)).student_unit


def uneven_learning(teacher=ERF, student=ERF, flip=0.0):
    return Learning(unit(teacher), unit(student), ROWS, U, 0.8, 0.3, noise=0.2, flip=flip)


def soft_committee(M, lr, output_lr=0.0, noise=0.0, activation=ERF):
    return Learning(unit(activation), unit(activation), np.eye(M), np.ones(M), lr, output_lr, noise)


def error_at(learning, state):
    overlaps = state.R @ learning.teacher_rows.T
    units = learning.teacher, learning.student
    return generalization_error(*units, state.Q, overlaps, state.v, learning.u, learning.T)


def errors(teacher, student, M, K, trainer, alphas, **options):
    units = {"teacher_units": M, "student_units": K}
    rows = predicted_curve(teacher, student, trainer, alphas=alphas, **units, **options)
    return [row["value"] for row in rows if row["metric"] == "generalization_error"]


def test_the_erf_error_and_rates_have_their_reference_values():
    learning = uneven_learning()
    assert error_at(learning, UNEVEN) == pytest.approx(0.2723406, rel=1e-6)
    dR, dD, dv = velocity(averages_for(learning, 3), UNEVEN)
    dQ = dD + dR @ UNEVEN.R.T + UNEVEN.R @ dR.T
    upper = [0.05833078, 0.02541929, 0.03804241, 0.01117729, 0.01747942, 0.02718977]
    np.testing.assert_allclose(dQ[np.triu_indices(3)], upper, 1e-6)
    expected = [[0.1882614, 0.1442039], [0.1581445, 0.1252584], [0.1295963, 0.100013]]
    np.testing.assert_allclose(dR @ ROWS.T, expected, 1e-6)
    np.testing.assert_allclose(dv, [-0.00379957, -0.0171414, -0.002732213], 1e-6)


def test_the_relu_error_and_rates_have_their_closed_forms():
    learning = soft_committee(2, lr=1, activation=ReLU())
    state = State.of(Q[:2, :2], R[:2], np.ones(2))
    assert error_at(learning, state) == pytest.approx(0.4252805, rel=1e-6)
    expected = [[0.301477, 0.2122905], [0.1861016, 0.2854043]]
    np.testing.assert_allclose(velocity(averages_for(learning, 2), state).R, expected, 1e-5)


class StraightThrough(nn.Module):
    """A sign that learns with the slope of tanh."""

    def forward(self, x):
        return x.tanh() + (x.sign() - x.tanh()).detach()


@pytest.mark.parametrize(
    ("teacher", "student", "flip"),
    [
        (Erf(1.5), ERF, 0.1),
        pytest.param(Sign(), PiecewiseLinear(2), 0.1, marks=slow),
        pytest.param(ReLU(), nn.GELU(), 0, marks=slow),
        pytest.param(Tanh(5), StraightThrough(), 0, marks=slow),
    ],
)
def test_error_and_rates_are_the_means_of_plain_steps(teacher, student, flip):
    learning, count = uneven_learning(teacher, student, flip), 200_000
    rng = np.random.default_rng(0)
    fields = rng.multivariate_normal(np.zeros(5), np.block([[Q, R], [R.T, T]]), count)
    h, x = torch.tensor(fields[:, :3], requires_grad=True), fields[:, 3:]
    g = student(h)
    slope, g, h = torch.autograd.grad(g.sum(), h)[0].numpy(), g.detach().numpy(), fields[:, :3]
    clean = teacher(torch.tensor(x)).numpy() @ U
    delta = np.where(rng.random(count) < flip, -clean, clean) + rng.normal(0, 0.2, count) - g @ V
    F = 0.8 * V * delta[:, None] * slope

    def outer(one, other):
        return one[:, :, None] * other[:, None]

    dR, dD, dv = velocity(averages_for(learning, 3), UNEVEN)
    for predicted, samples in [
        (error_at(learning, UNEVEN), (clean - g @ V) ** 2 / 2),
        (dR @ ROWS.T, outer(F, x)),
        (dD + dR @ UNEVEN.R.T + UNEVEN.R @ dR.T, outer(F, h) + outer(h, F) + outer(F, F)),
        (dv, 0.3 * delta[:, None] * g),
    ]:
        assert (abs(predicted - samples.mean(0)) < 4 * scipy.stats.sem(samples)).all()


@pytest.mark.parametrize("distance", [1e-1, 1e-4])
@pytest.mark.parametrize("activation", [ERF, ReLU()])
def test_a_small_error_keeps_its_digits_without_a_closed_form(activation, distance):
    rng = np.random.default_rng(0)
    W = np.eye(2, 4) + distance * rng.normal(size=(2, 4))
    state = W @ W.T, W[:, :2], np.ones(2), np.ones(2)
    known, unknown = unit(activation), unit(lambda x: activation(x))
    expected = generalization_error(known, known, *state)
    assert generalization_error(unknown, unknown, *state) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("teacher", "expected"),
    [
        (ERF, [0.1066372, 0.01086685, 0.008587095]),
        (Erf(1.5), [0.2199402, 0.04692155, 0.02027509]),
    ],
)
def test_both_layers_learn_from_an_uneven_start(teacher, expected):
    learning = uneven_learning(teacher)
    states = solve(learning, UNEVEN, 50).at(np.array([2, 20, 50]))
    np.testing.assert_allclose(error_at(learning, states), expected, 1e-5)
    if teacher is ERF:
        np.testing.assert_allclose(states.v[-1], [0.6768726, 0.5247883, 0.438301], 1e-5)


# M, K, the trainer, the output noise, and the error at some loads.
ERF_CURVES = [
    (2, 2, Backprop(1), 0, {5: 0.01977396, 20: 0.01032809, 60: 0.0005392374}),
    (2, 2, Backprop(1.5, 0, 0.1), 0, {10: 0.03423064, 40: 0.01363723, 80: 0.0001294987}),
    (2, 2, Backprop(0.5), 0, {2: 0.07216558, 20: 0.01130685, 40: 0.00786393}),
    (2, 2, Backprop(0.5), 0.3, {50: 0.01730517, 200: 0.01027398}),
    (2, 4, Backprop(0.5), 0.3, {50: 0.0562432, 200: 0.02877314}),
    (2, 4, Backprop(0.5, 0.5, initial_output=0.5), 0.3, {50: 0.01605546, 200: 0.005185888}),
    (4, 4, Backprop(0.8), 0, {10: 0.08636624, 50: 0.02418108, 100: 0.001166478}),
    (8, 8, Backprop(0.4), 0, {30: 0.1814132, 150: 0.02011103, 225: 0.001886548}),
]


@pytest.mark.parametrize(
    ("M", "K", "trainer", "noise", "expected"),
    [ERF_CURVES[0], *(pytest.param(*curve, marks=slow) for curve in ERF_CURVES[1:])],
)
def test_erf_curves_have_their_reference_values(M, K, trainer, noise, expected):
    found = errors(ERF, ERF, M, K, trainer, list(expected), output_noise=noise)
    assert found == pytest.approx(list(expected.values()), rel=1e-5)


@slow
@pytest.mark.parametrize(
    ("M", "K", "trainer", "noise", "expected"), [ERF_CURVES[i] for i in (0, 1, 5, 6)]
)
def test_erf_by_the_general_recipe_is_within_a_percent(M, K, trainer, noise, expected):
    found = errors(plain_erf, plain_erf, M, K, trainer, list(expected), output_noise=noise)
    assert found == pytest.approx(list(expected.values()), rel=0.01)


@slow
@pytest.mark.parametrize(
    ("teacher", "student", "trainer", "noise", "expected"),
    [
        (ReLU(), ReLU(), Backprop(0.5), 0, {2: 0.1924, 20: 0.01053}),
        (ReLU(), Tanh(), Backprop(0.3), 0, {2: 0.5395, 20: 0.4866}),
        (nn.GELU(), nn.GELU(), Backprop(0.3, 0.3), 0.2, {2: 0.2254, 20: 0.02482}),
        (Sign(), PiecewiseLinear(), Backprop(0.3), 0, {2: 0.5532, 20: 0.3092}),
    ],
)
def test_other_activations_have_their_reference_values(teacher, student, trainer, noise, expected):
    found = errors(teacher, student, 2, 2, trainer, list(expected), output_noise=noise)
    assert found == pytest.approx(list(expected.values()), rel=0.003)


def test_a_linear_committee_relaxes_as_one_unit_at_the_summed_rate():
    rate, alphas, first = 2 * 0.3, np.array([1, 5]), 2 * (1 - 0.5 + 0.25) / 2
    last = 0.2**2 * rate / (4 - 2 * rate)
    expected = last + (first - last) * np.exp(-rate * (2 - rate) * alphas)
    found = errors(Linear(), Linear(), 2, 2, Backprop(0.3), list(alphas), output_noise=0.2)
    assert found == pytest.approx(expected, rel=1e-4)


def test_one_unit_has_the_reference_values_of_gradient_descent():
    trainer = Backprop(0.5, initial_overlap=0)
    found = errors(Erf(), Erf(), 1, 1, trainer, [1, 5, 10], output_noise=0.2)
    assert found == pytest.approx([0.1956403, 0.02933971, 0.008762027], rel=1e-5)


@slow
@pytest.mark.parametrize(
    ("teacher", "student", "noise", "tolerance"),
    [(Erf(), Erf(), 0.2, 1e-5), (ReLU(), Tanh(), 0, 1e-3)],
)
def test_one_unit_from_a_random_start_is_gradient_descent(teacher, student, noise, tolerance):
    def curve(trainer):
        rows = predicted_curve(teacher, student, trainer, alphas=[1, 5, 10], output_noise=noise)
        return {(row["metric"], row["alpha"]): row["value"] for row in rows}

    found, expected = (
        curve(Backprop(0.5, initial_overlap=0)),
        curve(Online(rules.GradientDescent(0.5))),
    )
    assert len(found) == 9
    for (metric, alpha), value in found.items():
        assert value == pytest.approx(expected[metric.removesuffix("_1_1"), alpha], rel=tolerance)


@pytest.mark.parametrize("K", [2, 3, 4, 8])
def test_the_plateau_of_a_small_rate_is_saad_and_sollas_fixed_point(K):
    learning = soft_committee(K, lr=1e-9)
    Q, R = np.full((K, K), 1 / (2 * K - 1)), np.full((K, K), (K * (2 * K - 1)) ** -0.5)
    state = State.of(Q, R, np.ones(K))
    assert abs(velocity(averages_for(learning, K), state).flat()).max() < 1e-6 * learning.lr
    assert error_at(learning, state) == pytest.approx(K / 6 - K**2 / math.pi * math.asin(0.5 / K))


def linearised(learning, state):
    """The equations' Jacobian at that state, for R and the upper triangle of D."""
    averages, flat = averages_for(learning, len(state.v)), state.flat()
    kept = np.flatnonzero(
        State(state.R == state.R, np.triu(state.D == state.D), 0 * state.v).flat()
    )

    def rates(change):
        R, D, v = state.shaped(flat + change)
        return velocity(averages, State(R, np.triu(D) + np.triu(D, 1).T, v)).flat()[kept]

    steps = 1e-6 * np.eye(len(flat))[kept]
    return np.transpose([(rates(step) - rates(-step)) / 2e-6 for step in steps])


def growth_rate(jacobian):
    return np.linalg.eigvals(jacobian).real.max()


@slow
@pytest.mark.parametrize(
    ("lr", "height", "escape"),
    [(0.5, 0.01464485, 0.03162), (1, 0.02065653, 0.05914), (1.5, 0.03462774, 0.07636)],
)
def test_a_symmetric_start_stays_on_its_unstable_plateau(lr, height, escape):
    learning, start = soft_committee(2, lr), State(np.zeros((2, 2)), np.eye(2) / 4, np.ones(2))
    last = 500 / lr**2  # only the steps' noise shrinks the difference of the units
    end = State(*(part[0] for part in solve(learning, start, last).at(np.array([last]))))
    assert error_at(learning, end) == pytest.approx(height, rel=1e-5)
    assert growth_rate(linearised(learning, end)) == pytest.approx(escape, rel=1e-3)


@slow
def test_sampled_averages_do_not_end_the_plateau():
    found = errors(plain_erf, plain_erf, 2, 2, Backprop(1, initial_overlap=0), 300)
    assert found == pytest.approx([0.02065653], rel=0.01)


@slow
@pytest.mark.parametrize(
    ("K", "critical"), [(1, 4.05578), (2, 2.30683), (3, 1.62067), (4, 1.24939)]
)
def test_the_perfect_student_is_stable_up_to_the_critical_rate(K, critical):
    perfect = State(np.eye(K), np.zeros((K, K)), np.ones(K))
    below, above = (
        growth_rate(linearised(soft_committee(K, f * critical), perfect)) for f in (0.9999, 1.0001)
    )
    assert below < 0 < above


@slow
@pytest.mark.parametrize(("K", "best"), [(1, 2.7039), (2, 1.8808), (3, 1.2804), (4, 0.96989)])
def test_the_error_ends_fastest_at_the_optimal_rate(K, best):
    """The error is linear in D, but quadratic in R − 1, whose modes so count twice."""
    perfect = State(np.eye(K), np.zeros((K, K)), np.ones(K))

    def decay(lr):
        rates, of_R = linearised(soft_committee(K, lr), perfect), K * K
        return max(2 * growth_rate(rates[:of_R, :of_R]), growth_rate(rates[of_R:, of_R:]))

    assert decay(best) < min(decay(0.999 * best), decay(1.001 * best))


@slow
@pytest.mark.parametrize(
    ("K", "output_lr", "expected"),
    [(2, 0, 1.1712e-5), (4, 0, 5.1653e-5), (2, 0.5, 1.1695e-5), (6, 0.5, 3.2986e-6)],
)
def test_spare_units_raise_the_noise_floor_unless_both_layers_learn(K, output_lr, expected):
    learning = soft_committee(2, 0.5, output_lr, noise=0.01)
    start = State(np.eye(K, 2), np.zeros((K, K)), np.ones(K))
    if output_lr:  # the spare units start as copies
        start = State(np.tile(np.eye(2), (K // 2, 1)), start.D, np.full(K, 2 / K))
    end = solve(learning, start, 800).at(np.array([800]))
    assert error_at(learning, end) == pytest.approx([expected], rel=1e-3)


@pytest.mark.parametrize(
    ("activation", "lr", "alpha", "reason"),
    [
        (Linear(), 3, 50, "the weights diverge"),
        pytest.param(PiecewiseLinear(1000), 1e-3, 1, "too steep", marks=slow),
        (Tanh(1000), 1e-3, 1, "too rough .* a lower gain"),
        pytest.param(ERF, 1, 1000, "solutions of the equations differ", marks=slow),
    ],
)
def test_what_cannot_be_computed_is_refused_with_its_reason(activation, lr, alpha, reason):
    with pytest.raises(SettingError, match=reason):
        errors(activation, activation, 2, 2, Backprop(lr), alpha)
