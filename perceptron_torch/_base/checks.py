"""Checks on settings. A message opens with the argument's name and ends with the fix."""

import math
from numbers import Integral, Real
from typing import Any, NoReturn


class SettingError(ValueError):
    """A setting or an input that cannot work. The message names the cause and the fix."""

    @property
    def key(self) -> str:
        """Its first word, which is the name of the argument at fault if there is one."""
        return str(self).replace(" ", "=").partition("=")[0]

    @property
    def fix(self) -> str:
        return str(self).partition(": ")[2]


def refuse(name: str, value: object, fix: str) -> NoReturn:
    shown = " ".join(repr(value).split())
    shown = shown if len(shown) <= 100 else shown[:99] + "…"
    raise SettingError(f"{name}={shown} is not allowed: use {fix}")


def is_word(value: object, *words: str | None) -> bool:
    """Unlike ==, this also has an answer for an array."""
    return isinstance(value, str) and value in words


def overrides(part: object, base: type, *methods: str) -> bool:
    """Whether a user's `part` brings its own version of one of these methods of `base`."""
    found = ((getattr(part, name), getattr(base, name)) for name in methods)
    return any(getattr(own, "__func__", own) is not ours for own, ours in found)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def between(name: str, value: Any, low: float, high: float) -> None:
    if not (is_number(value) and low <= value <= high):
        refuse(name, value, f"a number from {low:g} to {high:g}")


def positive(name: str, value: Any, word: str | None = None) -> None:
    """Accept a number above zero, or `word`."""
    if not (is_number(value) and 0 < value < math.inf) and not is_word(value, word):
        refuse(name, value, "a finite number above 0" + (f", or {word}" if word else ""))


def non_negative(name: str, value: Any, word: str | None = None) -> None:
    """Accept a number from zero up, or `word`."""
    if not (is_number(value) and 0 <= value < math.inf) and not is_word(value, word):
        refuse(name, value, "a finite number from 0 up" + (f", or {word}" if word else ""))


def whole(name: str, value: Any, low: int, high: int) -> None:
    if not (is_number(value) and isinstance(value, Integral) and low <= int(value) <= high):
        refuse(name, value, f"a whole number from {low} to {high:,}")


def one_of(name: str, value: object, *options: str) -> None:
    if not is_word(value, *options):
        refuse(name, value, "one of " + ", ".join(options))


def assumed_flip(value: Any) -> None:
    if not (is_number(value) and 0 <= value < 0.5):
        refuse("flip", value, "a probability from 0 to below 0.5")


def label_noise(output_noise: Any, flip: Any) -> None:
    between("output_noise", output_noise, 0, 1e6)
    between("flip", flip, 0, 1)
