"""What would shorten a long job, in the keys that its user can set."""

from collections.abc import Iterator

from .._base import checks
from .._base.quantities import EXAMPLES
from ..methods.base import Method
from ..results.info import EAGER, NEWTON
from .plan import RunContext

FOR_THEORY = 'use fewer loads, or a number for a setting that is "optimal"'
# By their names, so that they serve a user's trainer too.
_TO_LOWER = "sweeps", "max_steps", "steps", "epochs"
_TO_RAISE = "tolerance", "epsilon"
_SLOW_SOLVERS = "autograd", "pinv"


def ways_to_shorten(method: Method, options: RunContext) -> str:
    """Such as "lower runs=200 or n=100, or use fewer or smaller alphas"."""
    problem, trainer = method.problem, method.trainer
    is_table = problem.axis == EXAMPLES
    sizes = {
        "runs": options.runs,
        "n": None if is_table else problem.n,
        "test_examples": getattr(problem, "test_examples", None),
        "selection.size": getattr(getattr(trainer, "selection", None), "size", None),
    }
    sizes |= {f"trainer.{name}": getattr(trainer, name, None) for name in _TO_LOWER}
    goals = {f"trainer.{name}": getattr(trainer, name, None) for name in _TO_RAISE}
    if method.solver == NEWTON:  # a loose tolerance asks for plain descent, which is slower
        goals = {}
    ways = {
        "lower": [f"{k}={v}" for k, v in sizes.items() if isinstance(v, int) and v > 1],
        "raise": [f"{k}={v:g}" for k, v in goals.items() if isinstance(v, int | float)],
        "use": [
            f"fewer or smaller {'sizes' if is_table else 'alphas'}",
            *_faster_settings(method, options),
        ],
    }
    return "; ".join(f"{verb} {_either(keys)}" for verb, keys in ways.items() if keys)


def _faster_settings(method: Method, options: RunContext) -> Iterator[str]:
    trainer = method.trainer
    if options.engine == EAGER and method.has_compiled_loop:
        yield 'engine="auto"'
    solver = getattr(trainer, "solver", None)
    if checks.is_word(solver, *_SLOW_SOLVERS):
        yield 'trainer.solver="auto"'
    if checks.is_word(solver, "explicit") and method.problem.n >= 1000:
        yield 'trainer.solver="chain" with inputs="gaussian"'
    if getattr(trainer, "max_steps", 0) is None:
        yield "a low trainer.max_steps"


def _either(keys: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(keys[:-1]), keys[-1]]))
