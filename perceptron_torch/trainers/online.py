"""Learning from each example once."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch
from torch import Tensor

from .. import _checks
from .._arrays import as_numpy, as_tensor, require_aligned
from .._devices import in_float64
from .._divergence import BLOWN_UP, has_blown_up, typical_fields
from .._fitting import Data, check_sign_labels, set_weight
from .._inversion import invert
from .._quadrature import Array
from .._rule_checks import check_rule, remembering_nothing
from .._streams import PAGE_BYTES
from .._weights import field_of, normal_like, on_sphere
from ..activations import Activation, frozen_copy, require_gradient
from ..examples import Gaussian
from ..metrics import Geometry
from ..perceptron import Student
from ..problems.isotropic import Isotropic
from ..problems.planted import TeacherSource
from ..procedures import COMPILED, Circumstances, Needs, Procedure, Snapshot, Trace, procedure_of
from ..quantities import EXAMPLE_WEIGHT
from ..rules import (
    AdaTron,
    ExpectedStability,
    GradientDescent,
    Hebb,
    Relaxation,
    Rule,
    State,
    follows_the_schedule,
    takes_fields,
)
from ..selection import Random, Selection, has_own_choose, is_random
from ..solvers import chain
from ..solvers.compiled.choice import choose
from ..solvers.compiled.step import RecordedStep
from ..solvers.compiled.tape import NotRecordable
from ..solvers.stepping import (
    BLOCK,
    TINY,
    BoundRule,
    ExplicitStudents,
    Learner,
    Students,
    schedule_of,
)
from .base import Fit, Trainer, flip_notes

_STABILITIES = torch.linspace(-3, 3, 121, dtype=torch.float64)
_ENOUGH_EXAMPLES = 50  # to tell the inputs' variance from chance


@dataclass
class Online(Trainer):
    """W += F·S/√N for each example in turn, with F from the `rule` (Kinouchi & Caticha, eq. 3).

    Args:
        rule: Gives the size F of each step.
        selection: Chooses the examples of a curve, as they stream past.
        solver: In a curve, "explicit" keeps all weights. "chain" follows only Q and R, at a cost
            that does not grow with N; it is exact, and needs Gaussian inputs.

    >>> student, trainer = Student(4), Online(Hebb())
    >>> trainer.reset(student)
    >>> trainer.update(student, [1, 1, -1, 1], -1)
    >>> student.weight.tolist()
    [-0.5, -0.5, 0.5, -0.5]
    """

    rule: Rule = field(default_factory=ExpectedStability)
    selection: Selection = field(default_factory=Random)
    solver: Literal["explicit", "chain"] = "explicit"

    def __post_init__(self) -> None:
        if not isinstance(self.rule, Rule):
            _checks.refuse("rule", self.rule, "an instance of a subclass of Rule, such as Hebb()")
        if not isinstance(self.selection, Selection):
            _checks.refuse("selection", self.selection, "Random(), Orthogonal() or Pool(size)")
        _checks.one_of("solver", self.solver, "explicit", "chain")

    def reset(self, student: Student, generator: torch.Generator | None = None) -> None:
        """Give the student the rule's starting weights: zero, or random of its initial norm.

        Args:
            student: Changed in place.
            generator: The source of a random start; by default torch's global one.
        """
        start = torch.zeros_like(student.weight)
        if self.rule.initial_norm:
            start = self.rule.initial_norm * on_sphere(normal_like(start, generator))
        set_weight(student, start)

    def fit(
        self, student: Student, inputs: Any, targets: Any, generator: torch.Generator | None = None
    ) -> Fit:
        """Start afresh, and learn the examples in their order.

        Args:
            student: Changed in place.
            inputs: [P, N], or [runs, P, N] for a student with runs. They should have variance 1.
            targets: [P], or [runs, P].
            generator: As for `reset`.
        """
        if not is_random(self.selection):
            raise _checks.SettingError(
                f"selection={self.selection} has no say in given examples: use Random(), or ask "
                "selection.choose() for each query and pass it to update()"
            )
        Data.of(student, inputs, targets)
        start = Student.from_weight(student.weight, student.activation)
        self.reset(start, generator)
        self.update(start, inputs, targets, seen=0)
        set_weight(student, start.weight)
        return Fit()

    def update(self, student: Student, inputs: Any, targets: Any, seen: int | None = None) -> None:
        """Go on from the student's weights, with a block of examples or a single one.

        Args:
            student: Changed in place.
            inputs: [P, N] or [N]; for a student with runs, [runs, P, N] or [runs, N].
            targets: Of the inputs' shape without N.
            seen: The number of earlier examples. Only a rule that depends on the load needs it.
        """
        require_aligned(inputs, targets)
        inputs, targets = as_tensor("inputs", inputs), as_tensor("targets", targets)
        if inputs.ndim == student.weight.ndim:
            inputs, targets = inputs.unsqueeze(-2), targets.unsqueeze(-1)
        data, rule, n = Data.of(student, inputs, targets), self.rule, student.n
        if rule.needs_overlap:
            raise _checks.SettingError(
                f"rule={rule} measures its overlap against the teacher, which fit and update do "
                "not see: use a rule that needs no teacher"
            )
        if follows_the_schedule(rule) and seen is None:
            raise _checks.SettingError(f"rule={rule} depends on the load: pass seen= to update()")
        # Hebb's step is the label itself, so it would ignore a class that is called 0.
        if rule.needs_sign_labels or (type(rule) is Hebb and _are_zero_and_one(data.targets)):
            check_sign_labels(data.targets)
        activation = data.activation
        if isinstance(rule, GradientDescent):
            require_gradient(activation, data.inputs.device)
        _require_unit_variance(rule, data.inputs)
        labels = invert(activation, data.targets) if takes_fields(rule) else data.targets
        if vars(self).get("_checked") is not rule:  # once, since a call may bring one example
            loads = (seen or 0) / n, ((seen or 0) + labels.shape[1] - 1) / n
            check_rule(rule, frozen_copy(activation), labels, loads, knows_R=False)
            self._checked = rule
        schedule = schedule_of(rule, self.selection, ((seen or 0) + labels.shape[1]) / n)
        bound = BoundRule(rule, activation, n, schedule)
        before = in_float64(student.weight.detach()).reshape(-1, n)
        scaled = before * math.sqrt(n)
        with torch.inference_mode(), remembering_nothing(rule):
            learner = Learner(scaled, bound, seen)
            for block in zip(data.inputs.split(BLOCK, 1), labels.split(BLOCK, 1), strict=True):
                learner.learn(*block)
        _require_finite(scaled, rule)
        weights = scaled / math.sqrt(n), before
        Qs = [weight.square().mean(1, keepdim=True) for weight in weights]
        fields = [field_of(weight, data.inputs) for weight in weights]
        if _blown_up(bound, learner.state, fields, Qs, labels).any():
            raise _checks.SettingError(
                f"rule={rule} has blown up, to weights of {weights[0].abs().max():.3g}: lower its "
                "learning rate, or scale the inputs to variance 1"
            )
        set_weight(student, weights[0])


@procedure_of(Online, Isotropic)
class OnlineProcedure(Procedure[Online, Isotropic]):
    keeps_examples = False
    has_compiled_loop = True
    unconverged_runs = BLOWN_UP
    is_random = False  # whether the rule draws random numbers
    _step: RecordedStep | None = None  # for that loop

    def prepare(self) -> None:
        rule, problem = self.trainer.rule, self.problem
        self.teacher_informed = rule.needs_overlap
        self.may_be_chaotic = isinstance(rule, GradientDescent)
        self.has_weights = self.trainer.solver != "chain"
        self.trace_size = len(_STABILITIES) if problem.has_sign_teacher else 0
        if rule.needs_sign_labels:
            problem.require_sign_labels(f"rule={rule}")
        if takes_fields(rule):
            _require_revealed_field(problem)
        if isinstance(rule, GradientDescent):
            require_gradient(problem.student)
        if self.trainer.solver == "chain":
            if not isinstance(problem.inputs, Gaussian) or problem.n < 2:
                _checks.refuse("solver", "chain", "it with inputs=Gaussian() and n of at least 2")
            if has_own_choose(self.trainer.selection):
                _checks.refuse("solver", "chain", "explicit for a selection with its own choose")
        if problem.test_examples:
            self.require_weights()
        last = self.loads[-1]
        loads = (0.0, last - 1 / problem.n) if self.is_simulated else (last / 100, last)
        knows_R = rule.needs_overlap or not self.is_simulated
        labels = _typical_labels(problem.teacher, problem.output_noise, torch.empty(0))
        self.is_random = check_rule(rule, problem.student, labels, loads, knows_R)
        if isinstance(rule, ExpectedStability):
            self.notes = flip_notes(rule.flip, problem.flip, "rule")

    def choose_method(self, circumstances: Circumstances) -> None:
        if not self.is_simulated:
            return
        problem, selection = self.problem, self.trainer.selection
        dtype = circumstances.dtype if self.has_weights else None
        numbers = circumstances.runs * selection.candidate_count * (problem.n if dtype else 50)

        def record() -> RecordedStep:
            if self.is_random:
                raise NotRecordable("draws random numbers")
            bound = self._bound(problem.student)
            return RecordedStep(problem, bound, selection, dtype, self.counts[-1])

        self._step, notes = choose(
            circumstances,
            record,
            eager_seconds=self.counts[-1] * (50e-6 + 1.5e-9 * numbers),
        )
        self.method, self.notes = COMPILED if self._step else "", self.notes + notes
        self.isolates_runs = self._step is not None

    def require_weights(self) -> None:
        if not self.has_weights:
            _checks.refuse("solver", "chain", "explicit for save_weights or test_examples")

    def needs(self) -> Needs:
        n, candidates = self.problem.n, self.trainer.selection.candidate_count
        streams = 12 * PAGE_BYTES
        if self._step:
            weights = 64 * n if self.has_weights else 0
            return Needs(2 * streams + weights + n * candidates, 256, threaded=True)
        if not self.has_weights:
            return Needs(streams + 64 * chain.BLOCK * candidates, runs_at_once=2048)
        inputs = (20 if self.problem.inputs.is_binary else 32) * max(BLOCK, candidates)
        return Needs(streams + n * (inputs + 200), runs_at_once=max(1, 250_000 // n))

    def path(self, source: TeacherSource) -> Iterator[Snapshot]:
        """One stream of examples, past each load in turn."""
        rule, bound = self.trainer.rule, self._bound(source.student)
        students = self._students(source, bound)
        for count in self.counts:
            with torch.inference_mode(), remembering_nothing(rule):
                reached = students.advance_to(count)
            geometry = reached if isinstance(reached, Geometry) else source.measure(reached)
            _require_finite(geometry.Q.sqrt(), rule)
            trace = (
                functools.partial(_weighting, bound, geometry, count) if self.trace_size else None
            )
            is_sound = ~_blown_up_at(geometry, source, bound, count)
            if isinstance(reached, Geometry):
                metrics = self.problem.metrics_at(*map(as_numpy, reached))
                yield Snapshot(None, metrics, is_sound, trace)
            else:
                yield Snapshot(reached, {}, is_sound, trace)

    def _bound(self, student: Activation) -> BoundRule:
        return BoundRule(self.trainer.rule, student, self.problem.n, self._schedule)

    @functools.cached_property
    def _schedule(self) -> Callable[[Array], Array] | None:
        trainer = self.trainer
        return schedule_of(trainer.rule, trainer.selection, self.counts[-1] / self.problem.n)

    def _students(self, source: TeacherSource, bound: BoundRule) -> Students:
        parts = source, bound, self.trainer.selection
        if self._step is None:
            return ExplicitStudents(*parts) if self.has_weights else chain.Chain(*parts)
        from ..solvers.compiled.kernels.chain import CompiledChain
        from ..solvers.compiled.kernels.explicit import CompiledStudents

        return (CompiledStudents if self.has_weights else CompiledChain)(*parts, self._step)


def _weighting(bound: BoundRule, geometry: Geometry, count: int, runs: int) -> Trace:
    """The weight σF/√Q of an example against its stability σh/√Q (Kinouchi & Caticha, figure 1)."""
    state = _state(bound, Geometry(geometry.R[:runs], geometry.D[:runs]), count)
    norm = state.Q.sqrt()
    fields = _STABILITIES.to(norm.device) * norm
    weight = bound.rule(fields, torch.ones_like(fields), state) / norm
    return Trace("stability", _STABILITIES, {EXAMPLE_WEIGHT: weight})


def _blown_up(
    bound: BoundRule, state: State, fields: list[Tensor], Qs: list[Tensor], labels: Tensor
) -> Tensor:
    """Per run, from the fields [runs, P] and Q [runs, 1] as they are now, and as they were."""
    other_labels = -labels if (labels.abs() == 1).all() else 0 * labels

    def steps(field: Tensor, Q: Tensor, label: Tensor) -> Tensor:
        return bound.rule(field, label, replace(state, Q=Q.clamp(min=TINY))).double()

    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        now, before = (steps(*then, labels) for then in zip(fields, Qs, strict=True))
        return has_blown_up(now, before, now - steps(fields[0], Qs[0], other_labels))


def _blown_up_at(geometry: Geometry, source: TeacherSource, bound: BoundRule, count: int) -> Tensor:
    """As `_blown_up`, on typical fields and labels, against the rule's start."""
    Q, x = geometry.Q[:, None], typical_fields(geometry.R)
    Qs = [Q, torch.full_like(Q, bound.rule.initial_norm**2)]
    labels = _typical_labels(source.teacher, source.problem.output_noise, Q).expand(len(Q), -1)
    state = _state(bound, geometry, count)
    return _blown_up(bound, state, [one.sqrt() * x for one in Qs], Qs, labels)


