"""What the commands say and save in a long wait, and the worker of `reproduce`."""

import gc
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from experiments import load
from experiments.commands.reproduce import second_process, usable_cores
from experiments.errors import UsageError
from experiments.start_up import importing

ROOT = Path(__file__).parents[3]
ONLINE = "run teacher=sign student=sign trainer=online engine=eager n=5 runs=24 alphas=0.2..4/20"


def chunks_of(folder):
    return len(list(Path(folder, "chunks").iterdir()))


@pytest.mark.slow
def test_a_long_run_logs_its_share_and_saves_often_with_the_same_digits(
    cli, monkeypatch, no_figures
):
    line = f"{ONLINE} engine=compiled n=61 runs=200 selection=orthogonal"
    line += " dtype=float32 save_weights=true"
    assert cli(line, "out=quick").err == ""
    monkeypatch.setattr("perceptron_torch.simulation.plan._SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("perceptron_torch.simulation.bar._SECONDS_BETWEEN_LINES", 1e-9)
    assert re.search(r"simulating on \S+: [1-9]\d% ", cli(line, "out=slow").err)
    assert chunks_of("slow") > chunks_of("quick")
    quick, slow = (load(name)[0].student(4, 199).weight for name in ("quick", "slow"))
    assert quick.tolist() == slow.tolist()


@pytest.mark.slow
def test_the_worker_takes_tasks_and_its_death_is_named():
    before = multiprocessing.active_children()
    with second_process(threads=1) as pool:
        assert pool.submit(os.getpid).result() != os.getpid()
    with pytest.raises(UsageError, match=r"killed.*memory_gb=1"), second_process(threads=1) as pool:
        pool.submit(os._exit, 9).result()
    assert multiprocessing.active_children() == before


def test_imports_are_spared_the_collector_only_in_a_fresh_process(monkeypatch):
    frozen = []
    monkeypatch.setattr(gc, "freeze", lambda: frozen.append(True))
    with importing():
        assert gc.isenabled()
    assert not frozen
    monkeypatch.delitem(sys.modules, "torch")
    with importing():
        assert not gc.isenabled()
    assert (gc.isenabled(), frozen) == (True, [True])


@pytest.mark.slow
def test_a_run_imports_nothing_large_before_it_is_needed():
    """Write `import scipy`, which loads each part when it is first used."""
    code = "import sys, experiments.commands.run; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    large = {f"scipy.{part}" for part in ("optimize", "integrate", "interpolate", "sparse")}
    assert not (large | {"numba", "pandas", "torch._dynamo"}) & set(imported)


def test_a_limit_on_threads_is_one_on_processes(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert usable_cores() == 1


def test_reproduce_refuses_to_force_the_compiled_engine(cli):
    assert "use auto or eager" in cli("reproduce engine=compiled out=a", fails=True).err
    assert not Path("a").exists()


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt" or psutil.cpu_count() < 2, reason="needs signals and two cores")
@pytest.mark.parametrize("end", ["ctrl-c", "kill"])
def test_no_process_outlives_a_reproduction(tmp_path, end):
    command = [sys.executable, "-m", "experiments", "reproduce", "out=a", "device=cpu"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "2"}
    with psutil.Popen(
        command,
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert "in two processes" in process.stderr.readline()
        while len(list(tmp_path.glob("a/*/"))) < 3 and process.poll() is None:
            time.sleep(0.05)
        if end == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]  # once every process has closed the pipe
    assert not (tmp_path / "a/report.html").exists()
    if end == "ctrl-c":
        assert process.wait() == 130
        assert re.search(r"\ninterrupted\nTo continue: .* reproduce device=cpu out=a\n$", said)
    assert "Traceback" not in said
