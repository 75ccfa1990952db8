"""Text on a figure: the names of axes, and users' words in a form that can be drawn."""

import textwrap
from collections.abc import Sequence

import matplotlib
from matplotlib.mathtext import MathTextParser

from ..._base.quantities import metric_named
from .series import View

_AXIS_NAMES = {
    "load": "load α = P/N",
    "examples": "training examples P",
    "step": "training step",
    "stability": "stability Δ",
    "trainer.epsilon": "ε",
    "trainer.penalty": "penalty λ",
    "teacher.gain": r"teacher gain $\gamma_T$",
    "n": "N",
    "width": "width N",
}


def x_name(key: str) -> str:
    """Of an axis, a swept config key or a metric."""
    return _AXIS_NAMES.get(key) or (literal(key) if "." in key else metric_named(key).label)


def y_name(metrics: Sequence[str], view: View) -> str:
    named = [metric_named(name) for name in dict.fromkeys(metrics)]
    in_general = metric_named("error" if all(metric.is_error for metric in named) else "value")
    metric = named[0] if len(named) == 1 else in_general
    name = metric.complement if view.complement else metric.label
    return f"|change in {name}| per {view.x}" if view.change else name


def literal(text: str) -> str:
    """Matplotlib would typeset what stands between dollar signs."""
    return text.replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """A formula stays in one line, and one that cannot be typeset becomes plain text."""
    if _has_formula(text):
        if _can_be_typeset(text):
            return text
        text = literal(text.replace(r"\$", "$"))
    return textwrap.fill(text, width)


def _has_formula(text: str) -> bool:
    dollars = text.count("$") - text.count(r"\$")
    return dollars > 0 and dollars % 2 == 0


def _can_be_typeset(text: str) -> bool:
    if matplotlib.rcParams["text.usetex"]:
        return True
    try:
        # A letter that the font lacks would only warn twice.
        MathTextParser("path").parse(text.encode("ascii", "replace").decode())
    except ValueError:
        return False
    return True
