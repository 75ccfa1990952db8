"""Everything that defines a learning curve, apart from its loads and its number of runs."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from . import _checks, _devices, _inversion
from ._quadrature import Array, Profile
from .activations import (
    Linear,
    Sign,
    frozen_copy,
    gives_signs,
    is_built_in,
    keeps_the_sign,
    probe_fields,
)
from .examples import Gaussian, Ising
from .metrics import Geometry, class_profiles
from .perceptron import MAX_SIZE, check_noise
from .theory.generalization import generalization_error, linear_student_error
from .theory.labels import Labels

DTYPES = {"float32": torch.float32, "float64": torch.float64}
_INPUTS: dict[str, Ising | Gaussian] = {"ising": Ising(), "gaussian": Gaussian()}


@dataclass
class Setting:
    """What an overlay is given. `teacher` and `student` are the activations, in float64."""

    teacher: nn.Module
    student: nn.Module
    trainer: Any
    n: int = 100
    inputs: Ising | Gaussian = field(default_factory=Ising)
    output_noise: float = 0.0
    flip: float = 0.0
    seed: int = 0
    test_examples: int = 0
    save_weights: bool = False
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    dtype: torch.dtype = torch.float64
    _is_simulated: bool = True  # and so would show a run that stops short of its goal

    def __post_init__(self) -> None:
        _checks.whole("n", self.n, 1, MAX_SIZE)
        _checks.whole("seed", self.seed, 0, 2**63 - 1)
        _checks.whole("test_examples", self.test_examples, 0, 10**8)
        check_noise(self.output_noise, self.flip)
        self.teacher = _activation("teacher", self.teacher)
        self.student = _activation("student", self.student)
        if not isinstance(self.inputs, Ising | Gaussian):
            _checks.one_of("inputs", self.inputs, *_INPUTS)
            self.inputs = _INPUTS[self.inputs]
        if _checks.overrides(self.inputs, self._input_type, "sample"):
            raise _checks.SettingError(
                f"inputs={self.inputs} has its own sample, but the errors and the theory hold for "
                "white inputs only: use inputs=Ising() or inputs=Gaussian()"
            )
        if not any(self.dtype is dtype for dtype in DTYPES.values()):
            _checks.one_of("dtype", self.dtype, *DTYPES)
            self.dtype = DTYPES[str(self.dtype)]
        self.device = _devices.resolve(self.device)

    @property
    def _input_type(self) -> type:
        return Ising if isinstance(self.inputs, Ising) else Gaussian

    def metrics(self, Q: ArrayLike, R: ArrayLike) -> dict[str, Array]:
        """Every metric that follows from the order parameters Q and R."""
        Q, R = np.broadcast_arrays(np.asarray(Q, dtype=float), np.asarray(R, dtype=float))
        return self._metrics(R, np.maximum(Q - R**2, 0))

    def _metrics(self, R: Array, D: Array) -> dict[str, Array]:
        geometry = Geometry(torch.tensor(R), torch.tensor(D))
        if self._classes is None:
            mistakes = geometry.angle.numpy() / math.pi
        else:
            mistakes = generalization_error(*self._classes, R, D) / 2  # a mistake costs ½·2²
        teacher, student = self._profiles
        if type(self.student) is Linear:
            error = linear_student_error(teacher, self.student.gain, R, D)
        elif type(self.student) is Sign and type(self.teacher) is Sign:
            error = 2 * mistakes
        else:
            error = generalization_error(teacher, student, R, D)
        return {
            "generalization_error": error,
            "classification_error": mistakes,
            "overlap": geometry.overlap.numpy(),
            "R": np.array(R),
            "Q": geometry.Q.numpy(),
        }

    @cached_property
    def _profiles(self) -> tuple[Profile, Profile]:
        return Profile.of(self.teacher), Profile.of(self.student)

    @cached_property
    def _classes(self) -> tuple[Profile, Profile] | None:
        return class_profiles(self.teacher, self.student)

    @property
    def _labels(self) -> Labels:
        return Labels(self._profiles[0], self.output_noise, self.flip)

    @cached_property
    def _has_sign_labels(self) -> bool:
        return gives_signs(self.teacher) and not self.output_noise

    @cached_property
    def _has_sign_teacher(self) -> bool:
        return self._has_sign_labels and keeps_the_sign(self.teacher)

    @property
    def _is_realizable(self) -> bool:
        """Whether some student gives every label."""
        teacher, student = self.teacher, self.student
        alike = type(teacher) is type(student) and is_built_in(teacher)
        alike = alike or torch.equal(teacher(probe_fields()), student(probe_fields()))
        return alike and not self.output_noise and not self.flip

    def _require_sign_labels(self, who: str) -> None:
        if not self._has_sign_labels:
            noisy = " with output noise" if self.output_noise else ""
            raise _checks.SettingError(
                f"{who} needs labels ±1, which teacher={self.teacher}{noisy} does not give: "
                "use the sign teacher, with flip as its only noise"
            )

    def _require_inverse(self) -> None:
        _inversion.check_pair(self.teacher, self.student, self.output_noise, self.flip)

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("_profiles", "_classes")
        }


def _activation(role: str, activation: nn.Module) -> nn.Module:
    if hasattr(activation, "field"):
        _checks.refuse(role, type(activation).__name__, "its activation, such as Tanh()")
    module, fields = frozen_copy(activation), probe_fields()
    fix = "an elementwise function of tensors that is finite, and keeps its input and its dtype"
    try:
        outputs, some = module(fields), module(probe_fields()[::3])
    except (TypeError, ValueError, RuntimeError) as error:
        _checks.refuse(role, module, f"{fix} ({error})")
    is_alike = isinstance(outputs, torch.Tensor) and (outputs.shape, outputs.dtype) == (
        fields.shape,
        fields.dtype,
    )
    is_sound = is_alike and outputs.isfinite().all() and torch.allclose(some, outputs[::3])
    if not (is_sound and torch.equal(fields, probe_fields())):
        _checks.refuse(role, module, fix)
    return module
