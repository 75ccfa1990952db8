"""One curve, checked and ready: what `learning_curve` and the command line both run."""

import contextlib
import copy
import functools
from collections.abc import Callable, Generator, Iterable
from typing import Any

import numpy as np
import torch

from .. import overlays  # noqa: F401  (importing them registers them)
from .._devices import full_precision
from .._loads import Loads, example_counts, parse_loads
from ..activations import Function, grows_steeply
from ..curves import Curve, Outline
from ..predictions import Theory, overlay_for, predict
from ..problems.base import Problem
from ..procedures import COMPILED, Circumstances
from ..quantities import EXAMPLES
from ..selection import Random, is_random
from ..trainers.base import bind
from ..views.progress import Display
from ..views.words import setting_of
from . import driver
from .chunk_size import ChunkSize, Resized
from .chunks import Chunk, gather
from .forecast import Forecast
from .plan import Options, plan
from .shortening import FOR_THEORY, ways_to_shorten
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
        options: Options,
        is_simulated: bool = True,
    ) -> None:
        loads = parse_loads(alphas)
        is_rounded = is_simulated or problem.axis == EXAMPLES  # a theory needs no whole examples
        whole = loads if is_rounded or not loads[-1] else [max(loads[-1], 1 / problem.n)]
        counts, notes = example_counts(whole, problem.n)
        self.procedure, self.options = bind(trainer, problem, counts, is_simulated), options
        if not is_rounded:
            self.procedure.loads = np.array([load for load in loads if load])
        self.procedure.choose_method(
            Circumstances(options.engine, options.device, options.dtype, options.runs)
        )
        if options.save_weights:
            self.procedure.require_weights()
        notes += [*problem.notes, *self.procedure.notes]
        if self.procedure.teacher_informed:
            notes.append("Teacher-informed: this trainer uses knowledge that a student lacks.")
        self.outline = Outline(
            n=int(problem.n),
            counts=counts,
            traced_counts=driver.traced_counts(counts),
            lead=str(problem.leading_metric),
            teacher_informed=self.procedure.teacher_informed,
            output_noise=problem.output_noise,
            flip=problem.flip,
            notes=notes,
            along=problem.axis.column,
            setting=setting_of(problem, trainer),
            is_judged_by_scatter=self.procedure.is_judged_by_scatter,
            unconverged_runs=self.procedure.unconverged_runs,
            method=self.procedure.method,
            units=list(problem.units),
            geometric=[str(metric) for metric in problem.geometric],
            allows_for_wide_scatter=grows_steeply(problem.student) and not problem.units,
        )
        if is_simulated:
            self.plan = plan(self.procedure, options)

    def run(self, progress: bool | str = False) -> Curve:
        runs, problem = self.options.runs, self.procedure.problem
        forecast = self.forecast(runs)
        with Display(forecast, "simulating", self.advice).shown(progress):
            arrays = gather(self.simulate([range(runs)], forecast), runs)
        theory = self._theory(progress)
        return Curve(
            self.outline, arrays, theory, (problem.teacher, problem.student), problem.structure
        )

    @property
    def advice(self) -> str:
        """What would shorten it."""
        return ways_to_shorten(self.procedure, self.options)

    @property
    def is_steady(self) -> bool:
        """Whether the size of a chunk shows only in the last digits of our own parts' results.

        Otherwise rounding may decide a tie between queries or a label in float32, or grow.
        """
        selection = getattr(self.procedure.trainer, "selection", Random())
        has_ties = not is_random(selection) or self.options.dtype != torch.float64
        return not (has_ties or self.procedure.may_be_chaotic)

    def forecast(self, runs: int) -> Forecast:
        """Of simulating so many runs."""
        may_compile = self.procedure.method == COMPILED
        return Forecast(runs, self.outline.counts, self.plan.threads, may_compile)

    def simulate(
        self, missing: Iterable[range], forecast: Forecast | None = None, by_time: bool = False
    ) -> Generator[tuple[range, Chunk], None, None]:
        """The chunks of the `missing` runs, each as soon as it is finished.

        `by_time` lets chunks shrink to a minute. It is for a procedure that `isolates_runs`, or a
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
            return predict(self.procedure, self.procedure.loads, self.options.dtype)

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
                self.procedure, self.options, run_ids, lambda runs: watch.end_load()
            )
        if size:
            size.end_chunk(watch)
        return chunk

    def _predict_in_view(self, progress: bool | str) -> Theory:
        forecast = Forecast(runs=1)
        with Display(forecast, "predicting", FOR_THEORY).shown(progress, at_once=False):
            return self.predict(forecast)

    def _theory(self, progress: bool | str) -> Theory | Callable[[], Theory]:
        """On demand, but at once for a user's code, which may read a variable that changes."""
        trainer, problem = self.procedure.trainer, self.procedure.problem
        parts = [trainer, problem.teacher, problem.student]
        parts += [getattr(trainer, name, None) for name in ("rule", "selection", "loss")]
        inputs = getattr(problem, "inputs", None)
        parts += [getattr(inputs, name, None) for name in ("activation", "module")]
        if overlay_for(self.procedure) and any(map(_is_users, parts)):
            # A theory that fails must not cost the simulation; it fails again when asked for.
            with contextlib.suppress(Exception):
                return self._predict_in_view(progress)
        self.procedure.trainer = copy.copy(trainer)
        return functools.partial(self._predict_in_view, progress)


def _without(spans: list[range], part: range) -> list[range]:
    before = [range(span.start, min(span.stop, part.start)) for span in spans]
    after = [range(max(span.start, part.stop), span.stop) for span in spans]
    return [span for span in before + after if span]


def _is_users(part: object) -> bool:
    is_ours = type(part).__module__.startswith("perceptron_torch.")
    return part is not None and (not is_ours or isinstance(part, Function))
