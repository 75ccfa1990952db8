"""The optimal perceptron (Opper, Kinzel, Kleinz & Nehl 1990): a hard-margin linear SVM."""

import warnings
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._base import SettingError
from ..networks import Readout, Student
from ..solvers.convex.hard_margin import widest_margin
from ..solvers.convex.objective import Solution
from ._fitting import Data, check_sign_labels, has_bias
from .base import Fit, Trainer
from .empirical_risk import for_each_output, hand_over, require_both_classes


@dataclass
class MaximalStability(Trainer):
    """The W whose least stability κ = min y·W·S/|W| is largest, of the length at which min yh = 1.

    It exists only for labels ±1 that some W separates. Its accuracy is that of `EmpiricalRisk`.

    >>> student = Student(1)
    >>> _ = MaximalStability().fit(student, [[2], [-4]], [1, -1])
    >>> round(student.weight.item(), 5)
    0.5
    """

    def fit(self, student: Student | Readout, inputs: Any, targets: Any) -> Fit:
        """Set the student's weights from the examples, whatever they were before.

        Args:
            student: Changed in place. A readout's outputs each learn by themselves.
            inputs: [P, N], or [runs, P, N] for a student with runs.
            targets: +1 and −1: [P], or [runs, P]; for a `Readout`, [P, outputs].
        """
        data = Data.of_either(student, inputs, targets)
        check_sign_labels(data.targets)
        require_both_classes(student, data.targets)

        def solve(y: Tensor) -> Solution:
            found = widest_margin(data.X, y, has_bias(student))
            if not found.is_separable.all():
                raise SettingError(
                    "the examples are not separable, or only by a margin below about 1e-4 of "
                    "their size: standardise them, or use EmpiricalRisk(Hinge())"
                )
            return found.solution

        solution = for_each_output(data.targets, solve)
        if not solution.certified.all():
            message = "the stability is not certified to be maximal: standardise the examples"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return hand_over(student, data, solution)
