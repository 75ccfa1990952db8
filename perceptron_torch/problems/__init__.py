"""Learning problems: what is learnt, where the examples come from, and how it is scored."""

from typing import Any

from .. import _checks
from ..activations import Activation
from ..examples import Gaussian, Ising
from ..examples.base import Inputs, White
from .base import Problem
from .isotropic import Isotropic

_NAMED_INPUTS = {"ising": Ising(), "gaussian": Gaussian()}


def choose_problem(
    teacher: Activation, student: Activation, inputs: Inputs | str, **details: Any
) -> Problem:
    """The problem that these parts pose. This is the only place that tells the kinds apart."""
    if isinstance(inputs, White):
        return Isotropic(teacher, student, inputs, **details)
    _checks.one_of("inputs", inputs, *_NAMED_INPUTS)
    return choose_problem(teacher, student, _NAMED_INPUTS[str(inputs)], **details)
