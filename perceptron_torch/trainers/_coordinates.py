"""The coordinates in which `fit` descends, and the way back to a student's weights and bias."""

import math

import torch
from torch import Tensor

from .._base import design_matrix
from ..activations import Linear, require_gradient
from ..networks import Readout, Student
from ..solvers.descent import across_outputs, held_out
from ..solvers.least_squares import equilibrated
from ._fitting import Data, has_bias, set_weight

_SOLVER_ROUNDING = 1e-12


class Coordinates:
    """The examples as `X` [runs, P, N] and `y` [runs, K, P], for a model without a bias.

    A bias lets the inputs be centred. Then their offsets do not slow descent, and the bias takes
    no part in the norm of W, as for the pseudoinverse. A linear model's best bias does not depend
    on W any more, so it is set at once. Any other model gets a constant column for it.
    """

    def __init__(self, student: Student | Readout, data: Data, held_out_share: float) -> None:
        self._student, self._data = student, data
        self.X, self.epsilon, device = data.X, data.epsilon, data.inputs.device
        self.precision = max(float(data.epsilon.max()), _SOLVER_ROUNDING)  # of a least error
        if isinstance(student, Readout):
            self.y = data.targets.mT
            self.activation = across_outputs.for_descent(data.activation, student.outputs, device)
        else:
            self.y, self.activation = data.targets.unsqueeze(1), data.activation
            require_gradient(self.activation, device)
        if has_bias(student):
            self._make_room_for_the_bias(held_out_share)

    def solve(self, X: Tensor, t: Tensor) -> Tensor:
        """Each run's least-squares weights [runs, N, K], for t [runs, P, K]."""
        return torch.stack(
            [equilibrated.solve(*run, self.epsilon) for run in zip(X, t, strict=True)]
        )

    def hand_over(self, weight: Tensor) -> None:
        """Set the student from the weights [runs, K·N] that descent has reached."""
        weight, n, bias = weight.view(-1, self.X.shape[2]), self._student.n, None
        if has_bias(self._student):
            if type(self.activation) is Linear:
                at_the_mean = self._mean_target / self.activation.gain
            else:
                at_the_mean = self._constant * weight[:, n]
            bias = at_the_mean - weight[:, :n] @ self._mean_input / math.sqrt(n)
        set_weight(self._student, weight[:, :n], bias, self._data.X)

    def _make_room_for_the_bias(self, held_out_share: float) -> None:
        S, y = self._data.inputs[0], self._data.targets[0]
        learnt = held_out.split(len(S), held_out_share)[0] if held_out_share else slice(None)
        self._mean_input, self._mean_target = S[learnt].mean(0), y[learnt].mean(0)
        self.epsilon = equilibrated.epsilon_once_centred(S, self.epsilon)
        X = design_matrix(equilibrated.centred(S, learnt))
        if type(self.activation) is Linear:
            self.y = equilibrated.centred(y, learnt).T.unsqueeze(0)
        else:
            # As long as the strongest mode, so the bias is learnt as fast as anything is.
            self._constant = float(torch.linalg.matrix_norm(X, 2)) / math.sqrt(len(X)) or 1.0
            X = torch.cat([X, torch.full_like(X[:, :1], self._constant)], 1)
            self.epsilon = torch.cat([self.epsilon, torch.zeros_like(self.epsilon[:1])])
        self.X = X.unsqueeze(0)
