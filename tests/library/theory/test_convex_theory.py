"""The replica equations against values that were computed in other ways."""

import math

import numpy as np
import pytest
import torch

from perceptron_torch import predicted_curve
from perceptron_torch.activations import Linear, Sign, Tanh
from perceptron_torch.examples import PowerLaw
from perceptron_torch.losses import (
    Absolute,
    Exponential,
    Hinge,
    Huber,
    Logistic,
    Squared,
    SquaredHinge,
)
from perceptron_torch.theory.convex.equations import CovarianceSpectrum, Equations
from perceptron_torch.theory.convexity.function import LossFunction
from perceptron_torch.theory.convexity.shapes import shape_of
from perceptron_torch.trainers import EmpiricalRisk, MaximalStability, Pseudoinverse, Ridge
from tests.helpers import SIGNS, job_of, theory

COLUMNS = "R", "Q", "training_loss", "test_loss", "misclassified"
# From the proximal operator by bisection: (loss, α, λ, flip), and the COLUMNS.
SIGN_TEACHER = [
    ((Squared(), 2, 0.1, 0.05), (0.657468057, 0.784400875, 0.123500634, 0.420075187, 0.0374782079)),
    ((Absolute(), 2, 0.1, 0.05), (0.712016666, 1.08965289, 0.330618329, 0.827351286, 0.0968127645)),
    ((Huber(), 2, 0.1, 0.05), (0.665355107, 0.791004209, 0.121134184, 0.369939911, 0.0324420781)),
    ((Logistic(), 2, 0.1, 0.05), (1.51947706, 3.86479807, 0.226523581, 0.511860054, 0.0323731932)),
    ((Hinge(), 2, 0.1, 0.05), (1.45091972, 3.7901931, 0.0788658554, 0.628408306, 0.0290180424)),
    ((SquaredHinge(), 2, 0.1, 0.05), (1.02618969, 1.91540375, 0.05237108, 0.480468286, 0.01022246)),
    ((Exponential(), 2, 0.1, 0.05), (1.68255761, 4.92810426, 0.2477097, 2.15320078, 0.0129575128)),
    ((Hinge(), 0.5, 0.1, 0), (0.40763808, 0.633516217, 0, 0.745044415, 0)),
    ((Hinge(), 100, 1, 0), (3.38709226, 11.5130146, 0.111875063, 0.121511646, 0.0143444639)),
    ((Logistic(), 4, 0.001, 0.05), (7.6248467, 85.8811532, 0.154781009, 1.02929059, 0.047845196)),
    ((Logistic(), 6, 0, 0.05), (4.92283806, 29.2054308, 0.228936025, 0.505512788, 0.0717656056)),
]
NOISY = {"flip": 0.05, "output_noise": 0.2}
OTHER_TEACHERS = [
    ((Tanh(2), Huber(), 2, 0.1, NOISY), (0.607655613, 0.538667142, 0.0617746577, 0.193426055)),
    ((Tanh(2), Absolute(), 2, 0.1, NOISY), (0.682244637, 0.696803931, 0.221046922, 0.533141075)),
    ((Linear(), Absolute(), 3, 0, {"output_noise": 1}), (1, 1.7586373, 0.583563617, 1.05810362)),
    ((torch.abs, Huber(), 2, 0.1, {}), (0, 0.708695499, 0.232081831, 0.641845823)),
    # From a dense grid in y and ω, with the proximal operator in closed form.
    ((Sign(), SquaredHinge(), 2, 0.1, {"flip": 0.05, "output_noise": 0.5}), (0.988162, 1.87635)),
    # From the solver of Loureiro et al. 2021.
    ((Sign(), Logistic(), 0.5, 0.1, {}), (0.588839, 1.241327, 0.182718)),
    ((Sign(), Logistic(), 2, 0.1, {}), (1.720313, 4.145804, 0.18215)),
    ((Sign(), Logistic(), 5, 1, {}), (0.934954, 1.021613, 0.376153)),
]


def assert_columns(found, expected, **tolerances):
    np.testing.assert_allclose([found[c] for c in COLUMNS[: len(expected)]], expected, **tolerances)


@pytest.mark.parametrize(("setting", "expected"), SIGN_TEACHER)
def test_a_sign_teacher(setting, expected):
    loss, alpha, penalty, flip = setting
    found = theory(*SIGNS, EmpiricalRisk(loss, penalty), alpha, flip=flip)
    assert_columns(found, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "expected"), OTHER_TEACHERS)
def test_other_teachers_and_noise(setting, expected):
    teacher, loss, alpha, penalty, noise = setting
    found = theory(teacher, Linear(), EmpiricalRisk(loss, penalty), alpha, **noise)
    assert_columns(found, expected, rtol=1e-5, atol=1e-6)


