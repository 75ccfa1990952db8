"""`data_curve` beside scikit-learn's `StandardScaler` and `Ridge`, on the same splits."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sklearn.linear_model
import sklearn.model_selection
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from perceptron_torch import data_curve
from perceptron_torch._base.streams import Purpose
from perceptron_torch.trainers import Ridge

from .peers import Array
from .timing import best_of_rounds, best_of_threads, comparison

PENALTY, TARGET = 0.1, 2.0


class Case(NamedTuple):
    rows: int
    columns: int
    sizes: list[int]
    runs: int

    def table(self) -> tuple[Array, Array]:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((self.rows, self.columns))
        return X, X.sum(1) / self.columns**0.5 + rng.standard_normal(self.rows)


CASES = [
    Case(442, 10, [20, 40, 80, 160, 320], 50),
    Case(5000, 300, [20 * 2**k for k in range(8)], 20),
    Case(50_000, 2000, [250 * 2**k for k in range(7)], 1),
]


def ours(X: Array, y: Array, case: Case) -> Array:
    """Test errors [runs, sizes]. The time includes checking and copying the table."""
    curve = data_curve(X, y, Ridge(PENALTY), sizes=case.sizes, runs=case.runs)
    return curve.values("test_error")


def theirs(X: Array, y: Array, case: Case) -> Array:
    """One call for each size, since each is tested on all the rows that it does not learn."""
    rngs = (np.random.default_rng([Purpose.INPUTS, run, 0]) for run in range(case.runs))
    orders, errors = [rng.permutation(case.rows) for rng in rngs], []
    for size in case.sizes:
        *_, scores = sklearn.model_selection.learning_curve(
            make_pipeline(StandardScaler(), sklearn.linear_model.Ridge(case.columns * PENALTY)),
            X,
            y,
            train_sizes=[size],
            cv=[(order[:size], order[size:]) for order in orders],
            scoring="neg_mean_squared_error",
        )
        errors.append(-scores[0] / 2)
    return np.transpose(errors)


def compare_all(threads: int) -> Iterator[list[str]]:
    torch.set_num_threads(threads)
    for case in CASES:
        X, y = case.table()
        own, errors = best_of_rounds(functools.partial(ours, X, y, case))
        peer, expected = best_of_threads(functools.partial(theirs, X, y, case), threads)
        what, is_same = (
            f"table {case.rows:,} × {case.columns:,}",
            np.allclose(errors, expected, rtol=1e-8, atol=0),
        )
        yield comparison(what, own, "scikit-learn's learning_curve", peer, TARGET, is_same)
