"""Results are known by the user's code that made them, and by the version that did."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from experiments import load
from perceptron_torch import metrics
from tests.helpers import STORED

pytestmark = pytest.mark.usefixtures("no_figures")

RUN = "run --config-dir conf teacher=sign student=sign trainer=online rule=mine n=9 runs=4 alphas=2"
RULE = """
from perceptron_torch.rules import Rule
from my_parts.rates import RATE

class Mine(Rule):
    def __call__(self, field, label, state):
        from my_late import SIGN
        return SIGN * RATE * label
"""
FILES = {
    "conf/rule/mine.yaml": "_target_: my_rule.Mine",
    "my_rule.py": RULE,
    "my_parts/rates.py": "RATE = 1",
    "my_late.py": "SIGN = 1",
    "my_plots.py": "",
}


@pytest.fixture
def edit(cli, monkeypatch):
    """Writes the user's files, and then appends to one of them as if between two commands."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def append(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "a") as file:
            file.write(f"{text}\n")
        for module in [module for module in sys.modules if module.startswith("my_")]:
            del sys.modules[module]

    for name, text in FILES.items():
        append(name, text)
    return append


@pytest.mark.parametrize(
    ("name", "line"),
    [("my_rule.py", "RATE = -1"), ("my_parts/rates.py", "RATE = -1"), ("my_late.py", "SIGN = -1")],
)
def test_an_edit_is_refused_and_the_advice_gives_its_results(cli, edit, contents, name, line):
    cli(f"{RUN} out=a")
    before, overlap = contents("a"), load("a")[0].values("overlap")
    edit(name, line)
    assert "code of rule=my_rule.Mine was edited" in cli(f"{RUN} out=a", fails=True).err
    assert contents("a") == before
    cli(f"{RUN} out=a overwrite=true")
    assert load("a")[0].values("overlap") == pytest.approx(-overlap)


def test_a_comment_or_another_file_is_no_edit(cli, edit):
    cli(f"{RUN} out=a")
    edit("my_rule.py", "# a note\n'and a docstring'")
    edit("my_plots.py", "x = 1")
    assert "already holds" in cli(f"{RUN} out=a").out


def test_a_function_that_hydra_looks_up_is_the_users_code_too(cli, edit):
    lookup = "{_target_: hydra.utils.get_method, path: my_step.f}"
    edit("conf/teacher/mine.yaml", f"_target_: my_teacher.of\nf: {lookup}")
    edit("my_teacher.py", "def of(h, f):\n    return f(h)")
    edit("my_step.py", "def f(h):\n    return h.tanh()")
    command = "run --config-dir conf teacher=mine n=9 runs=2 alphas=2 out=a"
    cli(command)
    edit("my_step.py", "f = abs")
    assert "was edited" in cli(command, fails=True).err


def test_a_sweep_pools_no_seeds_of_two_versions_of_a_rule(cli, edit):
    cli(f"{RUN} -m seed=0 out=a")
    edit("my_rule.py", "RATE = -1")
    assert "was edited" in cli(f"{RUN} -m seed=0,1 out=a", fails=True).err
    assert ["rule.code=" in label for label in load("a").labels] == [True, True]
    assert "One curve" not in cli("report a").out


@pytest.mark.parametrize("name", ["white", "preset", "sweep"])
def test_a_run_of_the_last_release_is_not_continued_but_can_be_replaced(cli, contents, name):
    shutil.copytree(STORED / "a46c37f/runs" / name, "a")
    arguments = json.loads(Path("a/manifest.json").read_text("utf-8"))["continuation"]
    before = {path: content for path, content in contents("a").items() if path.suffix == ".npz"}
    assert "another version" in cli("", *arguments, "out=a", fails=True).err
    assert before.items() <= contents("a").items()
    cli("", *arguments, "out=a", "overwrite=true")
    for now, then in zip(load("a"), load(STORED / "a46c37f/runs" / name), strict=True):
        assert now.values("Q") == pytest.approx(then.values("Q"))


def test_a_stored_teacher_knows_its_covariance():
    (curve,) = load(STORED / "a46c37f/runs/covariance")
    error = metrics.generalization_error(curve.teacher(1), curve.student(2, run=1))
    assert error.item() == pytest.approx(curve.values("generalization_error")[1, 1])


@pytest.mark.parametrize("preset", ["", "experiment=kc_fig2"])
def test_a_run_that_simulates_a_lost_chunk_does_not_say_that_it_held_it(cli, preset):
    command = f"run n=9 runs=2 alphas=2 out=a {preset}"
    cli(command)
    next(Path("a").rglob("runs-*.npz")).unlink()
    assert ["already holds" in cli(command).out for _ in range(2)] == [False, True]


def test_a_manifest_names_the_libraries_that_touch_the_values(cli):
    cli("run n=9 runs=2 alphas=2 out=a")
    versions = json.loads(Path("a/manifest.json").read_text("utf-8"))["versions"]
    assert {"torch", "numpy", "numba", "pandas"} <= versions.keys()


def test_the_theory_command_rounds_no_load(cli, read_csv):
    cli("theory teacher=linear alphas=[0.001,0.014,0.05] out=a")
    rows = [row for row in read_csv("a/theory.csv") if row["metric"] == "R"]
    assert [float(row["alpha"]) for row in rows] == [0.001, 0.014, 0.05]
    assert [float(row["value"]) for row in rows] == pytest.approx([0.001, 0.014, 0.05])


SPY = """
import json, os, torch

def activation(field):
    with open("seen.json", "w") as file:
        file.write(json.dumps(dict(os.environ)))
    return torch.tanh(field)
"""


@pytest.mark.slow
def test_a_local_worker_has_our_package_the_gpus_and_no_hour_limit(tmp_path):
    files = {"spy.py": SPY, "conf/teacher/spy.yaml": "_target_: spy.activation"}
    for name, text in (files | {"experiments.py": "raise SystemExit('mine')"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    line = "run -m --config-dir conf hydra/launcher=submitit_local teacher=spy n=5 runs=2 alphas=2"
    command = [Path(sys.executable).with_name("perceptron-torch"), *line.split(), "device=cpu"]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"CUDA_VISIBLE_DEVICES": "3"}, check=True
    )
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["CUDA_VISIBLE_DEVICES"] == "3"
    assert int(seen["SUBMITIT_LOCAL_TIMEOUT_S"]) > 100 * 3600


def test_a_plain_folder_of_our_name_does_not_hide_the_package(tmp_path):
    (tmp_path / "experiments").mkdir()
    code = "import experiments; assert 'load' in experiments.__all__"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
