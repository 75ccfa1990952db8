"""`fit` is right on anybody's tensors, or refuses in one line."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets, linear_model
from torch import nn
from torch.nn.utils import parametrizations, prune

from perceptron_torch import Readout, SettingError, Student, Teacher, learning_curve, rules
from perceptron_torch.activations import Linear, Sign
from perceptron_torch.metrics import learning_error
from perceptron_torch.trainers import Adaline, EarlyStopping, Gibbs, Online, Pseudoinverse, Ridge
from perceptron_torch.training import StoppingCriterion

ROWS = [[12, 1, 0], [13, 4, 1], [15, 2, 1], [18, 7, 0], [16, 3, 0], [11, 5, 1]]
TRUTH = [3, -2, 5]
TARGETS = np.array(ROWS) @ TRUTH + 1
seeds = st.integers(0, 2**32)


def coefficients(inputs, targets, trainer=None, bias=True):
    """As in y = S·w + b."""
    head = Readout(np.shape(inputs)[1], bias=bias, dtype=torch.float64)
    (trainer or Pseudoinverse()).fit(head, inputs, targets)
    return head.to_linear().weight.detach().numpy()[0]


def rational(values):
    return np.vectorize(Fraction)(values.astype(float))


def solve(A, b):
    """For a positive definite A of fractions, so no pivot is zero and nothing is rounded."""
    rows = np.c_[A, b]
    for k in range(len(A)):
        rows[k] /= rows[k, k]
        others = np.arange(len(A)) != k
        rows[others] -= np.outer(rows[others, k], rows[k])
    return rows[:, -1]


def exact_minimum_norm(left, right, y):
    """X⁺y for X = left·right of full inner rank."""
    left, right, y = map(rational, (left, right, y))
    return (right.T @ solve(right @ right.T, solve(left.T @ left, left.T @ y))).astype(float)


@pytest.mark.parametrize(
    "inputs",
    [
        *(torch.tensor(ROWS).to(dtype) for dtype in (torch.bfloat16, torch.half, torch.uint8)),
        *(np.array(ROWS, dtype) for dtype in (">f4", ">i2", "float16", "uint64", object)),
        np.array(ROWS[::-1])[::-1],
        np.ma.array(ROWS),
        pd.DataFrame(ROWS).astype({0: "Int64", 1: "float32", 2: bool}),
        pd.DataFrame(ROWS).astype({0: "Float64", 1: object, 2: "boolean"}),
    ],
)
def test_the_same_values_give_the_same_fit_in_any_container(inputs):
    np.testing.assert_allclose(coefficients(inputs, pd.Series(TARGETS)), TRUTH, 1e-10)
    assert StoppingCriterion.for_linear(0.1, inputs, TARGETS, bias=True).minimum < 1e-20


def test_digits_read_as_well_in_16_bits():
    pixels, digits = map(torch.tensor, datasets.load_digits(return_X_y=True))
    heads = [Readout(64, 10, bias=True) for _ in range(2)]
    for head, dtype in zip(heads, (torch.bfloat16, torch.float64), strict=True):
        Pseudoinverse().fit(head, pixels.to(dtype), nn.functional.one_hot(digits))
    torch.testing.assert_close(heads[0].weight, heads[1].weight)
    assert (heads[0](pixels.float()).argmax(1) == digits).float().mean() > 0.94


@given(seeds, st.sampled_from(["float32", "float64"]), st.booleans())
def test_the_units_of_a_column_change_only_its_own_weight(seed, dtype, bias):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(30, 6)).astype(dtype), rng.normal(size=30)
    units = (2.0 ** rng.integers(-40, 40, 6)).astype(dtype)
    expected = linear_model.LinearRegression(fit_intercept=bias).fit(X.astype(float), y).coef_
    np.testing.assert_allclose(coefficients(X * units, y, bias=bias) * units, expected, 1e-8)


@given(seeds, st.integers(4, 12), st.integers(1, 4))
def test_dependent_columns_in_any_units_get_the_smallest_norm(seed, count, rank):
    rng = np.random.default_rng(seed)
    left = rng.integers(-3, 4, (count, rank)) + 15 * np.eye(count, rank)
    right = np.c_[np.eye(rank), rng.integers(-2, 3, (rank, 3))] * 2.0 ** rng.integers(
        -12, 12, rank + 3
    )
    y = rng.integers(-9, 10, count)
    expected = exact_minimum_norm(left, right, y)
    found = coefficients(left @ right, y, bias=False)
    np.testing.assert_allclose(found, expected, 1e-6, 1e-9 * abs(expected).max() + 1e-12)


def test_a_sum_rounded_to_float32_counts_as_dependent():
    a, b, y = np.random.default_rng(0).normal(size=(3, 50))
    X = np.c_[a, b, a + b]
    expected = np.linalg.lstsq(X, y, rcond=1e-10)[0]
    np.testing.assert_allclose(coefficients(X.astype("float32"), y, bias=False), expected, 1e-4)


@pytest.mark.parametrize("penalty", [1e-9, 0.3])
def test_an_offset_in_dependent_columns_changes_no_weight(penalty):
    a, b, y = np.random.default_rng(0).integers(0, 50, (3, 12)).astype(float)
    X = np.c_[a, b, a - b]
    centred = rational(X) - rational(X).mean(0)
    gram = centred.T @ centred + rational(3 * penalty * np.eye(3))
    expected = solve(gram, centred.T @ rational(y)).astype(float)
    found = coefficients(X + np.array([4e9, 0, 4e9]), y, Ridge(penalty))
    np.testing.assert_allclose(found, expected, 1e-8)


def test_nearly_dependent_features_still_fit():
    x = np.linspace(0, 1, 100)
    X = np.vander(x, 16)
    assert abs(X @ coefficients(X, np.exp(x), bias=False) - np.exp(x)).max() < 1e-12


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (np.ma.masked_equal(ROWS, 7), "masked"),
        (torch.tensor(ROWS).to_sparse(), "sparse"),
        (scipy.sparse.csr_array(ROWS), "sparse"),
        (pd.DataFrame(ROWS).astype({1: str}), "column 1 of type"),
        (pd.DataFrame(ROWS, dtype="Int64").replace(7, None), "row 3 of the column 1"),
        (np.array(ROWS) * 1j, "real numbers"),
        ([*ROWS[:-1], [1, 2]], "equal length"),
    ],
)
@pytest.mark.parametrize("trainer", [Pseudoinverse(), Adaline(), Gibbs(), Online(rules.Hebb())])
def test_what_would_be_misread_is_refused(trainer, inputs, cause):
    with pytest.raises(SettingError, match=cause):
        trainer.fit(Student(3), inputs, TARGETS)


@pytest.mark.parametrize(
    ("trainer", "scale"),
    [(Pseudoinverse(), 1e-42), (Adaline(max_steps=50), 1e-42), (Online(rules.Adaline()), 1e9)],
)
def test_weights_that_the_student_cannot_hold_are_refused(trainer, scale):
    student = Student.from_weight(torch.ones(3))
    with pytest.raises(SettingError, match=r"cannot hold|infinity|blown up"):
        trainer.fit(student, np.array(ROWS) * scale, TARGETS)
    assert student.weight.tolist() == [1, 1, 1]


@pytest.mark.parametrize("trainer", [Adaline(max_steps=300), EarlyStopping(max_steps=300)])
def test_descent_that_cannot_reach_a_small_column_says_so(trainer):
    X = np.c_[np.full(4, 3e13), [1, -1, 3, -3]]
    with pytest.warns(RuntimeWarning, match="stalled|step limit"):
        assert not trainer.fit(Student(2, dtype=torch.float64), X, 9 + X[:, 1]).converged


class Doubled(Student):
    def field(self, inputs):
        return 2 * super().field(inputs)


@pytest.mark.parametrize(
    "change",
    [
        parametrizations.weight_norm,
        lambda student: prune.l1_unstructured(student, "weight", 1),
        lambda student: Doubled(3),
    ],
)
@pytest.mark.parametrize("trainer", [Ridge(), Gibbs(), Online(rules.Hebb())])
def test_a_module_that_its_weights_do_not_describe_is_refused(trainer, change):
    with pytest.raises(SettingError, match="plain module"):
        trainer.fit(change(Student(3)), ROWS, TARGETS)


@pytest.mark.parametrize("student", [Sign(), Linear()])
def test_hebb_refuses_a_class_called_zero(student):
    with pytest.raises(SettingError, match="2 \\* labels - 1"):
        Online(rules.Hebb()).fit(Student(3, student), ROWS, [0, 1, 1, 0, 0, 1])


def test_activations_that_work_in_place():
    X = torch.tensor(ROWS).double() - 5
    y = (X @ torch.tensor([0.2, 0.1, -0.1]).double()).relu()
    student = Student(3, nn.ReLU(inplace=True), dtype=torch.float64)
    EarlyStopping(1e-6, step_size=1).fit(student, X, y)
    assert learning_error(student, X, y) <= 1e-6
    with pytest.raises(SettingError, match="in place"):
        Adaline().fit(Student(3, torch.tanh_), X, y)


@pytest.mark.parametrize("trainer", [Pseudoinverse(), Online(rules.Adaline())])
def test_autocast_changes_no_curve(trainer):
    def errors():
        curve = learning_curve(Linear(), Linear(), trainer, n=9, runs=3, alphas=2, dtype="float32")
        return curve.values("generalization_error")

    with torch.autocast("cpu", dtype=torch.bfloat16):
        inside = errors()
    np.testing.assert_array_equal(inside, errors())


def test_a_field_that_fits_16_bits_does_not_overflow_on_the_way():
    teacher = Teacher.from_weight(torch.full((4096,), 4.0).half())
    assert teacher(torch.full((4096,), 16.0).half()) == 4096


def test_an_activations_parameter_follows_the_dtype_and_stays_frozen_in_a_teacher():
    shared = nn.PReLU()
    teacher, student = Teacher(3, shared), Student(3, shared)
    with torch.no_grad():
        student.activation.weight.fill_(9)
    assert teacher.activation.weight.item() == 0.25
    assert not teacher(torch.ones(3)).requires_grad
    assert Readout(3, 1, shared, dtype=torch.float64).activation.weight.dtype == torch.float64


def test_sign_keeps_nan():
    assert Sign()(torch.tensor(math.nan)).isnan()
