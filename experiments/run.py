"""The `run` command: simulate what a request still lacks, and write and show the results."""

import contextlib
import dataclasses
import importlib.metadata
import platform
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from perceptron_torch import SettingError
from perceptron_torch._simulation import Plan
from perceptron_torch.verdict import INCONCLUSIVE

from . import board, figures, keys, storage, tables
from .build import Task, build_all, with_full_key
from .errors import UsageError
from .folder import MANIFEST, Folder, claim, discard, write
from .progress import Progress
from .request import Request
from .results import Entry, Results, load_entry
from .schema import FigureSpec
from .series import check_drawable

_PACKAGES = ("perceptron-torch", "torch", "numpy", "scipy", "hydra-core")
_TELLING_KEYS = ("gain", "output_noise", "flip", "epsilon", "penalty", "threshold", "beta", "lr")


class Outcome(NamedTuple):
    folder: Path
    entries: list[Entry]
    was_finished: bool  # before this call, so nothing was simulated


def run_and_show(request: Request) -> None:
    folder, entries, was_finished = run(request)
    if was_finished:
        print(f"{folder} already holds this run; overwrite=true would simulate it again.")
    for entry in entries:
        print(f"\n{entry.label or describe(entry)}")
        print(tables.short_table(entry.curve, most=8 if len(entries) == 1 else 4))
        print(
            f"All metrics and loads: {tables.tally(entry.curve.rows())}.",
            *entry.curve.notes,
            sep="\n",
        )
    if any(row["verdict"] == INCONCLUSIVE for entry in entries for row in entry.curve.rows()):
        print(
            "A row is inconclusive while its margin exceeds 10%; more runs or a larger n narrow it."
        )
    if facts := tables.facts_table([e.label for e in entries], [e.curve for e in entries]):
        print(f"\n{facts}")
    print(f"\nFigure:      {folder / 'curve.png'}\nResults:     {folder / 'results.csv'}")
    show_tensorboard(folder)


def show_tensorboard(folder: Path) -> None:
    program = Path(sys.executable).with_name("tensorboard")
    command = shlex.join(
        [str(program) if program.exists() else "tensorboard", "--logdir", str(folder)]
    )
    print(f"TensorBoard: {command}\n  then open  http://localhost:6006/?smoothing=0")


def describe(entry: Entry) -> str:
    """The setting in a line, with the keys that people vary most."""
    flat, parts = entry.flat, []
    neutral = {"gain": 1, "output_noise": 0, "flip": 0}
    for group in ("teacher", "student", "trainer", "rule", "selection"):
        if flat.get(group, "Random") != "Random":
            own = {key: flat.get(f"{group}.{key}") for key in _TELLING_KEYS}
            shown = [
                f"{k} {keys.show(v)}" for k, v in own.items() if v not in (None, neutral.get(k))
            ]
            name = flat[group] + (f" {group}" if group in ("teacher", "student") else "")
            parts.append(name + (f" ({', '.join(shown)})" if shown else ""))
    return f"{', '.join(parts)}, N\xa0=\xa0{flat['n']}, {entry.curve.runs}\xa0runs"


def run(request: Request, name: str | None = None, with_figure: bool = True) -> Outcome:
    """Into `request.out`, or with a `name` into the folder below it that has these settings."""
    tasks = build_all(request)
    settings = tasks[0][0].settings
    if request.is_figure:
        settings = {str(i): task.settings for i, (task, _) in enumerate(tasks)}
    path = request.out if name is None else _job_folder(request.out, name, settings)
    kind = "figure" if request.is_figure else "run"
    with claim(path, kind, settings, request.overwrite, wait=name is not None) as folder:
        was_finished = bool(folder.manifest.get("finished"))
        if request.is_figure:
            entries = _run_figure(folder, tasks, request, with_figure)
        else:
            entries = [
                _run_curve(folder, *tasks[0], request, request.figure if with_figure else None)
            ]
    return Outcome(path, entries, was_finished)


def _job_folder(parent: Path, name: str, settings: dict[str, Any]) -> Path:
    """The settings identify a job; the name only makes its folder readable."""
    mark = keys.fingerprint(settings)[:10]
    return next(parent.glob(f"*-{mark}"), parent / f"{keys.slug(name)}-{mark}")


