import gc
import signal

import pytest
import torch
from hypothesis import settings

pytest.register_assert_rewrite("tests.helpers", "tests.library.tables")
settings.register_profile("seeded", derandomize=True, max_examples=15, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # the tests themselves run side by side
# A shell's background job ignores interrupts, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # else each full collection walks through all of torch again


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")


@pytest.fixture
def rng():
    return torch.Generator().manual_seed(0)


class Clock:
    """In place of the module `time`. It moves only when it is told to."""

    now = 1000.0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    """The clock of forecasts and bars."""
    clock = Clock()
    for module in (
        "perceptron_torch.simulation.stopwatch",
        "perceptron_torch.results.views.progress",
        "experiments.report.progress",
    ):
        monkeypatch.setattr(f"{module}.time", clock)
    return clock


@pytest.fixture
def slow_loads(clock, monkeypatch):
    """Lets each load of a chunk take `seconds(runs)` on that clock. Gives the chunks begun."""
    from perceptron_torch.simulation import driver

    simulate, begun = driver.simulate, []

    def slow_down(seconds):
        def slowly(method, options, run_ids, progress):
            def end_load(runs):
                clock.now += seconds(runs)
                progress(runs)

            begun.append(run_ids)
            return simulate(method, options, run_ids, end_load)

        monkeypatch.setattr(driver, "simulate", slowly)
        return begun

    return slow_down
