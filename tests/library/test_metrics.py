import itertools
import math

import numpy as np
import pytest
import scipy.integrate
import scipy.special
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from perceptron_torch import Setting, SettingError, Student, Teacher, metrics
from perceptron_torch.activations import Erf, Linear, PiecewiseLinear, ReLU, Sign, Tanh
from perceptron_torch.examples import Gaussian

KINDS = [Linear, Sign, Tanh, PiecewiseLinear, Erf]


def pair(teacher, student, Q, R):
    """At N = 2, with the teacher along the first axis."""
    weights = math.sqrt(2) * torch.tensor(
        [[1, 0], [R, math.sqrt(max(Q - R * R, 0))]], dtype=torch.float64
    )
    return Teacher.from_weight(weights[0], teacher), Student.from_weight(weights[1], student)


def error(teacher, student, Q, R):
    return metrics.generalization_error(*pair(teacher, student, Q, R)).item()


def test_small_angles_are_exact_in_float32():
    teacher, student = (
        Teacher.from_weight(torch.tensor([1.0, 0])),
        Student.from_weight(torch.tensor([1, 2e-4])),
    )
    assert metrics.classification_error(teacher, student).item() == pytest.approx(
        6.366e-5, rel=1e-4
    )


def test_equal_opposite_and_zero_weights(rng):
    teacher = Teacher(300, Sign(), runs=20, generator=rng)
    for factor, mistakes, overlap in [(1, 0, 1), (-1, 1, -1), (0, 0.5, 0)]:
        student = Student.from_weight(factor * teacher.weight, Sign())
        assert metrics.classification_error(teacher, student).tolist() == [mistakes] * 20
        assert metrics.overlap(teacher, student).tolist() == [overlap] * 20


def test_order_parameters():
    Q, R = metrics.order_parameters(*pair(Linear(), Linear(), 2.0, -0.7))
    assert (Q.item(), R.item()) == pytest.approx((2.0, -0.7))


# Eq. 9 by nested quadrature, cross-checked by Price's theorem.
@pytest.mark.parametrize(
    ("teacher", "student", "Q", "R", "expected"),
    [
        (Tanh(5), Linear(), 0.5, 0.4, 0.357404398906),
        (Linear(), Tanh(2), 1, 0.9, 0.161100838791),
        (Sign(), Sign(), 2, 0.7, 0.67035460968),
        (Tanh(5), Tanh(5), 0, 0, 0.421480879781),
        (Tanh(100), Tanh(100), 0.5, 0.5, 0.490447829797),
        (Tanh(100), PiecewiseLinear(77), 1, 0.9999, 0.00425604484354),
        (PiecewiseLinear(100), Tanh(), 2, -0.7, 1.03425359909),
        (Sign(), PiecewiseLinear(5), 1, 0.9, 0.242789729696),
        (Tanh(2), Sign(), 1, 1, 0.0751909507962),
        (Tanh(5), PiecewiseLinear(2), 400, 0.8, 0.889768713943),
    ],
)
def test_generalization_error_at_known_points(teacher, student, Q, R, expected):
    assert error(teacher, student, Q, R) == pytest.approx(expected, abs=1e-8)
    fast = Setting(teacher, student, None).metrics(Q, R)["generalization_error"]
    assert fast == pytest.approx(expected, abs=1e-8)


def blurred(activation, mean, spread):
    """⟨g(mean + spread·z)⟩ in closed form; tanh has none."""
    mean, spread = activation.gain * mean, max(activation.gain * spread, 1e-100)

    def ramp(shift):
        z = (mean + shift) / spread
        return spread * (z * scipy.special.ndtr(z) + math.exp(-z * z / 2) / math.sqrt(2 * math.pi))

    return {
        Linear: mean,
        Sign: math.erf(mean / spread / math.sqrt(2)),
        Erf: math.erf(mean / math.sqrt(1 + 2 * spread**2)),
        PiecewiseLinear: ramp(1) - ramp(-1) - 1,
    }[type(activation)]


def gaussian_mean(function, *scales):
    """Of an even function, by QUADPACK."""
    points = sorted({min(k * scale, 9.9) for scale in scales for k in (1, 4, 16)} - {0})
    value, _ = scipy.integrate.quad(
        lambda x: function(x) * math.exp(-x * x / 2),
        0,
        10,
        points=points,
        epsabs=1e-10,
        epsrel=1e-12,
        limit=200,
    )
    return value * math.sqrt(2 / math.pi)


