"""The parts of a stored run belong together."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments import load
from perceptron_torch.activations import Tanh
from tests.experiments.store.test_ownership import as_released

pytestmark = pytest.mark.usefixtures("no_figures")

RUN = "run n=20 runs=6 alphas=[0.5,2] memory_gb=0.0004"  # a budget that takes several chunks


def edit_manifest(folder, change):
    path = Path(folder, "manifest.json")
    manifest = json.loads(path.read_text("utf-8"))
    change(manifest)
    path.write_text(json.dumps(manifest))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["theory.npz", "chunks/*.npz"])
def test_a_part_of_another_run_is_damaged(cli, name):
    cli(f"{RUN} out=a")
    cli(f"{RUN} teacher.gain=2 out=b")
    path = max(Path("a").glob(name))
    shutil.copy("b" / path.relative_to("a"), path)
    for command in ("report a", f"{RUN} out=a"):
        assert f"{path} is damaged" in cli(command, fails=True).err
    with pytest.raises(ValueError, match="is damaged"):
        load("a")


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("cut", [np.s_[:-1], np.s_[:, :-1]])
def test_a_short_chunk_is_damaged(cli, cut, is_released):
    cli(f"{RUN} memory_gb=1 out=a")
    if is_released:
        as_released("a")
    (path,) = Path("a/chunks").iterdir()
    with np.load(path) as arrays:
        short = {key: values[cut] for key, values in arrays.items()}
    np.savez(path, **short)
    assert f"{path} is damaged" in cli("report a", fails=True).err


@pytest.mark.slow
def test_a_rerun_mends_a_truncated_table(cli):
    cli(f"{RUN} out=a")
    whole = Path("a/results.csv").read_text()
    Path("a/results.csv").write_text(whole[:200])
    cli(f"{RUN} out=a")
    assert Path("a/results.csv").read_text() == whole


@pytest.mark.parametrize("key", ["kind", "format", "fingerprint", "finished", "outline", "label"])
@pytest.mark.slow
def test_one_damaged_job_is_named_and_left_out(cli, read_csv, key):
    cli(f"{RUN} -m teacher.gain=1,2,3 out=a")
    job = max(Path("a").glob("teacher.gain=*"))
    edit_manifest(job, lambda manifest: manifest.pop(key))
    Path("a/theirs").mkdir()
    Path("a/theirs/manifest.json").write_bytes(b"\xff not JSON")
    assert f"Left out: {job}/manifest.json is damaged" in cli("report a out=b").out
    assert {row["teacher.gain"] for row in read_csv("b/results.csv")} == {"1", "2"}
    assert job.name in Path("b/report.html").read_text("utf-8")
    assert "theirs" not in Path("b/report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_resume_notices_other_random_draws(cli, monkeypatch, contents):
    cli(f"{RUN} out=a")
    monkeypatch.setattr(
        np.random, "default_rng", lambda key: np.random.Generator(np.random.PCG64DXSM(key))
    )
    cli(f"{RUN} out=a")
    max(Path("a/chunks").iterdir()).unlink()
    before = contents("a")
    assert f"install numpy {np.__version__}" in cli(f"{RUN} out=a", fails=True).err
    assert contents("a") == before


@pytest.mark.slow
def test_values_from_before_a_correction_are_not_joined_with_later_ones(cli):
    line = f"{RUN} student=sign teacher._target_=torch.nn.Softplus ~teacher.gain trainer=online"
    cli(f"{line} rule=hebb out=a")
    cli(f"{line} rule=hebb seed=1 out=b")
    edit_manifest(Path("a"), lambda manifest: manifest.update(results=1))
    assert "another version" in cli(f"{line} rule=hebb out=a", fails=True).err
    cli("report a b out=c")
    assert "seed=1" in Path("c/report.html").read_text("utf-8")


@pytest.mark.slow
def test_an_open_tensorboard_sees_an_overwritten_run(cli):
    cli(f"{RUN} out=a")
    board = EventAccumulator("a/simulation").Reload()
    for gain in (5, 7):
        cli(f"{RUN} teacher.gain={gain} overwrite=true out=a")
        last = board.Reload().Scalars("curves (step = 1000 α)/generalization_error")[-1]
        stored = load("a")[0].values("generalization_error")[:, -1]
        assert last.value == pytest.approx(stored.mean())
    assert sum(path.stat().st_size > 0 for path in Path("a/simulation").iterdir()) == 1


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("")])
@pytest.mark.slow
def test_without_its_ledger_a_folder_opens_and_still_knows_its_chunks(cli, lose):
    cli(f"{RUN} out=a")
    cli(f"{RUN} teacher.gain=2 out=b")
    lose(Path("a/ledger.jsonl"))
    assert load("a")[0].runs == 6
    path = max(Path("a/chunks").iterdir())
    shutil.copy("b" / path.relative_to("a"), path)
    assert f"{path} is damaged" in cli("report a", fails=True).err


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda job: (job / "manifest.json").unlink()])
@pytest.mark.slow
def test_a_lost_job_is_named(cli, lose):
    cli(f"{RUN} -m seed=0,1 out=a")
    lose(job := max(Path("a").glob("seed=*")))
    assert "1 done, 1 failed" in cli("report a out=b").out
    assert job.name in Path("b/report.html").read_text("utf-8")


@pytest.mark.parametrize("text", ["{", "5"])
@pytest.mark.slow
def test_a_damaged_plan_does_not_block_a_report(cli, text):
    cli(f"{RUN} -m seed=0,1 out=a")
    Path("a/.jobs/plan.json").write_text(text)
    assert "its list of jobs is lost" in cli("report a out=b").out
    assert Path("b/results.csv").exists()


@pytest.mark.slow
def test_equal_settings_with_other_values_are_not_dropped_in_silence(cli, monkeypatch):
    cli(f"{RUN} out=a/first")
    cli(f"{RUN} memory_gb=1 out=a/same")
    assert "Left out" not in cli("report a out=b").out
    monkeypatch.setattr(Tanh, "forward", lambda self, field: field.sin())
    cli(f"{RUN} out=a/second")
    assert "second has the settings of" in cli("report a out=b").out
    with pytest.warns(RuntimeWarning, match="but other values"):
        assert len(load("a")) == 1
