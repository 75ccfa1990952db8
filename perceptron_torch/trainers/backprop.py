"""Learning from each example once, through a hidden layer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from .. import _checks
from .._arrays import as_numpy
from .._devices import in_float64
from .._divergence import BLOWN_UP, has_blown_up, typical_fields
from .._fitting import Data, set_layers
from .._quadrature import Array
from .._streams import PAGE_BYTES
from ..activations import checked_copy, has_gradient, has_hooks
from ..committee import Committee
from ..examples import Gaussian
from ..problems.committee import CommitteeSource, TwoLayer
from ..problems.table import Table
from ..procedures import COMPILED, Circumstances, Needs, Procedure, Snapshot, procedure_of
from ..quantities import entry
from ..solvers.backprop import BLOCK, Descent, Layers
from ..solvers.committees import (
    INITIAL_NORM,
    LONG_BLOCK_BYTES,
    LONGEST_BLOCK,
    CommitteeChain,
    ExplicitCommittees,
)
from ..solvers.compiled.choice import choose
from ..solvers.compiled.unit import RecordedUnit
from .base import Fit, Trainer

_LARGEST_WEIGHT = 1e30  # whose error still has a variance, and which float32 holds
_SECONDS_BETWEEN_SAVES = 20  # which leaves room for a slower machine
_MOST_COMPILED_RUNS = 128  # in a chunk: more would only push their blocks out of the cache


@dataclass
class Backprop(Trainer):
    """One step down ½Δ² for each example in turn, with Δ = y − Σ v_i g(h_i):

        W_i += η v_i Δ g′(h_i)·S/√N,     v_i += η_v Δ g(h_i)/N.

    This is `torch.optim.SGD` with the rate η for W and η_v/N for v.

    Args:
        lr: η.
        output_lr: η_v. At 0 the second layer stays fixed, as in a soft committee machine.
        initial_overlap: In a curve, every unit starts at Q = 1/4, and unit i at this cosine to the
            teacher's unit i. That is teacher-informed. 0 starts at random.
        initial_output: In a curve, every v_i starts here.
        solver: In a curve, "explicit" keeps all weights. "chain" follows only Q, R and v, at a cost
            that does not grow with N; it is exact, and needs Gaussian inputs.

    >>> committee = Committee.from_weight(torch.zeros(2, 4))
    >>> _ = Backprop(lr=0.5).fit(committee, [[1, 1, -1, 1]], [2])
    >>> committee.weight.tolist()
    [[0.5, 0.5, -0.5, 0.5], [0.5, 0.5, -0.5, 0.5]]
    """

    has_two_layers: ClassVar[bool] = True

    lr: float = 0.5
    output_lr: float = 0.0
    initial_overlap: float = 0.5
    initial_output: float = 1.0
    solver: Literal["explicit", "chain"] = "explicit"

    def __post_init__(self) -> None:
        _checks.positive("lr", self.lr)
        _checks.non_negative("output_lr", self.output_lr)
        _checks.between("initial_overlap", self.initial_overlap, 0, 1)
        _checks.between("initial_output", self.initial_output, -1e6, 1e6)
        _checks.one_of("solver", self.solver, "explicit", "chain")

    def fit(self, student: Committee, inputs: Any, targets: Any) -> Fit:
        """Go on from the committee's weights, and learn the examples in their order.

        Args:
            student: Changed in place. Parameters of its activation stay as they are.
            inputs: [P, N], or [runs, P, N] for a committee with runs. They should have variance 1.
            targets: [P], or [runs, P].
        """
        _require_plain_committee(student)
        _require_gradient(checked_copy("student", student.activation))
        data = Data.of_one_output(student, inputs, targets)
        descent = Descent(data.activation, self.lr, self.output_lr, student.n)
        W, v = (in_float64(t.detach()) for t in (student.weight, student.output_weight))
        before = layers = Layers(
            W.reshape(-1, student.units, student.n), v.reshape(-1, student.units)
        )
        with torch.inference_mode():
            for block in zip(
                data.inputs.split(BLOCK, 1), data.targets.split(BLOCK, 1), strict=True
            ):
                layers = descent.after(layers, *block)
        _require_bounded(layers, self)
        errors = [data.targets - _outputs(one, data.X, data.activation) for one in (layers, before)]
        if has_blown_up(errors[0], errors[1], data.targets).any():
            raise _checks.SettingError(
                f"lr={self.lr:g} has blown the weights up to {layers.W.abs().max():.3g}: lower it "
                "or output_lr, or scale the inputs to variance 1"
            )
        set_layers(student, *layers)
        return Fit()


@procedure_of(Backprop, TwoLayer)
class BackpropProcedure(Procedure[Backprop, TwoLayer]):
    keeps_examples = False
    may_be_chaotic = True  # at a high rate
    has_compiled_loop = True
    unconverged_runs = BLOWN_UP
    _unit: RecordedUnit | None = None  # for that loop

    def prepare(self) -> None:
        trainer, problem = self.trainer, self.problem
        self.teacher_informed = trainer.initial_overlap > 0
        if self.teacher_informed:
            self.notes = [
                f"Every run starts at an overlap of {trainer.initial_overlap:g} with its teacher; "
                "initial_overlap=0 starts at random."
            ]
        self.has_weights = trainer.solver != "chain"
        _require_gradient(problem.student)
        if not (trainer.initial_output or trainer.output_lr):
            _checks.refuse("initial_output", 0, "another value, or an output_lr above 0")
        if not self.has_weights and not isinstance(problem.inputs, Gaussian):
            _checks.refuse("solver", "chain", "it with inputs=Gaussian()")
        if problem.test_examples:
            self.require_weights()

    def choose_method(self, circumstances: Circumstances) -> None:
        if not self.is_simulated:
            return
        dtype = circumstances.dtype if self.has_weights else None
        numbers = circumstances.runs * (self.problem.n if self.has_weights else 100)
        self._unit, notes = choose(
            circumstances,
            lambda: RecordedUnit(self.problem.student, dtype),
            eager_seconds=self.counts[-1] * (40e-6 + 5e-9 * numbers),
        )
        self.method, self.notes = COMPILED if self._unit else "", self.notes + notes

    @property
    def start(self) -> tuple[Array, Array, Array]:
        """Q [K, K], R [K, M] and v [K] at α = 0. A random start adds O(1/√N) to R."""
        trainer, (M, K) = self.trainer, self.problem.units
        R = INITIAL_NORM * trainer.initial_overlap * np.eye(K, M)
        return INITIAL_NORM**2 * np.eye(K), R, np.full(K, float(trainer.initial_output))

    def metrics_at(self, Q: Array, R: Array, v: Array) -> dict[str, Array]:
        """All of a curve's, from Q [..., K, K], R [..., K, M] and v [..., K]."""
        return self.problem.metrics_at(Q, R, v) | self._output_metrics(v)

    def require_weights(self) -> None:
        if not self.has_weights:
            _checks.refuse("solver", "chain", "explicit for save_weights or test_examples")

    def needs(self) -> Needs:
        units = sum(self.problem.units)
        size = self.problem.n if self.has_weights else units + BLOCK
        memory = 12 * PAGE_BYTES + 32 * (size + BLOCK) * (units + BLOCK)
        runs_at_once = max(1, min(50_000 // size, self._runs_between_saves()))
        if self.method != COMPILED:
            return Needs(memory, runs_at_once)
        for_labels = 32 * LONGEST_BLOCK * (self.problem.teacher_units + 2)
        memory += 2 * LONG_BLOCK_BYTES + for_labels
        return Needs(memory, min(runs_at_once, _MOST_COMPILED_RUNS), threaded=True)

    def path(self, source: CommitteeSource) -> Iterator[Snapshot]:
        """One stream of examples, past each load in turn."""
        trainer, n, M = self.trainer, source.n, self.problem.teacher_units
        committees = self._committees(source)
        first_outputs = _typical_outputs(committees.layers, source)
        labels = torch.full_like(first_outputs, self.problem.label_power**0.5)
        labels += self.problem.output_noise
        for count in self.counts:
            with torch.inference_mode():
                W, v = layers = committees.at(count)
            _require_bounded(layers, trainer)
            is_sound = ~has_blown_up(_typical_outputs(layers, source), first_outputs, labels)
            if self.has_weights:
                weights = torch.cat([W, v.unsqueeze(-1).to(W.dtype)], -1)
                yield Snapshot(weights, self._output_metrics(as_numpy(v)), is_sound)
            else:
                Q, R = W @ W.mT / n, W[..., :M] / n**0.5
                yield Snapshot(None, self.metrics_at(*map(as_numpy, (Q, R, v))), is_sound)

    def _runs_between_saves(self) -> int:
        """From typical costs and not from the clock, which would show in chaotic runs."""
        problem, is_compiled = self.problem, self.method == COMPILED
        per_input = 0.25e-9 * sum(problem.units) + (0 if problem.inputs.is_binary else 6e-9)
        per_run = 0.3e-6 + (problem.n * per_input if self.has_weights else 0)  # seconds a step
        per_run, shared = (per_run, 1e-6) if is_compiled else (3 * per_run, 35e-6)
        least_efficient = 4 * shared / per_run
        return round(max(_SECONDS_BETWEEN_SAVES / (self.counts[-1] * per_run), least_efficient))

    def _committees(self, source: CommitteeSource) -> ExplicitCommittees:
        trainer = self.trainer
        descent = Descent(source.student, trainer.lr, trainer.output_lr, source.n)
        start = trainer.initial_overlap, trainer.initial_output
        if self._unit is None:
            kind = ExplicitCommittees if self.has_weights else CommitteeChain
            return kind(source, descent, *start)
        from ..solvers.compiled.kernels.committees import compiled_committees

        return compiled_committees(source, descent, self._unit, self.has_weights, *start)

    def _output_metrics(self, v: Array) -> dict[str, Array]:
        trained = range(v.shape[-1] if self.trainer.output_lr else 0)
        return {entry("v", i): v[..., i] for i in trained}


@procedure_of(object, TwoLayer)
class _WithoutHiddenUnits(Procedure[Any, TwoLayer]):
    def prepare(self) -> None:
        is_changed = isinstance(self.trainer, Backprop)
        why = "has a fit of its own" if is_changed else "trains one perceptron"
        raise _checks.SettingError(
            f"trainer={type(self.trainer).__name__} {why}: for hidden units use trainer=Backprop()"
        )


@procedure_of(Backprop, Table)
class _WithoutTeacher(Procedure[Backprop, Table]):
    def prepare(self) -> None:
        raise _checks.SettingError(
            "trainer=Backprop has no curve on a table: use trainer=Ridge(), or fit a Committee"
        )


def _outputs(layers: Layers, X: Tensor, activation: nn.Module) -> Tensor:
    """[runs, P], for X [runs, P, N]."""
    return (activation(X @ layers.W.mT) * layers.v.unsqueeze(1)).sum(-1)


def _typical_outputs(layers: Layers, source: CommitteeSource) -> Tensor:
    """Their sizes [runs, fields], if no unit cancels another."""
    norms = layers.W.double().norm(dim=-1, keepdim=True) / source.n**0.5
    return (source.student(norms * typical_fields(norms)) * layers.v.unsqueeze(-1)).abs().sum(1)


def _require_plain_committee(student: Any) -> None:
    name = type(student).__name__
    if not isinstance(student, Committee):
        raise _checks.SettingError(f"Backprop cannot fit a {name}: use a Committee")
    if _checks.overrides(student, Committee, "field", "forward") or has_hooks(student):
        raise _checks.SettingError(
            f"this {name} has a hook or a forward of its own, which its weights alone do not "
            "show: use a plain Committee, and put the change into its activation"
        )


def _require_gradient(activation: Any) -> None:
    if not has_gradient(activation):
        raise _checks.SettingError(
            f"student={activation} has no gradient to descend: use a differentiable student "
            "such as student=Tanh()"
        )


def _require_bounded(layers: Layers, trainer: Backprop) -> None:
    if not all((values.abs() < _LARGEST_WEIGHT).all() for values in layers):
        both = f", or output_lr={trainer.output_lr:g}" if trainer.output_lr else ""
        raise _checks.SettingError(
            f"lr={trainer.lr:g} drives the weights to infinity or NaN: lower it{both}"
        )
