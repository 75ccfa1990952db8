"""Least squares from batches of examples: one pass, in memory that does not grow with the rows."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .._base import SettingError, design_matrix
from ..networks import Readout, Student
from ..solvers.least_squares.streaming_qr import StreamingQR
from ._fitting import Data, has_bias, set_weight


def fit_batches(student: Student | Readout, batches: Any, penalty: float) -> None:
    """As `fit` on all batches joined."""
    triangle, epsilon = StreamingQR(student.n), None
    for number, (inputs, targets) in enumerate(_pairs(batches), 1):
        try:
            data = Data.of_either(student, inputs, targets)
            triangle.add(torch.cat([data.inputs, data.target_fields()], 2))
        except SettingError as error:
            raise SettingError(f"in batch {number}, {error}") from error
        epsilon = data.epsilon if epsilon is None else epsilon.maximum(data.epsilon)
    if epsilon is None:
        raise SettingError("inputs gave no batch: use a loader that is neither empty nor used up")

    # The inputs are not divided by √N, so the penalty and the weights take that factor.
    w, b = triangle.solve(has_bias(student), epsilon, student.n * penalty)
    X = design_matrix(triangle.stand_ins())
    set_weight(student, math.sqrt(student.n) * w.mT, b[0] if has_bias(student) else None, X)


def _pairs(batches: Any) -> Iterator[tuple[Any, Any]]:
    if hasattr(batches, "shape") or not isinstance(batches, Iterable):
        raise SettingError(
            f"targets are missing, and inputs are a {type(batches).__name__}: give targets, or a "
            "DataLoader of (inputs, targets) batches"
        )
    for batch in batches:
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            size = f" of {len(batch)}" if isinstance(batch, tuple | list) else ""
            raise SettingError(
                f"targets are missing, and inputs give a {type(batch).__name__}{size} as a batch: "
                "give targets, or batches that are pairs (inputs, targets)"
            )
        yield batch[0], batch[1]
