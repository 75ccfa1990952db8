"""The scripts that a researcher would write instead: a plain one and a tuned one for each workload.

Each draws its own examples and returns the error of every run at every load, [runs, loads]. They
share nothing with the library.
"""

import math

import numpy as np
import scipy.special
import torch
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

Array = NDArray[np.float64]

GAIN = 5.0
_X = np.linspace(-10, 10, 4001)
_WEIGHTS = np.exp(-(_X**2) / 2) / np.exp(-(_X**2) / 2).sum()
_POWER, _SLOPE = _WEIGHTS @ np.tanh(GAIN * _X) ** 2, _WEIGHTS @ (np.tanh(GAIN * _X) * _X)


def signs(rng: np.random.Generator, *shape: int, dtype: type = np.float64) -> Array:
    *leading, n = shape
    packed = np.frombuffer(rng.bytes(math.prod(leading) * -(-n // 8)), np.uint8)
    bits = np.unpackbits(packed.reshape(*leading, -1), axis=-1, count=n).view(np.int8)
    bits += bits
    bits -= 1
    return bits.astype(dtype)


def teachers(rng: np.random.Generator, *shape: int) -> Array:
    weight = rng.standard_normal(shape)
    return weight / np.sqrt(np.mean(weight**2, axis=-1, keepdims=True))


def _tanh_problem(run: int, n: int, count: int) -> tuple[Array, Array, Array]:
    rng = np.random.default_rng(run)
    teacher, X = teachers(rng, n), signs(rng, count, n) / math.sqrt(n)
    return teacher, X, np.tanh(GAIN * (X @ teacher))


def _linear_error(teacher: Array, weight: Array) -> float:
    return (_POWER + (weight @ weight - 2 * _SLOPE * (weight @ teacher)) / len(weight)) / 2


def pinv_loop(n: int, runs: int, counts: list[int]) -> Array:
    errors = np.empty((runs, len(counts)))
    for run in range(runs):
        teacher, X, y = _tanh_problem(run, n, counts[-1])
        errors[run] = [_linear_error(teacher, np.linalg.pinv(X[:p]) @ y[:p]) for p in counts]
    return errors


def cholesky_loop(n: int, runs: int, counts: list[int]) -> Array:
    """Half a Gram matrix and one LAPACK solve per load, with no copies."""
    errors = np.empty((runs, len(counts)))
    for run in range(runs):
        teacher, X, y = _tanh_problem(run, n, counts[-1])
        for load, p in enumerate(counts):
            columns = X[:p].T  # in Fortran order already
            gram = blas.dsyrk(1.0, columns, trans=p < n, lower=True)
            right = y[:p] if p < n else columns @ y[:p]
            _, solution, _ = lapack.dposv(gram, right, lower=True, overwrite_a=True)
            errors[run, load] = _linear_error(teacher, columns @ solution if p < n else solution)
    return errors


def _least_error(X: Array, y: Array) -> float:
    if len(X) <= X.shape[1]:
        return 0.0
    pull = X.T @ y
    return (y @ y - pull @ lapack.dposv(X.T @ X, pull)[1]) / (2 * len(y))


def sgd_loop(n: int, runs: int, counts: list[int], epsilon: float, limit: int) -> Array:
    errors = np.empty((runs, len(counts)))
    for run in range(runs):
        teacher, X, y = _tanh_problem(run, n, counts[-1])
        for load, p in enumerate(counts):
            goal = _least_error(X[:p], y[:p]) + epsilon
            inputs, targets = torch.from_numpy(X[:p]), torch.from_numpy(y[:p, None])
            model = torch.nn.Linear(n, 1, bias=False, dtype=torch.float64)
            torch.nn.init.zeros_(model.weight)
            optimizer = torch.optim.SGD(model.parameters(), lr=p / (1 + math.sqrt(p / n)) ** 2)
            for _ in range(limit):
                loss = torch.nn.functional.mse_loss(model(inputs), targets) / 2
                if loss.item() <= goal:
                    break
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            errors[run, load] = _linear_error(teacher, model.weight.detach().numpy()[0])
    return errors


def descent_loop(n: int, runs: int, counts: list[int], epsilon: float, limit: int) -> Array:
    errors = np.empty((runs, len(counts)))
    for run in range(runs):
        teacher, all_X, all_y = _tanh_problem(run, n, counts[-1])
        for load, p in enumerate(counts):
            X, y, weight = all_X[:p], all_y[:p], np.zeros(n)
            goal = 2 * p * (_least_error(X, y) + epsilon)
            step = X.T / (1 + math.sqrt(p / n)) ** 2
            for _ in range(limit):
                residual = y - X.dot(weight)
                if residual.dot(residual) <= goal:
                    break
                weight += step.dot(residual)
            errors[run, load] = _linear_error(teacher, weight)
    return errors


def online_loop(n: int, runs: int, counts: list[int]) -> Array:
    """Expected stability with the measured overlap, an example at a time."""
    errors = np.empty((runs, len(counts)))
    for run in range(runs):
        rng = np.random.default_rng(run)
        teacher, weight, seen = teachers(rng, n), np.zeros(n), 0
        for load, count in enumerate(counts):
            for _ in range(count - seen):
                example = rng.integers(0, 2, n) * 2.0 - 1
                label = 1.0 if teacher @ example >= 0 else -1.0
                norm = np.linalg.norm(weight)
                overlap = weight @ teacher / (norm * math.sqrt(n)) if norm else 0.0
                width = math.sqrt(1 - overlap**2)
                z = label * (weight @ example) / (math.sqrt(n) * width)
                hazard = math.sqrt(2 / math.pi) / scipy.special.erfcx(-z / math.sqrt(2))
                weight += label * width * hazard / math.sqrt(n) * example
            seen = count
            errors[run, load] = math.acos(weight @ teacher / np.linalg.norm(weight) / n**0.5)
    return errors / math.pi


def online_vectorised(n: int, runs: int, counts: list[int]) -> Array:
    """All runs at once: float32 weights, inputs from bits in blocks, Q and R by recursion."""
    rng, root = np.random.default_rng(0), math.sqrt(n)
    teacher = (teachers(rng, runs, n) / root).astype(np.float32)
    weight = np.zeros((runs, n), np.float32)
    Q, R = np.full(runs, 1e-300), np.zeros(runs)
    errors, seen, block = np.empty((runs, len(counts))), 0, max(1, 400_000 // (runs * n))
    for load, count in enumerate(counts):
        while seen < count:
            examples = signs(rng, min(block, count - seen), runs, n, dtype=np.float32)
            fields = np.vecdot(examples, teacher).astype(float)
            for example, x, label in zip(examples, fields, np.sign(fields), strict=True):
                h = np.vecdot(example, weight).astype(float) / root
                step = label * np.sqrt(1 - R * R / Q)
                F = step * math.sqrt(2 / math.pi) / scipy.special.erfcx(h / step * -(0.5**0.5))
                example *= (F / root).astype(np.float32)[:, None]
                weight += example
                Q += F * (2 * h + F) / n
                R += F * x / n
            seen += len(examples)
        errors[:, load] = np.arccos(R / np.sqrt(Q)) / math.pi
    return errors
