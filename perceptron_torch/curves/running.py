"""From a job to its curve."""

import contextlib
import copy
import functools
from collections.abc import Callable

from ..activations import Function
from ..methods.overlays import overlay_for
from ..results.theory import Theory
from ..simulation.bar import bar
from ..simulation.chunks import gather
from ..simulation.jobs import Job
from .curve import Curve


def curve_of(job: Job, progress: bool | str = False) -> Curve:
    runs, problem = job.context.runs, job.method.problem
    with bar("simulating", progress, runs) as advance:
        arrays = gather(job.simulate([range(runs)], advance), runs)
    activations = problem.teacher, problem.student
    return Curve(job.info, arrays, _theory(job, progress), activations, problem.structure)


def _theory(job: Job, progress: bool | str) -> Theory | Callable[[], Theory]:
    """On demand, but at once for a user's code, which may read a variable that changes."""
    trainer, problem = job.method.trainer, job.method.problem
    inputs = getattr(problem, "inputs", None)
    parts = [trainer, problem.teacher, problem.student]
    parts += [getattr(trainer, name, None) for name in ("rule", "selection", "loss")]
    parts += [getattr(inputs, name, None) for name in ("activation", "module")]
    if callable(overlay_for(job.method)) and any(map(_is_users, parts)):
        # A theory that fails must not cost the simulation; it fails again when asked for.
        with contextlib.suppress(Exception):
            return job.predict(progress)
    job.method.trainer = copy.copy(trainer)
    return functools.partial(job.predict, progress)


def _is_users(part: object) -> bool:
    is_ours = type(part).__module__.startswith("perceptron_torch.")
    return part is not None and (not is_ours or isinstance(part, Function))
