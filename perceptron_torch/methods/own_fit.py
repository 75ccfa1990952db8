"""How trainers learn a table: each by its own `fit`, and least squares also by a shortcut."""

import inspect
import math
from typing import Any

import torch
from torch import Tensor

from .._base import checks, progress
from .._base.quantities import PENALTY, STOPPING_STEP
from ..networks.perceptron import Readout, Student
from ..problems.base import Examples, Problem, Source
from ..problems.table.problem import Table, TableSource
from ..trainers._fitting import require_number
from ..trainers.base import Fit
from ..trainers.iterated import Iterated
from ..trainers.message_passing import MessagePassing
from ..trainers.online import Online
from ..trainers.restricted import Restricted
from .base import Method, Snapshot, method_of


@method_of(object, Table)
class FitOnTable(Method[Any, Table]):
    """The trainer's `fit` gets a linear `Readout`, or a `Student` if it declares only that."""

    def prepare(self) -> None:
        if hasattr(self.trainer, "get_params"):  # scikit-learn's fit takes no student
            checks.refuse("trainer", self.trainer, "one of trainers, or fit(student, inputs, y)")
        for name in ("penalty", "epsilon"):
            if checks.is_word(getattr(self.trainer, name, None), "optimal"):
                require_number(name, "optimal")
        parameters = inspect.signature(self.trainer.fit).parameters.values()
        self.fits_student = any(p.annotation in (Student, "Student") for p in parameters)
        if self.fits_student:
            self.copies = 8 * self.problem.outputs
            self.gram_matrices = 6 * self.problem.outputs
            if self.problem.has_bias:
                self.notes.append("This trainer learns the bias as the weight of a column of ones.")

    def learn(self, examples: Examples, source: TableSource) -> Snapshot:
        learn = self._learn_as_student if self.fits_student else self._learn_as_readouts
        weight, fits = learn(examples.inputs, examples.targets)

        def by_run(name: str) -> Tensor | None:
            """[runs, values], as a fit may report on each label column."""
            parts = [getattr(fit, name) if isinstance(fit, Fit) else None for fit in fits]
            if any(part is None for part in parts):
                return None
            return torch.stack([torch.as_tensor(part) for part in parts]).reshape(len(weight), -1)

        steps, converged = by_run("steps"), by_run("converged")
        metrics: dict[str, Tensor] = {} if steps is None else {STOPPING_STEP: steps.amax(1)}
        if (penalty := by_run("penalty")) is not None:
            metrics[PENALTY] = penalty.amax(1)
        return Snapshot(weight, metrics, None if converged is None else converged.all(1))

    def _learn_as_readouts(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, list[Any]]:
        table, fits = self.problem, []
        weight = inputs.new_zeros(len(inputs), table.outputs, table.n + 1)
        for run, (S, y) in enumerate(zip(inputs, targets, strict=True)):
            like: dict[str, Any] = {"dtype": S.dtype, "device": S.device}
            readout = Readout(
                table.n, table.outputs, bias=table.has_bias, generator=torch.Generator(), **like
            )
            torch.nn.init.zeros_(readout.weight)
            with progress.part_of_load(run, len(inputs)):
                fits.append(self._fit(readout, S.clone(), y.clone()))  # a fit may change them
            weight[run, :, :-1] = readout.weight.detach()
            if readout.bias is not None:
                weight[run, :, -1] = readout.bias.detach()
        return weight, fits

    def _learn_as_student(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, list[Any]]:
        """Each label column of each run is one of the student's runs."""
        table = self.problem
        if table.has_bias:
            inputs = torch.cat([inputs, torch.ones_like(inputs[..., :1])], -1)
        inputs = inputs.repeat_interleave(table.outputs, 0)
        student = Student.from_weight(torch.zeros_like(inputs[:, 0]))
        with progress.part_of_load():
            fit = self._fit(student, inputs, targets.mT.flatten(0, 1).clone())
        per_input = student.weight.detach().unflatten(0, (-1, table.outputs)) / math.sqrt(student.n)
        bias = per_input[..., -1:] * table.has_bias
        return torch.cat([math.sqrt(table.n) * per_input[..., : table.n], bias], -1), [fit]

    def _fit(self, module: Student | Readout, inputs: Tensor, targets: Tensor) -> Any:
        shape = list(module.weight.shape)
        given = (
            f"a {type(module).__name__} with weights {shape}, inputs {list(inputs.shape)} and "
            f"targets {list(targets.shape)}"
        )
        fix = "; declare fit(self, student: Student, …) to get a Student" * (not self.fits_student)
        try:
            fit = self.trainer.fit(module, inputs, targets)
        except (RuntimeError, IndexError, AttributeError) as error:
            error.add_note(f"On a table, fit gets {given}{fix}.")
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
        return fit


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


class FitEachLoad(Method[Any, Problem]):
    """The method of any trainer that has no other: its own `fit`, on each prefix."""

    def learn(self, examples: Examples, source: Source) -> Snapshot:
        student = source.blank_student()
        # Copies, since a user's fit may change its arguments.
        inputs, targets = examples.inputs.clone(), examples.targets.to(examples.inputs, copy=True)
        with progress.part_of_load():
            fit = self.trainer.fit(student, inputs, targets)
        if isinstance(fit, Tensor) and not student.weight.any():
            raise checks.SettingError(
                "fit returned a tensor and left W = 0: set student.weight.data"
            )
        fit = fit if isinstance(fit, Fit) else Fit()
        reported = (STOPPING_STEP, fit.steps), (PENALTY, fit.penalty)
        metrics: dict[str, Tensor] = {name: value for name, value in reported if value is not None}
        return Snapshot(student.weight.detach(), metrics, fit.converged)
