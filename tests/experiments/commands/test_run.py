import errno
import inspect
import math
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments import load
from experiments.config.schema import CONF_DIR, GROUPS
from perceptron_torch import learning_curve
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.trainers import Ridge
from tests.helpers import assert_same_values

SMALL = "n=20 runs=4 alphas=[0.5,2]"


def events(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()


def test_the_default_run_shows_the_peak(cli, read_csv):
    done = cli("run")
    (folder,) = Path("outputs").iterdir()
    assert done.err == ""
    assert f"--logdir {folder}" in done.out
    assert str(folder / "curve.png") in done.out
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    rows = read_csv(folder / "results.csv")
    errors = [row for row in rows if row["metric"] == "generalization_error"]
    peak = max(errors, key=lambda row: float(row["median"]))
    assert (peak["alpha"], peak["theory"], peak["verdict"]) == ("1.0", "inf", "inconclusive")
    assert errors[4]["verdict"] == errors[-1]["verdict"] == "agrees"
    assert "differs" not in {row["verdict"] for row in rows}

    simulation, theory = events(folder / "simulation"), events(folder / "theory")
    assert set(simulation.Tags()["scalars"]) == set(theory.Tags()["scalars"])
    tag = "curves (step = 1000 α)/generalization_error"
    assert [e.step for e in simulation.Scalars(tag)] == list(range(100, 3001, 100))
    assert simulation.Scalars(tag)[4].value == pytest.approx(float(errors[4]["mean"]))
    assert theory.Scalars(tag)[4].value == pytest.approx(float(errors[4]["theory"]))
    assert math.isnan(theory.Scalars(tag)[9].value)
    assert simulation.Tags()["images"] == ["figures/this curve"]
    assert (
        b"teacher.gain" in simulation.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    )


def test_the_command_and_the_library_give_the_same(cli, no_figures):
    cli(
        f"run {SMALL} teacher.gain=3 teacher.flip=0.1 trainer=ridge seed=4 save_weights=true",
        "out=a, (ö)=1",
    )
    options = {"n": 20, "runs": 4, "alphas": [0.5, 2], "flip": 0.1, "seed": 4, "save_weights": True}
    stored, direct = load("a, (ö)=1"), learning_curve(Tanh(3), Linear(), Ridge(), **options)
    assert_same_values(stored[0], direct)
    assert stored.rows() == direct.rows()
    assert stored.student(2, run=1).weight.equal(direct.student(2, run=1).weight)
    assert (stored.teacher().activation.gain, stored.teacher().flip) == (3, 0.1)


def test_trajectories_and_close_loads_reach_tensorboard(cli, no_figures):
    cli("run trainer=early_stopping n=2000 runs=2 alphas=[0.0015,0.002] out=a")
    tags = events("a/simulation").Tags()["scalars"]
    assert "curves (step = 10000 α)/generalization_error" in tags
    errors = [
        e.value for e in events("a/simulation").Scalars("training by step/α=0.002 learning_error")
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] <= 0.01 < errors[-2]
    assert events("a/reference_finite_temperature").Tags()["scalars"]


def test_one_run_has_an_empty_standard_error(cli, read_csv):
    assert "Skipped α = 0.001" in cli("run runs=1 alphas=[2,0.29,0.001,2] out=a").out
    assert {(row["alpha"], row["sem"]) for row in read_csv("a/results.csv")} == {
        ("0.29", ""),
        ("2.0", ""),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnus=1", "key rnus=1: did you mean runs?"),
        ("+rnus=1", "key rnus=1: did you mean runs?"),
        ("teacher.gian=2", "teacher.gian=2 for this teacher: did you mean gain?"),
        ("+trainer.lr=2", "unknown key trainer.lr=2"),
        ("+figure.colour=2", "figure.colour"),
        ("teacher=Tanh", "option teacher=Tanh: did you mean tanh?"),
        ("n=0", "n=0 is not allowed: use a whole number"),
        ("n=1e3", "use a whole number"),
        ("runs=0", "runs=0"),
        ("alphas=-1", "alphas=-1"),
        ("alphas=[1,nan]", "alphas=nan"),
        ("alphas=[]", "at least one load"),
        ("alphas=1,2", "add -m"),
        ("teacher.gain=0", "teacher.gain=0"),
        ("teacher.flip=2", "teacher.flip=2"),
        ("dtype=Float32", "use one of float32, float64"),
        ("device=cuda:9", "use device=cpu"),
        ("n=100000", "memory_gb=2 is too little"),
        ("out=", "out= is empty"),
        ("out=/dev/null/a", "cannot be written"),
        ("figure.y=[eror]", "unknown metric eror"),
        ("figure.x=sweep", "figure.x=sweep"),
        ("teacher=sign student=tanh", "use a linear student"),
        ("rule=hebb", "add trainer=online"),
        ("rule=expected_stability", "add trainer=online"),
        ("teacher=sign trainer=iterated selection=pool", "add trainer=online"),
        ("trainer=online", "use the sign teacher"),
        ("trainer=early_stopping trainer.epsilon=-1", "trainer.epsilon=-1"),
        (
            "trainer=adaline trainer.step_size=9",
            "trainer.step_size=9 makes gradient descent diverge",
        ),
        ("trainer=adaline student=sign", "no gradient"),
        ("trainer=restricted", "student=piecewise_linear"),
        ("trainer=gibbs student=tanh", "use student=linear"),
        ("trainer=early_stopping teacher=sign student=tanh", "trainer.minimum is not set"),
        ("trainer=online rule=hebb trainer.solver=chain", "with inputs=gaussian"),
        ("-m seed=range(1000000)", "1,000,000 of seed"),
        ("-m seed=range(101) n=range(1,101)", "101 of seed × 100 of n"),
        ("-m seed=shuffle(range(0,1e30))", "a sweep has 1 to 10,000 jobs"),
        ("-m seed=range(0,5,0)", "a sweep has 1 to 10,000 jobs"),
        ("-m seed=range(0)", "0 of seed"),
        pytest.param(f"alphas={'[' * 3000}{']' * 3000}", "20 levels", id="brackets"),
        ("+trainer._args_=[1]", "by its name"),
        ("trainer._target_=nowhere.Mine", "cannot be imported"),
        ("experiment=bko_fig5 trainer.step_size=9", "diverge"),
        ("hydra/launcher=joblib", "add -m"),
        ("-m n=10,abc", "n=abc"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, arguments, message):
    (line,) = cli(f"run {arguments}", fails=True).err.splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_help_and_typos_answer_without_torch(tmp_path):
    script = """
import sys
from experiments.cli import main
for line in "--help; list; run --help; run --cfg job; run rnus=1; run +a=1; run rule=x".split(";"):
    sys.argv = ["perceptron-torch", *line.split()]
    try:
        main()
    except SystemExit as stop:
        print(stop.code)
print(sorted({"torch", "scipy", "matplotlib"} & set(sys.modules)))
"""
    out = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert out.endswith("[]\n")
    assert all(
        text in out for text in ("kc_fig5", "== Keys ==", "memory_gb: 2.0", "did you mean runs?")
    )


@pytest.mark.parametrize(
    "path",
    [p for g in GROUPS for p in (CONF_DIR / g).glob("*.yaml")],
    ids=lambda p: f"{p.parent.name}={p.stem}",
)
def test_an_option_has_its_classs_name_and_defaults(path):
    keys = OmegaConf.to_container(OmegaConf.load(path))
    target = hydra.utils.get_class(keys.pop("_target_"))
    assert target.__name__.lower() == path.stem.replace("_", "")
    defaults = {name: p.default for name, p in inspect.signature(target).parameters.items()}
    assert keys == {
        k: v for k, v in defaults.items() if k not in ("rule", "selection", "loss", "optimizer")
    }


def test_theory_alone(cli, read_csv):
    cli("theory -m teacher.gain=1,5 alphas=[0.5,1,2] out=a")
    rows = [r for r in read_csv("a/theory.csv") if r["metric"] == "generalization_error"]
    assert [(r["label"], float(r["value"])) for r in rows[3:5]] == [
        ("teacher.gain=5", pytest.approx(0.380567842)),
        ("teacher.gain=5", math.inf),
    ]
    assert Path("a/theory.pdf").exists()
    assert "No theory" in cli("theory trainer=early_stopping student=tanh", fails=True).err


@pytest.mark.slow
def test_a_typed_value_wins_over_a_presets_curves(cli, no_figures):
    cli(f"run experiment=bko_fig1 {SMALL} teacher.gain=3 out=a")
    assert load("a").labels == ["teacher gain 3"]


def test_a_run_names_its_device(cli, no_figures):
    assert "Device:      cpu" in cli(f"run {SMALL} device=cpu").out


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_load_that_keeps_no_example_gives_no_raw_warning(cli, no_figures):
    assert not cli("theory trainer=restricted student=piecewise_linear alphas=[0.01,2]").err


def test_a_limit_on_file_size_is_named(cli, monkeypatch):
    def too_large(descriptor):
        raise OSError(errno.EFBIG, "File too large")

    monkeypatch.setattr("os.fsync", too_large)
    assert "ulimit -f" in cli(f"run {SMALL} out=a", fails=True).err
