"""The error for a request that cannot be served."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A request that cannot be served. The message names the cause and the fix."""


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.65)
    guess = f"did you mean {by_lower[close[0]]}? " if close else ""
    return f"unknown {what}: {guess}Use one of {', '.join(choices) or '(there are none)'}"
