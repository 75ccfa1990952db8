"""A table of M labelled rows: each run learns from P of them, and is tested on all the others.

There is no teacher, and so neither Q nor R. A run's weights are [K, N + 1] for K label columns:
those of a `Readout`, and its bias in the last column.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._base import Array, Purpose, Streams, as_numpy, checks
from ..._base.arrays import require_aligned
from ..._base.loads import Loads, parse_loads
from ..._base.quantities import EXAMPLES, LEARNING_ERROR, TEST_ERROR, TEST_MISCLASSIFIED, Metric
from ...activations import Linear
from ...networks import Student, readout_of
from ..base import Examples, Lesson, Problem, Source
from .features import features_of
from .labels import labels_of

_LEAST_ROWS = 4
_LARGEST_VALUE = 1e100  # whose squares can still be added up
_ROWS_AT_ONCE = 2048
_LARGEST_SHARE = 0.8  # of the rows, that the default sizes train on


class Table(Problem):
    """See `data_curve`. `features` [M, N] and `targets` [M, K] are float64 arrays of its own."""

    axis, student = EXAMPLES, Linear()

    def __init__(
        self,
        features: Any,
        labels: Any,
        bias: bool = True,
        standardize: bool = True,
        task: str = "auto",
    ) -> None:
        for name, value in (("bias", bias), ("standardize", standardize)):
            if not isinstance(value, bool):
                checks.refuse(name, value, "True or False")
        require_aligned(features, labels)
        _require_label_left_out(features, labels)
        self.features, is_one_hot, self.rows, notes = features_of(features)
        self.size, self.n = self.features.shape
        if self.size < _LEAST_ROWS:
            raise checks.SettingError(f"the table has {self.size} rows: use {_LEAST_ROWS} or more")
        self.targets, self.classes, label_note = labels_of(labels, self.rows, task)
        self.outputs, self.has_bias = self.targets.shape[1], bias

        low, high = self.features.min(0), self.features.max(0)
        if (low == high).all():
            raise checks.SettingError("features are the same in every row: use some that vary")
        if max(-low.min(), high.max(), abs(self.targets).max()) > _LARGEST_VALUE:
            raise checks.SettingError(
                f"the table has values beyond {_LARGEST_VALUE:g}: use larger units"
            )
        if (high - low)[low < high].min() < 1 / _LARGEST_VALUE:
            raise checks.SettingError(
                f"a column varies by less than {1 / _LARGEST_VALUE:g}: use smaller units"
            )
        self.offset, self.scale = np.zeros(self.n), np.ones(self.n)
        if standardize:
            self._standardize(~is_one_hot, low == high)
        how = "standardised" if standardize else "taken as they are"
        fit = f"numbers are {how}, and the fit has {'a' if bias else 'no'} bias"
        protocol = f"Of the {self.size} rows, each run tests on all that it did not learn; {fit}."
        self.notes = [label_note, *notes, protocol]

    def _standardize(self, is_numeric: Array, is_constant: Array) -> None:
        """In place. One-hot columns stay, or the rows of a rare category would become outliers."""
        X = self.features
        self.offset = np.where(is_constant, X[0], X.mean(0)) * is_numeric
        X -= self.offset
        deviation = np.sqrt(np.einsum("ij,ij->j", X, X) / self.size)
        self.scale = np.where(is_numeric & (deviation > 0), deviation, 1)
        X /= self.scale

    def loads(self, sizes: Loads | None) -> list[float]:
        """The loads P/N for these numbers of examples. By default they double from 20."""
        if sizes is None:
            most = int(_LARGEST_SHARE * self.size)
            doubling = (5 * 2**k for k in range(most.bit_length()))
            sizes = [*(P for P in doubling if min(20, most / 8) <= P <= most / 1.25), most]
        fix = f"whole numbers from 2 to {self.size - 1}, so that a row is left for the test"
        try:
            counts = parse_loads(sizes)
        except checks.SettingError:
            checks.refuse("sizes", sizes, f"a list or a grid such as 20..80/3/log, of {fix}")
        is_grid = isinstance(sizes, str) and ".." in sizes
        for count in counts:
            if not (2 <= round(count) < self.size and (is_grid or count.is_integer())):
                checks.refuse("sizes", int(count) if count.is_integer() else count, fix)
        return [round(count) / self.n for count in counts]

    @property
    def primary_metric(self) -> Metric:
        return TEST_MISCLASSIFIED if self.classes else TEST_ERROR

    @property
    def label_power(self) -> float:
        return float(self.targets.var(0).sum())

    @property
    def weight_size(self) -> int:
        return self.outputs * (self.n + 1)

    @cached_property
    def means(self) -> tuple[Array, Array]:
        """Of the features [N] and the targets [K]."""
        return self.features.mean(0), self.targets.mean(0)

    def source(self, streams: Streams, count: int) -> "TableSource":
        return TableSource(self, streams, count)

    def scoring_bytes(self, counts: Sequence[int], has_weights: bool, keeps_examples: bool) -> int:
        per_load = 4 * self.weight_size + (2 * self.outputs + 3) * min(self.size, _ROWS_AT_ONCE)
        return 8 * (3 * self.size + len(counts) * per_load)


class TableSource(Source):
    """Each run shuffles the rows in its own way, and learns them in that order."""

    def __init__(self, table: Table, streams: Streams, count: int) -> None:
        super().__init__(table, streams, count)
        self.table, self._taken = table, 0
        self.features, self.targets = self.on_device(table.features), self.on_device(table.targets)
        shuffles = streams.fresh(Purpose.INPUTS, lambda rng, size: rng.permutation(size))
        self.order = shuffles.take(table.size)  # [runs, M]

    def on_device(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.streams.device)

    def take(self, count: int) -> Examples:
        """With targets [runs, count, K]."""
        rows = self.order[:, self._taken : self._taken + count]
        self._taken += count
        return Examples(self.features[rows], self.targets[rows])

    def blank_students(self, examples: Examples, as_student: bool) -> list[Lesson]:
        """A `Readout` for each run, or one `Student` whose runs are the label columns of all."""
        table, inputs = self.table, examples.inputs
        if not as_student:
            zeros = inputs.new_zeros(table.outputs, table.n), inputs.new_zeros(table.outputs)
            pairs = zip(inputs, examples.targets, strict=True)
            return [
                (readout_of(zeros[0], zeros[1] if table.has_bias else None), *pair)
                for pair in pairs
            ]
        if table.has_bias:
            inputs = torch.cat([inputs, torch.ones_like(inputs[..., :1])], -1)
        inputs = inputs.repeat_interleave(table.outputs, 0)
        student = Student.from_weight(torch.zeros_like(inputs[:, 0]))
        return [(student, inputs, examples.targets.mT.flatten(0, 1))]

    def weights_of(self, students: Sequence[Any]) -> Tensor:
        table, first = self.table, students[0]
        if isinstance(first, Student):
            per_input = first.weight.unflatten(0, (-1, table.outputs)) / math.sqrt(first.n)
            slopes, bias = math.sqrt(table.n) * per_input[..., : table.n], per_input[..., -1]
        else:
            slopes = torch.stack([one.weight for one in students])
            bias = torch.stack([one.bias for one in students]) if table.has_bias else slopes[..., 0]
        return torch.cat([slopes, table.has_bias * bias.unsqueeze(-1)], -1).detach()

    def score(self, weights: Tensor, counts: Sequence[int]) -> dict[str, Array]:
        """For weights [runs, loads, K, N + 1]. One pass over the table serves all of them."""
        runs, loads, outputs, _ = weights.shape
        slopes, biases = weights[..., :-1].flatten(0, 2) / math.sqrt(self.n), weights[..., -1]
        sizes, places = self.order.new_tensor(counts), self.order.argsort(1).T
        learnt, tested, wrong = weights.new_zeros(3, runs, loads)
        for start in range(0, self.table.size, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            fields = torch.addmm(biases.flatten(), self.features[rows], slopes.T)
            fields = fields.view(-1, runs, loads, outputs)
            targets, is_new = self.targets[rows, None, None], places[rows, :, None] >= sizes
            if self.table.classes:
                wrong += ((class_of(fields) != class_of(targets)) & is_new).sum(0)
            squares = fields.sub_(targets).square_().sum(-1)
            tested += squares.where(is_new, 0).sum(0)
            learnt += squares.masked_fill_(is_new, 0).sum(0)
        others = self.table.size - sizes
        scores = {TEST_ERROR: tested / (2 * others), LEARNING_ERROR: learnt / (2 * sizes)}
        if self.table.classes:
            scores[TEST_MISCLASSIFIED] = wrong / others
        return {metric: as_numpy(values) for metric, values in scores.items()}

    def saved_weights(self, weights: Tensor) -> dict[str, Tensor]:
        """For the features in the user's own units."""
        slopes = weights[..., :-1] / self.on_device(self.table.scale)
        shift = slopes @ self.on_device(self.table.offset) / math.sqrt(self.n)
        return {"student": slopes, "bias": weights[..., -1] - shift}


def class_of(fields: Tensor) -> Tensor:
    return fields[..., 0] >= 0 if fields.shape[-1] == 1 else fields.argmax(-1)


def _require_label_left_out(features: Any, labels: Any) -> None:
    if hasattr(features, "columns") and hasattr(labels, "iloc") and labels.ndim == 1:
        for name, column in features.items():
            if name == labels.name and column.equals(labels):
                raise checks.SettingError(
                    f"the label {name!r} is also among the features, which gives the answer away: "
                    f"pass features.drop(columns={name!r})"
                )
