"""Order parameters and errors of a student against a teacher. Each has one value per run."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ._checks import SettingError
from ._quadrature import Profile
from .activations import frozen_copy
from .perceptron import Perceptron, Readout
from .theory import generalization

__all__ = [
    "classification_error",
    "estimated_error",
    "generalization_error",
    "learning_error",
    "order_parameters",
    "overlap",
]


class Geometry(NamedTuple):
    """The student's component R along the teacher, and the squared length D = Q − R² of the rest.

    Both are float64. D is summed from the rest itself, so small angles suffer no cancellation.
    """

    R: Tensor
    D: Tensor

    @classmethod
    def between(cls, teacher: Tensor, student: Tensor) -> "Geometry":
        """From weights [..., N]."""
        teacher, student = teacher.detach().double(), student.detach().double()
        power = teacher.square().mean(-1).clamp(min=1e-300)
        share = (student * teacher).mean(-1) / power
        rest = torch.addcmul(student, share.unsqueeze(-1), teacher, value=-1)
        return cls(share * power.sqrt(), rest.square_().mean(-1))

    @property
    def Q(self) -> Tensor:
        return torch.addcmul(self.D, self.R, self.R)

    @property
    def angle(self) -> Tensor:
        """In [0, π]. Zero weights know nothing, and count as orthogonal."""
        return torch.where(self.Q == 0, math.pi / 2, torch.atan2(self.D.sqrt(), self.R))

    @property
    def overlap(self) -> Tensor:
        return self.R / self.Q.clamp(min=3e-308).sqrt()


def order_parameters(teacher: Perceptron, student: Perceptron) -> tuple[Tensor, Tensor]:
    """Q = |W|²/N and R = W·W*/N (Bös, Kinzel & Opper, eqs. 6 and 7). Differentiable."""
    _check_pair(teacher, student)
    return student.weight.square().mean(-1), (student.weight * teacher.weight).mean(-1)


def overlap(teacher: Perceptron, student: Perceptron) -> Tensor:
    """ρ = R/√Q, the cosine of the angle between the weights; 0 for zero weights."""
    return _geometry(teacher, student).overlap.to(student.weight.dtype)


def classification_error(teacher: Perceptron, student: Perceptron) -> Tensor:
    """acos(ρ)/π, the chance that the two fields differ in sign (Kinouchi & Caticha, eq. 2)."""
    return (_geometry(teacher, student).angle / math.pi).to(student.weight.dtype)


def generalization_error(teacher: Perceptron, student: Perceptron) -> Tensor:
    """½⟨(g* − g)²⟩ against the clean teacher, by quadrature (Bös, Kinzel & Opper, eq. 9).

    Exact for Gaussian inputs, and for ±1 inputs as N → ∞. Not differentiable.
    """
    R, D = (value.cpu().numpy() for value in _geometry(teacher, student))
    norm = teacher.weight.detach().double().square().mean(-1).sqrt().cpu().numpy()
    g_teacher, g_student = (Profile.of(frozen_copy(p.activation)) for p in (teacher, student))
    error = generalization.generalization_error(g_teacher, g_student, R, D, norm)
    return torch.as_tensor(error).to(student.weight)


def learning_error(student: Perceptron | Readout, inputs: Tensor, targets: Tensor) -> Tensor:
    """E_L = Σ(y − g)²/2P (Bös, Kinzel & Opper, eqs. 1 and 14). Differentiable.

    A readout's error is averaged over its outputs too.
    """
    outputs = student(inputs)
    if outputs.shape != targets.shape:
        raise SettingError(
            f"targets have shape {list(targets.shape)}: use the outputs' {list(outputs.shape)}"
        )
    halves = (targets - outputs).square() / 2
    has_runs = isinstance(student, Perceptron) and student.runs is not None
    return halves.mean(-1) if has_runs else halves.mean()


def estimated_error(teacher: Perceptron, student: Perceptron, inputs: Tensor) -> Tensor:
    """½(g* − g)² against the clean teacher, averaged over fresh `inputs`."""
    return learning_error(student, inputs, teacher.activation(teacher.field(inputs)))


def _geometry(teacher: Perceptron, student: Perceptron) -> Geometry:
    _check_pair(teacher, student)
    return Geometry.between(teacher.weight, student.weight)


def _check_pair(teacher: Perceptron, student: Perceptron) -> None:
    if teacher.n != student.n or teacher.runs not in (None, student.runs):
        raise SettingError(
            f"the teacher's weights are {list(teacher.weight.shape)} and the student's "
            f"{list(student.weight.shape)}: use the same n and runs"
        )
