import csv
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from experiments.cli import main


class Done(NamedTuple):
    failed: bool
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # no test cuts the power

    def call(line, *more, fails=False):
        monkeypatch.setattr(sys, "argv", ["perceptron-torch", *line.split(), *more])
        code = None
        try:
            main()
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        done = Done(bool(code), out, err + (code if isinstance(code, str) else ""))
        assert fails is None or done.failed == fails, done
        return done

    return call


@pytest.fixture
def paste(cli):
    """Runs the command that a text gives after "To continue:"."""

    def call(text, **options):
        (line,) = re.findall(r"To continue: (.*)", text)
        program, *arguments = shlex.split(line)
        assert Path(program).is_file()
        return cli("", *(arguments[2:] if arguments[0] == "-m" else arguments), **options)

    return call


@pytest.fixture
def no_figures(monkeypatch):
    """For tests of something else, where drawing would take most of the time."""
    from experiments.report import figures

    monkeypatch.setattr(figures, "encode", lambda figure, kind: bytes(24))


@pytest.fixture
def read_csv():
    return lambda path: list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


@pytest.fixture
def contents():
    """Every file below a folder, with its bytes and when it was written."""
    return lambda folder: {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != ".lock"
    }
