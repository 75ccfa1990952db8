"""All that least squares needs of any number of rows: their mean, and one triangle.

The triangle is the R of a QR decomposition. It is as accurate as the rows themselves, whereas the
sum XᵀX would square their condition number.
"""

import math

import torch
from torch import Tensor

from .equilibrated import solve_reduced

# Rows wait until so many are there: each decomposition costs time, and rounds the triangle anew.
_ROWS_AT_ONCE = 8192


class StreamingQR:
    """Takes rows [runs, P, N + K] of inputs and targets, batch by batch."""

    def __init__(self, n: int, rows_at_once: int = 0) -> None:
        self.n, self.rows, self._rows_at_once = n, 0, rows_at_once or _ROWS_AT_ONCE
        self._blocks: list[Tensor] = []  # the triangle so far, and the rows that wait
        self._waiting = 0

    def add(self, rows: Tensor) -> None:
        if not self.rows:
            # Taking off a value that occurs removes an offset without rounding at its size.
            self._origin = rows.median(1, keepdim=True).values
        # A first column of ones does the centring.
        self._blocks.append(torch.cat([torch.ones_like(rows[..., :1]), rows - self._origin], 2))
        self.rows += rows.shape[1]
        self._waiting += rows.shape[1]
        if self._waiting >= self._rows_at_once:
            self._reduce()

    def solve(self, has_bias: bool, epsilon: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
        """w [runs, N, K] and b [runs, K], as `equilibrated.solve_with_bias` gives them."""
        n, (mean, spread) = self.n, self._reduce()
        uncentred = torch.cat([math.sqrt(self.rows) * mean, spread], 1)
        weights = [
            solve_reduced(rows[:, :n], rows[:, n:], whole[:, :n], self.rows, epsilon, penalty)
            for rows, whole in zip(spread if has_bias else uncentred, uncentred, strict=True)
        ]
        w = torch.stack(weights)
        return w, has_bias * (mean[..., n:] - mean[..., :n] @ w).squeeze(1)

    def stand_ins(self) -> Tensor:
        """At most 2(N + K) + 1 inputs with the mean and the covariance of all."""
        mean, spread = (part[..., : self.n] for part in self._reduce())
        offsets = spread * math.sqrt((spread.shape[1] + 0.5) / self.rows)
        return torch.cat([mean, mean + offsets, mean - offsets], 1)

    def _reduce(self) -> tuple[Tensor, Tensor]:
        """The mean [runs, 1, N + K], and a triangle with the Gram matrix of the centred rows."""
        if self._waiting:
            stacked, self._blocks = torch.cat(self._blocks, 1), []
            self._blocks, self._waiting = [torch.linalg.qr(stacked, mode="r").R], 0
        (R,) = self._blocks
        return self._origin + R[:, :1, 1:] / R[:, :1, :1], R[:, 1:, 1:]
