"""Picks the command, and hands the rest of the line to it."""

import io
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.types import RunMode
from omegaconf import DictConfig

from . import sweep
from .errors import UsageError, exit_on_bad_input, unknown
from .request import Request
from .schema import CONF_DIR, GROUPS

USAGE = """\
usage: perceptron-torch COMMAND [ARGUMENTS]    (or: python -m experiments COMMAND)

  run [OVERRIDES]           simulate a learning curve and judge it against its theory
  theory [OVERRIDES]        the predicted curves alone
  report DIR... [out=DIR]   figures and verdicts from stored runs and sweeps
  reproduce [out=DIR]       both papers, in one report
  list                      the groups, their options and the presets

`perceptron-torch run --help` shows every key."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    command, *arguments = sys.argv[1:] or ["--help"]
    commands: dict[str, Callable[[list[str]], None]] = {
        "run": lambda rest: _through_hydra("run", rest),
        "theory": lambda rest: _through_hydra("theory", rest),
        "report": _report,
        "reproduce": _reproduce,
        "list": _list,
    }
    wants_help = {"-h", "--help"} & {command, *arguments}
    with exit_on_bad_input():
        if command == "help" or (wants_help and command not in ("run", "theory")):
            print(USAGE)
        elif command in commands:
            commands[command](arguments)
        else:
            raise UsageError(unknown(f"command {command}", command, commands))


def _through_hydra(command: str, arguments: list[str]) -> None:
    # Hydra refuses a flag between two overrides, so the flags go first.
    arguments = sorted(map(_quote_out, arguments), key=lambda a: bool(re.match(r"~|[^-].*=", a)))
    sys.argv = [f"perceptron-torch {command}", *arguments, f"hydra.job.name={command}"]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and we word the message
    with sweep.OPEN:
        hydra.main(str(CONF_DIR), "config", version_base="1.3")(_task)()


def _task(config: DictConfig) -> None:
    """One job of Hydra's. Under a launcher this runs in a worker."""
    context = HydraConfig.get()
    if context.mode == RunMode.MULTIRUN:
        sweep.run_job(config, context)
        return
    with exit_on_bad_input():  # here already, or Hydra adds a line of its own
        request = Request.of(config, context)
        if context.runtime.choices["hydra/launcher"] != "basic":
            raise UsageError("hydra/launcher applies to sweeps only: add -m")
        if context.job.name == "theory":
            from .theory import write_theory

            write_theory([request])
        else:
            from .run import run_and_show

            run_and_show(request)


def _quote_out(argument: str) -> str:
    """A path is not Hydra's grammar: accents, commas and brackets in it are plain text."""
    if not argument.startswith("out="):
        return argument
    return "out=" + QuotedString(os.path.expanduser(argument[4:]), Quote.single).with_quotes()


def _report(arguments: list[str]) -> None:
    outs = [argument[4:] for argument in arguments if argument.startswith("out=")]
    folders = [Path(argument) for argument in arguments if not argument.startswith("out=")]
    if not folders or "" in outs:
        raise UsageError("name the folders to report: report DIR... [out=DIR]")
    from .report import report_command

    report_command(folders, Path(outs[-1]).expanduser() if outs else None)


def _reproduce(arguments: list[str]) -> None:
    from .reproduce import reproduce

    reproduce([_quote_out(argument) for argument in arguments])


def _list(arguments: list[str]) -> None:
    if arguments:
        raise UsageError(
            "list takes no arguments: run --config-dir DIR --help shows your own options"
        )
    for group in (*GROUPS, "experiment", "cluster"):
        print(f"{group}=")
        for path in sorted((CONF_DIR / group).glob("*.yaml")):
            lines = path.read_text(encoding="utf-8").splitlines()
            about = next(line for line in lines if "@package" not in line).removeprefix("# ")
            print(f"  {path.stem:<20}{about}")
