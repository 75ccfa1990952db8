"""What a trainer is, and what its `fit` reports."""

import warnings
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Fit:
    """How a fit ended. Fields that do not apply are None.

    Args:
        converged: Per run, false where it stopped short of its goal.
        steps: Per run, the steps or sweeps that it took.
        penalty: Per run, the penalty that it chose from the examples.
    """

    converged: Tensor | None = None
    steps: Tensor | None = None
    penalty: Tensor | None = None


class Trainer:
    """Subclass this and write `fit`; that is enough for a learning curve.

    >>> import torch
    >>> from perceptron_torch import learning_curve
    >>> class Correlator(Trainer):
    ...     def fit(self, student, inputs, targets):
    ...         student.weight.data = (targets.unsqueeze(-1) * inputs).mean(-2)
    >>> learning_curve(torch.sign, torch.sign, Correlator(), alphas=[1, 2]).values("overlap").shape
    (200, 2)
    """

    def fit(self, student: Any, inputs: Any, targets: Any) -> Fit | None:
        """Set the student's weights from the examples, whatever they were before.

        Args:
            student: Changed in place. In a curve it holds a chunk of runs, all at W = 0.
            inputs: [P, N], or [runs, P, N] for a student with runs. A tensor, array or frame.
            targets: [P], or [runs, P]; for a `Readout`, [P, outputs].
        """
        raise NotImplementedError


def report(converged: Tensor, steps: Tensor, limit_name: str) -> Fit:
    """The result of a public `fit`, which never passes the step limit off as convergence."""
    if not converged.all():
        warnings.warn(
            f"{int((~converged).sum())} of {converged.numel()} runs reached the step limit: "
            f"raise {limit_name}",
            RuntimeWarning,
            stacklevel=3,
        )
    return Fit(converged, steps)
