"""A table of M labelled rows: each run learns from P of them, and is tested on the others.

There is no teacher, and so neither Q nor R. A run's weights are [K, N + 1] for K label columns:
those of a `Readout` on the columns as the run has scaled them, and its bias in the last column.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._base import Array, Purpose, Streams, as_numpy, checks
from ..._base.loads import Loads, parse_loads
from ..._base.quantities import EXAMPLES, LEARNING_ERROR, TEST_ERROR, TEST_MISCLASSIFIED, Metric
from ...activations import Linear
from ...networks import Student, readout_of
from ...solvers.least_squares.scaling import ROWS_AT_ONCE, Moments, Scaling
from ..base import Examples, Lesson, Problem, Source
from .dataset import Dataset

_LEAST_ROWS = 4
_LARGEST_SHARE = 0.8  # of the rows, that the default sizes train on


class Table(Problem):
    """See `data_curve`. `features` [M, N] are in the user's units, with NaN for gaps."""

    axis, student = EXAMPLES, Linear()

    def __init__(self, data: Dataset, bias: bool = True, standardize: bool = True) -> None:
        for name, value in (("bias", bias), ("standardize", standardize)):
            if not isinstance(value, bool | np.bool_):
                checks.refuse(name, value, "True or False")
        self.features, self.targets, self.rows = data.features, data.targets, data.rows
        (self.size, self.n), self.outputs = self.features.shape, self.targets.shape[1]
        self.classes, self.groups, self.has_bias = len(data.classes), data.groups, bias
        self.with_gaps = np.flatnonzero(np.isnan(self.features.sum(0)))
        # One-hot columns stay, or the rows of a rare category would become outliers.
        self.is_scaled = data.encoder.is_numeric & standardize
        classes = [one if isinstance(one, str | int | float) else str(one) for one in data.classes]
        self.encoding = vars(data.encoder) | {
            "classes": classes,
            "options": [bool(bias), bool(standardize)],
        }

        tested = "all" if self.groups is None else f"all of the {self.groups.max() + 1} groups"
        how = "standardised on the rows that it learns" if standardize else "taken as they are"
        constant = self.constant_errors()[self.primary_metric]
        self.notes = [
            *data.notes,
            f"Of the {self.size} rows, each run tests on {tested} that it did not learn; numbers "
            f"are {how}, and the fit has {'a' if bias else 'no'} bias.",
            f"The best constant answer has a {self.primary_metric} of {constant:.4g}.",
        ]

    def loads(self, sizes: Loads | None) -> list[float]:
        """The loads P/N for these numbers of examples. By default they double from 20."""
        if self.size < _LEAST_ROWS:
            checks.refuse("rows", self.size, f"{_LEAST_ROWS} or more different ones with a label")
        if sizes is None:
            most = min(int(_LARGEST_SHARE * self.size), self.most_examples)
            doubling = (5 * 2**k for k in range(most.bit_length()))
            sizes = [*(P for P in doubling if min(20, most / 8) <= P <= most / 1.25), most]
        spared = "a row" if self.groups is None else "a group"
        fix = f"whole numbers from 2 to {self.most_examples}, so that {spared} is left for the test"
        fix += " once copies and rows without a label are left out"
        try:
            counts = parse_loads(sizes)
        except checks.SettingError:
            checks.refuse("sizes", sizes, f"a list or a grid such as 20..80/3/log, of {fix}")
        is_grid = isinstance(sizes, str) and ".." in sizes
        for count in counts:
            if not (2 <= round(count) <= self.most_examples and (is_grid or count.is_integer())):
                checks.refuse("sizes", int(count) if count.is_integer() else count, fix)
        return [round(count) / self.n for count in counts]

    @property
    def most_examples(self) -> int:
        return self.size - (1 if self.groups is None else int(np.bincount(self.groups).max()))

    @property
    def has_gaps(self) -> bool:
        return len(self.with_gaps) > 0

    @property
    def primary_metric(self) -> Metric:
        return TEST_MISCLASSIFIED if self.classes else TEST_ERROR

    @property
    def label_power(self) -> float:
        return float(self.targets.var(0).sum())

    @property
    def weight_size(self) -> int:
        return self.outputs * (self.n + 1) + self.n

    def constant_errors(self) -> dict[str, float]:
        """Of the mean label, and of the commonest class."""
        errors: dict[str, float] = {TEST_ERROR: self.label_power / 2}
        if self.classes:
            counts = class_of(torch.from_numpy(self.targets)).long().bincount()
            errors[TEST_MISCLASSIFIED] = 1 - int(counts.max()) / self.size
        return errors

    def as_a_run_would_see_it(self) -> Array:
        """The features, filled and scaled by a run that learnt them all. Only a theory may ask."""
        if not (self.has_gaps or self.is_scaled.any()):
            return self.features
        features, order = torch.from_numpy(self.features), torch.arange(self.size)[None]
        moments = Moments(features, order, self.has_gaps)
        return (
            moments.scaling(self.size, torch.tensor(self.is_scaled))
            .apply(features[None])[0]
            .numpy()
        )

    def source(self, streams: Streams, count: int) -> "TableSource":
        return TableSource(self, streams, count)

    def scoring_bytes(self, counts: Sequence[int], has_weights: bool, keeps_examples: bool) -> int:
        block = min(self.size, ROWS_AT_ONCE)
        per_load = 6 * self.weight_size + (3 * self.outputs + 3) * block
        return 8 * (4 * self.size + len(counts) * per_load + min(counts[-1], block) * self.n)


