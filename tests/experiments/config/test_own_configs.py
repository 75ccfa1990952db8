"""A user's own classes, and config files as editors save them."""

import html
import json
import re
import shlex
import sys
from pathlib import Path

import pytest
import torch

from experiments import load
from perceptron_torch import SettingError

pytestmark = pytest.mark.usefixtures("no_figures")

PRESET = """\
# @package _global_
defaults:
  - override /trainer: ridge
trainer:
  penalty: 0.0001
n: 12
runs: 3
alphas: [0.5, 2]
"""
MODULE = """
import torch
from perceptron_torch.rules import Rule

class Scaled(Rule):
    def __init__(self, size: float):
        self.size = size

    def __call__(self, field, label, state):
        return self.size * label

class Zero:
    def fit(self, student, inputs, targets):
        torch.nn.init.zeros_(student.weight)
"""


def save(name, text, encoding="utf-8"):
    path = Path("conf", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    "text",
    [
        PRESET.replace("\n", "\r\n"),
        "\ufeff" + PRESET,
        "\n# My title\n\n" + PRESET + "\n\n",
        PRESET.removeprefix("# @package _global_\n"),
        PRESET.replace("0.0001", "1e-4"),
        PRESET.replace("0.0001", '"0.0001"').replace("12", "'12'").replace("0.5", '"0.5"'),
        PRESET.replace("[0.5, 2]", "0.5..2/2"),
    ],
    ids=["crlf", "bom", "title", "no header", "exponent", "quoted", "grid"],
)
@pytest.mark.slow
def test_spellings_of_one_preset_are_the_same_settings(cli, text):
    save("experiment/clean", PRESET)
    save("experiment/other", text)
    cli("run --config-dir conf experiment=clean out=a")
    assert "already holds this run" in cli("run --config-dir conf experiment=other out=a").out


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (PRESET.replace("ridge", "Ridge"), "utf-8", "did you mean ridge?"),
        (PRESET.replace("runs", "Runs"), "utf-8", "did you mean runs?"),
        (PRESET.replace("0.0001", "Optimal"), "utf-8", "or optimal"),
        (PRESET.replace("0.0001", "0,0001"), "utf-8", "trainer.penalty='0,0001'"),
        (PRESET.replace("penalty", "penalti"), "utf-8", "did you mean penalty?"),
        (PRESET.replace("  penalty", "\tpenalty"), "utf-8", "not valid YAML"),
        (PRESET + "teacher: sign\n", "utf-8", "override /teacher"),
        (PRESET + "figure:\n  title:\n", "utf-8", "figure.title has no value"),
        (PRESET.replace("penalty: ", "penalty:\xa0"), "utf-8", r"penalty:\xa0"),
        ("", "utf-8", "is empty"),
        (PRESET + "figure: {y: Q}", "utf-8", "write it in brackets"),
        (PRESET, "utf-16", "save it as UTF-8"),
    ],
)
def test_an_unreadable_preset_gets_its_cause(cli, text, encoding, message):
    save("experiment/mine", text, encoding)
    assert message in cli("run --config-dir conf experiment=mine", fails=True).err


def test_own_rule_trainer_and_activation(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    Path("mine.py").write_text(MODULE)
    save("rule/scaled", "\ufeff_target_: mine.Scaled\r\nsize: '2'\r\n")
    save("trainer/zero", "_target_: mine.Zero")
    save("teacher/relu", "_target_: torch.nn.ReLU")
    save("teacher/sine", "_target_: torch.sin")
    run = "run --config-dir conf alphas=2"
    cli(f"{run} teacher=sine trainer=online rule=scaled runs=1000 out=a")
    assert load("a").rows()[0]["verdict"] == "agrees"
    assert (
        "none is registered for Zero"
        in cli(f"{run} teacher=relu trainer=zero save_weights=true out=b").out
    )
    assert load("b").rows()[0]["mean"] == pytest.approx(0.25)

    with pytest.raises(SettingError, match="pass activation="):
        load("b").teacher()
    assert load("b").teacher(activation=torch.relu)(torch.ones(100, dtype=torch.float64)) >= 0
    assert json.loads(Path("a/settings.json").read_text())["rule"] == {
        "_target_": "mine.Scaled",
        "size": 2,
    }


def test_a_users_option_wins_over_ours(cli, no_figures):
    save("teacher/tanh", "_target_: torch.nn.ReLU")
    assert "ReLU teacher" in cli("run --config-dir conf n=9 runs=2 alphas=2").out


def nested(levels, refer):
    """Nine levels of ten references each stand for a billion values."""
    lines = [
        f"  a{k}: &a{k} [{', '.join([refer(k - 1) if k else '1'] * 10)}]" for k in range(levels)
    ]
    return "\n".join(["trainer:", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (nested(9, lambda k: f"*a{k}"), "once its aliases are written out"),
        (nested(9, lambda k: f'"${{trainer.a{k}}}"'), "once its ${…} are written out"),
        (nested(9, lambda k: f'"${{..a{k}}}"'), "once its ${…} are written out"),
        ("alphas: " + "[" * 3000 + "]" * 3000, "20 levels"),
        ("alphas: '" + "${" * 3000 + "n" + "}" * 3000 + "'", "20 levels"),
        ("alphas: &a [*a]", "*a inside itself"),
        ("alphas: ${alphas}", "ecursive"),
        ("defaults: [mine]\nn: 5", "includes itself"),
        ("n: 5\n" + "# padding\n" * 200_000, "larger than 1 MB"),
        ("curves:\n" + "- {label: a}\n" * 251, "up to 250 curves"),
        ("hydra: {mode: MULTIRUN, sweeper: {params: {seed: 'range(99999999)'}}}", "10,000 jobs"),
    ],
    ids=lambda value: value[:20],
)
def test_a_config_beyond_the_limits_is_refused(cli, text, message):
    save("experiment/mine", text)
    (line,) = cli("run --config-dir conf experiment=mine out=a", fails=True).err.splitlines()
    assert message in line
    assert not Path("a").exists()


def test_the_command_in_a_report_finds_a_users_preset(cli):
    save("experiment/mine", PRESET + "figure: {title: Mine}")
    cli("run --config-dir=conf experiment=mine seed=3 out=a")
    cli("report a out=b")
    (command,) = re.findall(r"(run --config-dir [^<]*)", Path("b/report.html").read_text("utf-8"))
    assert "already holds this run" in cli("", *shlex.split(html.unescape(command)), "out=a").out


def test_a_yaml_error_names_its_file(cli):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/tabs.yaml").write_text("figure:\n\ttitle: x")
    assert 'tabs.yaml", line 2' in cli("run --config-dir mine experiment=tabs", fails=True).err
