import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from experiments import load
from experiments.sweep import fates

pytestmark = pytest.mark.usefixtures("no_figures")

SWEEP = "run -m n=20 runs=4 alphas=[0.5,2]"


def assert_same_results(one, other):
    for row, expected in zip(load(one).rows(), load(other).rows(), strict=True):
        assert row == pytest.approx(expected)


def test_adding_a_value_runs_only_the_new_jobs(cli, contents, read_csv):
    cli(f"{SWEEP} teacher.gain=2 out=a")
    (first,) = Path("a").glob("job-*")
    before = contents(first)
    assert cli(f"{SWEEP} teacher.gain=10,2,1 out=a").out.count("(stored)") == 1
    assert contents(first) == before
    assert len(list(Path("a").glob("teacher.gain=10-*/curve.png"))) == 1
    assert list(dict.fromkeys(row["teacher.gain"] for row in read_csv("a/results.csv"))) == [
        "1",
        "2",
        "10",
    ]


def test_a_failing_job_stops_no_other_and_is_named(cli):
    done = cli(f"{SWEEP} teacher.gain=0,1,-1,2 out=a", fails=True)
    assert "failed: teacher.gain=0: teacher.gain=0 is not allowed" in done.err
    assert "failed: teacher.gain=-1" in done.err
    assert load("a").labels == ["teacher.gain=1", "teacher.gain=2"]
    assert "2 done, 2 failed, 0 pending" in Path("a/report.html").read_text("utf-8")
    cli(f"{SWEEP} teacher.gain=1,2 out=a")
    assert "2 done, 0 failed" in Path("a/report.html").read_text("utf-8")


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_every_launcher_gives_the_same_results(cli, launcher):
    line = f"{SWEEP} teacher.gain=0,2"
    cli(f"{line} out=a", fails=True)
    jobs = ["hydra.launcher.n_jobs=2"] if launcher == "joblib" else []
    assert (
        "failed: teacher.gain=0"
        in cli(f"{line} hydra/launcher={launcher} out=b", *jobs, fails=True).err
    )
    assert_same_results("a", "b")
    if launcher == "joblib" and "OMP_NUM_THREADS" not in os.environ:
        (manifest,) = Path("b").glob("*/manifest.json")
        assert json.loads(manifest.read_text("utf-8"))["threads"] <= max(1, os.cpu_count() // 2)


def test_a_killed_sweep_resumes_to_the_uninterrupted_result(cli, contents):
    line = "run -m n=30 runs=120 alphas=[0.5,2] memory_gb=0.0012 seed=0,1,2"
    process = subprocess.Popen(
        [sys.executable, "-m", "experiments", *line.split(), "out=a"], stdout=subprocess.DEVNULL
    )
    while process.poll() is None and len(list(Path("a").glob("seed=1-*/chunks/*.npz"))) < 2:
        time.sleep(0.002)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert [job.status for job in fates(Path("a"))] == ["done", "pending", "pending"]
    assert "1 done, 0 failed, 2 pending" in cli("report a").out
    kept = {path: state for path, state in contents("a").items() if path.match("chunks/*.npz")}

    cli(f"{line} out=a")
    cli(f"{line} memory_gb=1 out=b")
    assert kept.items() <= contents("a").items()
    assert_same_results("a", "b")


def test_the_slurm_config_asks_for_a_gpu_and_requeues(cli):
    launcher = cli("run cluster=slurm_gpu --cfg hydra -p hydra.launcher").out
    assert all(text in launcher for text in ("SlurmLauncher", "gres: gpu:1", "max_num_timeout: 10"))
    assert "device: cuda" in cli("run cluster=slurm_gpu --cfg job").out
