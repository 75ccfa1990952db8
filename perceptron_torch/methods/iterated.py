"""The iterated rule at all loads at once. It has no theory, only the Bayes curve as a bound."""

import functools
from collections.abc import Iterator

import torch

from .._base.quadrature import Array
from .._base.quantities import MISCLASSIFIED, STOPPING_STEP
from ..engines.compiled.sweep_step import RecordedSweepStep
from ..metrics import OrderParameters
from ..problems.isotropic import Isotropic
from ..problems.planted import TeacherSource
from ..results.info import COMPILED
from ..solvers.sweeps import TeacherView
from ..trainers.iterated import Iterated, sweeper_of
from .base import Circumstances, Method, Snapshot, Trace, Values, flip_notes, method_of
from .bayes import bayes_bound
from .overlays import Findings, overlay_of
from .stepwise import choose


@method_of(Iterated, Isotropic)
class IteratedMethod(Method[Iterated, Isotropic]):
    copies, gram_matrices, chunk_bytes = 5, 0, 5e8
    has_compiled_loop = True
    _step: RecordedSweepStep | None = None  # for that loop

    def prepare(self) -> None:
        self.problem.require_sign_labels("the iterated rule")
        self.notes = flip_notes(self.trainer.flip, self.problem.flip, "trainer")
        self.teacher_informed = self.trainer.overlap == "measured"
        self.trace_size = 3 * self.trainer.sweeps

    def choose_method(self, circumstances: Circumstances) -> None:
        if not self.is_simulated:
            return
        n, sweeper = self.problem.n, sweeper_of(self.trainer)
        numbers = circumstances.runs * sum(self.counts) * n
        self._step, notes = choose(
            circumstances,
            lambda: RecordedSweepStep(sweeper, n, self.teacher_informed),
            eager_seconds=sweeper.most_sweeps * (50e-6 * self.counts[-1] + 1.5e-9 * numbers),
        )
        self.solver, self.notes = COMPILED if self._step else "", self.notes + notes
        if self._step:
            self.chunk_bytes, self.threaded = Method.chunk_bytes, True

    def more_bytes(self) -> int:
        """The history of every load."""
        return 8 * 8 * len(self.counts) * self.trainer.sweeps

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        examples, sweeper, teacher = source.training_set, sweeper_of(self.trainer), None
        if self._step:
            from ..engines.compiled.kernels.sweeps import CompiledSweeper

            sweeper = CompiledSweeper(**vars(sweeper), tape=self._step.tape)
        if self.teacher_informed:
            stabilities = examples.teacher_fields * examples.targets
            teacher = TeacherView(lambda weight: source.measure(weight).R, stabilities)
        history = []
        for last in sweeper.sweep(examples.X, examples.targets, self.counts, teacher):
            history.append((*source.measure(last.weight), last.misclassified))
        history += history[-1:] * (sweeper.most_sweeps - len(history))  # once all have stopped
        # Each is [runs, loads, sweeps].
        R, D, misclassified = (torch.stack(part, dim=-1) for part in zip(*history, strict=True))

        def trace(load: int, runs: int) -> Trace:
            metrics: dict[str, Values] = {MISCLASSIFIED: misclassified[:runs, load]}
            metrics |= self.problem.errors_along(OrderParameters(R[:runs, load], D[:runs, load]))
            return Trace("sweep", torch.arange(1, sweeper.most_sweeps + 1), metrics)

        for load in range(len(self.counts)):
            metrics: dict[str, Values] = {MISCLASSIFIED: last.misclassified[:, load]}
            converged = None
            if sweeper.stops_early:
                metrics[STOPPING_STEP], converged = last.sweeps[:, load], last.stopped[:, load]
            yield Snapshot(last.weight[:, load], metrics, converged, functools.partial(trace, load))


@overlay_of(Iterated, Isotropic)
def _iterated(method: IteratedMethod, alphas: Array) -> Findings:
    bound = bayes_bound(method.problem, alphas)
    return [*bound, "the iterated rule is not solved; the Bayes curve bounds it"]
