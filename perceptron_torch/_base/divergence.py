"""Whether one-pass learning has blown up, while its weights are still finite.

Large weights alone do not tell: Hebb's grow without end, and only their direction counts. A run
has blown up once it only chases its own errors, so that the labels have no say in its steps.
"""

import torch
from torch import Tensor

BLOWN_UP = "have blown up, which a lower learning rate prevents"
_FACTOR = 100
_HUGE = 1e6  # a few examples cannot show growth by that factor, so from here on any counts


def has_blown_up(now: Tensor, before: Tensor, from_labels: Tensor) -> Tensor:
    """Per run, from the steps [runs, examples] on the same examples.

    They are those at the present weights, those at earlier ones, and the labels' part in the first.
    """
    now, before, from_labels = (steps.norm(dim=-1) for steps in (now, before, from_labels))
    has_grown = (now > _FACTOR * before) | (now > before.clamp(min=_HUGE))
    return has_grown & (now > _FACTOR * from_labels)


def typical_fields(like: Tensor) -> Tensor:
    """Sixteen quantiles of the standard normal distribution, on the device of `like`."""
    return torch.special.ndtri(
        (torch.arange(16.0, dtype=torch.float64, device=like.device) + 0.5) / 16
    )
