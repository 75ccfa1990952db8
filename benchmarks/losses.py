"""Curves of the logistic loss and the hinge beside scikit-learn's fits of the same examples."""

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from perceptron_torch import learning_curve
from perceptron_torch._base.streams import Streams
from perceptron_torch.activations import Sign
from perceptron_torch.examples import Ising
from perceptron_torch.losses import Hinge, Logistic, Loss
from perceptron_torch.problems.isotropic import Isotropic
from perceptron_torch.problems.setting import Setting
from perceptron_torch.trainers import EmpiricalRisk

from .peers import Array
from .timing import best_of_rounds, best_of_threads, comparison

PENALTY, FLIP = 0.1, 0.05
ALPHAS = np.arange(1, 21) / 4
SAME = 1e-5  # the largest distance between two solvers' weights, relative to their length

_COMMON = {"C": 1 / PENALTY, "fit_intercept": False, "max_iter": 10**6}
_LOGISTIC = functools.partial(LogisticRegression, warm_start=True, **_COMMON)
# Each tolerance is about the loosest that gives our accuracy.
_LOGISTIC_PEERS = {
    "lbfgs": functools.partial(_LOGISTIC, solver="lbfgs", tol=3e-9),
    "newton-cholesky": functools.partial(_LOGISTIC, solver="newton-cholesky", tol=1e-7),
}
_HINGE_PEERS = {
    "LinearSVC": functools.partial(LinearSVC, loss="hinge", tol=1e-6, random_state=0, **_COMMON)
}


class Case(NamedTuple):
    loss: Loss
    peers: dict[str, Any]
    n: int
    runs: int
    target: float

    def examples(self) -> tuple[Array, Array]:
        """Those of our curve: X [runs, P, N] and y [runs, P]."""
        problem = Isotropic(Setting(Sign(), Sign(), None, self.n, Ising(), flip=FLIP))
        streams = Streams(0, range(self.runs), torch.device("cpu"), torch.float64)
        examples = problem.source(streams, round(ALPHAS[-1] * self.n)).training_set
        return examples.X.numpy(), examples.targets.numpy()


CASES = [
    Case(Logistic(), _LOGISTIC_PEERS, 100, 50, 3),
    Case(Logistic(), _LOGISTIC_PEERS, 400, 5, 1),
    Case(Hinge(), _HINGE_PEERS, 100, 50, 2.5),
    Case(Hinge(), _HINGE_PEERS, 400, 5, 1.5),
]


def ours(case: Case) -> Array:
    """Weights [runs, loads, N]. The time includes drawing the examples, and every metric."""
    options: dict[str, Any] = {"n": case.n, "runs": case.runs, "flip": FLIP, "device": "cpu"}
    trainer = EmpiricalRisk(case.loss, PENALTY)
    curve = learning_curve(Sign(), Sign(), trainer, alphas=ALPHAS, save_weights=True, **options)
    return curve.arrays["weight/student"]


def theirs(make: Callable[[], Any], X: Array, y: Array) -> Array:
    """Each load starts from the last one's weights, where the peer can."""
    counts, weights = (ALPHAS * X.shape[2]).round().astype(int), []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for inputs, labels in zip(X, y, strict=True):
            model = make()
            weights.append([model.fit(inputs[:P], labels[:P]).coef_[0].copy() for P in counts])
    return np.array(weights)


def distance(one: Array, other: Array) -> float:
    return (np.linalg.norm(one - other, axis=-1) / np.linalg.norm(other, axis=-1)).max()


def compare_all(threads: int) -> Iterator[list[str]]:
    torch.set_num_threads(threads)
    for case in CASES:
        own, weights = best_of_rounds(functools.partial(ours, case))
        for name, make in case.peers.items():
            script = functools.partial(theirs, make, *case.examples())
            peer, expected = best_of_threads(script, threads)
            what, is_same = (
                f"{type(case.loss).__name__} N={case.n}",
                distance(weights, expected) < SAME,
            )
            yield comparison(what, own, name, peer, case.target, is_same)
