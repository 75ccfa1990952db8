"""The online workload as a compiled loop, with one run to a thread."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from .peers import Array, teachers

_SIGNS_OF_BYTE = np.where(np.arange(256)[:, None] >> np.arange(8) & 1, 1, -1).astype(np.float32)


@numba.njit(fastmath=True, inline="always")
def _learn(weight: Any, teacher: Any, example: Any, Q: float, R: float) -> tuple[float, float]:
    n = len(weight)
    zero: Any = np.float32(0)
    h = x = length = zero
    for i in range(n):
        h += weight[i] * example[i]
        x += teacher[i] * example[i]
        length += example[i] * example[i]
    field, label = h / math.sqrt(n), 1.0 if x >= 0 else -1.0
    width = math.sqrt(max(1 - R * R / Q, 1e-30))
    z = max(label * field / width, -25.0)
    F = label * width * math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
    step = np.float32(F / math.sqrt(n))
    for i in range(n):
        weight[i] += step * example[i]
    return Q + F * (2 * field + F * length / n) / n, R + F * x / n**1.5


@numba.njit(fastmath=True, nogil=True)
def _run(rng: Any, teacher: Any, counts: Any, is_gaussian: bool, table: Any) -> Any:
    n, words = len(teacher), (len(teacher) + 31) // 32
    weight, example = np.zeros(n, np.float32), np.empty(32 * words, np.float32)
    errors, Q, R, seen = np.empty(len(counts)), 1e-300, 0.0, 0
    for load, count in enumerate(counts):
        for _ in range(count - seen):
            if is_gaussian:
                for i in range(n):
                    example[i] = rng.standard_normal()
            else:
                for word in range(words):
                    bits = np.uint64(rng.random() * 2.0**32)
                    for byte in range(4):
                        row = np.int64(bits >> np.uint64(8 * byte)) & 255
                        for k in range(8):
                            example[32 * word + 8 * byte + k] = table[row, k]
            Q, R = _learn(weight, teacher, example, Q, R)
        seen = count
        errors[load] = math.acos(R / math.sqrt(Q)) / math.pi
    return errors


def online_numba(
    n: int, runs: int, counts: list[int], threads: int, is_gaussian: bool = False
) -> Array:
    def one(run: int) -> Array:
        rng = np.random.default_rng(run)
        teacher = teachers(rng, n).astype(np.float32)
        return _run(rng, teacher, np.array(counts), is_gaussian, _SIGNS_OF_BYTE)

    with ThreadPoolExecutor(threads) as pool:
        return np.array(list(pool.map(one, range(runs))))
