"""The compiled loop beside the eager one, on the same curves."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from perceptron_torch.activations import Sign
from perceptron_torch.methods.context import RunContext
from perceptron_torch.problems import choose_problem
from perceptron_torch.problems.setting import Setting
from perceptron_torch.rules import Rule, State
from perceptron_torch.selection import Orthogonal, Pool
from perceptron_torch.simulation.chunks import gather
from perceptron_torch.simulation.jobs import Job
from perceptron_torch.trainers import Iterated, Online, Trainer

from .peers import Array
from .speed import agree, best_times
from .timing import comparison


class SoftPerceptron(Rule):
    """A rule such as a user writes."""

    def __call__(self, field: Tensor, label: Tensor, state: State) -> Tensor:
        return label * torch.sigmoid(-2 * label * field) / (1 + state.alpha) ** 0.5


class Case(NamedTuple):
    name: str
    trainer: Trainer
    target: float
    n: int = 199
    runs: int = 200
    alphas: Any = (1, 2, 5, 10)
    inputs: str = "ising"
    has_ties: bool = False  # which rounding breaks, so that only the means are equal

    def errors(self, engine: str) -> Array:
        """Without the theory, which `learning_curve` computes at once for a user's rule."""
        problem = choose_problem(Setting(Sign(), Sign(), self.trainer, self.n, self.inputs))
        job = Job(problem, self.trainer, self.alphas, RunContext.of(self.runs, engine=engine))
        arrays = gather(job.simulate([range(self.runs)]), self.runs)
        return arrays[f"metric/{problem.primary_metric}"]


CASES = [
    Case("A user's rule", Online(SoftPerceptron()), 4),
    Case("Pools of 10", Online(selection=Pool(10)), 4, has_ties=True),
    Case("Orthogonal queries", Online(selection=Orthogonal()), 2.5, has_ties=True),
    Case("The chain", Online(solver="chain"), 3, n=10_000, runs=100, alphas=[2], inputs="gaussian"),
    Case("The iterated rule", Iterated(), 3, n=100, runs=50, alphas="0.5..5/10"),
]


def compare_all(threads: int) -> Iterator[list[str]]:
    torch.set_num_threads(threads)
    for case in CASES:
        case._replace(n=20, runs=2).errors("compiled")  # numba compiles here
        works = (partial(case.errors, engine) for engine in ("compiled", "eager"))
        (own, compiled), (peer, eager) = best_times(*works)
        no_pole = np.zeros(eager.shape[1], bool)
        is_same = agree(compiled, eager, no_pole) if case.has_ties else np.allclose(compiled, eager)
        yield comparison(case.name, own, "the eager loop", peer, case.target, is_same)
