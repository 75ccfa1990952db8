"""Turning what can go wrong into one line that names the cause and the fix."""

import contextlib
import difflib
import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from .schema import KEYS


class UsageError(ValueError):
    """A request that cannot be served. The message names the cause and the fix."""


@contextlib.contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Anything else is a bug, ours or in a user's class, and keeps its traceback."""
    try:
        yield
    except KeyboardInterrupt:
        print("\ninterrupted: the same command with the same out= continues", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"error: {message}")


def explain(error: BaseException) -> str | None:
    message = _explain(error)
    return None if message is None else " ".join(message.split())


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.65)
    guess = f"did you mean {by_lower[close[0]]}? " if close else ""
    return f"unknown {what}: {guess}Use one of {', '.join(choices) or '(there are none)'}"


def _explain(error: BaseException) -> str | None:
    library = sys.modules.get("perceptron_torch")
    if isinstance(error, UsageError) or (library and isinstance(error, library.SettingError)):
        return str(error)
    if isinstance(error, HydraException | OmegaConfBaseException):  # some are OSErrors too
        return _explain_config(error)
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"the disk is full ({error}): free some space; the same out= then continues"
        return f"{error}: check the path and its permissions"
    if isinstance(error, yaml.YAMLError):
        return f"a config file is not valid YAML: {error}"
    if isinstance(error, UnicodeDecodeError):
        return f"a config file is not UTF-8 ({error}): save it as UTF-8"
    return None


def _explain_config(error: Exception) -> str:
    text = str(error)
    if isinstance(error, OverrideParseException):
        return f"cannot read {error.override!r}: write key=value, and quote a value with symbols"
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = (_find(r"Could not find '(.*)'", text) or "").rpartition("/")
        extra = (
            " (joblib and submitit are optional extras)"
            if "launcher" in group
            else ", or your own with --config-dir DIR"
        )
        return unknown(f"option {group}={option}", option, error.options) + extra
    if "Ambiguous value" in text:
        return f"{text.splitlines()[0]}: add -m to sweep, or write a list as 'key=[1,2]'"
    cause = error.__cause__ or error.__context__ or error
    key = getattr(cause, "full_key", None) or _find(r"full_key: (\S+)", text)
    if key and re.search(r"Key '.*' (is )?not in", str(cause)):
        parent, _, name = key.rpartition(".")
        typed = _find(r"\+(\S+=\S*)", text) or key
        if not parent:
            return unknown(f"key {typed}", name, KEYS)
        keys = [str(k) for k in getattr(cause, "parent_node", None) or () if k != "_target_"]
        return unknown(f"key {typed} for this {parent}", name, keys)
    if key and "could not be converted" in str(cause):
        wanted = {"Integer": "a whole number, written in digits", "Float": "a number"}.get(
            _find(r"converted to (\w+)", str(cause)) or "", "the type that --cfg job shows"
        )
        value = _find(r"Value '(.*)' of type", str(cause))
        return f"{key}={value} is not allowed: use {wanted}"
    if key and "is not a ListConfig" in text:
        return f"{key} is a list: write it in brackets, as [a, b]"
    if key and re.search(r"is not Optional|value 'None'", text):
        return f"{key} has no value: give it one, or remove its line"
    lines = dict.fromkeys([text.splitlines()[0], str(cause).splitlines()[0]])
    return ": ".join([key, *lines] if key else lines) + "; --cfg job shows what is expected"


def _find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1] if match else None
