"""The `run` command: simulate what a request still lacks, and write and show the results."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from perceptron_torch.simulation.job import Job
from perceptron_torch.verdict import INCONCLUSIVE

from .. import shell
from ..config.build import build_all
from ..errors import UsageError
from ..pages import board, figures, tables
from ..request import FigureSpec, Request, continuable
from ..store import arrays, keys
from ..store.folder import Folder, claim
from ..store.results import Entry, Results, load_entry
from .simulate import provenance, simulate_missing, try_one_run

_TELLING_KEYS = (
    *("gain", "output_noise", "flip", "epsilon", "held_out", "penalty", "threshold", "beta", "lr"),
    *("exponent", "teacher_exponent", "dimension"),
)


class Outcome(NamedTuple):
    folder: Path
    entries: list[Entry]
    was_finished: bool  # before this call, so nothing was simulated
    device: str


def run_and_show(request: Request) -> None:
    with continuable(request.command, request.out):
        folder, entries, was_finished, device = run(request)
    if was_finished:
        print(f"{folder} already holds this run; overwrite=true would simulate it again.")
    for entry in entries:
        print(f"\n{entry.label or describe(entry)}")
        print(tables.short_tables(entry.curve, most=8 if len(entries) == 1 else 4))
        print(
            f"All metrics and loads: {tables.tally(entry.curve.rows())}.",
            *entry.curve.notes,
            sep="\n",
        )
    if any(row["verdict"] == INCONCLUSIVE for entry in entries for row in entry.curve.rows()):
        fix = "more runs" + ("" if "data" in entries[0].settings else " or a larger n")
        print(f"A row is inconclusive while its margin exceeds 10%; {fix} narrow it.")
    if facts := tables.facts_table([e.label for e in entries], [e.curve for e in entries]):
        print(f"\n{facts}")
    print("" if was_finished else f"\nDevice:      {device}")
    print(f"Figure:      {folder / 'curve.png'}\nResults:     {folder / 'results.csv'}")
    shell.show_tensorboard(folder)


def describe(entry: Entry) -> str:
    """The setting in a line, with the keys that people vary most."""
    flat, parts = entry.flat, []
    if "data.path" in flat:
        parts.append(f"{flat['data.label']} in {Path(flat['data.path']).name}")
    neutral = {"gain": 1, "output_noise": 0, "flip": 0, "held_out": 0}
    for group in ("teacher", "student", "trainer", "rule", "selection", "inputs"):
        if flat.get(group) not in (None, "Random", "Ising", "Gaussian"):
            own = {key: flat.get(f"{group}.{key}") for key in _TELLING_KEYS}
            shown = [
                f"{k} {keys.show(v)}" for k, v in own.items() if v not in (None, neutral.get(k))
            ]
            name = flat[group] + (f" {group}" if group in ("teacher", "student") else "")
            parts.append(name + (f" ({', '.join(shown)})" if shown else ""))
    return f"{', '.join(parts)}, N\xa0=\xa0{entry.curve.outline.n}, {entry.curve.runs}\xa0runs"


def run(
    request: Request, parent: Folder | None = None, name: str = "", with_figure: bool = True
) -> Outcome:
    """Into `request.out`, or with a `name` into the job of `parent` that has these settings."""
    built = build_all(request)
    first, first_job = built[0]
    kind, settings = "run", first.settings
    if request.parts:
        kind, settings = "figure", {str(i): curve.settings for i, (curve, _) in enumerate(built)}
    path = parent.job_path(name, settings) if parent and name else request.out
    with claim(path, kind, settings, request.command, parent) as folder:
        was_finished = folder.is_continued and folder.manifest["finished"]
        if request.parts:
            entries = _run_figure(folder, request, built, with_figure)
        else:
            entries = [_run_curve(folder, first, first_job, request.figure, with_figure)]
    return Outcome(path, entries, was_finished, str(first_job.options.device))


def _run_figure(
    folder: Folder, request: Request, built: list[tuple[Request, Job]], with_figure: bool
) -> list[Entry]:
    if folder.manifest and not folder.is_continued:
        for curve, job in built:
            try_one_run(curve, job)
    folder.begin(**provenance(request))
    entries, listed = [], []
    try:
        for curve, job in built:
            path = folder.job_path(curve.label, curve.settings)
            with claim(path, "run", curve.settings, request.command, folder) as part:
                entry = _run_curve(part, curve, job, spec=None, with_figure=False)
            entries.append(dataclasses.replace(entry, label=curve.label))
            listed.append({"folder": path.name, "label": curve.label})
    except UsageError:
        if not any(folder.jobs()):
            folder.discard()
        raise
    folder.write("results.csv", tables.to_csv(Results(entries).rows()))
    if with_figure:
        board.write_image(folder, _write_figure(folder, entries, request.figure))
    folder.update(finished=True, figure=dataclasses.asdict(request.figure), curves=listed)
    return entries


def _run_curve(
    folder: Folder, request: Request, job: Job, spec: FigureSpec | None, with_figure: bool
) -> Entry:
    """`spec` is None for a curve of a preset, which has no figure of its own."""
    has_new_runs = simulate_missing(folder, request, job)
    if not (folder.path / arrays.THEORY).exists():
        arrays.save_theory(folder, job.predict())
    entry = load_entry(folder)
    table = tables.to_csv(entry.curve.rows())
    drawn = dataclasses.asdict(spec) if spec else None
    is_drawn = drawn == folder.manifest.get("figure") and all(
        folder.ledger.owns(name) for name in ("curve.png", "curve.pdf")
    )
    is_current = folder.manifest["finished"] and folder.holds("results.csv", table)
    if has_new_runs or not is_current or (with_figure and not is_drawn):
        folder.write("results.csv", table)
        png = None
        if spec and with_figure:
            titled = dataclasses.replace(spec, title=spec.title or describe(entry))
            png = _write_figure(folder, [entry], titled)
        board.write_events(folder, entry, png)
        folder.update(finished=True, figure=drawn)
    return entry


def _write_figure(folder: Folder, entries: list[Entry], spec: FigureSpec) -> bytes:
    figure = figures.figure_of([(entry.label, entry.curve) for entry in entries], spec)
    folder.write("curve.pdf", figures.encode(figure, "pdf"))
    folder.write("curve.png", png := figures.encode(figure, "png"))
    return png
