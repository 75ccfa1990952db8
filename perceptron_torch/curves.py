"""A simulated learning curve beside its prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from . import _checks
from ._loads import example_counts, parse_loads
from ._quadrature import Array
from .activations import Activation, frozen_copy
from .averages import GEOMETRIC_MEAN
from .committee import Committee
from .perceptron import Readout, Student, Teacher
from .predictions import Theory
from .procedures import COMPILED, EAGER, STEP_LIMIT
from .quantities import EXAMPLES, LOAD, Axis
from .rows import judged_rows
from .scatter import scatter_notes
from .views.summary import summary_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True)
class Outline:
    """What is known of a curve before it is simulated. All of it can be stored as JSON."""

    n: int
    counts: list[int]
    traced_counts: list[int]
    lead: str  # the metric that tables and figures show first
    teacher_informed: bool
    output_noise: float
    flip: float
    notes: list[str]
    along: str = LOAD.column
    setting: Sequence[str] = ()  # in words, for people; runs of version 0.1.0 have none
    is_judged_by_scatter: bool = False
    unconverged_runs: str = STEP_LIMIT
    method: str = ""  # as `Procedure.method`
    units: Sequence[int] = ()  # as `Problem.units`
    geometric: Sequence[str] = ()  # as `Problem.geometric`
    allows_for_wide_scatter: bool = False  # see `finite_size.bias_of_wide_scatter`

    @property
    def axis(self) -> Axis:
        return EXAMPLES if self.along == EXAMPLES.column else LOAD

    @property
    def alphas(self) -> Array:
        return np.array(self.counts) / self.n

    @property
    def starts_at_random(self) -> bool:
        """Whether its runs are committees that specialise each at its own time, in its own way."""
        return bool(self.units) and not self.teacher_informed

    def heading(self, metric: str) -> str:
        """Of the metric's averages."""
        return f"{metric} ({GEOMETRIC_MEAN})" if metric in self.geometric else str(metric)


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """Every run's own values at every load, their theory, and the verdicts.

    `learning_curve`, `data_curve` and `experiments.load` make one. A notebook shows its
    `summary`. Its fields, `setting` and `theory` serve this project's own figures and files, and
    are not public.
    """

    outline: Outline
    arrays: dict[str, Array]  # as in `simulation.chunks`
    prediction: Theory | Callable[[], Theory]
    activations: tuple[Activation | None, Activation | None]
    structure: Any = None  # as `Problem.structure`

    @property
    def alphas(self) -> Array:
        """The realised loads P/N, rising."""
        return self.outline.alphas

    @property
    def runs(self) -> int:
        """How many students learnt at each load."""
        return len(self.arrays["converged"])

    @property
    def engine(self) -> str:
        """Which loop simulated it: "compiled" or "eager"."""
        return COMPILED if self.outline.method == COMPILED else EAGER

    @property
    def metrics(self) -> list[str]:
        """Their names, the leading one first."""
        names = [key.removeprefix("metric/") for key in self.arrays if key.startswith("metric/")]
        return sorted(names, key=lambda name: name != self.outline.lead)

    @property
    def notes(self) -> list[str]:
        """Skipped loads, unconverged runs, and why a theory or a verdict is missing."""
        notes = self.outline.notes + self.theory.notes
        if self._unconverged.any():
            pairs = zip(self.alphas, self._unconverged, strict=True)
            axis, n = self.outline.axis, self.outline.n
            where = ", ".join(f"{k} at {axis.where([alpha], n)}" for alpha, k in pairs if k)
            notes.append(f"Of {self.runs} runs, these {self.outline.unconverged_runs}: {where}.")
        values = {metric: self.values(metric) for metric in self.metrics}
        return notes + scatter_notes(self.outline, values, self.theory)

    @property
    def setting(self) -> tuple[str, ...]:
        runs = f"{self.runs} run{'s' * (self.runs > 1)}"
        return *self.outline.setting, f"N = {self.outline.n}", runs

    @cached_property
    def theory(self) -> Theory:
        return self.prediction() if callable(self.prediction) else self.prediction

    def values(self, metric: str) -> Array:
        """Each run's value at each load: [runs, loads].

        Args:
            metric: One of `metrics`.
        """
        _checks.one_of("metric", metric, *self.metrics)
        return self.arrays[f"metric/{metric}"]

    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv, one per load and metric. A missing number is None."""
        values = {metric: self.values(metric) for metric in self.metrics}
        return judged_rows(self.outline, values, self._unconverged, self.theory)

    def to_frame(self) -> "DataFrame":
        """The `rows` as a pandas frame. A missing number is NaN."""
        import pandas

        frame = pandas.DataFrame(self.rows())
        return frame.astype({name: float for name in frame if frame[name].isna().all()})

    def summary(self, metric: str | None = None) -> str:
        """The setting, one metric with its theory and verdict, how to decide more, and the notes.

        Args:
            metric: One of `metrics`; by default the leading one.
        """
        return summary_of(self, self.metrics[0] if metric is None else metric)

    def plot(
        self,
        metric: str | Sequence[str] | None = None,
        ax: "Axes | None" = None,
        *,
        x: str = "load",
        label: str = "",
    ) -> "Axes":
        """Draw the simulation and its theory, as `plot` does. Returns the axes.

        Args:
            metric: One or several of `metrics`; by default the leading one. For committees also
                "R", "Q" or "v", which draw all their entries.
            ax: Axes to add to; by default a new figure.
            x: "load", or another axis of this trainer, such as "step" for gradient descent.
            label: For the legend. It is typeset between dollar signs.
        """
        from .views.plotting import plot

        return plot({label: self}, metric, ax, x=x)

    def student(self, alpha: float, run: int = 0, activation: Activation | None = None) -> Any:
        """A trained `Student`. The curve must be made with `save_weights`.

        That of `Backprop` is a `Committee`. A table's is a `Readout` with a bias, for the features
        in their own units.

        Args:
            alpha: One of the curve's loads.
            run: Which run, from 0.
            activation: The student's. A stored run needs it if that is not built in.
        """
        by_load, counts = self._weight("student", run), self.outline.counts
        (count,), _ = example_counts(parse_loads(alpha)[:1], self.outline.n)
        if count not in counts:
            loads = f"one of the curve's loads {self.alphas.round(4).tolist()}"
            _checks.refuse("alpha", alpha, f"{loads}, which are {counts} examples over N")
        _, own = self.activations
        weight = by_load[counts.index(count)]
        if "weight/bias" in self.arrays:
            return _readout(weight, self._weight("bias", run)[counts.index(count)], activation)
        activation = _given_or_own(activation, own).to(weight.dtype)
        if self.outline.units:
            output_weight = self._weight("output", run)[counts.index(count)]
            return Committee.from_weight(weight, activation, output_weight)
        return Student.from_weight(weight, activation)

    def teacher(self, run: int = 0, activation: Activation | None = None) -> Any:
        """A run's `Teacher`, the same at every load. The curve must be made with `save_weights`.

        That of `Backprop` is a frozen `Committee`, which gives the clean labels.

        Args:
            run: Which run, from 0.
            activation: The teacher's. A stored run needs it if that is not built in.
        """
        own, _ = self.activations
        if self.outline.axis == EXAMPLES:
            raise _checks.SettingError("a table has no teacher: use student()")
        weight = self._weight("teacher", run)
        activation = _given_or_own(activation, own).to(weight.dtype)
        if self.outline.units:
            return Committee.from_weight(weight, activation).requires_grad_(False)
        teacher = Teacher.from_weight(weight, activation)
        teacher.output_noise, teacher.flip = self.outline.output_noise, self.outline.flip
        teacher.structure = self.structure
        return teacher

    @property
    def _unconverged(self) -> Array:
        return (~self.arrays["converged"]).sum(0)

    def _weight(self, role: str, run: int) -> torch.Tensor:
        if f"weight/{role}" not in self.arrays:
            raise _checks.SettingError("this curve kept no weights: make it with save_weights=True")
        _checks.whole("run", run, 0, self.runs - 1)
        return torch.tensor(self.arrays[f"weight/{role}"][run])

    def __repr__(self) -> str:
        """One line, and without the theory, which may take time."""
        where = self.outline.axis.where(self.alphas, self.outline.n)
        return f"<Curve of {', '.join(self.setting)}, at {where}>"

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return summary_of(self, self.metrics[0]).page

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In pickles of version 0.1.0 the fields' names begin with an underscore."""
        vars(self).update({name.removeprefix("_"): value for name, value in state.items()})
        if "structure" not in state:
            vars(self)["structure"] = _structure_in_old_pickle(self)


def _structure_in_old_pickle(curve: Curve) -> Any:
    if job := getattr(getattr(curve.prediction, "func", None), "__self__", None):
        return job.procedure.problem.structure
    inputs = [part for part in curve.outline.setting if part.endswith(" inputs")]
    return next((part for part in inputs if not part.startswith(("Ising", "Gaussian"))), None)


def _readout(weight: torch.Tensor, bias: torch.Tensor, activation: Activation | None) -> Readout:
    outputs, n = weight.shape
    options: dict[str, Any] = {"generator": torch.Generator(), "dtype": weight.dtype}
    readout = Readout(n, outputs, activation, bias=True, **options)
    readout.load_state_dict(readout.state_dict() | {"weight": weight, "bias": bias})
    return readout


def _given_or_own(given: Activation | None, own: Activation | None) -> torch.nn.Module:
    activation = own if given is None else given
    if activation is None:
        raise _checks.SettingError(
            "the stored activation is not built in, and loading runs no code: pass activation="
        )
    return frozen_copy(activation)
