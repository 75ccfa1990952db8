"""One curve, checked and ready: what `learning_curve` and the command line both run."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable
from typing import Any

import numpy as np
import torch

from .._base.devices import full_precision
from .._base.loads import Loads, example_counts, parse_loads
from .._base.quantities import EXAMPLES
from ..activations import grows_steeply
from ..methods.base import Circumstances
from ..methods.binding import bind
from ..methods.predict import predict
from ..problems.base import Problem
from ..results.info import COMPILED, CurveInfo
from ..results.theory import Theory
from ..results.views.words import setting_of
from ..selection import Random, is_random
from . import driver
from .chunk_size import ChunkSize, Resized
from .chunks import Chunk
from .forecast import Forecast
from .plan import RunContext, plan
from .shortening import ways_to_shorten
from .stopwatch import Stopwatch
from .threads import Check, in_threads


class Job:
    """Every refusal that can be foreseen comes from the constructor, before any work.

    A job that is not simulated has only a theory, and needs no memory.
    """

    def __init__(
        self,
        problem: Problem,
        trainer: Any,
        alphas: Loads,
        options: RunContext,
        is_simulated: bool = True,
    ) -> None:
        loads = parse_loads(alphas)
        is_rounded = is_simulated or problem.axis == EXAMPLES  # a theory needs no whole examples
        whole = loads if is_rounded or not loads[-1] else [max(loads[-1], 1 / problem.n)]
        counts, notes = example_counts(whole, problem.n)
        self.method, self.options = bind(trainer, problem, counts, is_simulated), options
        if not is_rounded:
            self.method.loads = np.array([load for load in loads if load])
        self.method.choose_method(
            Circumstances(options.engine, options.device, options.dtype, options.runs)
        )
        if options.save_weights:
            self.method.require_weights()
        notes += [*problem.notes, *self.method.notes]
        if self.method.teacher_informed:
            notes.append("Teacher-informed: this trainer uses knowledge that a student lacks.")
        self.info = CurveInfo(
            n=int(problem.n),
            counts=counts,
            traced_counts=driver.traced_counts(counts),
            primary_metric=str(problem.primary_metric),
            teacher_informed=self.method.teacher_informed,
            output_noise=problem.output_noise,
            flip=problem.flip,
            notes=notes,
            along=problem.axis.column,
            setting=setting_of(problem, trainer),
            is_judged_by_scatter=self.method.is_judged_by_scatter,
            unconverged_runs=self.method.unconverged_runs,
            solver=self.method.solver,
            units=list(problem.units),
            geometric=[str(metric) for metric in problem.geometric],
            allows_for_wide_scatter=grows_steeply(problem.student) and not problem.units,
        )
        if is_simulated:
            self.plan = plan(self.method, options)

    @property
    def advice(self) -> str:
        """What would shorten it."""
        return ways_to_shorten(self.method, self.options)

    @property
    def is_steady(self) -> bool:
        """Whether the size of a chunk shows only in the last digits of our own parts' results.

        Otherwise rounding may decide a tie between queries or a label in float32, or grow.
        """
        selection = getattr(self.method.trainer, "selection", Random())
        has_ties = not is_random(selection) or self.options.dtype != torch.float64
        return not (has_ties or self.method.may_be_chaotic)

    def forecast(self, runs: int) -> Forecast:
        """Of simulating so many runs."""
        may_compile = self.method.solver == COMPILED
        return Forecast(runs, self.info.counts, self.plan.threads, may_compile)

    def simulate(
        self, missing: Iterable[range], forecast: Forecast | None = None, by_time: bool = False
    ) -> Generator[tuple[range, Chunk], None, None]:
        """The chunks of the `missing` runs, each as soon as it is finished.

        `by_time` lets chunks shrink to a minute. It is for a method that `isolates_runs`, or a
        job that `is_steady` and has no user's code, which may draw from torch's global generator.
        """
        missing = list(missing)
        forecast = forecast or self.forecast(sum(map(len, missing)))
        size = ChunkSize(self.plan.runs_at_once, forecast)
        simulate = functools.partial(self._chunk, forecast, size if by_time else None)
        while missing:
            with (
                full_precision(),
                contextlib.suppress(Resized),
                contextlib.closing(self._chunks(simulate, size.split(missing))) as chunks,
            ):
                for run_ids, chunk in chunks:
                    missing = _without(missing, run_ids)
                    yield run_ids, chunk

    def predict(self, forecast: Forecast | None = None) -> Theory:
        forecast = forecast or Forecast(runs=1)
        with forecast.timing(1):
            return predict(self.method, self.method.loads, self.options.dtype)

    def _chunks(
        self, simulate: Callable[[range, Check], Chunk], parts: Iterable[range]
    ) -> Generator[tuple[range, Chunk], None, None]:
        if self.plan.threads > 1:
            yield from in_threads(simulate, parts, self.plan.threads)
            return
        for run_ids in parts:
            with driver.own_randomness(self.options, run_ids):
                chunk = simulate(run_ids, lambda: None)
            yield run_ids, chunk

    def _chunk(
        self, forecast: Forecast, size: ChunkSize | None, run_ids: range, check: Check
    ) -> Chunk:
        unused = torch.get_rng_state()

        def review(watch: Stopwatch) -> None:
            check()
            if size and torch.equal(unused, torch.get_rng_state()):  # as Gibbs on a table draws
                size.review(watch)

        with forecast.timing(len(run_ids), review) as watch:
            chunk = driver.simulate(
                self.method, self.options, run_ids, lambda runs: watch.end_load()
            )
        if size:
            size.end_chunk(watch)
        return chunk


def _without(spans: list[range], part: range) -> list[range]:
    before = [range(span.start, min(span.stop, part.start)) for span in spans]
    after = [range(max(span.start, part.stop), span.stop) for span in spans]
    return [span for span in before + after if span]
