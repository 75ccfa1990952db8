"""A user's examples, checked and brought to one shape. Nothing broadcasts silently."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._checks import SettingError
from ..perceptron import Readout, Student


@dataclass(frozen=True)
class Data:
    """Inputs S [runs, P, N] and targets [runs, P] in float64, with one run for a single student."""

    inputs: Tensor
    targets: Tensor
    precision: torch.dtype  # that the inputs came in

    @classmethod
    def of(cls, student: Student, inputs: Any, targets: Any) -> "Data":
        if not isinstance(student, Student):
            raise SettingError(
                f"this trainer cannot fit a {type(student).__name__}: use a Student "
                "(Pseudoinverse and Ridge also fit a Readout)"
            )
        inputs, targets = as_tensor("inputs", inputs), as_tensor("targets", targets)
        runs = [] if student.runs is None else [student.runs]
        _check_inputs(inputs, runs, student.n)
        if targets.shape == (*inputs.shape[:-1], 1):
            targets = targets.squeeze(-1)
        _check_targets(targets, list(inputs.shape[:-1]))
        if not runs:
            inputs, targets = inputs.unsqueeze(0), targets.unsqueeze(0)
        return cls._on(student.weight.device, inputs, targets)

    @classmethod
    def of_readout(cls, readout: Readout, inputs: Any, targets: Any) -> "Data":
        """Inputs [P, N] and targets [P, outputs]."""
        inputs, targets = as_tensor("inputs", inputs), as_tensor("targets", targets)
        _check_inputs(inputs, [], readout.n)
        if readout.outputs == 1 and targets.ndim == 1:
            targets = targets.unsqueeze(-1)
        is_classes = targets.ndim == 1 and not targets.is_floating_point()
        hint = "; turn class numbers into columns with one_hot" if is_classes else ""
        _check_targets(targets, [len(inputs), readout.outputs], hint)
        return cls._on(readout.weight.device, inputs, targets)

    @classmethod
    def _on(cls, device: torch.device, inputs: Tensor, targets: Tensor) -> "Data":
        precision = inputs.dtype if inputs.is_floating_point() else torch.float64
        return cls(inputs.to(device, torch.float64), targets.to(device, torch.float64), precision)

    @property
    def X(self) -> Tensor:
        return design_matrix(self.inputs)


def design_matrix(inputs: Tensor) -> Tensor:
    """X = S/√N in float64, so that the fields are XW."""
    return inputs.double() / math.sqrt(inputs.shape[-1])


def as_tensor(name: str, values: Any) -> Tensor:
    if not isinstance(values, Tensor):
        values = np.array(values)
        if values.dtype.kind not in "biuf":
            raise SettingError(f"{name} are of type {values.dtype}: use real numbers")
        values = torch.from_numpy(values)
    if values.is_complex() or not values.isfinite().all():
        raise SettingError(f"{name} hold NaN, infinite or complex values: remove or replace them")
    return values.detach()


def check_sign_labels(labels: Tensor) -> None:
    if not (labels.abs() == 1).all():
        raise SettingError("labels must be +1 or −1: for labels 0 and 1 use 2 * labels - 1")


def set_weight(student: Student | Readout, weight: Tensor) -> None:
    with torch.no_grad():
        student.weight.copy_(weight.reshape(student.weight.shape))


def per_run(student: Student, values: Tensor) -> Tensor:
    """[runs], or a scalar for a single student."""
    return values.reshape(student.weight.shape[:-1])


def _check_inputs(inputs: Tensor, runs: list[int], n: int) -> None:
    shape = list(inputs.shape)
    if len(shape) != len(runs) + 2 or shape[:-2] != runs or shape[-1] != n or shape[-2] == 0:
        expected = ", ".join(map(str, [*runs, "P", n]))
        raise SettingError(f"inputs have shape {shape}: use [{expected}], with P at least 1")


def _check_targets(targets: Tensor, shape: list[int], hint: str = "") -> None:
    if list(targets.shape) != shape:
        raise SettingError(f"targets have shape {list(targets.shape)}: use {shape}{hint}")
