"""Runs the commands and snippets of each page, in order, in an empty folder."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import torch

from experiments.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_command(line, monkeypatch):
    program, *arguments = shlex.split(line)
    if program == "python3":  # sets up an environment, as .ci/run does
        assert re.search(r"torch==[\d.]+", line)[0] in (ROOT / ".ci/run").read_text("utf-8")
        return
    assert program == "perceptron-torch"
    monkeypatch.setattr(sys, "argv", [program, *arguments, *["runs=20"] * (arguments[0] == "run")])
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            raise


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_a_pages_commands_and_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    torch.manual_seed(0)
    names = {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if file := re.match(r"# (\S+\.(py|yaml))\n", code):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(code, names)
        elif language != "text":
            assert language == "sh"
            for line in code.splitlines():
                run_command(line, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
