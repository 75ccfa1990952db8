"""Least squares with a penalty on the weights."""

import math
from dataclasses import dataclass
from typing import Any, Final, Literal

import torch
from torch import Tensor

from .._base import checks, design_matrix
from ..networks import Readout, Student
from ..solvers.least_squares import equilibrated, nested
from ..solvers.least_squares.leave_one_out import LeaveOneOut
from ._fitting import Data, has_bias, per_run, require_number
from .base import Fit, Trainer
from .pseudoinverse import fit_fields, fit_with_penalty

LEAVE_ONE_OUT: Final = "leave_one_out"


@dataclass
class Ridge(Trainer):
    """W = (XᵀX + λ)⁻¹Xᵀg⁻¹(y), with X = S/√N. It fits a `Student` or a `Readout`.

    The finite-temperature curve of Bös, Kinzel & Opper (eqs. 57 to 60) is exact for this trainer.

    Args:
        penalty: λ; scikit-learn's `alpha` is N·λ. "leave_one_out" is the λ with which the other
            examples best predict each one's g⁻¹(y): one for each run, shared by a readout's
            outputs, and returned as `Fit.penalty`. In a curve, "optimal" is the theory's best λ at
            each load.
        solver: As for `Pseudoinverse`. "leave_one_out" always decomposes each load anew.

    >>> student = Student(1)
    >>> _ = Ridge(penalty=3).fit(student, [[1]], [2])
    >>> student.weight.item()  # 1·2/(1² + 3)
    0.5
    """

    penalty: float | Literal["optimal", "leave_one_out"] = 0.1
    solver: Literal["auto", "pinv"] = "auto"

    def __post_init__(self) -> None:
        is_number = checks.is_number(self.penalty) and 0 <= float(self.penalty) < math.inf
        if not (is_number or checks.is_word(self.penalty, "optimal", LEAVE_ONE_OUT)):
            fix = f"a finite number from 0 up, or optimal, or {LEAVE_ONE_OUT}"
            checks.refuse("penalty", self.penalty, fix)
        checks.one_of("solver", self.solver, *nested.SOLVERS)

    def fit(self, student: Student | Readout, inputs: Any, targets: Any = None) -> Fit:
        """As `Pseudoinverse.fit`, but "leave_one_out" takes no batches."""
        if self.penalty == LEAVE_ONE_OUT:
            if targets is None:
                raise checks.SettingError(
                    f"penalty={LEAVE_ONE_OUT} needs all examples at once: give inputs and targets, "
                    "or a number as the penalty for batches"
                )
            data = Data.of_either(student, inputs, targets)
            chosen = _best_penalty(data, has_bias(student))
            fit_fields(student, data, chosen.tolist())
            return Fit(penalty=per_run(student, chosen))
        return fit_with_penalty(student, inputs, targets, require_number("penalty", self.penalty))


def _best_penalty(data: Data, with_bias: bool) -> Tensor:
    """λ [runs], for columns that may have any units."""
    S, t = data.inputs, data.target_fields()
    require_examples(S.shape[1], 2 + with_bias)
    epsilon: Tensor | float = torch.finfo(torch.float64).eps
    if with_bias:
        epsilon = equilibrated.epsilon_once_centred(S[0], epsilon)
        S, t = (equilibrated.centred(values[0]).unsqueeze(0) for values in (S, t))
    # The targets' size does not change the choice, and their squares might overflow.
    X, size = design_matrix(S), t.abs().amax((1, 2), keepdim=True)
    t = t / torch.where(size > 0, size, 1)
    search = LeaveOneOut(X, t, with_bias)
    penalty, full = search.best_penalty(), min(X.shape[1] - with_bias, X.shape[2])
    # The decomposition takes a column that is tiny beside another for a dependent one.
    ranks = zip(X, search.rank.tolist(), strict=True)
    misses_a_column = any(rank < full and rank < equilibrated.rank(x, epsilon) for x, rank in ranks)
    is_found = (penalty.isfinite() & (penalty > 0)).all()
    if not is_found or (misses_a_column and _tiny_columns_help(X, t, with_bias, search, penalty)):
        raise checks.SettingError(
            f"penalty={LEAVE_ONE_OUT} cannot compare columns of such extreme sizes: standardise "
            "them, or give a number"
        )
    return penalty


def _tiny_columns_help(
    X: Tensor, t: Tensor, with_bias: bool, search: LeaveOneOut, penalty: Tensor
) -> bool:
    """Whether they lower the error beyond chance once they are scaled up. Dead ones do not."""
    sizes = X.abs().amax(1, keepdim=True)
    largest = sizes.amax(2, keepdim=True)
    is_tiny = (sizes > 0) & (sizes < 1e-10 * largest)
    other = LeaveOneOut(X.where(~is_tiny, X / sizes * largest), t, with_bias)
    gain = 1 - other.errors(other.best_penalty()[:, None]) / search.errors(penalty[:, None])
    return bool((gain > min(20 / X.shape[1], 0.5)).any())


def require_examples(count: int, least: int) -> None:
    """With fewer, every penalty predicts the example that is left out alike."""
    if count < least:
        raise checks.SettingError(
            f"penalty={LEAVE_ONE_OUT} cannot choose from P = {count}: use at least {least} "
            "examples, or give a number"
        )
