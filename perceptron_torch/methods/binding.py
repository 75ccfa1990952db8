"""Which method a trainer takes on a problem."""

import copy
from typing import Any

from .._base import checks
from ..problems.base import Problem
from ..rules import Rule
from ..trainers.base import Trainer
from .base import Method, registered
from .own_fit import FitEachLoad

_WAYS_TO_LEARN = "fit", "reset", "update"


def bind(trainer: Any, problem: Problem, counts: list[int], is_simulated: bool = True) -> Method:
    """The method by which this trainer learns this problem, at these numbers of examples."""
    if isinstance(trainer, Rule):
        checks.refuse("trainer", trainer, "Online(rule), the trainer that applies a rule")
    if isinstance(trainer, type) or not callable(getattr(trainer, "fit", None)):
        checks.refuse("trainer", trainer, "an object with a fit method, such as Pseudoinverse()")
    if isinstance(trainer, Trainer) and not was_changed_in_place(trainer):
        trainer = copy.deepcopy(trainer)  # the theory comes later, and must be that of this one
    if found := registered(trainer, problem):
        owner, method = found
        # A method stands in for its trainer's methods, so it must not hide a user's own.
        methods = [name for name in _WAYS_TO_LEARN if hasattr(owner, name)]
        if not checks.overrides(trainer, owner, *methods):
            return method(trainer, problem, counts, is_simulated)
    return FitEachLoad(trainer, problem, counts, is_simulated)


def was_changed_in_place(trainer: Any) -> bool:
    """Whether a method was replaced on this one object, so that its class no longer tells."""
    return isinstance(trainer, Trainer) and any(
        callable(vars(trainer).get(name)) for name in _WAYS_TO_LEARN
    )
