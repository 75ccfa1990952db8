"""Learning from each example once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from .. import _checks
from .._arrays import as_tensor
from .._devices import in_float64
from .._inversion import invert
from .._quadrature import Array
from .._source import PAGE_BYTES, Source
from ..activations import require_gradient
from ..examples import Gaussian
from ..metrics import Geometry
from ..perceptron import Student, normal_like, on_sphere
from ..rules import ExpectedStability, GradientDescent, Hebb, Rule, State
from ..selection import Random, Selection
from ..setting import Setting
from ..theory import optimal
from .base import Fit, Needs, Snapshot, Trace, Trainer, traced_counts
from .chain import Chain
from .data import Data, check_sign_labels, set_weight
from .stepping import BLOCK, Learner, Lesson, Walk

_STABILITIES = torch.linspace(-3, 3, 121, dtype=torch.float64)


@dataclass
class Online(Trainer):
    """W += F·S/√N for each example in turn, with F from the `rule` (Kinouchi & Caticha, eq. 3).

    In a curve the examples stream past, chosen by the `selection`. `solver="chain"` then follows
    only Q and R, at a cost that does not grow with N; it is exact for Gaussian inputs.
    """

    rule: Rule = field(default_factory=ExpectedStability)
    selection: Selection = field(default_factory=Random)
    solver: Literal["explicit", "chain"] = "explicit"
    _keeps_examples = False
    _steps_of_fit = ("reset", "update")

    def __post_init__(self) -> None:
        if not isinstance(self.rule, Rule):
            _checks.refuse("rule", self.rule, "an instance of a subclass of Rule, such as Hebb()")
        if not isinstance(self.selection, Selection):
            _checks.refuse("selection", self.selection, "Random(), Orthogonal() or Pool(size)")
        _checks.one_of("solver", self.solver, "explicit", "chain")

    def reset(self, student: Student, generator: torch.Generator | None = None) -> None:
        """Give the student the rule's starting weights: zero, or random of its initial norm."""
        start = torch.zeros_like(student.weight)
        if self.rule.initial_norm:
            start = self.rule.initial_norm * on_sphere(normal_like(start, generator))
        set_weight(student, start)

    def fit(
        self, student: Student, inputs: Any, targets: Any, generator: torch.Generator | None = None
    ) -> Fit:
        """Start afresh, and learn the examples in their order."""
        if not self.selection._is_random:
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

        `seen` counts the earlier examples; only a rule that depends on the load needs it.
        """
        inputs, targets = as_tensor("inputs", inputs), as_tensor("targets", targets)
        if inputs.ndim == student.weight.ndim:
            inputs, targets = inputs.unsqueeze(-2), targets.unsqueeze(-1)
        data, rule, n = Data.of(student, inputs, targets), self.rule, student.n
        if rule.needs_overlap:
            raise _checks.SettingError(
                f"rule={rule} measures its overlap against the teacher, which only learning_curve "
                "knows: use a rule that needs no teacher"
            )
        if rule._needs_schedule and seen is None:
            raise _checks.SettingError(f"rule={rule} depends on the load: pass seen= to update()")
        # Hebb's step is the label itself, so it would ignore a class that is called 0.
        if rule.needs_sign_labels or (type(rule) is Hebb and _are_zero_and_one(data.targets)):
            check_sign_labels(data.targets)
        activation = data.activation
        if isinstance(rule, GradientDescent):
            require_gradient(activation, data.inputs.device)
        labels = invert(activation, data.targets) if rule._needs_fields else data.targets
        schedule = self._schedule(((seen or 0) + labels.shape[1]) / n)
        scaled = in_float64(student.weight.detach()).reshape(-1, n) * math.sqrt(n)
        with torch.inference_mode():
            learner = Learner(scaled, Lesson(rule, activation, n, schedule), seen)
            for block in zip(data.inputs.split(BLOCK, 1), labels.split(BLOCK, 1), strict=True):
                learner.learn(*block)
        self._check_finite(scaled)
        set_weight(student, scaled / math.sqrt(n))

    def _schedule(self, last_alpha: float) -> Callable[[Array], Array] | None:
        if not self.rule._needs_schedule:
            return None
        # A round end, so that the curve does not depend on how far it is asked for.
        end = 4.0 ** math.ceil(math.log(max(last_alpha, 1), 4))
        return optimal.schedule(end, getattr(self.rule, "flip", 0.0), self.selection._density)

    def _check_finite(self, values: Tensor) -> None:
        if not values.double().square().isfinite().all():
            raise _checks.SettingError(
                f"rule={self.rule} drives the weights to infinity or NaN: lower its learning rate, "
                "or give it an initial_norm if it is undefined at W = 0"
            )

    @property
    def _teacher_informed(self) -> bool:
        return self.rule.needs_overlap

    def _check(self, setting: Setting, counts: list[int]) -> list[str]:
        rule = self.rule
        if rule.needs_sign_labels:
            setting._require_sign_labels(f"rule={rule}")
        if rule._needs_fields:
            _check_reveals_field(setting)
        if isinstance(rule, GradientDescent):
            require_gradient(setting.student)
        if self.solver == "chain":
            if not isinstance(setting.inputs, Gaussian) or setting.n < 2:
                _checks.refuse("solver", "chain", "it with inputs=Gaussian() and n of at least 2")
            if setting.save_weights or setting.test_examples:
                _checks.refuse("solver", "chain", "explicit for save_weights or test_examples")
            if self.selection._is_users:
                _checks.refuse("solver", "chain", "explicit for a selection with its own choose")
        _check_elementwise(rule, setting)
        return flip_notes(rule.flip, setting, "rule") if isinstance(rule, ExpectedStability) else []

    @property
    def _is_weightless(self) -> bool:
        return self.solver == "chain"

    def _trace_size(self, setting: Setting) -> int:
        return len(_STABILITIES) * setting._has_sign_teacher

    def _needs(self, setting: Setting, counts: list[int]) -> Needs:
        candidates, streams = self.selection._candidates, 12 * PAGE_BYTES
        if self.solver == "chain":
            return Needs(streams + 64 * Chain.BLOCK * candidates, 2048)
        per_input = 32 if isinstance(setting.inputs, Gaussian) else 20
        inputs = per_input * max(BLOCK, candidates)
        return Needs(streams + setting.n * (inputs + 200), max(1, 250_000 // setting.n))

    def _path(self, source: Source, counts: list[int]) -> Iterator[Snapshot]:
        n = source.setting.n
        lesson = Lesson(self.rule, source.student, n, self._schedule(counts[-1] / n))
        learner = (Chain if self.solver == "chain" else Walk)(source, lesson, self.selection)
        for count in counts:
            with torch.inference_mode():
                student = learner.advance_to(count)
            geometry = student if isinstance(student, Geometry) else source.measure(student)
            self._check_finite(geometry.Q.sqrt())
            is_traced = source.setting._has_sign_teacher and count in traced_counts(counts)
            yield Snapshot(
                student, trace=_attention(lesson, geometry, count) if is_traced else None
            )


def _are_zero_and_one(labels: Tensor) -> bool:
    return labels.unique().tolist() == [0, 1]


def flip_notes(assumed: float, setting: Setting, group: str) -> list[str]:
    if assumed == setting.flip:
        return []
    return [
        f"The {group} assumes flip={assumed:g}, but the teacher has flip={setting.flip:g}; "
        "it is optimal only when they are equal."
    ]


def _check_elementwise(rule: Rule, setting: Setting) -> None:
    one, fix = (
        torch.ones(2, dtype=torch.float64),
        "a rule that maps tensors to a tensor, elementwise",
    )
    try:
        with torch.random.fork_rng(devices=[]):
            F = rule(one, one, State(one / 2, setting.student, 1.0, one / 2, None, 0.5))
    except RuntimeError as error:
        _checks.refuse("rule", rule, f"{fix}, with torch.where in place of if ({error})")
    if not isinstance(F, Tensor) or F.shape != one.shape:
        _checks.refuse("rule", rule, fix)


def _check_reveals_field(setting: Setting) -> None:
    fields = torch.linspace(-3, 3, 13, dtype=torch.float64) / getattr(setting.teacher, "gain", 1)
    if len(setting.teacher(fields).unique()) < len(fields):
        raise _checks.SettingError(
            f"teacher={setting.teacher} hides its field, which the optimal linear rule needs: "
            "use a linear, tanh or erf teacher, or another rule"
        )
    setting._require_inverse()


def _attention(lesson: Lesson, geometry: Geometry, count: int) -> Trace:
    """The weight σF/√Q of an example against its stability σh/√Q (Kinouchi & Caticha, figure 1)."""
    Q = geometry.Q.clamp(min=1e-300).unsqueeze(1)
    sine = geometry.angle.sin().clamp(min=1e-15).unsqueeze(1)
    state = State(Q, lesson.activation, count / lesson.n, geometry.R.unsqueeze(1), sine)
    state._scheduled_sine = lesson.scheduled_sines(count, 1)[0]
    fields = _STABILITIES.to(Q.device) * Q.sqrt()
    weight = lesson.rule(fields, torch.ones_like(fields), state) / Q.sqrt()
    return Trace("stability", _STABILITIES, {"weight": weight})
