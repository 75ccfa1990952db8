"""The two formulas for a table: reference values, simulations, and where there is no verdict."""

import numpy as np
import pytest
import threadpoolctl
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel

from perceptron_torch import data_curve
from perceptron_torch.methods.least_squares import overlay_table as overlay
from perceptron_torch.problems.table.dataset import dataset_of
from perceptron_torch.problems.table.problem import Table
from perceptron_torch.theory import table_rows, table_spectral
from perceptron_torch.trainers import Pseudoinverse, Ridge

# From an independent implementation: (data, standardize, bias, P, λ) and μ, E_test, E_L, u and ℓ.
SPECTRAL = [
    (
        ("diabetes", True, True, 40, 0),
        [0.0, 2022.53906, 1063.097093, 0.1623701832, -0.001920783525],
    ),
    (
        ("diabetes", True, True, 40, 0.1),
        [14.22735048, 1895.354558, 1094.150001, 0.07395104057, -0.0009188359209],
    ),
    (
        ("diabetes", True, False, 60, 0.1),
        [8.478928971, 15447.1464, 11194.21568, 0.05530851582, 0.0008336170961],
    ),
    (
        ("breast_cancer", True, True, 80, 0.1),
        [27.05975487, 0.1452560137, 0.08437853459, 0.7953198411, 0.01007308457],
    ),
    (
        ("wine", True, True, 40, 0.1),
        [7.858298553, 0.07682391608, 0.0359284904, 0.1528438653, 0.01656685478],
    ),
    (
        ("digits", False, True, 40, 0),
        [2747.001602, 0.9071392849, 0.0, 0.5726865512, 0.002398342466],
    ),
    (
        ("digits", False, True, 160, 2),
        [1910.537733, 0.2087262669, 0.112661875, 0.04063913495, 0.002602960718],
    ),
]
# Likewise: E_test, E_L and, for two classes, the share misclassified.
BY_ROWS = [
    (("diabetes", True, True, 40, 0), [2082.142033, 1074.789525]),
    (("diabetes", True, True, 40, 0.1), [1903.483989, 1105.199133]),
    (("breast_cancer", True, True, 80, 0.1), [0.1542111859, 0.08483232041, 0.05549224297]),
    (("breast_cancer", False, True, 80, 100), [0.1905615961, 0.1515717143, 0.0859562709]),
    (("digits", False, True, 160, 2), [0.2110630076, 0.1113344178]),
]


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """The tests themselves run side by side."""
    with threadpoolctl.threadpool_limits(1):
        yield


