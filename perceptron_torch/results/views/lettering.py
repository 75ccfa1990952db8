"""Text on a figure: the names of axes, and users' words in a form that can be drawn."""

import functools
import textwrap
from collections.abc import Sequence

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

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


def find_glyphs(text: Text) -> None:
    """Take letters that the font lacks from another that is installed, or else spell their code."""
    words, font = text.get_text(), text.get_fontproperties()
    own = _letters_of(font_manager.findfont(font))
    lacking = {letter for letter in words if ord(letter) not in own and letter != "\n"}
    if not lacking or text.get_usetex():
        return
    families = list(font.get_family())
    for letter in sorted(lacking):
        # A formula is set in fonts of its own, and so is the text around it.
        if not _has_formula(words) and (family := _family_with(letter)):
            families.append(family)
        else:
            words = words.replace(letter, f"[U+{ord(letter):04X}]")
    text.set(text=words, fontfamily=list(dict.fromkeys(families)))


def _has_formula(text: str) -> bool:
    dollars = text.count("$") - text.count(r"\$")
    return dollars > 0 and dollars % 2 == 0


def _can_be_typeset(text: str) -> bool:
    if matplotlib.rcParams["text.usetex"]:
        return True
    try:
        # Without the letters that `find_glyphs` is still to see to.
        MathTextParser("path").parse(text.encode("ascii", "replace").decode())
    except ValueError:
        return False
    return True


@functools.cache
def _family_with(letter: str) -> str | None:
    for font in font_manager.fontManager.ttflist:
        is_plain = (font.style, font.weight) == ("normal", 400)
        # Last Resort has a box for every letter.
        if is_plain and "Last Resort" not in font.name and ord(letter) in _letters_of(font.fname):
            return font.name
    return None


@functools.cache
def _letters_of(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # matplotlib's list of fonts outlives their files
        return frozenset()
