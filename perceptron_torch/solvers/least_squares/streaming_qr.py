"""All that least squares needs of any number of rows: their mean, and one triangle.

The triangle is the R of a QR decomposition. It is as accurate as the rows themselves, whereas the
sum XᵀX would square their condition number.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# Rows wait until so many are there: each decomposition costs time, and rounds the triangle anew.
_ROWS_AT_ONCE = 8192


class Summary(NamedTuple):
    """Of P rows with C columns. `spread`ᵀ`spread` is the Gram matrix of the centred rows."""

    rows: int
    mean: Tensor  # [runs, 1, C]
    spread: Tensor  # [runs, min(P − 1, C), C]

    def uncentred(self) -> Tensor:
        """At most C + 1 rows with the Gram matrix of all."""
        return torch.cat([math.sqrt(self.rows) * self.mean, self.spread], 1)

    def stand_ins(self) -> Tensor:
        """At most 2C + 1 rows with the mean and the covariance of all."""
        offsets = self.spread * math.sqrt((self.spread.shape[1] + 0.5) / self.rows)
        return torch.cat([self.mean, self.mean + offsets, self.mean - offsets], 1)


class StreamingQR:
    """Takes rows [runs, P, C] batch by batch. A first column of ones does the centring."""

    def __init__(self) -> None:
        self.rows = 0
        self._blocks: list[Tensor] = []  # the triangle so far, and the rows that wait
        self._waiting = 0

    def add(self, rows: Tensor) -> None:
        if not self.rows:
            # Taking off a value that occurs removes an offset without rounding at its size.
            self._origin = rows.median(1, keepdim=True).values
        self._blocks.append(torch.cat([torch.ones_like(rows[..., :1]), rows - self._origin], 2))
        self.rows += rows.shape[1]
        self._waiting += rows.shape[1]
        if self._waiting >= _ROWS_AT_ONCE:
            self._reduce()

    def summary(self) -> Summary:
        R = self._reduce()
        return Summary(self.rows, self._origin + R[:, :1, 1:] / R[:, :1, :1], R[:, 1:, 1:])

    def _reduce(self) -> Tensor:
        stacked = torch.cat(self._blocks, 1)
        self._blocks.clear()
        R = torch.linalg.qr(stacked, mode="r").R
        self._blocks, self._waiting = [R], 0
        return R