def test_two_eigenvalues_as_in_loureiro_et_al():
    data = job_of(*SIGNS, EmpiricalRisk(), 2).method.channel
    eigenvalues, power = np.array([0.2, 1.8]), np.array([1.9, 0.9])
    found = Equations(data, CovarianceSpectrum(eigenvalues, eigenvalues * power / 2, 0.5)).solve(
        2, 0.1
    )
    assert pytest.approx((1.943204, 5.166349), rel=1e-6) == (found.R, found.R**2 + found.D)


@pytest.mark.slow
@pytest.mark.parametrize("inputs", ["ising", PowerLaw(0.7)])
@pytest.mark.parametrize(
    ("penalty", "other"), [(0.3, Ridge(0.3)), (0, Pseudoinverse()), ("optimal", Ridge("optimal"))]
)
@pytest.mark.parametrize("alpha", [0.5, 2])
def test_the_square_has_the_theory_of_ridge(inputs, penalty, other, alpha):
    options = {"inputs": inputs, "flip": 0.1, "output_noise": 0.3}
    ours = theory(Tanh(2), Linear(), EmpiricalRisk(Squared(), penalty), alpha, **options)
    expected = theory(Tanh(2), Linear(), other, alpha, **options)
    # The best penalty is found to 0.3%, and only the error is flat in it.
    for metric in ["generalization_error"] if penalty == "optimal" else expected:
        assert ours[metric] == pytest.approx(expected[metric], rel=1e-5, abs=1e-9), metric


@pytest.mark.parametrize(
    ("alpha", "flip", "expected"),
    [
        (0.5, 0, (1.25638034, 0.328849748, 0.82395368)),
        (2, 0, (0.454577561, 0.188478609, 0.408563064)),
        (1000, 0, (0.00100445756, 0.5005e-3 - 1.1964e-8, 0.000999998765)),
        (2, 0.05, (0.306726532, 0.262974598, 0.419204249)),
        (1, 0.5, (0.470655353, 0.5, 0.681056564)),
    ],
)
def test_maximal_stability_and_its_error_of_0_5005_over_alpha(alpha, flip, expected):
    found = theory(*SIGNS, MaximalStability(), alpha, flip=flip)
    names = "least_stability", "classification_error", "support_vectors"
    assert [found[name] for name in names] == pytest.approx(expected, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("trainer", [MaximalStability(), EmpiricalRisk(Logistic(), 0)])
@pytest.mark.parametrize(
    ("flip", "limit"), [(0.01, 6.7102535), (0.05, 3.80968879), (0.2, 2.39132705), (0.5, 2)]
)
def test_the_limit_of_separability_ends_one_theory_and_begins_the_other(trainer, flip, limit):
    loads = [round(limit * factor, 2) for factor in (0.98, 1.02)]
    rows = predicted_curve(*SIGNS, trainer, alphas=loads, flip=flip)
    solved = {
        r["alpha"] for r in rows if r["metric"] == "Q" and math.isfinite(r["value"] or math.nan)
    }
    assert solved & set(loads) == {loads[isinstance(trainer, EmpiricalRisk)]}


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "error"), [(Logistic(), 0.218032256), (Hinge(), 0.220395594)])
def test_the_best_penalty(loss, error):
    found = theory(*SIGNS, EmpiricalRisk(loss, "optimal"), 2, flip=0.05)
    assert found["classification_error"] == pytest.approx(error, rel=1e-5)


@pytest.mark.slow
def test_the_line_between_the_loads_is_as_if_solved_there():
    job = job_of(Tanh(2), Linear(), EmpiricalRisk(Huber(0.3)), [1, 2], flip=0.1)
    line = job.predict()
    between = line.grid[len(line.grid) // 2 :][:3]
    solutions = [job.method.equations().solve(alpha, 0.1) for alpha in between]
    np.testing.assert_allclose(line.at(between, "R"), [s.R for s in solutions], rtol=1e-3)


def test_kinks_are_found_in_the_residual_and_in_the_margin():
    labels = torch.linspace(-2, 2, 40, dtype=torch.float64)
    tube = shape_of(LossFunction(lambda h, y: 3 * ((h - y).abs() - 0.2).relu()), labels)
    torch.testing.assert_close(tube.kinks(labels), labels[:, None] + labels.new_tensor([-0.2, 0.2]))
    torch.testing.assert_close(tube.jumps(labels), labels.new_full((40, 2), 3))
    margin = shape_of(LossFunction(lambda h, y: (0.7 - y * h).relu()), labels)
    torch.testing.assert_close(margin.kinks(labels), 0.7 / labels[:, None])


def test_each_load_of_a_predicted_curve_is_solved_and_not_interpolated():
    rows = predicted_curve(*SIGNS, EmpiricalRisk(), alphas=[1.99, 2, 2.01, 2.02], flip=0.05)
    (found,) = (row["value"] for row in rows if (row["metric"], row["alpha"]) == ("Q", 2))
    assert found == pytest.approx(3.86479807, rel=1e-8)
