"""Forecasts, notices, the bar and the size of chunks. All times are those of a fake clock."""

import re
import sys

import numpy as np
import pytest
import torch

from perceptron_torch import learning_curve, trainers
from perceptron_torch._base import progress
from perceptron_torch.activations import Linear, Tanh
from perceptron_torch.results.views.progress import Display
from perceptron_torch.simulation.chunks import gather
from perceptron_torch.simulation.forecast import Forecast
from tests.helpers import SIGNS, WAYS, job_of

LOADS = "0.1..4/40"


class Idle:
    """A user's trainer, which says nothing of its progress."""

    def fit(self, student, inputs, targets):
        student.weight.data = (targets.unsqueeze(-1) * inputs).mean(-2)


def idle_job(runs=40):
    return job_of(Tanh(), Linear(), Idle(), LOADS, runs=runs, n=10)


def idle_curve(**options):
    return learning_curve(Tanh(), Linear(), Idle(), alphas=LOADS, n=10, runs=4, **options)


def test_one_loop_is_extrapolated_without_its_preparation_and_to_the_other_runs(clock):
    forecast = Forecast(runs=30)
    with forecast.timing(10):
        clock.now += 4  # as for a compiler
        for step in range(1, 11):
            clock.now += 0.5
            progress.report(step / 100, "curve")
        assert forecast.share_done() == pytest.approx(0.1 / 3)
        assert forecast.seconds_left() == pytest.approx(45 + 2 * 50, rel=0.02)


@pytest.mark.parametrize("power", [0, 1])
def test_later_loads_are_extrapolated_by_their_examples(clock, power):
    counts = range(10, 310, 10)
    seconds = [count**power / 10 for count in counts]
    forecast = Forecast(1, counts)
    with forecast.timing(1) as watch:
        for taken in seconds[:6]:
            clock.now += taken
            watch.end_load()
        assert forecast.seconds_left() == pytest.approx(sum(seconds[6:]))


def test_work_that_is_done_once_is_not_taken_for_that_of_every_load(clock):
    forecast = Forecast(1, [10] * 30)
    with forecast.timing(1) as watch:
        with progress.once():
            clock.now += 50
            assert forecast.seconds_left() == 0
        for _ in range(2):
            clock.now += 1
            watch.end_load()
        assert forecast.seconds_left() == pytest.approx(28)


def test_a_compiler_is_named_in_the_bar_and_left_out_of_the_forecast(clock, monkeypatch):
    forecast, said = Forecast(runs=20, may_compile=True), []
    display = Display(forecast, "simulating", "")
    monkeypatch.setattr(display, "draw", said.append)
    with display.ticking(), forecast.timing(1):
        clock.now += 20
        progress.report(0, "curve")
        for step in 1, 2:
            clock.now += 0.25
            progress.report(step / 10, "curve")
    assert said == ["compiling its loop", "", "about 45 s to go"]  # 20 runs of 9 more steps


def test_long_curves_of_committees_have_smaller_chunks():
    *setting, options = WAYS["backprop"]
    short, long = (job_of(*setting, alpha, runs=50, n=2000, **options) for alpha in (1, 1000))
    assert long.plan.runs_at_once <= short.plan.runs_at_once / 5


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_long_job_says_so_once_and_within_seconds(
    slow_loads, clock, monkeypatch, capsys, is_terminal
):
    slow_loads(lambda runs: 3)
    began, said_after, write = clock.now, [], sys.stderr.write

    def timed_write(text):
        said_after.extend([clock.now - began] * ("will take" in text))
        return write(text)

    monkeypatch.setattr(sys.stderr, "write", timed_write)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    idle_curve()
    assert (
        "simulating will take 2 minutes or more. "
        "To shorten it, lower runs=4 or n=10; use fewer or smaller alphas.\n"
    ) in capsys.readouterr().err
    assert len(said_after) == 1
    assert said_after[0] < 10


@pytest.mark.parametrize(("seconds", "progress"), [(1.2, "auto"), (3, False)])
def test_a_short_job_says_nothing_nor_one_that_is_told_so(slow_loads, capsys, seconds, progress):
    slow_loads(lambda runs: seconds)
    idle_curve(progress=progress)
    assert capsys.readouterr().err == ""


def test_the_advice_names_the_trainers_own_settings():
    assert "trainer.sweeps=7" in job_of(*SIGNS, trainers.Iterated(7), 1, n=9).advice
    advice = job_of(Tanh(), Linear(), trainers.Adaline(solver="autograd"), 1, n=9).advice
    assert re.search(r'raise trainer.tolerance=.*trainer.solver="auto"', advice)


# The others solve a load in one step.
ITERATING = ["gibbs", "logistic", "absolute", "maximal_stability", "message_passing"]
ITERATING += ["iterated", "expected_stability", "backprop", "backprop_chain"]


@pytest.mark.parametrize("way", ITERATING)
def test_the_bar_moves_within_a_load(way):
    *setting, options = WAYS[way]
    job = job_of(*setting, 4, runs=2, n=20, **options)
    forecast, shares = job.forecast(2), set()
    forecast.on_progress = lambda: shares.add(forecast.share_done())
    list(job.simulate([range(2)], forecast))
    assert len({share for share in shares if 0 < share < 1}) >= 2
    assert forecast.share_done() == 1


def saves_of(job, clock):
    """The longest time without a finished chunk, the whole time, and the results."""
    times, chunks = [clock.now], []
    for chunk in job.simulate([range(job.options.runs)], by_time=True):
        times.append(clock.now)
        chunks.append(chunk)
    runs = sorted(run for run_ids, _ in chunks for run in run_ids)
    assert runs == list(range(job.options.runs))
    return max(np.diff(times)), times[-1] - times[0], gather(chunks, len(runs))


def test_a_long_job_has_something_to_save_every_minute_and_the_same_results(slow_loads, clock):
    job = idle_job()
    whole = gather(job.simulate([range(40)]), 40)
    slow_loads(lambda runs: 0.02 + runs / 10)
    longest, in_all, arrays = saves_of(job, clock)
    assert longest < 60
    assert in_all < 1.1 * 40 * 4.02
    for key, values in whole.items():
        np.testing.assert_allclose(arrays[key], values, rtol=1e-12)


def test_chunks_stay_large_where_smaller_ones_would_be_no_faster(slow_loads, clock):
    begun = slow_loads(lambda runs: 4)
    _, in_all, _ = saves_of(idle_job(), clock)
    assert begun[-1] == range(40)
    assert in_all < 1.15 * 160


def test_a_short_job_keeps_its_planned_chunks(slow_loads, clock):
    begun = slow_loads(lambda runs: runs / 40)
    saves_of(idle_job(), clock)
    assert begun == [range(40)]


def test_chunks_that_draw_from_the_global_generator_keep_their_size(slow_loads, clock):
    class Guessing:
        def fit(self, student, inputs, targets):
            student.weight.data = torch.randn_like(student.weight)

    begun = slow_loads(lambda runs: runs / 10)
    saves_of(job_of(Tanh(), Linear(), Guessing(), LOADS, runs=40, n=10), clock)
    assert begun == [range(40)]
