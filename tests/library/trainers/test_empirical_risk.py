"""`fit` for convex losses and maximal stability, against other solvers and on bad input."""

import numpy as np
import pytest
import scipy.optimize
import torch
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.svm import SVC, LinearSVC

from perceptron_torch import Readout, SettingError, Student, losses
from perceptron_torch.losses import Absolute, Hinge, Logistic, Squared
from perceptron_torch.theory.convexity.function import LossFunction
from perceptron_torch.trainers import EmpiricalRisk, MaximalStability, Ridge

N, PENALTY = 12, 0.1
C = 1 / (N * PENALTY)
RNG = np.random.default_rng(0)
S = RNG.standard_normal((60, N)) + 0.3
FIELDS = S @ RNG.standard_normal(N) / N**0.5
NOISY = FIELDS + 0.7 * RNG.standard_normal(60)


def fitted(trainer, targets, inputs=S, bias=False):
    """Weights [outputs, N + 1] as scikit-learn has them, with the bias last."""
    head = Readout(N, np.size(targets) // len(inputs), bias=bias, dtype=torch.float64)
    fit = trainer.fit(head, inputs, targets)
    assert fit.converged in (None, True)
    offset = head.bias if bias else torch.zeros(head.outputs)
    return torch.cat([head.weight / N**0.5, offset[:, None]], 1).detach().numpy()


def of_sklearn(model, targets):
    model.fit(S, targets)
    return np.append(model.coef_, model.intercept_)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("penalty", [0, 1e-4, PENALTY])
@pytest.mark.parametrize("count", [3, 10, 60])
def test_the_square_gives_the_weights_of_ridge(bias, penalty, count):
    ours, ridge = (
        fitted(trainer, NOISY[:count], S[:count], bias)
        for trainer in (EmpiricalRisk(Squared(), penalty), Ridge(penalty))
    )
    np.testing.assert_allclose(ours, ridge, atol=2e-6 * np.linalg.norm(ridge))


@pytest.mark.parametrize(
    ("loss", "bias", "model"),
    [
        (Logistic(), False, LogisticRegression(C=C, fit_intercept=False, tol=1e-10)),
        (Logistic(), True, LogisticRegression(C=C, tol=1e-10)),
        (
            Hinge(),
            False,
            LinearSVC(C=C, loss="hinge", fit_intercept=False, tol=1e-8, max_iter=10**6),
        ),
        (Hinge(), True, SVC(C=C, kernel="linear", tol=1e-9)),
    ],
)
def test_classifiers_equal_scikit_learns(loss, bias, model):
    ours = fitted(EmpiricalRisk(loss, PENALTY), np.sign(NOISY), bias=bias)
    np.testing.assert_allclose(ours[0], of_sklearn(model, np.sign(NOISY)), atol=1e-5)


def test_losses_from_outside_equal_scikit_learns():
    counts = np.exp(NOISY).round()
    poisson = fitted(EmpiricalRisk(lambda h, y: h.exp() - y * h, PENALTY), counts, bias=True)
    model = PoissonRegressor(alpha=N * PENALTY / len(S), tol=1e-12, max_iter=1000)
    np.testing.assert_allclose(poisson[0], of_sklearn(model, counts), atol=1e-5)
    pinball = EmpiricalRisk(lambda h, y: torch.maximum(0.3 * (y - h), 0.7 * (h - y)), 0)
    expected = of_sklearn(QuantileRegressor(quantile=0.3, alpha=0), NOISY)
    np.testing.assert_allclose(fitted(pinball, NOISY, bias=True)[0], expected, atol=1e-5)


@pytest.mark.parametrize("name", losses.__all__)
def test_every_built_in_loss_reaches_a_minimum_and_serves_in_a_loop(name):
    loss, y = getattr(losses, name)(), torch.tensor(np.sign(NOISY))
    student = Student(N, dtype=torch.float64)

    def objective():
        return (
            loss(student.field(torch.tensor(S)), y).sum()
            + PENALTY * student.weight.square().sum() / 2
        )

    before = objective()
    before.backward()
    assert student.weight.grad.any()
    assert EmpiricalRisk(loss, PENALTY).fit(student, S, y).converged
    best, least = student.weight.detach().clone(), objective()
    for step in 1e-3 * torch.cat([torch.eye(N), -torch.eye(N)]):
        student.weight.data = best + step
        assert objective() > least


@pytest.mark.parametrize("loss", [Logistic(), Hinge()])
def test_derivatives_by_hand_equal_autograds(loss):
    h = torch.linspace(-6, 6, 100, dtype=torch.float64).sinh()
    y = torch.tensor([[-1], [1], [0.3]], dtype=torch.float64)
    by_hand, plain = LossFunction(loss), LossFunction(lambda h, y: loss(h, y))
    torch.testing.assert_close(by_hand.slope(h, y), plain.slope(h, y))
    torch.testing.assert_close(by_hand.curvature(h, y), plain.curvature(h, y))


def test_a_hook_on_a_built_in_loss_is_used():
    doubled = Logistic()
    doubled.register_forward_hook(lambda module, inputs, output: 2 * output)
    ours, expected = (
        fitted(trainer, np.sign(NOISY))
        for trainer in (EmpiricalRisk(doubled, 0.2), EmpiricalRisk(Logistic(), 0.1))
    )
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_outputs_and_runs_each_learn_by_themselves():
    targets = np.where(S[:, :3].argmax(1)[:, None] == np.arange(3), 1.0, -1.0)
    trainer = EmpiricalRisk(Hinge())
    alone = np.vstack([fitted(trainer, column, bias=True) for column in targets.T])
    np.testing.assert_allclose(fitted(trainer, targets, bias=True), alone, atol=1e-9)
    student = Student(N, runs=3, dtype=torch.float64)
    assert trainer.fit(student, np.stack([S] * 3), targets.T).converged.tolist() == [True] * 3
    expected = fitted(trainer, targets)[:, :N] * N**0.5
    np.testing.assert_allclose(student.weight.detach(), expected, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("bias", [False, True])
def test_maximal_stability_solves_the_quadratic_program(unit, bias):
    y = np.sign(FIELDS)
    A = y[:, None] * np.hstack([S, np.full((len(S), 1), float(bias))])
    plain = scipy.optimize.minimize(
        lambda w: w[:N] @ w[:N],
        np.zeros(N + 1),
        constraints=scipy.optimize.LinearConstraint(A, 1),
        tol=1e-12,
    )
    ours = fitted(MaximalStability(), y, unit * S, bias)[0] * np.append([unit] * N, 1)
    np.testing.assert_allclose(ours, plain.x, atol=1e-4)


def cross_entropy(h, y):
    return torch.nn.functional.binary_cross_entropy_with_logits(h, y, reduction="none")


def of_probabilities(h, y):
    return torch.nn.functional.binary_cross_entropy(h.sigmoid(), y, reduction="none")


def weighted(h, y):
    return torch.where(y > 0, 2, 1) * Logistic()(h, y)


@pytest.mark.parametrize(
    ("trainer", "targets", "cause"),
    [
        (EmpiricalRisk(Hinge()), NOISY > 0, r"2 \* labels - 1"),
        (EmpiricalRisk(Logistic()), 1 + (NOISY > 0), "both signs"),
        (EmpiricalRisk(Logistic()), 1 / (1 + np.exp(NOISY)), "both signs"),
        (EmpiricalRisk(cross_entropy), np.sign(NOISY), "no lower bound at the label -1"),
        (EmpiricalRisk(cross_entropy), 1 + (NOISY > 0), "no lower bound at the label 2"),
        (EmpiricalRisk(of_probabilities), np.sign(NOISY), "fails at the label -1"),
        (EmpiricalRisk(lambda h, y: (-y * h).relu()), np.sign(NOISY), "W = 0 minimises"),
        (EmpiricalRisk(lambda h, y: (h - y).cosh().log()), 1000 * NOISY, "overflows"),
        (EmpiricalRisk(Logistic(), 0), np.sign(FIELDS), "separable"),
        (EmpiricalRisk(Hinge(), 0), np.sign(FIELDS), "separable"),
        (EmpiricalRisk(weighted, 0), np.sign(FIELDS), "separable"),
        (EmpiricalRisk(cross_entropy, 0), FIELDS > 0, "separable"),
        (EmpiricalRisk(), -np.ones(60), "one class"),
        (EmpiricalRisk(penalty="optimal"), np.sign(NOISY), "give a number"),
        (MaximalStability(), np.sign(np.sin(99 * NOISY)), "not separable"),
        (MaximalStability(), FIELDS > 0, r"2 \* labels - 1"),
    ],
)
def test_what_has_no_minimum_is_refused_and_changes_nothing(trainer, targets, cause):
    head = Readout(N, bias=True)
    before = head.weight.clone()
    with pytest.raises(SettingError, match=cause):
        trainer.fit(head, S, targets)
    assert head.weight.equal(before)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (Hinge, "an instance"),
        ("hinge", "an instance"),
        (torch.nn.MSELoss(), "one value for each example"),
        (lambda h: h**2, "fails on tensors"),
        (lambda h, y: (h * y < 0).double(), "no gradient"),
        (lambda h, y: (h - h.mean() - y) ** 2, "elementwise"),
    ],
)
def test_what_is_no_loss_is_refused(loss, cause):
    with pytest.raises(SettingError, match=cause):
        EmpiricalRisk(loss)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda h, y: torch.log1p((h - y) ** 2), "not convex"),
        (lambda h, y: (h - y**3).abs(), "kinks"),
    ],
)
def test_a_fit_without_a_certificate_says_so(loss, cause):
    with pytest.warns(RuntimeWarning, match=cause):
        assert not EmpiricalRisk(loss).fit(Student(N), S, NOISY).converged


