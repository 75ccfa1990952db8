"""Ridge and the pseudoinverse from a DataLoader."""

import copy
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from perceptron_torch import Readout, SettingError, Student
from perceptron_torch.activations import Tanh
from perceptron_torch.solvers.least_squares import streaming_qr
from perceptron_torch.trainers import Pseudoinverse, Ridge
from tests.helpers import problem
from tests.library.trainers.test_any_tensors import exact_minimum_norm, seeds


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    """So that a few rows already take many updates of the triangle."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming_qr, "_ROWS_AT_ONCE", 5)
        yield


def batches(inputs, targets, size=3):
    """A generator, which can be read only once."""
    return ((inputs[i : i + size], targets[i : i + size]) for i in range(0, len(inputs), size))


def both_ways(trainer, inputs, targets, bias):
    heads = [Readout(inputs.shape[1], bias=bias, dtype=torch.float64) for _ in range(2)]
    trainer.fit(heads[0], batches(inputs, targets))
    trainer.fit(heads[1], inputs, targets)
    return [head.to_linear().weight.detach().numpy()[0] for head in heads]


@pytest.mark.parametrize("trainer", [Pseudoinverse(), Ridge(0.3)])
@pytest.mark.parametrize("count", [1, 4, 7, 40])
@pytest.mark.parametrize("bias", [False, True])
def test_a_loader_gives_the_fit_of_its_tensors(trainer, count, bias, rng):
    inputs, targets = torch.randn(count, 6, generator=rng) + 2, torch.rand(count, 3, generator=rng)
    streamed, whole = (Readout(6, 3, Tanh(), bias=bias, dtype=torch.float64) for _ in range(2))
    trainer.fit(streamed, DataLoader(TensorDataset(inputs, targets), 3, True, generator=rng))
    trainer.fit(whole, inputs, targets)
    assert_close(streamed.state_dict(), whole.state_dict(), atol=1e-11, rtol=1e-11)


def test_a_student_with_runs(rng):
    student, inputs, targets = problem(rng, Tanh(2), Tanh(), 5, 20, runs=3)
    whole = copy.deepcopy(student)
    Ridge().fit(student, zip(inputs.split(6, 1), targets.split(6, 1), strict=True))
    Ridge().fit(whole, inputs, targets)
    assert_close(student.weight, whole.weight, atol=1e-12, rtol=0)


@given(seeds, st.integers(4, 12), st.integers(1, 4))
def test_dependent_columns_in_any_units_get_the_smallest_norm(seed, count, rank):
    rng = np.random.default_rng(seed)
    left = rng.integers(-3, 4, (count, rank)) + 15 * np.eye(count, rank)
    units = 2.0 ** rng.integers(-12, 12, rank + 3)
    right = np.c_[np.eye(rank), rng.integers(-2, 3, (rank, 3))] * units
    y = rng.integers(-9, 10, count)
    expected = exact_minimum_norm(left, right, y)
    found, _ = both_ways(Pseudoinverse(), left @ right, y, bias=False)
    np.testing.assert_allclose(found, expected, 1e-6, 1e-9 * abs(expected).max() + 1e-12)


@pytest.mark.parametrize("trainer", [Pseudoinverse(), Ridge(1e-9)])
@pytest.mark.parametrize(
    "columns",
    [
        lambda a, b: np.c_[a + 4e9, b, a - b + 4e9, 0 * a + 0.1],
        lambda a, b: np.c_[1e150 * a, 1e-3 * b],
        lambda a, b: (np.c_[a, b, a + b] / 7 + 100).astype("float32"),
        lambda a, b: np.c_[np.eye(3)[a.astype(int) % 3], b][np.argsort(a % 3)],
    ],
)
def test_offsets_units_and_rounding_are_judged_as_in_tensors(trainer, columns):
    a, b, y = np.random.default_rng(0).integers(0, 50, (3, 60)).astype(float)
    np.testing.assert_allclose(*both_ways(trainer, columns(a, b), y, bias=True), 1e-8)


def test_nearly_dependent_features_which_a_gram_matrix_would_lose():
    x = np.linspace(0, 1, 100)
    X = np.vander(x, 16)
    found, _ = both_ways(Pseudoinverse(), X, np.exp(x), bias=False)
    assert abs(X @ found - np.exp(x)).max() < 1e-12


def test_no_batch_is_kept_and_no_decomposition_grows(monkeypatch, rng):
    qr, heights, given = torch.linalg.qr, [], []

    def measured(matrix, **options):
        heights.append(matrix.shape[-2])
        return qr(matrix, **options)

    def loader():
        for _ in range(50):
            rows = np.random.default_rng(len(given)).normal(size=(5, 4))
            given.append(weakref.ref(rows))
            assert sum(batch() is not None for batch in given) <= 2
            yield torch.from_numpy(rows)[:, :3], torch.from_numpy(rows)[:, 3]

    monkeypatch.setattr(torch.linalg, "qr", measured)
    Ridge().fit(Student(3), loader())
    assert max(heights) == 5 + 5  # the triangle, and one block


def test_weights_that_cancel_beyond_the_students_dtype_are_refused(rng):
    a, b = torch.randn(2, 30, generator=rng).double()
    with pytest.raises(SettingError, match="cannot hold"):
        Pseudoinverse().fit(Student(2), batches(torch.stack([a, 3 * a + 1e-9 * b], 1), b))


GOOD = torch.eye(2), torch.ones(2)


@pytest.mark.parametrize(
    ("loader", "cause"),
    [
        ([], "no batch"),
        (torch.eye(2), "targets are missing"),
        (TensorDataset(*GOOD), "DataLoader"),
        (DataLoader(torch.eye(2), 2), "pairs"),
        ([(*GOOD, GOOD[1])], "tuple of 3"),
        ([GOOD, (torch.eye(2) / 0, GOOD[1])], "in batch 2, inputs hold NaN"),
        ([GOOD, (GOOD[0], torch.ones(3))], "in batch 2, targets have shape"),
    ],
)
def test_bad_batches_are_named_and_change_nothing(loader, cause):
    student = Student.from_weight(torch.full((2,), 7.0))
    with pytest.raises(SettingError, match=cause):
        Ridge().fit(student, loader)
    assert student.weight.tolist() == [7, 7]
