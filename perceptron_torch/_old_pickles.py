"""Curves that version 0.1.0 pickled name these two classes, as members of `jobs`."""

from typing import Any

from .predictions import Theory
from .problems import choose_problem
from .simulation import job
from .simulation.plan import Options


class Job:
    """Its `predict` is such a curve's theory, not yet computed."""

    setting: Any
    outline: Any

    def predict(self) -> Theory:
        old = self.setting
        keys = "n", "output_noise", "flip", "test_examples"
        details = {key: getattr(old, key) for key in keys}
        problem = choose_problem(old.teacher, old.student, old.inputs, **details)
        trainer = vars(old.trainer).get("_trainer", old.trainer)
        options = Options.of(dtype=old.dtype, memory_gb=1e9)  # nothing is simulated again
        return job.Job(problem, trainer, self.outline.alphas, options).predict()


class _Foreign:
    """Holds a user's `_trainer`."""
