"""A hidden unit's activation and its slope, as one tape."""

import numpy as np
import torch
from torch import Tensor, nn

from ...activations import probe_fields
from ...solvers.slopes import value_and_slope
from .recording import record
from .tape import NotRecordable


class RecordedUnit:
    """From the field h in row 0 to g(h) and g′(h), by the very code of the eager loop."""

    def __init__(self, activation: nn.Module, weight_dtype: torch.dtype | None) -> None:
        """The chain has no weights, and so no `weight_dtype`."""
        self._activation = activation
        # A tape has one result. Let it be a sum, whose two operands tell where the values are.
        self.tape = record(self._sum, 1)
        (last,) = self.tape.code[self.tape.code[:, 1] == self.tape.result]
        self.value_row, self.slope_row = int(last[2]), int(last[3])
        # In float32, rounding decides at times on which side of a jump of g′ or g* a field falls.
        self.has_ties = weight_dtype == torch.float32

    def verify(self) -> None:
        """Raise `NotRecordable`, unless the tape gives the activation's values on fresh fields."""
        from .kernels.player import evaluate

        fields = probe_fields()
        with torch.autocast("cpu", enabled=False):
            expected = value_and_slope(self._activation, fields)
        for row, values in zip((self.value_row, self.slope_row), expected, strict=True):
            played = evaluate(self.tape._replace(result=row), fields.numpy()[None])
            if not np.allclose(played, values.numpy(), 1e-9, 1e-12):
                raise NotRecordable("gives other values than its recording")

    def _sum(self, field: Tensor) -> Tensor:
        return torch.add(*value_and_slope(self._activation, field))