def _run_figure(
    folder: Folder, tasks: list[tuple[Task, Plan]], request: Request, with_figure: bool
) -> list[Entry]:
    paths = [_job_folder(folder.path, task.label, task.settings) for task, _ in tasks]
    if not folder.is_continued and (folder.path / MANIFEST).exists():
        # A setting that fails at once must not cost the old results.
        for task, plan in tasks:
            with _naming_keys(task):
                next(task.job.simulate([range(1)], plan._replace(threads=1)))
    folder.begin(**_provenance(request))
    entries = []
    try:
        for path, (task, plan) in zip(paths, tasks, strict=True):
            with claim(path, "run", task.settings, overwrite=False, wait=True) as part:
                entries.append(_run_curve(part, task, plan, request, None))
    except UsageError:
        if not entries:
            discard(folder)
        raise
    entries = [
        Entry(task.label, e.settings, e.curve) for (task, _), e in zip(tasks, entries, strict=True)
    ]
    spec = dataclasses.asdict(request.figure)
    write(folder.path / "results.csv", tables.to_csv(Results(entries).rows()))
    if with_figure:
        board.write_image(folder.path, _write_figure(folder.path, entries, request.figure))
    curves = [{"folder": p.name, "label": e.label} for p, e in zip(paths, entries, strict=True)]
    folder.update(finished=True, figure=spec, curves=curves)
    return entries


def _run_curve(
    folder: Folder, task: Task, plan: Plan, request: Request, spec: FigureSpec | None
) -> Entry:
    path, runs = folder.path, task.settings["runs"]
    missing = storage.missing_runs(path, runs) if folder.is_continued else [range(runs)]
    if missing:
        _simulate(folder, task, plan, missing, request)
    if not (path / "theory.npz").exists():
        storage.save_theory(path, task.job.predict())
    entry = load_entry(path, folder.manifest)
    drawn = None if request.is_figure else dataclasses.asdict(request.figure)
    is_drawn = spec is None or (
        drawn == folder.manifest.get("figure") and (path / "curve.png").exists()
    )
    if missing or not (
        folder.manifest["finished"] and is_drawn and (path / "results.csv").exists()
    ):
        write(path / "results.csv", tables.to_csv(entry.curve.rows()))
        png = None
        if spec is not None:
            titled = dataclasses.replace(spec, title=spec.title or describe(entry))
            png = _write_figure(path, [entry], titled)
        board.write_events(path, entry, png)
        folder.update(finished=True, figure=drawn)
    return entry


def _simulate(
    folder: Folder, task: Task, plan: Plan, missing: list[range], request: Request
) -> None:
    job, runs = task.job, task.settings["runs"]
    loads = len(job.outline.counts)
    details = {"label": task.label, "outline": dataclasses.asdict(job.outline)}
    details |= _provenance(request) | {"device": str(job.setting.device)}
    done = (runs - sum(map(len, missing))) * loads
    bar = Progress(task.label, runs * loads, done)
    try:
        with (
            bar,
            _naming_keys(task),
            contextlib.closing(job.simulate(missing, plan, bar.update)) as chunks,
        ):
            for run_ids, chunk in chunks:
                if run_ids.start == 0 or request.figure.x != "step":  # only first runs are traced
                    check_drawable(request.figure, chunk)
                # Not before: a setting that fails at once must not cost the old results.
                folder.begin(**details)
                storage.save_chunk(folder.path, run_ids, chunk)
                bar.log(at_once=not request.is_in_sweep)
    except UsageError:
        discard(folder)
        raise


@contextlib.contextmanager
def _naming_keys(task: Task) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise with_full_key(error, task.settings, "trainer") from error


def _write_figure(path: Path, entries: list[Entry], spec: FigureSpec) -> bytes:
    figure = figures.figure_of([(entry.label, entry.curve) for entry in entries], spec)
    write(path / "curve.pdf", figures.encode(figure, "pdf"))
    write(path / "curve.png", png := figures.encode(figure, "png"))
    return png


def _provenance(request: Request) -> dict[str, Any]:
    installed = {
        d.name: d.version for name in _PACKAGES for d in importlib.metadata.distributions(name=name)
    }
    return {
        "overrides": [o for o in request.overrides if not o.startswith(("out=", "overwrite="))],
        "versions": {"python": platform.python_version(), **installed},
        "threads": torch.get_num_threads(),
    }
