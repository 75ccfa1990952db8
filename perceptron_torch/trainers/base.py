"""What a trainer is, and what it reports."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._checks import SettingError
from .._source import Source
from ..metrics import Geometry
from ..perceptron import Student
from ..setting import Setting

TRACED_LOADS = 4


@dataclass(frozen=True)
class Fit:
    """How a fit ended. Each tensor has one entry per run; a direct solve has neither."""

    converged: Tensor | None = None  # False where the step limit ended the run
    steps: Tensor | None = None


@dataclass(frozen=True)
class Trace:
    """Values [runs, len(x)] along an axis other than the load, such as the training step."""

    axis: str
    x: Tensor
    metrics: dict[str, Tensor]
    geometry: Geometry | None = None


@dataclass(frozen=True)
class Snapshot:
    """The students at one load: weights [runs, N], or their geometry where there are no weights."""

    student: Tensor | Geometry
    metrics: dict[str, Tensor | float] = field(default_factory=dict)
    converged: Tensor | None = None
    trace: Trace | None = None


class Needs(NamedTuple):
    """What simulating a curve takes."""

    bytes_per_run: int
    runs_at_once: int  # the fastest size of a chunk on a CPU
    threaded: bool = False  # whether chunks gain from running side by side


class Trainer:
    """Subclass this and write `fit`; that is enough for a learning curve."""

    _keeps_examples = True  # and so has a learning error
    _steps_of_fit: tuple[str, ...] = ()  # public methods that fit calls

    def fit(self, student: Any, inputs: Any, targets: Any) -> Fit | None:
        """Set the student's weights from `inputs` [P, N] and `targets` [P].

        In a curve the student holds a chunk of runs, at zero: its weights are [runs, N], the
        inputs [runs, P, N] and the targets [runs, P].
        """
        raise NotImplementedError

    def __init_subclass__(cls) -> None:
        # An inherited shortcut for whole curves would bypass a subclass's own fit.
        methods = {"fit", "_path", *cls._steps_of_fit}
        first = next(base for base in cls.__mro__ if methods & vars(base).keys())
        if "_path" not in vars(first):
            for name in ("_path", "_needs", "_keeps_examples", "_is_weightless"):
                setattr(cls, name, vars(Trainer)[name])

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        """Refuse a setting that this trainer cannot serve, or return notes on it."""
        return []

    @property
    def _teacher_informed(self) -> bool:
        return False

    @property
    def _is_weightless(self) -> bool:
        return False

    def _critical_load(self, setting: Setting) -> float:
        """Where the fitted examples are as many as the weights, and a curve may have a pole."""
        return 1.0

    def _trace_size(self, setting: Setting) -> int:
        """How many numbers every run keeps for each traced load."""
        return 0

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        return batch_needs(setting, counts, copies=6, squares=6)

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        """The students at each number of examples; by default, a fresh `fit` on each prefix."""
        inputs, answers = source.examples(counts[-1])
        activation = copy.deepcopy(source.student).to(inputs.dtype)
        for count in counts:
            student = Student.from_weight(torch.zeros_like(inputs[:, 0]), activation)
            # Copies, since a foreign fit may change its arguments.
            prefix = inputs[:, :count].clone(), answers.targets[:, :count].to(inputs, copy=True)
            fit = self.fit(student, *prefix)
            if isinstance(fit, Tensor) and not student.weight.any():
                raise SettingError("fit returned a tensor and left W = 0: set student.weight.data")
            fit = fit if isinstance(fit, Fit) else Fit()
            steps = {} if fit.steps is None else {"stopping_step": fit.steps}
            yield Snapshot(student.weight.detach(), dict(steps), fit.converged)


def batch_needs(
    setting: Setting,
    counts: list[int],
    copies: int,
    squares: int,
    threaded: bool = False,
    chunk_bytes: float = 64e6,
) -> Needs:
    """For a trainer that holds so many float64 `copies` of the examples and Gram matrices."""
    count, n = counts[-1], setting.n
    size = 8 * (copies * count * n + squares * min(count, n) ** 2)
    return Needs(size, max(1, int(chunk_bytes // size)), threaded)


def traced_counts(counts: list[int]) -> list[int]:
    """The few, evenly spread loads at which trajectories are kept."""
    picks = np.linspace(0, len(counts) - 1, min(TRACED_LOADS, len(counts)))
    return [counts[round(pick)] for pick in picks]


def report(converged: Tensor, steps: Tensor, limit_name: str) -> Fit:
    """The result of a public `fit`, which never passes the step limit off as convergence."""
    if not converged.all():
        warnings.warn(
            f"{int((~converged).sum())} of {converged.numel()} runs reached the step limit: "
            f"raise {limit_name}",
            RuntimeWarning,
            stacklevel=3,
        )
    return Fit(converged, steps)


def require_number(name: str, value: float | str) -> float:
    """For `fit`, which sees no teacher and so cannot know what is optimal."""
    if isinstance(value, str):
        raise SettingError(
            f"{name}={value} depends on the teacher, which only learning_curve knows: give a number"
        )
    return value
