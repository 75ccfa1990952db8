"""Two-layer networks on the command line: stored runs, sweeps and presets."""

from pathlib import Path

import numpy as np
import pytest
import torch

from experiments import load
from perceptron_torch import learning_curve
from perceptron_torch.activations import Erf, ReLU
from perceptron_torch.trainers import Backprop
from tests.helpers import assert_same_values

ERROR = "generalization_error"
SMALL = "teacher=erf student=relu teacher.units=2 student.units=3 trainer=backprop n=12 runs=4"

pytestmark = pytest.mark.slow


def geometric_mean(values):
    return np.exp(np.log(values).mean(0))


def test_a_stored_run_continues_and_hands_back_its_committees(cli, no_figures):
    command = f"run {SMALL} trainer.output_lr=1 alphas=[1,3] save_weights=true out=a"
    assert f"{ERROR} (geometric mean)" in cli(f"{command} memory_gb=0.0008").out
    chunks = sorted(Path("a/chunks").iterdir())
    assert len(chunks) > 1
    chunks[-1].unlink()
    cli(command)

    options = {"teacher_units": 2, "student_units": 3, "n": 12, "runs": 4, "save_weights": True}
    direct = learning_curve(Erf(), ReLU(), Backprop(output_lr=1), alphas=[1, 3], **options)
    stored, inputs = load("a"), torch.eye(12, dtype=torch.float64)
    assert_same_values(stored[0], direct)
    assert stored.rows()[0]["mean"] == pytest.approx(direct.rows()[0]["mean"])
    torch.testing.assert_close(stored.student(3, 3)(inputs), direct.student(3, 3)(inputs))
    torch.testing.assert_close(stored.teacher(3)(inputs), direct.teacher(3)(inputs))
    assert "student.units: 3 → 2" in cli(f"{command} student.units=2", fails=True).err


def test_a_sweep_pools_its_seeds_in_logarithms(cli, read_csv, no_figures):
    cli(f"run -m {SMALL} seed=0,1 trainer.lr=0.2,0.6 alphas=[1,3] figure.y=[R] out=a")
    results = load("a")

    def pooled(lr):
        pairs = zip(results.settings, results, strict=True)
        runs = [curve.values(ERROR) for settings, curve in pairs if settings["trainer"]["lr"] == lr]
        return geometric_mean(np.concatenate(runs))

    ranked = [row for row in read_csv("a/against_best.csv") if row["method"] == "trainer.lr=0.2"]
    assert [float(row["mean"]) for row in ranked] == pytest.approx(pooled(0.2))
    paired = read_csv("a/differences.csv")
    assert [float(row["difference"]) for row in paired] == pytest.approx(pooled(0.6) - pooled(0.2))
    assert {row["statistic"] for row in ranked + paired} == {"geometric mean"}
    assert f"{ERROR} (geometric mean)" in Path("a/report.html").read_text("utf-8")


def test_sizes_extrapolate_the_geometric_mean(cli, read_csv, no_figures):
    cli(f"run -m {SMALL} n=12,24 alphas=1 figure.y=[R] out=a")
    small, large = (geometric_mean(curve.values(ERROR)).item() for curve in load("a"))
    (row,) = read_csv("a/extrapolation.csv")
    assert float(row["limit"]) == pytest.approx(2 * large - small)
    assert row["statistic"] == "geometric mean"


def test_refusals_name_the_keys_as_typed(cli):
    assert cli("run teacher.units=2", fails=True).err.strip().endswith("use trainer=backprop")
    assert "student.units=17" in cli(f"run {SMALL} student.units=17", fails=True).err


def test_an_activation_keeps_its_own_argument_named_units(cli, no_figures):
    code = "class Scaled:\n    def __init__(self, units): self.units = units\n"
    Path("scaled.py").write_text(code + "    def __call__(self, h): return self.units * h\n")
    Path("mine/teacher").mkdir(parents=True)
    Path("mine/teacher/scaled.yaml").write_text("_target_: scaled.Scaled\nunits: 3")
    cli("run --config-dir mine teacher=scaled n=5 runs=2 alphas=3 out=a")
    assert load("a")[0].values("R") == pytest.approx(3)


def errors_of(cli, preset):
    """Each curve's, from fewer runs, of which none may differ."""
    cli(f"run experiment={preset} runs=20 out=a")
    results = load("a")
    assert "differs" not in {row["verdict"] for row in results.rows()}
    errors = (geometric_mean(curve.values(ERROR)) for curve in results)
    return dict(zip(results.labels, errors, strict=True))


def test_the_plateau_ends(cli):
    (errors,) = errors_of(cli, "plateau").values()
    assert errors[4] > 0.8 * errors[1] > 50 * errors[-1]


def test_spare_units_help_only_if_the_second_layer_learns(cli, no_figures):
    last = {label: errors[-1] for label, errors in errors_of(cli, "overparameterized").items()}
    assert last["K = 4"] > 2 * last["K = 2"] > 3 * last["K = 4, both layers learn"]


def test_relu_overtakes_erf(cli, no_figures):
    errors = errors_of(cli, "relu_vs_erf")
    ratio = errors["ReLU"] / errors["erf(h/√2)"]
    assert ratio[0] > 1 > 10 * ratio[-1]
