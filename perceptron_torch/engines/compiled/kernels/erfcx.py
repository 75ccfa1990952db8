"""exp(x²)·erfc(x), which numba lacks, and which the optimal rule spends most of its time on.

For x ≥ 0, (1 + 2x)·erfcx(x) is smooth in t = (x − 4)/(x + 4) up to x = ∞, so one polynomial
gives it to rounding (Shepherd & Laframboise 1981).
"""

import math
from typing import Any

import scipy.special
from numpy.polynomial import chebyshev

from ...._base import Array
from . import summing


def _smooth_part(t: Any) -> Any:
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * scipy.special.erfcx(x)


_TERMS = 22
_POLYNOMIAL = chebyshev.cheb2poly(chebyshev.chebinterpolate(_smooth_part, _TERMS - 1))[::-1].copy()


@summing
def erfcx(xs: Array, out: Array, count: int) -> None:
    for k in range(count):
        x = abs(xs[k])
        t, smooth = 1 - 8 / (x + 4), 0.0
        for j in range(_TERMS):
            smooth = smooth * t + _POLYNOMIAL[j]
        out[k] = smooth / (1 + 2 * x)
    for k in range(count):
        if xs[k] < 0:
            out[k] = 2 * math.exp(xs[k] ** 2) - out[k]
