"""The replica solution on the sphere (Bös, Kinzel & Opper, eqs. 26 to 30).

The student is linear, of gain 1.
"""

import numpy as np

from .._base import Array
from . import ridge
from .labels import Moments


def solve(moments: Moments, alpha: Array, beta: float, Q: float) -> tuple[Array, Array, Array]:
    """R, E_L and the paper's a, which solves Q = q(a) + 1/(β(a − 1)) (eqs. 27 and 28).

    q is the overlap of two samples. At β = ∞ and α < 1 a large sphere holds a whole space of exact
    fits; there is no root then, and a stays at its bound 1.
    """

    def norm(a: Array) -> Array:
        R, D = ridge.order_parameters(moments, alpha, a)
        return R**2 + D + 1 / (beta * (a - 1))

    a = ridge.first_above(lambda a: norm(a) <= Q, np.sqrt(np.maximum(alpha, 1)))
    R, _ = ridge.order_parameters(moments, alpha, a)
    return R, ridge.learning_error(moments, alpha, a) + 1 / (2 * beta * a), a
