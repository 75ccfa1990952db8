"""The work of `reproduce`: every preset, and the papers' claims, in one report."""

import contextlib
import copy
import dataclasses
import sys
from collections.abc import Generator
from functools import partial
from typing import Any

import torch

from perceptron_torch.internal import tally
from perceptron_torch.trainers import Iterated, MessagePassing

from .. import shell
from ..config.build import build
from ..report import answer, board, tables
from ..report.page import Block, Section, write_page
from ..report.sections import preset_section
from ..report.verdicts import HOW_TO_READ
from ..request import Command, Request, continuable
from ..store.folder import Folder, claim
from ..store.results import Entry
from . import claims
from .reproduce import PRESETS, request_of
from .run import run
from .second_process import SecondProcess, Task

# They come last, so that neither process waits long for the other.
_SHORTEST = "bko_fig1", "stopping_vs_ridge", "kc_fig1", "kc_fig2"


def write_reproduction(sample: Request, second: SecondProcess | None) -> None:
    """`sample` is the request of one preset."""
    checked, job = build(sample.curves[0])
    settings = {key: checked.settings[key] for key in ("seed", "runs", "dtype")}
    out, command, device = sample.out, sample.command, job.options.device
    if second and device.type != "cpu":
        second.end()
        second = None
    options = {"seed": settings["seed"], "runs": 2 * settings["runs"], "device": sample.device}
    options |= {"engine": sample.engine, "progress": False if second else "auto"}

    with continuable(command, out), claim(out, "reproduction", settings, command) as folder:
        folder.begin(**command.record)
        print(
            f"Reproducing {len(PRESETS)} presets and the papers' claims, "
            f"in {'two processes' if second else 'one process'}. With each preset's own runs "
            "that takes about a minute on two cores. To shorten it, set fewer, such as runs=10.",
            file=sys.stderr,
        )
        results, sections = {}, {}
        tasks = _tasks(command, folder, options, processes=2 if second else 1)
        with contextlib.closing(_results(tasks, second)) as finished:
            for name, result in finished:
                results[name] = result
                if name in PRESETS:
                    sections[name] = _present(name, result, folder)

        presets: dict[str, list[Entry]] = {name: results[name] for name in PRESETS}
        curves = {name: [entry.curve for entry in own] for name, own in presets.items()}
        papers = claims.check(curves, results["iterated"], results["bayes"], options)
        on_claims, doubtful = claims.summary(papers)
        named = [(name, entry) for name, own in presets.items() for entry in own]
        entries = [dataclasses.replace(e, label=f"{name} {e.label}".strip()) for name, e in named]
        on_theory, *_ = answer.on_theory(entries)  # one n for all presets would be poor advice

        rows = [row | {"preset": name, "curve": e.label} for name, e in named for row in e.rows]
        folder.write("results.csv", tables.to_csv(rows))
        opening: list[Block] = [on_claims, claims.table(doubtful), on_theory]
        body = [*(sections[name] for name in PRESETS), *claims.sections(papers)]
        body.append(Section("How to read the figures", [HOW_TO_READ]))
        write_page(folder, "Two papers on the perceptron, reproduced", opening, body)
        folder.update(finished=True)

    print(f"\n{on_claims}")
    for one in doubtful:
        outcome = "Unresolved" if one.holds is None else "Fails"
        print(f"  {outcome}. {one.text}: printed {one.printed}, ours {one.ours}")
    print(f"{on_theory}\n\nDevice:      {device}")
    print(f"Report:      {out / 'report.html'}\nFigures:     {out / 'figures'}")
    shell.show_tensorboard(out)


def _tasks(
    command: Command, folder: Folder, options: dict[str, Any], processes: int
) -> dict[str, Task]:
    def preset(name: str) -> Task:
        return partial(_run_preset, name, command, copy.deepcopy(folder), processes)

    tasks = {name: preset(name) for name in PRESETS if name not in _SHORTEST}
    tasks["iterated"] = partial(claims.paired_runs, Iterated(), options)
    tasks["bayes"] = partial(claims.paired_runs, MessagePassing(), options)
    return tasks | {name: preset(name) for name in _SHORTEST}


def _results(
    tasks: dict[str, Task], second: SecondProcess | None
) -> Generator[tuple[str, Any], None, None]:
    if second is None:
        yield from ((name, task()) for name, task in tasks.items())
        return
    # Both get as many threads, so that no result depends on which process took its task.
    threads = max(torch.get_num_threads() // 2, 1)
    try:
        yield from second.share(
            {name: partial(_with_threads, threads, task) for name, task in tasks.items()}
        )
    finally:
        second.end()  # while the folder is still locked


def _with_threads(threads: int, task: Task) -> Any:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        return task()
    finally:
        torch.set_num_threads(before)


def _run_preset(name: str, command: Command, folder: Folder, processes: int) -> list[Entry]:
    request = request_of(name, command)
    parts = [dataclasses.replace(part, workers=processes) for part in request.parts]
    request = dataclasses.replace(request, out=folder.path / name, workers=processes, parts=parts)
    return run(request, folder, with_figure=False).entries


def _present(name: str, entries: list[Entry], folder: Folder) -> Section:
    """Its line in the terminal, and its figure."""
    drawn = entries[0].drawn_metrics
    rows = [row for entry in entries for row in entry.rows if row["metric"] in drawn]
    print(f"{name:<18} {', '.join(drawn)}: {tally(rows)}", flush=True)
    folder.delete(rf"figures/report-{name}\.(png|pdf)")
    section = preset_section(Folder(folder.path / name), folder)
    board.write_image(Folder(folder.path / name), section.pictures[0].png)
    return section
