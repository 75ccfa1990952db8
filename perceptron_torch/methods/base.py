"""A method is a trainer bound to a problem: what the simulation runs, and an overlay reads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from torch import Tensor, device, dtype

from .._base import checks
from .._base.quadrature import Array
from ..problems.base import Examples, Problem
from ..results.info import COMPILED, STEP_LIMIT

Values = Tensor | Array | float  # one per run, or one for all
TrainerT = TypeVar("TrainerT")
ProblemT = TypeVar("ProblemT", bound=Problem)


class Trace(NamedTuple):
    """Metrics [runs, len(x)] along an axis other than the load, such as the training step."""

    axis: str
    x: Tensor
    metrics: Mapping[str, Values]


@dataclass(frozen=True)
class Snapshot:
    """The students of a chunk of runs, at one load."""

    weight: Tensor | None  # [runs, N]; a method without weights gives all metrics itself
    metrics: Mapping[str, Values] = field(default_factory=dict)  # beyond the problem's own
    converged: Tensor | None = None
    trace: Callable[[int], Trace] | None = None  # of the first so many runs; asked at few loads


class MemoryEstimate(NamedTuple):
    """What simulating a curve takes."""

    bytes_per_run: int
    runs_at_once: int  # the fastest size of a chunk on a CPU
    threaded: bool = False  # whether chunks gain from running side by side


class Circumstances(NamedTuple):
    """What the choice of a method may depend on, besides the setting."""

    engine: str  # "auto", or the one that is forced
    device: device
    dtype: dtype
    runs: int


class Method(Generic[TrainerT, ProblemT]):
    """Write `learn`, for one load. Replace `path` only for a shortcut over the whole curve.

    The `source` that both get is the one that the problem makes.
    """

    keeps_examples = True  # and so has a learning error
    has_weights = True
    has_compiled_loop = False  # so that `engine` has a choice
    teacher_informed = False
    is_judged_by_scatter = False  # see `finite_size.scatter_bias`
    unconverged_runs = STEP_LIMIT  # what a note says of them
    critical_load = 1.0  # where the fitted examples are as many as the weights, as at a pole
    solver = ""  # the name of a faster way than the first; values of two are never joined
    isolates_runs = False  # not even a run's rounding depends on the others in its chunk
    may_be_chaotic = False  # so that rounding can grow into another run altogether
    trace_size = 0  # numbers that every run keeps for each traced load
    traced_runs: int | None = None  # by default, all

    # What `needs` counts: so many float64 copies of the examples, and of their Gram matrix.
    copies, gram_matrices = 6, 6
    chunk_bytes, threaded = 64e6, False

    def __init__(
        self, trainer: TrainerT, problem: ProblemT, counts: list[int], is_simulated: bool = True
    ) -> None:
        self.trainer, self.problem, self.counts = trainer, problem, counts
        self.is_simulated = is_simulated  # if not, no run would show that it stops short
        self.loads = np.array(counts) / problem.n  # a theory may interpolate only between these
        self.notes: list[str] = []
        self.prepare()

    def prepare(self) -> None:
        """Refuse a problem that this trainer cannot serve, and set the attributes that vary."""

    def choose_method(self, circumstances: Circumstances) -> None:
        """Set `method`. A method with no compiled loop calls this one too, for its refusal."""
        if circumstances.engine == COMPILED:
            fix = "auto, since only the trainers online, iterated and backprop have a compiled loop"
            checks.refuse("engine", COMPILED, fix)

    def require_weights(self) -> None:
        """Refuse, if `has_weights` is false; called where the user has asked for them."""

    def needs(self) -> MemoryEstimate:
        count, n = self.counts[-1], self.problem.n
        size = 8 * (self.copies * count * n + self.gram_matrices * min(count, n) ** 2)
        return MemoryEstimate(
            size + self.more_bytes(), max(1, int(self.chunk_bytes // size)), self.threaded
        )

    def more_bytes(self) -> int:
        """Per run, beyond the copies and the Gram matrices."""
        return 0

    def path(self, source: Any) -> Iterator[Snapshot]:
        """The students at each load, in order: each learns afresh from a prefix of one set."""
        for count in self.counts:
            yield self.learn(source.training_set.first(count), source)

    def learn(self, examples: Examples, source: Any) -> Snapshot:
        raise NotImplementedError


_MethodT = TypeVar("_MethodT", bound=type[Method])
_METHODS: dict[tuple[type, type], type[Method]] = {}


def method_of(trainer: type, problem: type[Problem]) -> Callable[[_MethodT], _MethodT]:
    """Register the class as the way in which that trainer, or a subclass, learns that problem."""

    def register(method: _MethodT) -> _MethodT:
        _METHODS[trainer, problem] = method
        return method

    return register


def registered(trainer: object, problem: Problem) -> tuple[type, type[Method]] | None:
    """The nearest class of the trainer that has a method for this problem, and the method.

    A class whose `fit` the trainer has replaced is passed over.
    """
    for trainer_type in type(trainer).__mro__:
        if hasattr(trainer_type, "fit") and checks.overrides(trainer, trainer_type, "fit"):
            continue
        for problem_type in type(problem).__mro__:
            if method := _METHODS.get((trainer_type, problem_type)):
                return trainer_type, method
    return None


def flip_notes(assumed: float, real: float, who: str) -> list[str]:
    if assumed == real:
        return []
    return [
        f"The {who} assumes flip={assumed:g}, but the teacher has flip={real:g}; "
        "it is optimal only when they are equal."
    ]
