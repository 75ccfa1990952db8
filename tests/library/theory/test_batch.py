"""Bös, Kinzel & Opper. Expected values are the corrected equations, evaluated independently."""

import math

import numpy as np
import pytest

from perceptron_torch._base.quadrature import PiecewiseSmooth
from perceptron_torch.activations import Linear, PiecewiseLinear, ReLU, Sign, Tanh
from perceptron_torch.theory import descent, pseudoinverse, realizable, restricted
from perceptron_torch.theory.generalization import generalization_error, linear_student_error
from perceptron_torch.theory.labels import Labels
from perceptron_torch.trainers import EarlyStopping, Gibbs, Pseudoinverse, Restricted, Ridge
from tests.helpers import theory

METRICS = "Q", "R", "generalization_error", "learning_error"
TANH5, PL2 = Tanh(5), PiecewiseLinear(2)


@pytest.mark.parametrize(
    ("activation", "power", "slope"),
    [
        (Sign(), 1, math.sqrt(2 / math.pi)),
        (TANH5, 0.842961759563, 0.785191202187),
        (Tanh(100), 0.992021482481, 0.797851751949),
        (PiecewiseLinear(100), 0.994680822786, 0.797871262926),
        (lambda x: x.relu(), 0.5, 0.5),
        (lambda x: x.sin(), (1 - math.exp(-2)) / 2, math.exp(-0.5)),
    ],
)
def test_moments(activation, power, slope):
    profile = PiecewiseSmooth.of(activation)
    assert (profile.power, profile.slope) == pytest.approx((power, slope), abs=1e-10)


@pytest.mark.parametrize(
    ("setting", "alpha", "expected"),
    [
        ((Linear(2), Linear(), Pseudoinverse()), 0.5, (2, 1, 1, 0)),
        ((Linear(2), Linear(), Pseudoinverse()), 1, (4, 2, 0, 0)),
        ((TANH5, Linear(), Pseudoinverse()), 0.9, (2.59280152, 0.706672082, 1.16300894, 0)),
        (
            (TANH5, Linear(3), Pseudoinverse()),
            2,
            (0.0936624177, 0.261730401, 0.226436536, 0.0566091339),
        ),
        ((TANH5, Tanh(2), Pseudoinverse()), 0.5, (3.125, 1.25, 0.340820737, 0)),
        ((Sign(), Sign(), Pseudoinverse()), 2, (1, 0.797884561, 0.411904834, 0.0228226304)),
        (
            (Tanh(2), PiecewiseLinear(), Pseudoinverse()),
            2,
            (0.635261234, 0.729477531, 0.0757547603, 0.0190402713),
        ),
        ((PL2, PL2, Restricted()), 1.5, (0.0980911136, 0.0980911136, 0.395632407, 0)),
        ((PL2, PL2, Restricted()), 4, (1, 1, 0, 0)),
        ((Tanh(2), PL2, Restricted()), 1, (0.0657908612, 0.0836492733, 0.321280626, 0)),
        (
            (Tanh(2), PL2, Restricted()),
            4,
            (0.604373593, 0.776800501, 0.00242389086, 0.000842774651),
        ),
        (
            (TANH5, Linear(), Ridge(0.1)),
            0.5,
            (0.356307077, 0.334361316, 0.337096855, 0.00741688158),
        ),
        ((TANH5, Linear(), Ridge(1)), 2, (0.280362102, 0.459954357, 0.200509816, 0.100254908)),
        (
            (TANH5, Linear(), EarlyStopping(0.01, step_size=1)),
            1,
            (1.11240039, 0.690878051, 0.435209709, 0.00994891596),
        ),
        (
            (TANH5, Linear(), EarlyStopping(1e-4, step_size=1e-4)),
            1,
            (68.105802, 0.78421042, 33.8586268, 1e-4),
        ),
        (
            (TANH5, Linear(), EarlyStopping(0.1, step_size=1e-7)),
            2,
            (0.139341408, 0.306314945, 0.250635784, 0.156609134),
        ),
        ((TANH5, Linear(), Gibbs(5, 1)), 0.5, (1, 0.306052891, 0.681170842, 0.0938716631)),
        ((TANH5, Linear(), Gibbs(50, 1.5)), 2, (1.5, 0.933586952, 0.438436619, 0.0756277244)),
        ((Linear(2), Linear(2), Gibbs(math.inf, 1)), 0.25, (1, 0.25, 4 * 0.75, 0)),
    ],
)
def test_known_points(setting, alpha, expected):
    values = theory(*setting, alpha)
    assert [values[metric] for metric in METRICS] == pytest.approx(expected, rel=1e-6, abs=1e-10)


