"""A run says which loop it took, and goes on with no other."""

from pathlib import Path

import pytest

from experiments import load
from tests.helpers import assert_same_values

pytestmark = pytest.mark.usefixtures("no_figures")

# Its ties make the two loops differ in single runs.
QUERIES = "run teacher=sign student=sign trainer=online selection=pool n=9 runs=6 alphas=[1,3]"


def interrupt(folder):
    max(Path(folder, "chunks").iterdir()).unlink()


@pytest.mark.parametrize(("engine", "other"), [("eager", "compiled"), ("compiled", "eager")])
def test_a_run_goes_on_only_with_the_loop_that_it_began_with(cli, engine, other):
    for out in "ab":
        assert f"Engine:      {engine}" in cli(f"{QUERIES} engine={engine} out={out}").out
    interrupt("a")
    assert (
        f"add engine={engine} to continue" in cli(f"{QUERIES} engine={other} out=a", fails=True).err
    )
    assert f"Engine:      {engine}" in cli(f"{QUERIES} engine={engine} out=a").out
    assert load("a")[0].engine == engine
    assert_same_values(load("a")[0], load("b")[0], tolerance=0)


def test_only_a_trainer_with_two_loops_names_one(cli):
    assert "Engine:" not in cli("run n=9 runs=2 alphas=2").out
    units = "teacher=erf student=erf teacher.units=2 student.units=2 trainer=backprop"
    assert "Engine:      eager" in cli(f"run {units} n=9 runs=2 alphas=1 engine=eager").out