def load(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def prepared(name, standardize, bias, count, penalty):
    table = Table(dataset_of(*load(name), "auto", None, True), bias, standardize)
    return (
        table,
        table_spectral.TableSpectrum(table.as_a_run_would_see_it(), table.targets, bias),
        table.n * penalty,
    )


def rows_of(curve, metric="test_error"):
    return [row for row in curve.rows() if row["metric"] == metric]


def gaussian(rows=400, columns=10):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, X[:, 0] + rng.standard_normal(rows)


@pytest.mark.parametrize(("case", "expected"), SPECTRAL)
def test_reference_values_of_the_spectral_formula(case, expected):
    _, spectrum, penalty = prepared(*case)
    point = table_spectral.predict(spectrum, case[3], penalty)
    (unevenness,), (excess,), _ = table_spectral.diagnose(spectrum, [point])
    found = [point.mu, point.test_error, point.learning_error, unevenness, excess]
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize(("case", "expected"), BY_ROWS)
def test_reference_values_of_the_row_formula(case, expected):
    table, spectrum, penalty = prepared(*case)
    signs = table.targets[:, 0] if table.classes == 2 else None
    found = table_rows.predict(spectrum, case[3], penalty, signs)
    np.testing.assert_allclose(found[: len(expected)], expected, rtol=0.002)


@pytest.mark.parametrize(
    "name",
    ["diabetes", "iris", "wine", "breast_cancer", pytest.param("digits", marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("standardize", [True, False])
def test_the_row_formula_is_within_three_standard_errors_and_5_per_cent(name, standardize):
    curve = data_curve(*load(name), Ridge(0.1), standardize=standardize)
    rows = [row for row in rows_of(curve) if row["examples"] >= 40]
    assert len(rows) >= 3
    if name == "digits" and standardize:  # a run seldom sees the ink of a pixel at the edge
        assert not curve.theory.valid.any()
        return
    for row in rows:
        assert abs(row["mean"] - row["theory"]) <= 3 * row["sem"] + 0.05 * row["theory"]
    assert "differs" not in {row["verdict"] for row in curve.rows()}


def test_two_classes_get_their_share_misclassified_and_more_say_why_not():
    X, y = load("wine")
    (row,) = rows_of(data_curve(X, y == 1, Ridge(), sizes=20, runs=2000), "test_misclassified")
    assert abs(row["mean"] - row["theory"]) <= 3 * row["sem"] + 0.004
    curve = data_curve(X, y, Ridge(), sizes=40, runs=2)
    assert rows_of(curve, "test_misclassified")[0]["verdict"] == "no theory"
    assert "for two classes" in curve.notes[-1]


@pytest.mark.parametrize("trainer", [Ridge(), Pseudoinverse()], ids=repr)
@pytest.mark.parametrize(("shape", "size"), [((400, 10), 160), ((120, 300), 40)])
@pytest.mark.parametrize("bias", [True, False])
def test_on_gaussian_rows_both_formulas_agree(trainer, shape, size, bias):
    curve = data_curve(
        *gaussian(*shape), trainer, sizes=size, bias=bias, standardize=bias, runs=200
    )
    (row,) = rows_of(curve)
    assert row["verdict"] == "agrees"
    assert 0.05 * row["theory"] < row["margin"]
    drawn = curve.theory.at(curve.alphas, "test_error", overlay.GAUSSIAN)
    assert drawn == pytest.approx(row["theory"], rel=0.02)


def test_a_wrong_theory_differs(monkeypatch):
    predict = table_rows.predict
    monkeypatch.setattr(table_rows, "predict", lambda *given: 1.15 * np.array(predict(*given)))
    assert rows_of(data_curve(*gaussian(), Ridge(), sizes=160))[0]["verdict"] == "differs"


def test_an_outlier_is_named_and_its_rows_keep_their_theory_without_a_verdict():
    X, y = gaussian()
    X[123] *= 30
    assert "rare values, which takes 723 examples" in data_curve(X, y, Ridge(), sizes=160).notes[-1]
    X[:, 0] += 20 * np.random.default_rng(1).standard_normal(400)  # the main axis, without it
    curve = data_curve(X, y, Ridge(), sizes=[10, 160], standardize=False)
    assert [(r["verdict"], r["theory"] > 0) for r in rows_of(curve)] == [("inconclusive", True)] * 2
    assert curve.notes[-2] == "No verdict at 10 examples: the theory needs 20 examples."
    assert curve.notes[-1].startswith("No verdict at 160 examples")
    assert "rows 123, " in curve.notes[-1]


def test_moderately_uneven_rows_are_judged_only_by_the_row_formula_with_a_penalty(monkeypatch):
    def is_judged(trainer):  # here u lies between 0.1 and 1
        return data_curve(*load("wine"), trainer, sizes=40, runs=2).theory.valid[0]

    assert [is_judged(t) for t in (Ridge(), Ridge(1e-9), Pseudoinverse())] == [True, False, False]
    monkeypatch.setattr(overlay, "_MOST_ROW_WORK", 0)
    assert not is_judged(Ridge())


def test_on_a_large_table_the_gaussian_prediction_stands_in(monkeypatch):
    monkeypatch.setattr(overlay, "_MOST_ROW_WORK", 0)
    curve = data_curve(*load("diabetes"), Ridge(), sizes=[40, 160], runs=200)
    assert [row["verdict"] for row in rows_of(curve)] == ["agrees"] * 2
    assert rows_of(curve)[0]["theory"] == pytest.approx(1895.354558)
    assert curve.notes[-1].startswith("The theory is the Gaussian prediction")


def test_the_pole_and_an_exact_fit():
    X, y = gaussian(60, 19)
    (row,) = rows_of(data_curve(X, y, Pseudoinverse(), sizes=20, runs=2))
    assert (row["theory"], row["verdict"]) == (np.inf, "inconclusive")
    X, _ = gaussian()
    assert rows_of(data_curve(X, X.sum(1), Pseudoinverse(), sizes=100))[0]["verdict"] == "agrees"


def far_cluster():
    """A logger's code for no reading, in 4% of the rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    y = X.sum(1) + 0.3 * rng.normal(size=1000)
    X[:40], y[:40] = 0.01 * X[:40] - 200, -200
    return X, y


@pytest.mark.parametrize("standardize", [True, False])
def test_a_far_cluster_that_runs_miss_gets_no_verdict(standardize):
    curve = data_curve(*far_cluster(), Ridge(), sizes=[20, 60], runs=200, standardize=standardize)
    assert {row["verdict"] for row in curve.rows()} == {"inconclusive"}
    assert "at 20 examples: a column's spread comes from rare values" in curve.notes[-2]
    assert "at 60 examples: the runs' test errors scatter" in curve.notes[-1]


def test_the_margin_allows_for_each_runs_own_scales(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(2000, 3))

    def row():
        y = X[:, 0] + 0.02 * np.cos(np.arange(2000))
        return rows_of(data_curve(X, y, Ridge(3), sizes=30, runs=1000))[0]

    assert row()["verdict"] == "inconclusive"
    monkeypatch.setattr(overlay, "_own_scales", lambda *given: 0)
    assert row()["verdict"] == "differs"


@pytest.mark.parametrize("standardize", [True, False])
def test_kernel_features_without_a_bias_do_not_differ(standardize):
    pixels, digit = (part[:400] for part in load("digits"))
    X = rbf_kernel(pixels / 16, gamma=0.1)
    curve = data_curve(
        X, digit % 2, Ridge(0.01), sizes=30, runs=400, bias=False, standardize=standardize
    )
    assert "differs" not in {row["verdict"] for row in curve.rows()}
    assert ("own centring" in " ".join(curve.notes)) == standardize
