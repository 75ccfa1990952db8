"""Progress, and the size of chunks."""

import itertools
import re
import sys

import pytest

from perceptron_torch import learning_curve, rules, trainers
from perceptron_torch._base import progress
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.simulation import bar
from tests.helpers import SIGNS, TWO_LAYERS, WAYS, job_of


def test_a_loop_within_a_loop_reports_on_one_item_and_never_goes_back():
    steps = []
    with progress.heard_by(steps.append):
        for _ in progress.counted("ab", [1, 3]):
            progress.report(0.5)
            progress.report(0.1)
    assert list(itertools.accumulate(steps)) == [0.125, 0.125, 0.25, 0.625, 0.625, 1]


# The others solve a load in one step.
ITERATING = ["gibbs", "logistic", "absolute", "maximal_stability", "message_passing"]
ITERATING += ["iterated", "expected_stability", "backprop", "backprop_chain"]


@pytest.mark.parametrize("way", WAYS)
def test_the_bar_moves_and_ends_at_all_runs(way):
    *setting, options = WAYS[way]
    job, steps = job_of(*setting, 4, runs=2, n=20, **options), []
    list(job.simulate([range(2)], steps.append))
    assert sum(steps) == pytest.approx(2)
    assert sum(step > 0 for step in steps) >= (3 if way in ITERATING else 1)


def small_curve(**options):
    return learning_curve(
        *SIGNS, trainers.MessagePassing(), alphas="1..3/5", n=9, runs=4, **options
    )


def test_a_log_gets_whole_lines_of_a_long_job(monkeypatch, capsys):
    monkeypatch.setattr(bar, "_SECONDS_BETWEEN_LINES", 1e-9)
    small_curve()
    *lines, last = capsys.readouterr().err.split("\n")
    shares = [int(re.fullmatch(r"simulating: (\d+)% [^\r]* to go", line)[1]) for line in lines]
    assert (shares, shares[-1], last) == (sorted(shares), 100, "")
    assert len(set(shares)) > 4
    small_curve(progress=False)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_short_job_says_nothing(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr("tqdm.std.time", lambda: 0.0)
    small_curve()
    assert capsys.readouterr().err == ""


LONG = {
    "compiled": (*SIGNS, trainers.Online(), 1000, {"n": 2000}),
    "eager": (*SIGNS, trainers.Online(rules.Hebb()), 100, {"n": 5000, "engine": "eager"}),
    "chain": (*SIGNS, trainers.Online(solver="chain"), 1e5, {"n": 1000, "inputs": "gaussian"}),
    "iterated": (*SIGNS, trainers.Iterated(10_000), 5, {"n": 300, "memory_gb": 99}),
    "backprop": (Tanh(), Tanh(), trainers.Backprop(), 1000, TWO_LAYERS | {"n": 2000}),
    "gibbs": (Tanh(), Linear(), trainers.Gibbs(sweeps=10**6), 1, {"n": 100}),
    "descent": (Tanh(), Tanh(), trainers.Adaline(max_steps=10**6), 1, {"n": 100}),
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_job_has_many_chunks_that_are_short_or_just_efficient(name):
    *setting, options = LONG[name]
    job = job_of(*setting, runs=1000, **options)
    runs, (steps, per_run, shared) = job.plan.runs_at_once, job.method.work()
    assert runs <= 1000 / 5
    assert steps * runs * per_run <= 20 or runs * per_run <= 4 * shared


@pytest.mark.parametrize("way", WAYS)
def test_a_short_job_is_not_cut_up(way):
    *setting, options = WAYS[way]
    assert job_of(*setting, [1, 2], runs=40, n=30, **options).plan.runs_at_once == 40