def on_floats(activation):
    gain = activation.gain
    return (
        (lambda x: math.tanh(gain * x))
        if type(activation) is Tanh
        else lambda x: blurred(activation, x, 0)
    )


@pytest.mark.parametrize(
    "kinds", sorted(set(itertools.product(KINDS, KINDS)) - {(Tanh, Tanh)}, key=str)
)
def test_generalization_error_of_every_pair_against_another_method(kinds):
    for gains, overlap in itertools.product(
        [(0.01, 100), (100, 0.01), (100, 100), (1, 3)], [0.3, 0.9999, 1]
    ):
        teacher, student = (kind(gain) for kind, gain in zip(kinds, gains, strict=True))
        # At Q = 1 the error is symmetric in the two, so tanh can always be the outer one.
        outer, inner = (student, teacher) if kinds[1] is Tanh else (teacher, student)
        g, h, sine = on_floats(outer), on_floats(inner), math.sqrt(1 - overlap**2)

        def integrand(x, g=g, h=h, inner=inner, overlap=overlap, sine=sine):
            return (g(x) ** 2 + h(x) ** 2) / 2 - g(x) * blurred(inner, overlap * x, sine)

        expected = gaussian_mean(integrand, 1 / gains[0], 1 / gains[1], sine)
        assert error(teacher, student, 1, overlap) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("overlap", [-0.5, 0.9, 1 - 1e-8])
def test_kinks_that_nobody_declared(overlap):
    angle = math.acos(overlap)
    arc_cosine_kernel = (math.sin(angle) + (math.pi - angle) * overlap) / (2 * math.pi)
    assert error(nn.ReLU(inplace=True), torch.relu, 1, overlap) == pytest.approx(
        0.5 - arc_cosine_kernel, abs=1e-9
    )

    def step(field):
        return (field > 0.7).to(field.dtype)

    disagreement = 4 * scipy.special.owens_t(0.7, math.tan(angle / 2))
    assert error(step, step, 1, overlap) == pytest.approx(disagreement / 2, abs=1e-8)


def test_a_teacher_off_the_sphere():
    teacher, student = (
        Teacher.from_weight(torch.tensor([3.0, 1])),
        Student.from_weight(torch.tensor([1.0, 2])),
    )
    assert metrics.generalization_error(teacher, student).item() == pytest.approx((4 + 1) / 2 / 2)


def test_estimate_on_fresh_inputs_meets_the_integral(rng):
    teacher, student = (
        Teacher(9, Tanh(3), flip=0.3, generator=rng),
        Student(9, nn.GELU(), generator=rng),
    )
    inputs = Gaussian().sample(40, 1000, 9, generator=rng)
    estimates = np.array(
        [metrics.estimated_error(teacher, student, part).item() for part in inputs]
    )
    gap = estimates.mean() - metrics.generalization_error(teacher, student).item()
    assert abs(gap) < 4 * estimates.std(ddof=1) / math.sqrt(40)


def test_learning_error_is_per_example_and_never_broadcasts():
    student = Student.from_weight(torch.zeros(2))
    assert metrics.learning_error(student, torch.ones(2, 2), torch.tensor([1.0, 3])).item() == 2.5
    with pytest.raises(SettingError, match=r"shape \[2, 1\]"):
        metrics.learning_error(student, torch.ones(2, 2), torch.ones(2, 1))


@given(
    st.sampled_from(KINDS),
    st.sampled_from(KINDS),
    st.floats(0.01, 100),
    st.floats(0, 1e3),
    st.floats(-1, 1),
)
def test_the_error_is_never_negative(teacher, student, gain, norm, overlap):
    assert 0 <= error(teacher(gain), student(gain), norm**2, norm * overlap) < math.inf


@pytest.mark.parametrize("kind", [Sign, Linear, PiecewiseLinear, ReLU, Tanh, Erf])
def test_a_built_in_student_needs_no_general_inner_integral(kind, monkeypatch):
    teacher, student = Teacher(20, Tanh()), Student(20, kind())
    plain = Student.from_weight(student.weight, lambda h: kind()(h))
    expected = metrics.generalization_error(teacher, plain)
    monkeypatch.delattr("perceptron_torch._base.quadrature.PiecewiseSmooth.smoothed")
    torch.testing.assert_close(metrics.generalization_error(teacher, student), expected)