def test_output_noise():
    values = theory(Tanh(2), Linear(), Pseudoinverse(), 2, output_noise=0.5)
    assert [values[m] for m in METRICS] == pytest.approx(
        (0.885261234, 0.729477531, 0.228123765, 0.0882809413)
    )
    assert (
        theory(Linear(), Linear(), Pseudoinverse(), 1, output_noise=0.1)["generalization_error"]
        == math.inf
    )


@pytest.mark.parametrize(("student", "expected"), [(ReLU(), math.inf), (Tanh(), (1 + 1) / 2)])
def test_at_the_pole_only_a_bounded_student_has_a_finite_error(student, expected):
    """Infinite weights give an output that is unrelated to the label ±1."""
    error = generalization_error(
        PiecewiseSmooth.of(Sign()), PiecewiseSmooth.of(student), 0.5, math.inf
    )
    assert error == pytest.approx(expected)


@pytest.mark.parametrize(
    ("count", "expected"), [(50, 0.382878418), (90, 1.27622721), (110, 1.37119902), (101, math.inf)]
)
def test_the_inverse_wishart_mean_at_n_100(count, expected):
    teacher = PiecewiseSmooth.of(TANH5)
    R, D = pseudoinverse.order_parameters(Labels(teacher).moments, np.array(count / 100), 100)
    assert linear_student_error(teacher, 1, R, D) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("epsilon", "expected"), [(1e-4, 32.1031186), (0.01, 0.425513271), (0.1, 0.268796985)]
)
def test_the_papers_figure_5_at_the_peak(epsilon, expected):
    values = theory(TANH5, Linear(), EarlyStopping(epsilon), 1, "finite temperature")
    assert values["generalization_error"] == pytest.approx(expected)


def test_the_stopping_step():
    path = descent.Descent(
        Labels(PiecewiseSmooth.of(TANH5)).moments, 0.5, 0.3 * (1 + 0.5**0.5) ** 2
    )
    assert path.stopping_step(0.01) == 12


@pytest.mark.parametrize("flip", [0, 0.1])
@pytest.mark.parametrize(
    ("trainer", "others"),
    [(Ridge, [0.1, 0.3, 0.4, 0.6, 1]), (EarlyStopping, [0.01, 0.03, 0.05, 0.1])],
)
def test_optimal_settings_beat_all_others(trainer, others, flip):
    best, *rest = (
        theory(TANH5, Linear(), trainer(v), 1, flip=flip)["generalization_error"]
        for v in ["optimal", *others]
    )
    assert best <= min(rest)


@pytest.mark.parametrize(
    ("gain", "printed"),
    [
        (0.5, ["0.43", "2.33", "0.82"]),
        (1, ["0.80", "1.25", "0.85"]),
        (2, ["1.55", "0.64", "0.86"]),
        (5, ["3.85", "0.26", "0.86"]),
        (10, ["7.70", "0.13", "0.86"]),
        (100, ["76.9", "0.013", "0.86"]),
    ],
)
def test_table_1_to_its_printed_digits(gain, printed):
    ours = restricted.optimum(PiecewiseSmooth.of(Tanh(gain)))
    assert [f"{v:.{len(p.split('.')[1])}f}" for v, p in zip(ours, printed, strict=True)] == printed


def test_the_error_first_rises_above_the_critical_gain():
    assert realizable.critical_gain(lambda g: PiecewiseSmooth.of(Tanh(g))) == pytest.approx(
        1.3371088959
    )
    for gain in (1, 2):
        teacher, step = PiecewiseSmooth.of(Tanh(gain)), 1e-5
        rise = (
            theory(Tanh(gain), Tanh(), Pseudoinverse(), step)["generalization_error"]
            - teacher.power / 2
        )
        assert rise / step == pytest.approx(realizable.initial_slope(teacher, gain), rel=1e-3)
