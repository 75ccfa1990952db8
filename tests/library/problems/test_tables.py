"""A table's simulation: against scikit-learn, and against each trainer's own fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import datasets, linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from perceptron_torch import Readout, SettingError, Student, trainers
from perceptron_torch._base.streams import Purpose
from perceptron_torch.solvers.least_squares import scaling, subsets
from perceptron_torch.trainers import Pseudoinverse, Ridge
from tests.library.problems.tables import X, Y, assert_same, quick


def splits(rows, size, runs):
    for run in range(runs):
        order = np.random.default_rng([Purpose.INPUTS, run, 0]).permutation(rows)
        yield order[:size], order[size:]


@pytest.mark.parametrize("name", ["diabetes", "breast_cancer", "wine", "digits"])
@pytest.mark.parametrize(("bias", "standardize"), [(True, True), (True, False), (False, True)])
def test_the_simulation_equals_scikit_learn_on_the_same_splits(name, bias, standardize):
    raw, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    sizes = [8, 40, 150]
    curve = quick(raw, labels, sizes=sizes, bias=bias, standardize=standardize)
    S, y = raw, labels
    if name != "diabetes":
        y = 2.0 * labels - 1 if labels.max() == 1 else np.eye(labels.max() + 1)[labels]
    for load, size in enumerate(sizes):
        for run, (learnt, others) in enumerate(splits(len(S), size, 2)):
            model = linear_model.Ridge(0.1 * S.shape[1], fit_intercept=bias, solver="svd")
            model = make_pipeline(StandardScaler(), model) if standardize else model
            fields = model.fit(S[learnt], y[learnt]).predict(S)
            errors = np.square(fields - y).reshape(len(S), -1).sum(1) / 2
            expected = {"test_error": errors[others], "learning_error": errors[learnt]}
            if name != "diabetes":
                classes = fields > 0 if fields.ndim == 1 else fields.argmax(1)
                expected["test_misclassified"] = (classes != labels)[others]
            found = {metric: curve.values(metric)[run, load] for metric in curve.metrics}
            assert found == pytest.approx({m: v.mean() for m, v in expected.items()}, rel=1e-8)


def awkward(kind):
    rng = np.random.default_rng(1)
    S = rng.standard_normal((90, 12))
    y = S[:, :2] + rng.standard_normal((90, 2))
    if kind == "dependent":  # a twin, a constant, one-hot columns, and one that few rows use
        S[:, 0], S[:, 2], S[:, 3:6], S[3:, 6] = S[:, 1], 0.3, np.eye(3)[np.arange(90) % 3], 0
    if kind == "units":
        S = S * np.logspace(-2, 3, 12) + 1000
    if kind == "gaps":
        S[rng.random(S.shape) < 0.2], S[5:, 3] = np.nan, np.nan
    if kind == "repeated":
        S = S[np.arange(90) % 7]
    return S, y


@pytest.mark.parametrize("kind", ["plain", "dependent", "units", "repeated", "gaps"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("trainer", [Ridge(), Pseudoinverse(), Ridge(solver="pinv")], ids=repr)
def test_the_shortcut_equals_the_trainers_own_fit(kind, standardize, bias, trainer, monkeypatch):
    monkeypatch.setattr(scaling, "ROWS_AT_ONCE", 16)
    monkeypatch.setattr(subsets, "ROWS_AT_ONCE", 16)
    monkeypatch.setattr(subsets, "_PANEL", 5)
    calls = []

    class Plain(type(trainer)):
        def fit(self, student, inputs, targets):
            calls.append(student)
            return trainer.fit(student, inputs, targets)

    options = {"sizes": [2, 7, 12, 13, 14, 70], "bias": bias, "standardize": standardize}
    assert_same(
        quick(*awkward(kind), trainer, **options), quick(*awkward(kind), Plain(), **options), 1e-6
    )
    assert [type(student) for student in calls] == [Readout] * 12


def test_a_run_depends_on_neither_the_other_runs_nor_the_sizes():
    many = quick(sizes=[20, 80], runs=9, memory_gb=0.001).values("test_error")
    np.testing.assert_allclose(quick(sizes=80).values("test_error")[:, 0], many[:2, 1])
    assert len(set(many[:, 0]) | set(quick(seed=1).values("test_error")[:, 0])) == 11


@pytest.mark.parametrize("bias", [True, False])
def test_a_trainer_of_students_learns_each_label_column_and_the_bias(bias):
    class Exact:
        def fit(self, student: Student, inputs, targets):
            assert isinstance(student, Student)
            return Pseudoinverse().fit(student, inputs, targets)

    wine = datasets.load_wine(return_X_y=True)
    assert_same(*(quick(*wine, t, sizes=40, bias=bias) for t in (Exact(), Pseudoinverse())))


@pytest.mark.parametrize(
    "trainer",
    [
        trainers.Adaline(tolerance=0.01),
        trainers.EarlyStopping(0.1, step_size=0.5),
        trainers.Gibbs(sweeps=2),
        trainers.Iterated(sweeps=2),
        trainers.MessagePassing(),
        trainers.Online(),
    ],
    ids=lambda trainer: type(trainer).__name__,
)
@pytest.mark.filterwarnings("ignore:.*step limit")
def test_the_other_trainers_learn_two_classes_and_have_no_theory(trainer):
    curve = quick(*datasets.load_breast_cancer(return_X_y=True), trainer, sizes=60)
    assert curve.values("test_misclassified").mean() < 0.2  # guessing the larger class gives 0.37
    assert {row["verdict"] for row in curve.rows()} == {"no theory"}


def test_a_penalty_that_fit_chooses_goes_through_fit_and_has_no_theory(monkeypatch):
    trainer, fixed = Ridge(), Ridge(3.0).fit
    trainer.penalty = "leave_one_out"
    monkeypatch.setattr(Ridge, "fit", lambda self, *arguments: fixed(*arguments))
    curve = quick(trainer=trainer)
    assert_same(curve, quick(trainer=Ridge(3.0)))
    assert "chooses its own penalty" in curve.notes[-1]


def test_a_fit_that_stops_short_is_counted_and_one_that_reshapes_is_refused():
    class Short:
        def fit(self, student, inputs, targets):
            return trainers.Fit(torch.tensor(False), torch.tensor(7))

    class Flat:
        def fit(self, student, inputs, targets):
            student.weight.data = inputs.mean(0)

    curve = quick(trainer=Short())
    assert (curve.values("stopping_step") == 7).all()
    assert "2 at 20 examples" in curve.notes[-1]
    with pytest.raises(SettingError, match="keep their shape"):
        quick(trainer=Flat())


def test_a_saved_student_takes_the_features_in_their_own_units():
    raw, labels = datasets.load_wine(return_X_y=True)
    before = raw.copy()
    curve = pickle.loads(pickle.dumps(quick(raw, labels, sizes=[20, 50], save_weights=True)))
    np.testing.assert_array_equal(raw, before)
    _, (_, others) = splits(len(raw), 50, 2)
    fields = curve.student(curve.alphas[1], run=1)(torch.tensor(raw[others])).detach().numpy()
    error = np.square(fields - np.eye(3)[labels[others]]).sum(1).mean() / 2
    assert error == pytest.approx(curve.values("test_error")[1, 1])
    with pytest.raises(SettingError, match="no teacher"):
        curve.teacher()


def test_the_default_sizes_double_and_leave_rows_for_the_test():
    rows = quick(sizes=None).rows()
    assert sorted({row["examples"] for row in rows}) == [20, 40, 80, 160, 353]
    assert {row["statistic"] for row in rows} == {"mean"}
    assert quick(sizes="20..80/4/log").info.counts == [20, 32, 50, 80]
    assert quick(X[:4], Y[:4], sizes=None).info.counts == [3]


@pytest.mark.slow
def test_sizes_that_miss_whole_categories_get_no_verdict():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 2))).assign(month=list("abcdefghijkl") * 50)
    curve = quick(table, table[0] + rng.normal(size=600), Pseudoinverse(), sizes=[20, 99], runs=200)
    assert [r["verdict"] for r in curve.rows() if r["metric"] == "test_error"] == [
        "inconclusive",
        "agrees",
    ]
    assert any("miss a whole category" in note for note in curve.notes)


def test_a_tables_curve_records_the_penalty_that_each_run_chose():
    assert len(np.unique(quick(trainer=Ridge("leave_one_out")).values("penalty"))) == 2


def test_early_stopping_learns_alike_in_any_unit_of_the_labels():
    usual, small = (quick(labels=Y * unit, trainer=trainers.EarlyStopping()) for unit in (1, 1e-4))
    np.testing.assert_allclose(small.values("test_error"), 1e-8 * usual.values("test_error"))
    assert (usual.values("stopping_step") > 0).all()
    with pytest.warns(RuntimeWarning, match="stopped at step 0"):
        quick(trainer=trainers.EarlyStopping(1))
