"""The `loss` group, and the presets that use it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments import load
from experiments.config.schema import CONF_DIR

SMALL = "teacher=sign n=20 runs=3 alphas=2"
pytestmark = pytest.mark.usefixtures("no_figures")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


def means(curve):
    return curve.values(curve.metrics[0]).mean(0)


@pytest.mark.slow
def test_a_users_function_with_keys_equals_the_built_in_loss(cli):
    write("my_losses.py", "def hinge(h, y, margin):\n    return (margin - y * h).relu()\n")
    write("mine/loss/own.yaml", "_target_: my_losses.hinge\nmargin: 1\n")
    done = cli(f"run --config-dir mine -m {SMALL} trainer=empirical_risk loss=own,hinge out=a")
    one, other = ([[row["mean"], row["theory"]] for row in curve.rows()] for curve in load("a"))
    np.testing.assert_allclose(one, other, atol=1e-5)
    assert "Hinge" in done.out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            "loss=hinge",
            "loss=Hinge is not used by trainer=Pseudoinverse: add trainer=empirical_risk",
        ),
        ("loss=logistic trainer=maximal_stability", "not used by trainer=MaximalStability"),
        ("trainer=empirical_risk loss=huber loss.delta=-1", "loss.delta=-1"),
        ("trainer=empirical_risk trainer.penalty=0", "trainer=maximal_stability"),
    ],
)
def test_refusals(cli, keys, message):
    assert message in cli(f"run {SMALL} {keys} out=a", fails=True).err
    assert not Path("a").exists()


def test_a_users_trainer_keeps_its_own_argument_named_loss(cli):
    write(
        "own_loss.py",
        "class Own:\n"
        "    def __init__(self, loss='mse'):\n"
        "        assert loss == 'mse'\n"
        "    def fit(self, student, inputs, targets):\n"
        "        student.weight.data += 1\n",
    )
    write("mine/trainer/own.yaml", "_target_: own_loss.Own\n")
    cli(f"run --config-dir mine {SMALL} trainer=own out=a")
    assert "loss" not in load("a").settings[0]


def test_a_users_config_yaml_without_the_group_gets_the_default(cli):
    shutil.copytree(CONF_DIR, "mine", ignore=shutil.ignore_patterns("loss"))
    write(
        "mine/config.yaml",
        Path("mine/config.yaml").read_text("utf-8").replace("- loss: logistic", ""),
    )
    cli(f"run --config-path {Path('mine').resolve()} {SMALL} trainer=empirical_risk out=a")
    assert load("a").settings[0]["loss"]["_target_"].endswith("Logistic")


@pytest.mark.slow
def test_logistic_regression_comes_nearest_to_bayes(cli):
    cli("run experiment=classifiers runs=20 alphas=[2,6] out=a")
    results = load("a")
    errors = {label: means(curve)[-1] for label, curve in zip(results.labels, results, strict=True)}
    assert errors["logistic"] < min(errors["hinge"], errors["maximal stability"])
    assert errors["ridge"] == max(errors.values())
    assert all("Bayes" in curve.theory.lines for curve in results)
    assert "differs" not in {row["verdict"] for row in results.rows()}


@pytest.mark.slow
def test_robust_losses_beat_the_square_under_flips(cli):
    cli("run experiment=robust_loss runs=20 alphas=[4,8] out=a")
    errors = dict(zip(load("a").labels, map(means, load("a")), strict=True))
    assert (errors.pop("squared") > 3 * np.maximum(*errors.values())).all()
    assert "differs" not in {row["verdict"] for row in load("a").rows()}
