"""How features and labels become a table, and what is refused."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow
import pytest
import torch
from sklearn import linear_model

from perceptron_torch import SettingError, data_curve, rules, trainers
from perceptron_torch.trainers import Pseudoinverse, Ridge
from tests.library.problems.tables import X, Y, assert_same, quick


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    towns = rng.choice(["Ulm", "Bad Ems", "Bonn"], 60)
    return pd.DataFrame({"area": rng.normal(90, 20, 60), "town": towns, "y": rng.normal(size=60)})


def test_tensors_arrays_lists_and_frames_give_one_curve():
    tensor = torch.tensor(X, requires_grad=True)
    for given in [(tensor, torch.tensor(Y)[:, None]), (X.tolist(), list(Y)), (pd.DataFrame(X), Y)]:
        assert_same(quick(*given), quick())


@pytest.mark.parametrize("typed", [" Bad\xa0Ems", "BAD EMS", "Bad Ems.", "Ｂad Ems"])
@pytest.mark.parametrize("dtype", [object, "string", pd.ArrowDtype(pyarrow.string())])
def test_text_becomes_one_hot_columns_that_are_not_standardised(frame, typed, dtype):
    expected = quick(pd.get_dummies(frame.town, dtype=float), frame.y, standardize=False)
    frame.loc[frame.town.eq("Bad Ems").idxmax(), "town"] = typed
    curve = quick(frame[["town"]].astype(dtype), frame.y)
    assert_same(curve, expected)
    assert "'town' (one-hot, 3 values)" in curve.notes[1]


@pytest.mark.parametrize(
    ("labels", "task", "note"),
    [
        (Y, "auto", "numbers from 25 to 346"),
        (Y > 140, "auto", "2 classes"),
        (np.where(Y > 140, "ill", "well"), "auto", "'ill' as −1 and 'well' as +1"),
        (Y // 100, "auto", "4 classes"),
        (Y // 100, "regression", "numbers from 0 to 3"),
        (np.arange(442) % 30, "classification", "30 classes"),
        (pd.Series(Y // 100, dtype="category"), "auto", "4 classes"),
        (pd.Series(Y // 100, dtype="category"), "regression", "numbers from 0 to 3"),
        (["1", "2"] * 221, "auto", "'1' as −1"),
        (np.column_stack([Y, Y]), "auto", "2 columns"),
        (1000 * (Y // 20), "auto", "numbers from 1000 to 17000"),
        (np.random.default_rng(0).poisson(3, 442), "auto", "numbers from 0"),
        (["0", "1", "2", "3+"] * 110 + ["0", None], "auto", "4 classes"),
        (["yes", "no"] * 220 + ["Yes", "NO"], "auto", "'no' as −1 and 'yes' as +1"),
    ],
)
def test_a_curve_says_what_it_took_the_labels_for(labels, task, note):
    curve = quick(labels=labels, task=task)
    assert note in curve.info.notes[0]
    assert curve.metrics[0] == (
        "test_error" if re.match(r"num|2 col", note) else "test_misclassified"
    )


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": torch.tensor(changed(X, (5, 2), np.inf))}, "infinite in row 5"),
        ({"features": np.ma.masked_less(X, 0)}, "masked"),
        ({"features": X[:, 0]}, r"use \[rows, columns\]"),
        ({"features": 0 * X}, "the same in every row"),
        ({"features": 1e200 * X}, "beyond 1e.100 in row 0"),
        ({"features": 1e-200 * X}, "smaller units"),
        ({"labels": np.nan * Y}, "only 0 of 442 rows have a label"),
        ({"labels": ["a", "b"] * 220 + ["a", "B"]}, "'b' and 'B', which may be one category"),
        ({"groups": "patient"}, "a column of the features"),
        ({"groups": changed(Y, 7, np.nan)}, "no value in row 7"),
        ({"groups": 0 * Y}, "two groups or more"),
        ({"groups": np.arange(442) < 430}, "from 2 to 12, so that a group is left"),
        ({"labels": Y[1:]}, "one for each row"),
        ({"labels": 0 * Y}, "the same in every row"),
        ({"labels": np.arange(442) % 30}, "classes or amounts"),
        ({"labels": X[:, 4] + np.arange(442), "task": "classification"}, "442 classes"),
        ({"labels": ["a", "b"] * 221, "task": "regression"}, "holds text"),
        ({"features": pd.DataFrame(X), "labels": pd.Series(Y)[::-1]}, "another index"),
        ({"sizes": [20, 442]}, "sizes=442 .* from 2 to 441"),
        ({"sizes": 20.5}, "whole numbers"),
        ({"sizes": "many"}, "sizes='many'"),
        ({"task": "guess"}, "task="),
        ({"bias": "no"}, "bias="),
        ({"memory_gb": 1e-6}, "up to 20 examples"),
        ({"trainer": Ridge("optimal")}, "depends on the teacher"),
        ({"trainer": trainers.Restricted()}, "piecewise linear"),
        ({"trainer": trainers.MessagePassing()}, "two classes only"),
        ({"trainer": trainers.Online(rules.Perceptron())}, "two classes only"),
        ({"trainer": linear_model.Ridge()}, "one of trainers"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(options, message):
    with pytest.raises(SettingError, match=message):
        quick(**options)


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        (lambda i: pd.Timestamp(2020, 1, 1 + i % 9), "dates"),
        (lambda i: f"{1 + i % 9:02}.01.2024", "dates"),
        (lambda i: f"2024-01-0{1 + i % 9}T12:00", "dates"),
        (lambda i: f"Jan {1 + i % 9}, 2024", "dates"),
        (lambda i: f"1/{1 + i % 9}/24", "dates"),
        (lambda i: f"α{i}", "names"),
        (lambda i: f"{i}" if i % 4 else f"PC {i}", "names"),
        (lambda i: None, "empty"),
    ],
)
def test_what_is_no_feature_is_left_out(frame, cell, reason):
    curve = quick(frame[["area"]].assign(odd=[*map(cell, range(60))]), frame.y)
    assert_same(curve, quick(frame[["area"]], frame.y))
    assert f"Left out: 'odd' ({reason})." in curve.notes


def test_rows_without_a_label_and_a_row_of_totals_are_left_out(frame):
    more = pd.DataFrame({"area": [3, frame.area.sum()], "town": ["Rom", "Total"], "y": [None, 9]})
    whole = pd.concat([frame, more.astype({"y": float})], ignore_index=True)
    curve = quick(whole.drop(columns="y"), whole.y)
    assert_same(curve, quick(frame.drop(columns="y"), frame.y))
    assert "Rows left out: 1 row without a label, the totals in row 61." in curve.notes


def test_words_that_only_begin_like_a_month_and_durations_are_features(frame):
    courses = ["Marketing 101", "Decision 30", "1.2.0"] * 20
    table = pd.DataFrame({"course": courses, "length": pd.to_timedelta(frame.area, "h")})
    assert_same(quick(table, frame.y), quick(table.assign(length=frame.area), frame.y))
    assert "3 values" in quick(table, frame.y).notes[1]


def test_one_message_names_every_obstacle(frame):
    sizes = [f"{1000 + 10 * i:,}".replace(",", "\u2009") for i in range(60)]
    table = pd.DataFrame({"a": sizes, "b": ["big", *range(59)], "c": [np.inf, *range(59)]})
    with pytest.raises(SettingError, match=r"'a' .* as text.*'big' in row 0.*'c' is inf.*'sold'"):
        quick(table, [*frame.y[1:], "sold"])


def test_too_many_rows_columns_or_one_hot_columns_are_refused(frame, monkeypatch):
    for shape in (5_000_001, 1), (5, 100_001):
        with pytest.raises(SettingError, match="the limit is"):
            quick(np.broadcast_to(0, shape), Y)
    monkeypatch.setattr("perceptron_torch.problems.table.common.MOST_NUMBERS", 200)
    with pytest.raises(SettingError, match="with the categories of 'town', the table has 60 × 4"):
        quick(frame[["area", "town"]], frame.y)


def test_two_float32_timestamps_keep_their_difference():
    rng = np.random.default_rng(0)
    start = 1.7e9 + 3e7 * rng.random(100)
    times = np.c_[start, start + 2000 * rng.random(100)].astype("float32")
    curve = quick(times, np.diff(times.astype(float)), Pseudoinverse(), task="regression")
    assert curve.values("test_error").max() < 1e-6


@pytest.mark.slow
def test_arrays_of_numbers_do_not_import_pandas():
    code = (
        "import sys, torch, perceptron_torch as p, perceptron_torch.trainers as t\n"
        "p.data_curve(torch.randn(50, 3), torch.randn(50), t.Ridge()).rows()\n"
        "assert not {'pandas', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("rows", "wrap"), [(400, np.array), (400, pd.DataFrame), (35, np.array)])
def test_the_rounding_of_float32_features_is_not_fitted(rows, wrap, standardize):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(rows, 6))
    exact, labels = hidden @ rng.normal(size=(6, 40)) + 3, hidden.sum(1) + rng.normal(size=rows)
    options = {"trainer": Pseudoinverse(), "sizes": [20, 30], "standardize": standardize}
    rounded = quick(wrap(exact.astype("float32")), labels, **options)
    assert_same(rounded, quick(exact, labels, **options), rtol=1e-4)
    assert any("float32's rounding" in note for note in rounded.notes)


def test_independent_float32_features_stay_as_they_are():
    single = X.astype("float32")
    assert_same(quick(single), quick(single.astype(float)), rtol=0)


def test_the_index_of_joined_frames_is_no_feature():
    table = pd.DataFrame(X)
    table.insert(0, "Unnamed: 0", np.arange(len(X)) % 221)
    assert_same(quick(table), quick())


def test_numbers_with_a_unit_are_no_categories():
    with pytest.raises(SettingError, match="numbers with a unit"):
        quick(pd.DataFrame(X).assign(area=[f"{50 + row % 30} m2" for row in range(len(X))]))


def test_a_label_that_is_left_among_the_features_is_refused():
    frame = pd.DataFrame({"bmi": X[:, 2], "progress": Y})
    with pytest.raises(SettingError, match="'progress' is also among the features"):
        data_curve(frame, frame["progress"], Ridge())