class Block(NamedTuple):
    """Some rows of the table under all weights. Each part is [rows, runs or 1, loads or 1, ...]."""

    fields: Tensor
    targets: Tensor
    is_learnt: Tensor
    is_tested: Tensor


class TableSource(Source):
    """Each run shuffles the rows in its own way, group after group, and learns in that order."""

    def __init__(self, table: Table, streams: Streams, count: int) -> None:
        super().__init__(table, streams, count)
        self.table = table
        self.features, self.targets = (
            self._on_device(table.features),
            self._on_device(table.targets),
        )
        self.order = streams.fresh(Purpose.INPUTS, self._shuffle).take(table.size)  # [runs, M]
        self._moments = Moments(self.features, self.order, table.has_gaps)
        self._scalings: dict[int, Scaling] = {}

    def _on_device(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.streams.device)

    def _shuffle(self, rng: np.random.Generator, size: int) -> Array:
        order, groups = rng.permutation(size), self.table.groups
        if groups is None:
            return order
        return order[np.argsort(rng.permutation(groups.max() + 1)[groups[order]], kind="stable")]

    def scaling(self, count: int) -> Scaling:
        """From each run's first `count` rows. Ask for the counts in rising order."""
        if count not in self._scalings:
            is_scaled = self._on_device(self.table.is_scaled)
            self._scalings[count] = self._moments.scaling(count, is_scaled)
        return self._scalings[count]

    def first(self, count: int) -> Examples:
        """With targets [runs, count, K]."""
        rows = self.order[:, :count]
        return Examples(self.scaling(count).apply(self.features[rows]), self.targets[rows])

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

    def saved_weights(self, weights: Tensor, counts: Sequence[int]) -> dict[str, Tensor]:
        """For the features in the user's own units, and what stands in for their gaps."""
        scalings = zip(*map(self.scaling, counts), strict=True)
        mean, offset, factor = (torch.stack(parts, 1) for parts in scalings)
        slopes = weights[..., :-1] * factor.unsqueeze(2)
        shift = (slopes * offset.unsqueeze(2)).sum(-1) / math.sqrt(self.n)
        return {"student": slopes, "bias": weights[..., -1] - shift, "fill": mean}

    def blocks(self, weights: Tensor, counts: Sequence[int]) -> Iterator[Block]:
        """For weights [runs, loads, K, N + 1]. One pass over the table serves all of them."""
        slopes, biases, fill = self.saved_weights(weights, counts).values()
        slopes, gappy = slopes / math.sqrt(self.n), self._on_device(self.table.with_gaps)
        for_gaps = (slopes * fill.unsqueeze(2))[..., gappy].flatten(0, 2)
        sizes, places = self.order.new_tensor(counts), self.order.argsort(1).T
        first_tested = self._ends_of_groups(sizes)
        for start in range(0, self.table.size, ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            S = self.features[rows].nan_to_num() if len(gappy) else self.features[rows]
            fields = torch.addmm(biases.flatten(), S, slopes.flatten(0, 2).T)
            if len(gappy):
                fields.addmm_(self.features[rows, gappy].isnan().to(S), for_gaps.T)
            place, targets = places[rows, :, None], self.targets[rows, None, None]
            yield Block(
                fields.view(-1, *biases.shape), targets, place < sizes, place >= first_tested
            )

    def _ends_of_groups(self, sizes: Tensor) -> Tensor:
        """The rest of a group that was partly learnt is not tested."""
        if self.table.groups is None:
            return sizes
        groups = self._on_device(self.table.groups)[self.order]
        passed = (groups != groups.roll(1, 1)).cumsum(1)
        return torch.searchsorted(passed, passed[:, sizes - 1], right=True)

    def score(self, weights: Tensor, counts: Sequence[int]) -> dict[str, Array]:
        learnt, tested, wrong, others = weights.new_zeros(4, *weights.shape[:2])
        for fields, targets, is_learnt, is_tested in self.blocks(weights, counts):
            if self.table.classes:
                wrong += ((class_of(fields) != class_of(targets)) & is_tested).sum(0)
            squares = fields.sub_(targets).square_().sum(-1)
            tested += squares.where(is_tested, 0).sum(0)
            learnt += squares.where(is_learnt, 0).sum(0)
            others += is_tested.sum(0)
        sizes = weights.new_tensor(counts)
        scores = {TEST_ERROR: tested / (2 * others), LEARNING_ERROR: learnt / (2 * sizes)}
        if self.table.classes:
            scores[TEST_MISCLASSIFIED] = wrong / others
        return {metric: as_numpy(values) for metric, values in scores.items()}


def class_of(fields: Tensor) -> Tensor:
    return fields[..., 0] >= 0 if fields.shape[-1] == 1 else fields.argmax(-1)
