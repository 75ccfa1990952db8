"""Hands a command line to Hydra, and gives the commands the requests that come of it."""

import contextlib
import functools
import os
import re
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from ..errors import UsageError
from ..request import Command, Request
from . import compose, limits, workers
from .errors import exit_on_bad_input
from .schema import CONF_DIR

_FOLDER_FLAGS = ("--config-dir", "-cd")
_OTHER_FLAGS = ("--config-name", "-cn", "--config-path", "-cp")


@dataclass(frozen=True)
class SweepJob:
    """One job of a sweep, in whichever process the launcher put it."""

    out: Path
    number: int
    overrides: list[str]
    request: Callable[[int], Request]  # from the sweep's size; may fail, like the job itself


@dataclass(frozen=True)
class Handlers:
    """What a command does with requests. Without `open_sweep`, a sweep's all come at once."""

    serve: Callable[[list[Request]], None]
    open_sweep: Callable[..., Any] | None = None  # a context manager
    serve_job: Callable[[SweepJob], None] | None = None


def launch(name: str, arguments: list[str], handlers: Handlers) -> None:
    typed, flags = _split_config_flags(arguments)
    command = Command(name, typed, flags)
    # Hydra refuses a flag between two overrides, so the flags go first.
    ordered = sorted(for_hydra(typed), key=lambda a: bool(re.match(r"~|[^-].*=", a)))
    callback = f"++hydra.callbacks.sweep._target_={__name__}.{SweepCallback.__name__}"
    sys.argv = [f"perceptron-torch {name}", *flags, *ordered, f"hydra.job.name={name}", callback]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and we word the message
    task = functools.update_wrapper(
        functools.partial(_task, command, handlers, workers.Parent()), _task
    )
    del task.__wrapped__
    # Hydra tells no callback of an error after a sweep's start, so the sweep is closed here.
    with contextlib.ExitStack() as stack:
        SweepCallback.current = command, handlers, stack
        if sys.version_info >= (3, 14):  # whose argparse takes no lazy help, as Hydra 1.3 has one
            stack.enter_context(mock.patch.object(ArgumentParser, "add_argument", _with_plain_help))
        hydra.main(str(CONF_DIR), "config", version_base="1.3")(task)()


def _with_plain_help(parser: ArgumentParser, *names: str, **options: Any) -> Any:
    options |= {"help": str(options["help"])} if options.get("help") else {}
    return super(ArgumentParser, parser).add_argument(*names, **options)


def for_hydra(arguments: list[str]) -> list[str]:
    """A path is not Hydra's grammar: accents, commas and brackets in it are plain text."""
    for argument in arguments:
        if not argument.startswith("out="):
            limits.check_brackets(argument, f"{argument[:30]}…")
    return [_as_text(argument) for argument in arguments]


def _as_text(argument: str) -> str:
    """So is a column's name. In a table's file or label, a comma still separates a sweep's."""

    def quoted(text: str) -> str:
        return QuotedString(text, Quote.single).with_quotes()

    key, _, value = argument.partition("=")
    if argument.startswith("out="):
        return "out=" + quoted(os.path.expanduser(value))
    if key in ("data.decimal", "data.thousands", "data.separator") and len(value) == 1:
        return f"{key}={quoted(value)}"
    if key in ("data.path", "data.label", "data.groups", "data.sheet") and not re.match(
        r"['\"]|$", value
    ):
        parts = value.split(",")
        is_plain = all(re.fullmatch(r"[A-Za-z_/.][\w/.-]*", part, re.ASCII) for part in parts)
        return argument if is_plain else f"{key}={','.join(map(quoted, parts))}"
    return argument


class SweepCallback(Callback):
    """Runs in the launching process, before the first job."""

    current: tuple[Command, Handlers, contextlib.ExitStack]

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        # Hydra turns a callback's exception into a mere warning, but lets an exit through.
        try:
            with exit_on_bad_input():
                _start_sweep(config, *self.current)
        except Exception:
            sys.exit(traceback.format_exc())


def _start_sweep(
    config: DictConfig, command: Command, handlers: Handlers, stack: contextlib.ExitStack
) -> None:
    context = config.hydra
    compose.check(config)
    jobs = _expand(context)
    composed = functools.partial(hydra.compose, context.job.config_name)
    if handlers.open_sweep is None:
        handlers.serve([compose.request_of(composed(job), context, command, job) for job in jobs])
        sys.exit(0)
    # A misspelt option or a value of the wrong type is refused before the folder changes.
    for job in {re.sub(r"\d+", "0", " ".join(job)): job for job in jobs}.values():
        composed(job)
    out, command = compose.out_of(config), compose.command_of(config, command)
    _refuse_foreign_record(Path(context.sweep.dir, "multirun.yaml"), out)
    stack.enter_context(handlers.open_sweep(out, command, jobs))
    stack.enter_context(workers.supervised(context))


def _refuse_foreign_record(record: Path, out: Path) -> None:
    """Hydra writes this file without looking. Within `out`, the folder's ledger guards it."""
    if record.parent.resolve() != out.resolve() and record.is_file():
        with record.open("rb") as file:
            is_hydras = file.read(6) == b"hydra:"
        if not is_hydras:
            raise UsageError(f"Hydra would replace {record}: move it, or drop hydra.sweep.dir")


def _task(command: Command, handlers: Handlers, parent: workers.Parent, config: DictConfig) -> None:
    """One job of Hydra's. Under a launcher this runs in a worker."""
    context = HydraConfig.get()
    overrides = list(context.overrides.task)
    if context.mode == RunMode.MULTIRUN and handlers.serve_job:
        workers.follow_parent(context, parent)

        def request(jobs: int) -> Request:
            count = workers.count_on_this_machine(context, jobs)
            return compose.request_of(config, context, command, overrides, count)

        handlers.serve_job(SweepJob(compose.out_of(config), context.job.num, overrides, request))
        return
    with exit_on_bad_input():  # here already, or Hydra adds a line of its own
        single = compose.request_of(config, context, command, overrides)
        if context.runtime.choices["hydra/launcher"] != "basic":
            raise UsageError("hydra/launcher applies to sweeps only: add -m")
        handlers.serve([single])


def _expand(context: Any) -> list[list[str]]:
    """The overrides of every job, in the order in which Hydra's own sweeper will number them."""
    listed = [f"{key}={values}" for key, values in (context.sweeper.get("params") or {}).items()]
    for override in listed:
        limits.check_brackets(override, "hydra.sweeper.params")
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    overrides = parser.parse_overrides([*listed, *context.overrides.task])
    limits.check_sweep(overrides)
    return BasicSweeper.split_arguments(overrides, None)[0]


def _split_config_flags(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The other arguments, and the flags that locate configs, in a form that works anywhere."""
    others, flags, words = [], [], iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in _FOLDER_FLAGS + _OTHER_FLAGS and (value := value if equals else next(words, "")):
            flags += [flag, os.path.abspath(value) if flag in _FOLDER_FLAGS else value]
        else:
            others.append(word)
    return others, flags