def _typical_labels(teacher: Activation, output_noise: float, like: Tensor) -> Tensor:
    """Those of the `typical_fields`, out of step with them."""
    x = typical_fields(like)
    return teacher(x).roll(len(x) // 3) + output_noise * x.roll(len(x) // 2)


def _state(bound: BoundRule, geometry: Geometry, count: int) -> State:
    """At the last of `count` examples, with tensors [runs, 1]."""
    Q, R = geometry.Q[:, None].clamp(min=TINY), geometry.R[:, None]
    (scheduled_sine,) = bound.scheduled_sines(count, 1).tolist()
    sine = geometry.angle[:, None].sin().clamp(min=1e-15)
    return State(Q, bound.activation, (count - 1) / bound.n, R, sine, scheduled_sine)


def _require_unit_variance(rule: Rule, inputs: Tensor) -> None:
    """These rules step by about the field itself, and overshoot on longer inputs."""
    is_sensitive = isinstance(rule, ExpectedStability | AdaTron | Relaxation)
    if is_sensitive and inputs.shape[:2].numel() >= _ENOUGH_EXAMPLES:
        power = float(inputs.square().mean())
        if power * min(getattr(rule, "lr", 1), 1) > 2:
            raise _checks.SettingError(
                f"rule={rule} needs inputs of mean square 1, and these have {power:.3g}: "
                f"standardise them, or divide them by {power**0.5:.3g}"
            )


def _are_zero_and_one(labels: Tensor) -> bool:
    return labels.unique().tolist() == [0, 1]


def _require_finite(values: Tensor, rule: Rule) -> None:
    if not values.double().square().isfinite().all():
        raise _checks.SettingError(
            f"rule={rule} drives the weights to infinity or NaN: lower its learning rate, "
            "give it an initial_norm if it is undefined at W = 0, or do not divide by state.alpha, "
            "which starts at 0"
        )


def _require_revealed_field(problem: Isotropic) -> None:
    fields = torch.linspace(-3, 3, 13, dtype=torch.float64) / getattr(problem.teacher, "gain", 1)
    if len(problem.teacher(fields).unique()) < len(fields):
        raise _checks.SettingError(
            f"teacher={problem.teacher} hides its field, which the optimal linear rule needs: "
            "use a linear, tanh or erf teacher, or another rule"
        )
    problem.require_inverse()
