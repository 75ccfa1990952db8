"""The raw words of NumPy's generator, drawn inside a kernel, where they cost a third as much.

PCG64 steps a 128-bit state s ← a·s + c, and gives the xor of its halves, rotated by its top six
bits (O'Neill 2014).
"""

from typing import Any

import numpy as np
from llvmlite.ir import IntType
from numba import uint64
from numba.extending import intrinsic

from ...._base import Array
from . import summing

_A_HIGH, _A_LOW = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)


def states_of(generators: list[np.random.Generator]) -> Array:
    """[runs, 4]: the high and the low half of s, and then of c."""
    states = [rng.bit_generator.state["state"] for rng in generators]
    halves = [(*divmod(state["state"], 2**64), *divmod(state["inc"], 2**64)) for state in states]
    return np.array(halves, np.uint64)


@summing
def draw(state: Array, words: Array) -> None:
    """Fill `words` as `random_raw` would, and move that row of `states_of` on."""
    high, low, c_high, c_low = state[0], state[1], state[2], state[3]
    for j in range(len(words)):
        high = high * _A_LOW + low * _A_HIGH + _high_product(low, _A_LOW) + c_high
        low = low * _A_LOW + c_low
        high += uint64(low < c_low)  # the carry
        word, turn = high ^ low, high >> uint64(58)
        words[j] = word >> turn | word << (-turn & uint64(63))
    state[0], state[1] = high, low


@intrinsic
def _high_product(typing: Any, a: Any, b: Any) -> Any:
    """⌊a·b/2⁶⁴⌋: one instruction, for which numba has no name."""

    def write(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        wide = IntType(128)
        product = builder.mul(*(builder.zext(factor, wide) for factor in factors))
        return builder.trunc(builder.lshr(product, wide(64)), IntType(64))

    return uint64(uint64, uint64), write
