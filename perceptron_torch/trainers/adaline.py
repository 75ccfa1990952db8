"""Gradient descent to the minimum of the learning error."""

from dataclasses import dataclass

from .._base import checks
from ..solvers.descent.task import Goal
from .descent import Descent


@dataclass
class Adaline(Descent):
    """Full-batch descent on E_L from W = 0 (Bös, Kinzel & Opper, eq. 12), in float64.

    It fits a `Student` or a `Readout`, whose outputs descend and stop together.

    One output with a smooth and rising activation, such as tanh, goes to the minimum by Newton
    steps. Plain descent serves each run in which they find no isolated minimum, and all runs once
    its path is asked for: by a `tolerance` above 1e-8, or by setting any other argument.

    Args:
        tolerance: A run ends once its gradient has shrunk by this factor.
        step_size: The optimizer's `lr`. The loss is scaled to curvature 1, so that 1 is a stable
            step at every load and gain.
        max_steps: A run that reaches it is not `converged`. By default 20,000, and 2⁴⁰ in closed
            form.
        solver: "auto" takes shortcuts, such as the closed form of a linear student's steps;
            "autograd" takes the steps one by one.
        optimizer: The class of an elementwise one, such as `torch.optim.Adam`.
    """

    tolerance: float = 1e-10

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.between("tolerance", self.tolerance, 1e-14, 1)

    def _goal(self) -> Goal:
        return Goal(tolerance=self.tolerance)
