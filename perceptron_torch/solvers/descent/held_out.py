"""Early stopping by the error on examples that descent does not learn from."""

import math

import torch
from torch import Tensor

from ..._base import SettingError

_GOLDEN = (math.sqrt(5) - 1) / 2
_PATIENCE = 20  # steps at step_size = 1 before which no run is ended
_SMALL_GAIN = 0.01  # of the least error


def split(count: int, share: float) -> tuple[list[int], list[int]]:
    """The rows to learn from, and those to hold out; at least one of each.

    Multiples of the golden ratio spread evenly and have no period, so neither rows that are sorted
    by class nor classes that take turns are held out unevenly.
    """
    require_examples(count, share)
    order = sorted(range(count), key=lambda row: (row + 1) * _GOLDEN % 1)
    size = min(max(round(share * count), 1), count - 1)
    return sorted(order[size:]), sorted(order[:size])


def require_examples(count: int, share: float) -> None:
    if count < 2:
        raise SettingError(f"held_out={share:g} cannot split P = {count}: use at least 2 examples")


class Watch:
    """Follows each run's held-out error, one block of steps at a time."""

    def __init__(self, step_size: float) -> None:
        self._patience, self._steps = _PATIENCE / step_size, 0
        self._least: list[Tensor] = []  # [runs], at the end of each block

    def look(self, errors: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
        """Per run, the best step of `errors` [runs, steps] up to `last`, and if it is a record."""
        is_beyond = torch.arange(errors.shape[1], device=errors.device) > last.unsqueeze(1)
        least, step = errors.masked_fill(is_beyond | errors.isnan(), torch.inf).min(1)
        before = self._least[-1] if self._least else torch.full_like(least, torch.inf)
        self._least.append(least.minimum(before))
        self._steps += errors.shape[1]
        return step, least < before

    def keep(self, runs: Tensor) -> None:
        """Go on with only these of the present runs."""
        self._least = list(torch.stack(self._least)[:, runs])

    def has_settled(self) -> Tensor:
        """Per run, whether the last doubling of the steps gained little.

        A slow start gains little too, but twice as much with each doubling.
        """
        blocks, now = len(self._least), self._least[-1]
        if blocks < 4 or self._steps < self._patience:
            return torch.zeros_like(now, dtype=torch.bool)
        at_half, at_quarter = self._least[blocks // 2 - 1], self._least[blocks // 4 - 1]
        return at_half - now <= (_SMALL_GAIN * now).minimum(at_quarter - at_half)