def test_unknown_kinks_still_come_near_the_minimum():
    student = Student(N, dtype=torch.float64)
    with pytest.warns(RuntimeWarning):
        EmpiricalRisk(lambda h, y: (h - y**3).abs()).fit(student, S, NOISY)
    exact = fitted(EmpiricalRisk(Absolute()), NOISY**3)[0, :N] * N**0.5
    np.testing.assert_allclose(student.weight.detach(), exact, atol=1e-2)


@pytest.mark.parametrize("loss", [Squared(), Absolute()])
def test_a_constant_column_beside_a_bias_changes_nothing(loss):
    with_constant, with_zeros = (np.hstack([S[:, 1:], np.full((60, 1), c)]) for c in (0.7, 0))
    one, other = (
        fitted(EmpiricalRisk(loss, 0), NOISY, X, bias=True) for X in (with_constant, with_zeros)
    )
    np.testing.assert_allclose(one, other, atol=1e-9)


@pytest.mark.parametrize(
    ("loss", "targets", "bias"),
    [(Hinge(), np.where(np.arange(60) < 1, 1, -1), -1), (Squared(), np.full(60, 0.3), 0.3)],
)
def test_a_minimum_that_is_a_bias_alone_is_certified(loss, targets, bias):
    inputs = np.vstack([S.mean(0), S[1:]])
    weights = fitted(EmpiricalRisk(loss), targets, inputs, bias=True)
    np.testing.assert_allclose(weights[0], [0] * N + [bias], atol=1e-9)


@pytest.mark.parametrize("loss", [Absolute(), lambda h, y: (h - y).abs() + (h - y) ** 2])
def test_kinks_are_certified_under_a_tiny_penalty(loss):
    assert EmpiricalRisk(loss, 1e-7).fit(Student(N), S[:15], NOISY[:15]).converged
