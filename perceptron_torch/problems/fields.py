"""The scores of a student whose field is jointly Gaussian with its teacher's.

Every error then depends on the student only through the covariance R of its field with the
teacher's, and the variance D = Q − R² of the rest. Simulation and theory share these formulas.
"""

import math
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from .._base import Array, PiecewiseSmooth, as_numpy
from .._base.quantities import (
    CLASSIFICATION_ERROR,
    GENERALIZATION_ERROR,
    OVERLAP,
    PROJECTION,
    SQUARED_NORM,
    metric_named,
)
from ..activations import Linear, Sign
from ..metrics import OrderParameters, class_profiles
from ..theory.generalization import generalization_error, linear_student_error


class GaussianFields:
    def __init__(self, teacher: nn.Module, student: nn.Module) -> None:
        self.teacher, self.student = teacher, student

    @cached_property
    def teacher_profile(self) -> PiecewiseSmooth:
        return PiecewiseSmooth.of(self.teacher)

    @cached_property
    def student_profile(self) -> PiecewiseSmooth:
        return PiecewiseSmooth.of(self.student)

    @cached_property
    def classes(self) -> tuple[PiecewiseSmooth, PiecewiseSmooth] | None:
        """The class that teacher and student give to a field; None where the angle tells all."""
        return class_profiles(self.teacher, self.student)

    def metrics_at(self, R: Array, D: Array) -> dict[str, Array]:
        """Every metric that follows from R and D, in their shape."""
        geometry = OrderParameters(torch.tensor(R), torch.tensor(D))
        if self.classes is None:
            mistakes = geometry.angle.numpy() / math.pi
        else:
            mistakes = generalization_error(*self.classes, R, D) / 2  # a mistake costs ½·2²
        if type(self.student) is Linear:
            error = linear_student_error(self.teacher_profile, self.student.gain, R, D)
        elif type(self.student) is Sign and type(self.teacher) is Sign:
            error = 2 * mistakes
        else:
            error = generalization_error(self.teacher_profile, self.student_profile, R, D)
        return {
            GENERALIZATION_ERROR: error,
            CLASSIFICATION_ERROR: mistakes,
            OVERLAP: geometry.overlap.numpy(),
            PROJECTION: np.array(R),
            SQUARED_NORM: geometry.Q.numpy(),
        }

    def metrics_at_norm(self, Q: ArrayLike, R: ArrayLike) -> dict[str, Array]:
        """As `metrics_at`, from Q in place of D."""
        Q, R = np.broadcast_arrays(np.asarray(Q, dtype=float), np.asarray(R, dtype=float))
        return self.metrics_at(R, np.maximum(Q - R**2, 0))

    def errors_along(self, trajectory: OrderParameters) -> dict[str, Array]:
        """The errors [runs, points] of students on their way."""
        R, D = map(as_numpy, trajectory)
        # Runs that have stopped repeat their last point, which needs integrating only once.
        points = np.stack([R.ravel(), D.ravel()])
        distinct, where = np.unique(points, axis=1, return_inverse=True)
        return {
            metric: values[where].reshape(R.shape)
            for metric, values in self.metrics_at(*distinct).items()
            if metric_named(metric).is_error
        }
