"""The one check of a user's rule, for both loops, for `fit` and for the theory."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from .._base import SettingError
from .._base.purity import Impure, draws_at_random, is_users, without_memory
from ..activations import Activation
from ..rules import Rule, State

_LOADS = 33  # at which a rule is tried


def check_rule(
    rule: Rule, student: Activation, labels: Tensor, loads: tuple[float, float], knows_R: bool
) -> bool:
    """Refuse a rule that is no pure, elementwise function. Returns whether it draws at random.

    It is tried on some of the `labels` that it will meet, from the first of `loads` to the last.
    """
    if not is_users(type(rule)):
        return False
    field = torch.linspace(-3, 3, 61, dtype=torch.float64)
    Q = 0.5 + 0.4 * (5 * field).sin()
    label = labels.flatten()[17 * torch.arange(61) % labels.numel()].to(field)

    def step(load: float, field: Tensor, label: Tensor, Q: Tensor, R: Tensor) -> Tensor:
        state = State(Q, student, load, R if knows_R else None, scheduled_sine=0.5)
        F = rule(field, label, state)
        if state.Q is not Q:
            raise Impure("changes its state")
        return F

    steps = [functools.partial(step, load) for load in {*np.linspace(*loads, _LOADS).tolist()}]
    try:
        with _refusing(rule):
            trials = [draws_at_random(rule, one, (field, label, Q, Q.sqrt() / 2)) for one in steps]
    except SettingError:
        raise
    except ZeroDivisionError as error:
        raise SettingError(
            f"rule={rule} divides by 0 at some load: since state.alpha starts at 0, write "
            "1 / (1 + state.alpha)"
        ) from error
    except (RuntimeError, ValueError) as error:
        raise SettingError(
            f"rule={rule} fails on tensors ({error}): write it elementwise, with torch.where in "
            "place of if, and torch's functions in place of math's"
        ) from error
    except (TypeError, AttributeError) as error:
        if knows_R:
            raise
        check_rule(
            rule, student, labels, loads, knows_R=True
        )  # which raises if the cause is another
        raise SettingError(
            f"rule={rule} reads state.R, which takes the teacher: set needs_overlap = True on it"
        ) from error
    return any(trials)


@contextlib.contextmanager
def remembering_nothing(rule: Rule) -> Iterator[None]:
    """Around the steps themselves, which may meet a case that no trial does."""
    with _refusing(rule), without_memory(rule):
        yield


@contextlib.contextmanager
def _refusing(rule: Rule) -> Iterator[None]:
    try:
        yield
    except Impure as flaw:
        raise SettingError(
            f"rule={rule} {flaw}: make each step an elementwise function of its own field, label "
            "and state, and change none of them; state.alpha gives any schedule, and "
            "functools.cache a cache"
        ) from None
