"""Curves, modules and run folders of a release open whole."""

import csv
import io
import lzma
import pickle

import pytest
import torch

from experiments import load
from perceptron_torch import (
    data_curve,
    learning_curve,
    metrics,
    overlay,
    trainers,
    upgrade_state_dict,
)
from tests.helpers import STORED
from tests.stored.own import Correlator

RELEASE = STORED / "a46c37f"
# Name → the curve's pickle before and after its theory was computed, and what it then gave.
CURVES = pickle.loads(lzma.decompress((RELEASE / "curves.pickle.xz").read_bytes()))
RUNS = sorted(path.name for path in (RELEASE / "runs").iterdir())


@pytest.mark.parametrize("name", CURVES)
def test_a_pickled_curve(name):
    stored = CURVES[name]
    curve = pickle.loads(stored["predicted"])
    for row, then in zip(curve.rows(), stored["rows"], strict=True):
        assert row == pytest.approx(then)
    assert (curve.notes, curve.engine) == (stored["notes"], stored["engine"])
    if stored["weight"]:
        assert curve.student(curve.alphas[-1], 1).weight.tolist() == stored["weight"]


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
def test_a_curve_that_was_pickled_before_its_theory(name):
    stored, columns = CURVES[name], ("alpha", "mean", "theory")
    for row, then in zip(pickle.loads(stored["unpredicted"]).rows(), stored["rows"], strict=True):
        assert row["metric"] == then["metric"]
        for key in columns:
            assert row[key] == (None if then[key] is None else pytest.approx(then[key], 1e-4))


def test_whole_modules():
    saved = torch.load(RELEASE / "modules.pt", weights_only=False)
    for name, module in saved["whole"].items():
        torch.testing.assert_close(module(saved["inputs"]), saved["outputs"][name])
    assert all(map(repr, saved["parts"]))


def test_state_dicts():
    saved = torch.load(RELEASE / "modules.pt", weights_only=False)
    for name, state in torch.load(RELEASE / "state_dicts.pt").items():
        module = saved["whole"][name]
        for tensor in [*module.parameters(), *module.buffers()]:
            tensor.detach().zero_()
        module.load_state_dict(upgrade_state_dict(module, state))
        torch.testing.assert_close(module(saved["inputs"]), saved["outputs"][name])


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder(name):
    written = csv.DictReader(
        (RELEASE / "runs" / name / "results.csv").read_text("utf-8").splitlines()
    )

    def key(row):
        return row.get("curve"), row["metric"], float(row["alpha"])

    rows = load(RELEASE / "runs" / name).rows()
    for row, then in zip(sorted(rows, key=key), sorted(written, key=key), strict=True):
        assert row["verdict"] == then["verdict"]
        for column in "mean", "sem", "theory", "margin":
            assert row[column] == (pytest.approx(float(then[column])) if then[column] else None)


@pytest.mark.parametrize("name", ["white", "two_layer"])
def test_stored_weights_give_their_curves_error(name):
    (curve,) = load(RELEASE / "runs" / name)
    error = metrics.generalization_error(curve.teacher(2), curve.student(2, run=2))
    assert error.item() == pytest.approx(curve.values("generalization_error")[2, 1])


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_pickles_as_plain_data(name):
    old = pickle.loads(CURVES[name]["predicted"])
    assert_plain_and_equal(old)


def test_a_tables_curve_pickles_without_the_table():
    features = torch.randn(5000, 40, generator=torch.Generator().manual_seed(0))
    curve = data_curve(features, features.sum(1), trainers.Ridge(), sizes=100, runs=2)
    assert len(pickle.dumps(curve)) < 5000
    assert_plain_and_equal(curve)


def test_a_theory_that_fails_does_not_cost_the_pickle():
    class Mine(Correlator):
        pass

    overlay(Mine)(lambda setting, alphas: 1 / 0)
    curve = learning_curve(torch.sign, torch.sign, Mine(), alphas=1, n=5, runs=2)
    copy = pickle.loads(pickle.dumps(curve))
    assert copy.values("Q").tolist() == curve.values("Q").tolist()
    assert "ZeroDivisionError" in copy.notes[0]


def assert_plain_and_equal(curve):
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    copy = Watching(io.BytesIO(pickle.dumps(curve))).load()
    ours = {name.partition(".")[2] for name in named if name.startswith("perceptron_torch")}
    assert ours <= {"curves.curve", "activations"}
    assert (copy.rows(), copy.notes, str(copy)) == (curve.rows(), curve.notes, str(curve))
    assert type(copy.structure) is type(curve.structure)
