"""The entry point for a user's own table."""

from typing import Any

import torch

from .._base.loads import Loads
from ..methods.context import RunContext
from ..problems import Table
from ..problems.table.dataset import dataset_of
from ..simulation.jobs import Job
from ..trainers import Trainer
from .curve import Curve
from .running import curve_of


def data_curve(
    features: Any,
    labels: Any,
    trainer: Trainer,
    *,
    sizes: Loads | None = None,
    runs: int = 50,
    seed: int = 0,
    bias: bool = True,
    standardize: bool = True,
    task: str = "auto",
    save_weights: bool = False,
    device: torch.device | str = "cpu",
    memory_gb: float = 2.0,
    progress: bool | str = "auto",
    groups: Any = None,
) -> Curve:
    """The learning curve of a table: each run learns P random rows, and is tested on the others.

    The student is y = W·S/√N + b, in float64. The metrics are `test_error` and `learning_error`,
    ½ the mean square summed over the label columns, and for classes `test_misclassified`. `Ridge`
    and `Pseudoinverse` have a theory, computed when the curve is first asked for it.

    Args:
        features: [M, N]: a tensor, array or frame. Text becomes one-hot columns, unless it holds
            names or dates. Each run fills gaps with the means of its own rows.
        labels: [M] numbers or classes, or [M, K] numbers. Two classes are learnt as ±1, and more
            as one-hot columns. Rows without a label are left out.
        trainer: One of `trainers`, or any object with such a `fit`. That gets a linear `Readout`,
            or a `Student` if it annotates its argument as one.
        sizes: The numbers of examples P: one, a list, or a grid such as "20..640/6/log". By
            default they double from 20, up to 80% of the rows.
        runs: Random choices of rows at each size.
        seed: Fixes those choices. Under one seed, all trainers see the same.
        bias: Whether there is a b. Least squares does not penalise it.
        standardize: Give each numeric column mean 0 and variance 1, over a run's own rows.
        task: "regression", "classification", or "auto", which takes as classes any text, two
            values, or up to 20 neighbouring whole numbers that do not tail off as counts do.
        save_weights: Keep every run's weights for `Curve.model`, and not only the first one's.
        device: "cpu", "cuda", "cuda:K" or "auto".
        memory_gb: The memory that the simulation stays within, beyond one copy of the table.
        progress: Whether to show a bar. "auto" does so for long work, or writes lines to a log.
        groups: The name of a column, or a value for each row, such as its patient. No group is
            both learnt and tested. Such a curve has no theory.

    >>> from perceptron_torch.trainers import Ridge
    >>> rng = torch.Generator().manual_seed(0)
    >>> features, noise = torch.randn(500, 8, generator=rng), torch.randn(500, generator=rng)
    >>> curve = data_curve(features, features.sum(1) + noise, Ridge(), sizes=[80, 160])
    >>> [(row["examples"], row["verdict"]) for row in curve.rows() if row["metric"] == "test_error"]
    [(80, 'agrees'), (160, 'agrees')]
    """
    options = RunContext.of(runs, seed, save_weights, device, memory_gb=memory_gb)
    problem = Table(dataset_of(features, labels, task, groups, is_tested=True), bias, standardize)
    return curve_of(Job(problem, trainer, problem.loads(sizes), options), progress)
