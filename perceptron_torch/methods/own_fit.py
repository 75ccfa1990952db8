"""The method of any trainer that has no other: its own `fit`, at each load."""

import copy
import inspect
from typing import Any

import torch
from torch import Tensor

from .._base import checks, progress
from .._base.quantities import PENALTY, STOPPING_STEP
from ..networks import Readout, Student
from ..problems import Examples, Problem, Source, Table
from ..trainers import EarlyStopping, Fit, Iterated, MessagePassing, Online, Restricted
from ..trainers._fitting import require_number
from .base import MemoryEstimate, Method, Snapshot, Work, method_of


@method_of(object, Problem)
class OwnFit(Method[Any, Any]):
    as_student = True  # and not as a `Readout`

    def learn(self, examples: Examples, source: Source) -> Snapshot:
        lessons = source.blank_students(examples, self.as_student)
        fits = [self._fit(*lesson) for lesson in progress.counted(lessons)]
        weight = source.weights_of([student for student, *_ in lessons])

        def by_run(name: str) -> Tensor | None:
            """[runs or 1, values], as a fit may report on each label column."""
            parts = [getattr(fit, name) for fit in fits]
            if any(part is None for part in parts):
                return None
            values = torch.stack([torch.as_tensor(part) for part in parts])
            return values.reshape(min(len(weight), values.numel()), -1)

        reported = {STOPPING_STEP: by_run("steps"), PENALTY: by_run("penalty")}
        metrics = {str(name): one.amax(1) for name, one in reported.items() if one is not None}
        converged = by_run("converged")
        return Snapshot(weight, metrics, None if converged is None else converged.all(1))

    def trainer_for(self, targets: Tensor) -> Any:
        return self.trainer

    def _fit(self, module: Student | Readout, inputs: Tensor, targets: Tensor) -> Fit:
        shape = list(module.weight.shape)
        given = (
            f"a {type(module).__name__} with weights {shape}, inputs {list(inputs.shape)} and "
            f"targets {list(targets.shape)}"
        )
        fix = "; declare fit(self, student: Student, …) to get a Student" * (not self.as_student)
        try:  # on copies, which a user's fit may change
            trainer = self.trainer_for(targets)
            fit = trainer.fit(module, inputs.clone(), targets.to(inputs, copy=True))
        except (RuntimeError, IndexError, AttributeError) as error:
            error.add_note(f"In this curve, fit gets {given}{fix}.")
            raise
        if isinstance(fit, Tensor) and not module.weight.any():
            raise checks.SettingError(
                "fit returned a tensor and left W = 0: set student.weight.data"
            )
        if list(module.weight.shape) != shape:
            raise checks.SettingError(
                f"fit got {given}, and left weights {list(module.weight.shape)}: keep their "
                f"shape{fix}"
            )
        return fit if isinstance(fit, Fit) else Fit()


@method_of(object, Table)
class FitOnTable(OwnFit):
    """The trainer's `fit` gets a linear `Readout`, or a `Student` if it declares only that."""

    problem: Table

    def prepare(self) -> None:
        if hasattr(self.trainer, "get_params"):  # scikit-learn's fit takes no student
            checks.refuse("trainer", self.trainer, "one of trainers, or fit(student, inputs, y)")
        for name in ("penalty", "epsilon"):
            if checks.is_word(getattr(self.trainer, name, None), "optimal"):
                require_number(name, "optimal")
        parameters = inspect.signature(self.trainer.fit).parameters.values()
        self.as_student = any(p.annotation in (Student, "Student") for p in parameters)
        if self.as_student and self.problem.has_bias:
            self.notes.append("This trainer learns the bias as the weight of a column of ones.")

    def memory(self) -> MemoryEstimate:
        outputs = self.problem.outputs
        return self.holding(8 * outputs, 6 * outputs) if self.as_student else self.holding()

    def work(self) -> Work | None:
        """Readouts learn one after the other, so small chunks cost nothing."""
        return None if self.as_student else Work(len(self.counts), 0.05, 0.01)


@method_of(EarlyStopping, Table)
class StoppingOnTable(FitOnTable):
    """Labels come in any unit, so ε is a share of the variance of those that a run learns."""

    def trainer_for(self, targets: Tensor) -> Any:
        variance = float(targets.var(0, correction=0).mean())
        trainer = copy.copy(self.trainer)
        trainer.epsilon *= variance
        return trainer


@method_of(Iterated, Table)
@method_of(Online, Table)
@method_of(MessagePassing, Table)
class TwoClassesOnTable(FitOnTable):
    def prepare(self) -> None:
        super().prepare()
        rule = getattr(self.trainer, "rule", None)
        if self.problem.classes != 2 and (rule is None or rule.needs_sign_labels):
            who = f"trainer={type(self.trainer).__name__}" if rule is None else f"rule={rule}"
            raise checks.SettingError(
                f"{who} learns two classes only: use such labels, or trainer=Ridge()"
            )
        if rule is None or rule.needs_sign_labels:
            self.notes.append(
                "This trainer learns only the sign of the output, so its squared errors say little."
            )


@method_of(Restricted, Table)
class RestrictedOnTable(FitOnTable):
    def prepare(self) -> None:
        raise checks.SettingError(
            "trainer=Restricted needs a piecewise linear student, and a table's is linear: use "
            "trainer=Ridge()"
        )
