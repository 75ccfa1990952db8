"""How empirical risk and maximal stability learn a table, each class against the rest."""

from typing import Any

import torch
from torch import Tensor

from ..._base import checks
from ..._base.quantities import (
    LEAST_STABILITY,
    MISCLASSIFIED,
    SUPPORT_VECTORS,
    TEST_LOSS,
    TRAINING_LOSS,
)
from ...problems.base import Examples
from ...problems.table.problem import Table, TableSource, class_of
from ...solvers.convex import minimise
from ...solvers.convex.hard_margin import widest_margin
from ...solvers.convex.objective import Solution
from ...theory.convexity.function import LossFunction
from ...theory.convexity.shapes import OfMargin, OfResidual, shape_of, takes_zero_and_one
from ...trainers.empirical_risk import (
    EmpiricalRisk,
    checked_shape,
    for_each_output,
    uncertified_because,
)
from ...trainers.maximal_stability import MaximalStability
from ..base import MemoryEstimate, Method, Snapshot, Values, method_of

_NOT_THE_LABELS = "The outputs are not fitted to the labels' values, so squared errors say little."
_ROWS_AT_ONCE = 2048


class ConvexOnTable(Method[Any, Table]):
    def memory(self) -> MemoryEstimate:
        count, n, outputs = self.counts[-1], self.problem.n, self.problem.outputs
        fields = 6 * outputs * max(count, _ROWS_AT_ONCE)
        return self.holding(numbers=4 * min(3 * count, n) ** 2 + 80 * count + fields)

    def with_bias(self, weight: Tensor) -> Tensor:
        """[runs, K, N + 1], as a table scores them."""
        return weight if self.problem.has_bias else torch.nn.functional.pad(weight, (0, 1))


@method_of(EmpiricalRisk, Table)
class RiskOnTable(ConvexOnTable):
    """Classes become the labels that the loss takes: ±1, or 0 and 1."""

    def prepare(self) -> None:
        table, self.penalty = self.problem, self.trainer.penalty
        if self.penalty == "optimal":
            checks.refuse("penalty", "optimal", "a number, since a table has no teacher")
        self.rest = _label_of_the_rest(LossFunction(self.trainer.loss), table)
        if self.rest is not None:
            self.notes += [
                f"The loss sees a class as 1 and the rest as {self.rest:g}.",
                _NOT_THE_LABELS,
            ]
        self.shape = checked_shape(self.trainer.loss, self._labels(torch.tensor(table.targets)))
        self.unconverged_runs = uncertified_because(self.shape, self.penalty)
        if self.rest is not None and table.has_bias and not self.shape.why_unsolved:
            self.unconverged_runs = f"miss a class, or {self.unconverged_runs}"

    def learn(self, examples: Examples, source: TableSource) -> Snapshot:
        X, y, has_bias = examples.X, self._labels(examples.targets), self.problem.has_bias
        solution = for_each_output(
            y, lambda one: minimise(self.shape, X, one, self.penalty, has_bias)
        )
        weight = self.with_bias(solution.weight)
        fields = X @ weight[..., :-1].mT + weight[:, None, :, -1]
        metrics: dict[str, Values] = {
            TRAINING_LOSS: self.shape.loss.value(fields, y).sum(2).mean(1),
            TEST_LOSS: self._test_loss(weight, examples.count, source),
        }
        if self.problem.classes:
            is_wrong = class_of(fields) != class_of(examples.targets)
            metrics[MISCLASSIFIED] = is_wrong.double().mean(1)
        return Snapshot(weight, metrics, solution.certified.all(1))

    def _labels(self, targets: Tensor) -> Tensor:
        return targets if self.rest is None else targets.masked_fill(targets <= 0, self.rest)

    def _test_loss(self, weight: Tensor, count: int, source: TableSource) -> Tensor:
        slopes, biases = weight[..., :-1].mT / self.problem.n**0.5, weight[:, None, :, -1]
        is_new, total = source.order.argsort(1) >= count, weight.new_zeros(len(weight))
        for start in range(0, self.problem.size, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            fields = source.features[rows] @ slopes + biases
            losses = self.shape.loss.value(fields, self._labels(source.targets[rows])).sum(2)
            total += losses.where(is_new[:, rows], 0).sum(1)
        return total / (self.problem.size - count)


def _label_of_the_rest(loss: LossFunction, table: Table) -> float | None:
    """For the classes that an output should reject. None keeps the table's own labels."""
    if takes_zero_and_one(loss):
        return 0.0 if table.classes else None
    shape = shape_of(loss, torch.tensor([-1.0, 1.0]))
    if isinstance(shape, OfMargin) and not table.classes:
        raise loss.refuse(
            'is for classes, and these are numbers: use loss=Huber(), or task="classification"'
        )
    return -1.0 if table.classes and not isinstance(shape, OfResidual) else None


@method_of(MaximalStability, Table)
class StabilityOnTable(ConvexOnTable):
    """With several classes, the least stability of any, and the mean share of support vectors."""

    unconverged_runs = "have no certified margin, as where a class is missing or not separable"

    def prepare(self) -> None:
        if not self.problem.classes:
            raise checks.SettingError(
                "trainer=MaximalStability learns classes only: use such labels, or trainer=Ridge()"
            )
        self.notes.append(_NOT_THE_LABELS)

    def learn(self, examples: Examples, source: TableSource) -> Snapshot:
        X, margins = examples.X, []

        def solve(targets: Tensor) -> Solution:
            margins.append(widest_margin(X, 2 * (targets > 0).double() - 1, self.problem.has_bias))
            return margins[-1].solution

        solution = for_each_output(examples.targets, solve)
        metrics: dict[str, Values] = {
            LEAST_STABILITY: torch.stack([margin.stability for margin in margins]).amin(0),
            SUPPORT_VECTORS: torch.stack([margin.support for margin in margins]).mean(0),
        }
        return Snapshot(self.with_bias(solution.weight), metrics, solution.certified.all(1))
