"""The `report` command: figures and verdicts for any stored runs and sweeps, with no simulation."""

import dataclasses
import shlex
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from . import comparisons, figures, keys, tables
from .errors import UsageError
from .folder import claim, find_folders, read_manifest, write
from .page import Section, save_figure, write_page
from .results import Entry, Results, labelled, load_entries, load_entry
from .schema import FigureSpec
from .sweep import fates
from .tables import Row, Table, number, with_error

HOW_TO_READ = (
    "Points are means over runs with their standard errors, and solid lines are the theory for "
    "N → ∞. A row, one metric at one load, agrees when it is within a margin of statistical and "
    "finite-size error that is under 10% of the value; with a wider margin it is inconclusive."
)
_MOST_CURVES_DRAWN = 42
_MOST_TABLE_ROWS = 60


def report_command(folders: list[Path], out: Path | None) -> None:
    if not any(m["kind"] in ("run", "sweep") for root in folders for _, m in find_folders(root)):
        raise UsageError(f"no run or sweep in {', '.join(map(str, folders))}: name the out= of one")
    entries = load_entries(folders)
    out = out or Path("outputs", f"report_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
    with claim(out, "report", {}, overwrite=False) as folder:
        folder.begin()
        write_report(folders, out, entries)
        folder.update(finished=True)
    for line in _progress(folders).paragraphs:
        print(line)
    show_report(out)


def show_report(out: Path) -> None:
    print(f"Report:      {out / 'report.html'}")
    if (out / "results.csv").exists():
        print(f"Results:     {out / 'results.csv'}")


def write_report(folders: list[Path], out: Path, entries: list[Entry] | None = None) -> None:
    jobs = labelled(load_entries(folders) if entries is None else entries)
    pooled = comparisons.pool_seeds(jobs)
    sections = [progress] if (progress := _progress(folders)).paragraphs else []
    if pooled:
        write(out / "results.csv", tables.to_csv(Results(jobs).rows()))
        sections.append(verdict_section("Verdicts", pooled))
        presets = [(p, m) for root in folders for p, m in find_folders(root) if _is_preset(m)]
        sections += [preset_section(path, manifest, out) for path, manifest in presets[:12]]
        sections += _metric_sections(pooled, out) + _comparison_sections(pooled, out)
    names = ", ".join(str(folder) for folder in folders)
    write_page(out, f"Report on {names}", HOW_TO_READ, sections)


def preset_entries(path: Path, manifest: dict[str, Any]) -> list[Entry]:
    if manifest["kind"] == "run":
        return [load_entry(path, manifest)]
    parts = [(path / part["folder"], part["label"]) for part in manifest["curves"]]
    return [dataclasses.replace(load_entry(p, read_manifest(p)), label=label) for p, label in parts]


def preset_section(path: Path, manifest: dict[str, Any], out: Path) -> Section:
    """A preset's own figure, with where its settings come from and the command that makes it."""
    entries, spec = preset_entries(path, manifest), FigureSpec(**manifest["figure"])
    section = verdict_section(spec.title or path.name, entries)
    figure = figures.figure_of(
        [(e.label, e.curve) for e in entries], dataclasses.replace(spec, title="")
    )
    section.png = save_figure(out, path.name, figure)
    origins = {"From the paper": spec.from_paper, "Our choice": spec.our_choice}
    section.paragraphs[:0] = [f"{origin}: {text}" for origin, text in origins.items() if text]
    section.command = shlex.join(["python", "-m", "experiments", "run", *manifest["overrides"]])
    return section


def verdict_section(title: str, entries: list[Entry]) -> Section:
    rows = [entry.curve.rows() for entry in entries]
    overview = [
        [entry.label or "all", str(entry.settings["n"]), str(entry.curve.runs), tables.tally(own)]
        for entry, own in zip(entries, rows, strict=True)
    ]
    found = [Table(["curve", "N", "runs", "verdicts over all metrics and loads"], overview)]
    differing = [
        [
            e.label,
            number(r["alpha"]),
            r["metric"],
            with_error(r["mean"], r["sem"]),
            number(r["theory"]),
            "differs",
        ]
        for e, own in zip(entries, rows, strict=True)
        for r in own
        if r["verdict"] == "differs"
    ]
    if differing:
        found.append(
            Table(
                ["curve", "α", "metric", "simulation", "theory", ""], differing[:_MOST_TABLE_ROWS]
            )
        )
    if facts := tables.facts_table([e.label for e in entries], [e.curve for e in entries]):
        found.insert(0, facts)
    noted = Counter(note for entry in entries for note in entry.curve.notes)
    notes = [note for note, count in noted.items() if count == len(entries)]
    notes += [f"{e.label}: {n}" for e in entries for n in e.curve.notes if n not in notes][
        :_MOST_TABLE_ROWS
    ]
    return Section(title, notes, found, details=_settings_table(entries))


def _settings_table(entries: list[Entry]) -> Table:
    values: dict[str, dict[str, None]] = {}
    for entry in entries:
        for key, value in entry.flat.items():
            values.setdefault(key, {})[keys.show(value)] = None
    return Table(["key", "values"], [[key, "; ".join(shown)] for key, shown in values.items()])


def _is_preset(manifest: dict[str, Any]) -> bool:
    has_own_figure = manifest["kind"] == "figure" or (manifest.get("figure") or {}).get("title")
    return bool(manifest.get("finished") and has_own_figure)


def _progress(folders: list[Path]) -> Section:
    section = Section("Jobs")
    for path, manifest in (found for root in folders for found in find_folders(root)):
        if manifest["kind"] == "sweep":
            jobs = fates(path)
            counts = Counter(job.status for job in jobs)
            summary = ", ".join(
                f"{counts[status]} {status}" for status in ("done", "failed", "pending")
            )
            section.paragraphs.append(f"{path}: {summary}.")
            if open_jobs := [list(job) for job in jobs if job.status != "done"]:
                section.tables.append(Table(["job", "status", "reason"], open_jobs))
        elif manifest["kind"] == "run" and not manifest["finished"]:
            section.paragraphs.append(
                f"{path} is unfinished and left out; its command continues it."
            )
    return section


def _metric_sections(entries: list[Entry], out: Path) -> list[Section]:
    sections, key = [], comparisons.swept_key(entries)
    for index, metric in enumerate(dict.fromkeys(m for e in entries for m in e.curve.metrics)):
        having = [entry for entry in entries if metric in entry.curve.metrics]
        notes = []
        if key is None:
            # Drawing every curve for every metric would take minutes; the leading one gets most.
            most = _MOST_CURVES_DRAWN * (6 if index == 0 else 1)
            if len(having) > most:
                notes = [f"{most} of the {len(having)} curves are drawn; results.csv has all."]
            drawn = [having[i] for i in tables.spread(len(having), most)]
            figure = figures.figure_of([(e.label, e.curve) for e in drawn], FigureSpec(y=[metric]))
        else:
            series, spec = comparisons.against_key(having, key, metric)
            loads = {entry.settings["alphas"][-1] for entry in having}
            title = f"α = {min(loads):g}" if len(loads) == 1 else ""
            figure = figures.compose(series, dataclasses.replace(spec, title=title))
        sections.append(Section(metric, notes, png=save_figure(out, metric, figure)))
    return sections


def _comparison_sections(entries: list[Entry], out: Path) -> list[Section]:
    sections = []
    if rows := comparisons.paired_differences(entries):
        about = "Under one seed all methods see the same teachers and examples, so runs pair up."
        cells = [
            [r["curve"], r["minus"], number(r["alpha"]), with_error(r["difference"], r["sem"])]
            for r in rows
        ]
        header = ["curve", "minus", "α", f"difference in {rows[0]['metric']}"]
        sections.append(
            _listing("Paired differences", about, header, cells, rows, out / "differences.csv")
        )
    if rows := comparisons.extrapolations(entries):
        about = "The intercept of a straight line in 1/N, with its standard error."
        cells = [
            [
                r["curve"],
                r["sizes"],
                number(r["alpha"]),
                with_error(r["limit"], r["sem"]),
                number(r["theory"]),
            ]
            for r in rows
        ]
        header = ["curve", "N", "α", f"{rows[0]['metric']} at N → ∞", "theory"]
        sections.append(
            _listing("Infinite size", about, header, cells, rows, out / "extrapolation.csv")
        )
    return sections


def _listing(
    title: str, about: str, header: list[str], cells: list[list[str]], rows: list[Row], path: Path
) -> Section:
    write(path, tables.to_csv(rows))
    shown = [cells[i] for i in tables.spread(len(cells), _MOST_TABLE_ROWS)]
    return Section(title, [f"{about} All rows are in {path.name}."], [Table(header, shown)])
