"""The predictions for one curve, with their allowances."""

from dataclasses import dataclass

import numpy as np

from .._base import Array

THEORY = "theory"
BEST_CONSTANT = "best constant"


@dataclass(frozen=True)
class Theory:
    """The predictions for one curve."""

    grid: Array  # dense loads, among them the curve's own
    lines: dict[str, dict[str, Array]]  # THEORY or a reference's name → metric → values on the grid
    allowance: dict[str, Array]  # for finite N, at the curve's loads
    rounding: dict[str, Array]  # below this, a value is numerically zero
    valid: Array
    notes: list[str]
    facts: dict[str, float]
    lasting: dict[str, Array] | None = None  # the part of the allowance that a larger N leaves

    @classmethod
    def missing(cls, alphas: Array, reason: str) -> "Theory":
        return cls(alphas, {}, {}, {}, np.ones(len(alphas), bool), [f"No theory: {reason}."], {})

    def at(self, alphas: Array, metric: str, line: str = THEORY) -> Array:
        values = self.lines.get(line, {}).get(metric)
        if values is None:
            return np.full(len(alphas), np.nan)
        return values[np.searchsorted(self.grid, alphas)]
