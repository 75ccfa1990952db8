"""What is added after a release stops neither a stored run nor a user's config."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from experiments import load
from experiments.config import defaults, schema
from experiments.store import keys
from perceptron_torch import trainers
from tests.helpers import STORED

ROOT = Path(__file__).parents[3]
FORMAT_1 = STORED / "0b69fa2/run"


@pytest.fixture
def later_argument(monkeypatch):
    @dataclass
    class Ridge(trainers.Ridge):
        patience: float = 3.0

    monkeypatch.setattr(trainers, "Ridge", Ridge)


def test_a_later_argument_counts_only_away_from_its_default(later_argument):
    def settings(**more):
        ridge = {"_target_": "perceptron_torch.trainers.Ridge", "penalty": 0.1, "solver": "auto"}
        return {"trainer": ridge | more, "n": 5}

    old, same, other = settings(), settings(patience=3), settings(patience=4)
    assert keys.fingerprint(old) == keys.fingerprint(same) != keys.fingerprint(other)
    assert keys.fingerprint({"0": old}) == keys.fingerprint({"0": same})
    assert defaults.completed(old) == defaults.completed(same) != old
    assert keys.changes(old, other) == "trainer.patience: 3 → 4"


def test_a_users_own_config_yaml_needs_no_later_key(cli, no_figures):
    shutil.copytree(schema.CONF_DIR, "mine")
    lines = Path("mine/config.yaml").read_text("utf-8").splitlines()
    later = "engine", "replace_before", "  - loss"
    kept = [line for line in lines if not line.startswith(later)]
    Path("mine/config.yaml").write_text("\n".join(kept), "utf-8")
    cli(f"run --config-path {Path('mine').resolve()} n=5 runs=2 out=a")
    assert load("a").settings[0]["n"] == 5


@pytest.mark.slow
def test_a_grown_copy_of_the_project_continues_an_earlier_run(tmp_path):
    for name in ("perceptron_torch", "experiments", "conf"):
        shutil.copytree(ROOT / name, tmp_path / name)

    def edit(name, old, new):
        text = (tmp_path / name).read_text("utf-8")
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new, 1), "utf-8")

    def run(*arguments):
        command = [sys.executable, "-m", "experiments", "run", *arguments]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    released = [*json.loads((FORMAT_1 / "manifest.json").read_text("utf-8"))["overrides"], "out=a"]
    assert run(*released).returncode == 0

    argument = "    minimum: float | None = None\n"
    edit(
        "perceptron_torch/trainers/early_stopping.py",
        argument,
        argument + "    patience: int = 3\n",
    )
    edit("conf/trainer/early_stopping.yaml", "epsilon:", "patience: 3\nepsilon:")
    edit("conf/config.yaml", "seed: 0", "seed: 0\nfolds: 5")
    edit("experiments/config/schema.py", "    seed: int", "    folds: int = MISSING\n    seed: int")
    edit("experiments/config/schema.py", '"seed", ', '"seed", "folds", ')
    (tmp_path / "conf/teacher/ramp.yaml").write_text("_target_: torch.nn.ReLU")

    max((tmp_path / "a/chunks").iterdir()).unlink()
    assert run(*released).returncode == 0
    assert load(tmp_path / "a")[0].values("Q") == pytest.approx(load(FORMAT_1)[0].values("Q"))
    assert (
        "trainer.patience: 3 → 4; folds: 5 → 6"
        in run(*released, "folds=6", "trainer.patience=4").stderr
    )

    (tmp_path / "mine/teacher").mkdir(parents=True)
    (tmp_path / "mine/teacher/ramp.yaml").write_text("_target_: torch.nn.ELU")
    sweep = ["-m", "hydra/launcher=joblib", "n=5", "runs=2", "alphas=2", "teacher=ramp", "out=b"]
    assert run("--config-dir", "mine", *sweep).returncode == 0
    assert load(tmp_path / "b").settings[0]["teacher"]["_target_"] == "torch.nn.ELU"
