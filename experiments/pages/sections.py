"""The sections of a report: verdicts, figures and comparisons of stored curves."""

import dataclasses
from collections import Counter
from collections.abc import Callable

from .. import shell
from ..request import FigureSpec
from ..store import keys
from ..store.folder import Folder
from ..store.results import Entry, load_entry
from . import comparisons, figures, tables
from .page import Section, save_figure
from .tables import Row, Table, number, with_error

HOW_TO_READ = (
    "Points are means over runs with their standard errors, and solid lines are the theory for "
    "N → ∞. A row, one metric at one load, agrees when it is within a margin of statistical and "
    "finite-size error that is under 10% of the value; with a wider margin it is inconclusive. "
    "A table's theory is an approximation for its own rows, and its margin allows 5% for that."
)
_MOST_CURVES_DRAWN = 42
_MOST_TABLE_ROWS = 60


def preset_entries(preset: Folder) -> list[Entry]:
    if preset.manifest["kind"] == "run":
        return [load_entry(preset)]
    return [
        dataclasses.replace(load_entry(Folder(preset.path / part["folder"])), label=part["label"])
        for part in preset.manifest["curves"]
    ]


def preset_section(preset: Folder, out: Folder) -> Section:
    """A preset's own figure, with where its settings come from and the command that makes it."""
    path, manifest = preset.path, preset.manifest
    entries, spec = preset_entries(preset), FigureSpec(**manifest["figure"])
    section = verdict_section(spec.title or path.name, entries)
    figure = figures.figure_of(
        [(e.label, e.curve) for e in entries], dataclasses.replace(spec, title="")
    )
    section.png = save_figure(out, path.name, figure)
    origins = {"From the paper": spec.from_paper, "Our choice": spec.our_choice}
    section.paragraphs[:0] = [f"{origin}: {text}" for origin, text in origins.items() if text]
    arguments = [*manifest.get("config_flags", []), *manifest["overrides"]]
    section.command = shell.join(["python", "-m", "experiments", "run", *arguments])
    return section


def verdict_section(title: str, entries: list[Entry]) -> Section:
    rows = [entry.curve.rows() for entry in entries]
    overview = [
        [entry.label or "all", str(entry.curve.outline.n), str(entry.curve.runs), tables.tally(own)]
        for entry, own in zip(entries, rows, strict=True)
    ]
    found = [Table(["curve", "N", "runs", "verdicts over all metrics and loads"], overview)]
    axis = tables.common_axis(entry.curve.outline for entry in entries)
    differing = [
        [
            e.label,
            axis.number(r[axis.column]),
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
                ["curve", axis.symbol, "metric", "simulation", "theory", ""],
                differing[:_MOST_TABLE_ROWS],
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


def metric_sections(entries: list[Entry], out: Folder) -> list[Section]:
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
            loads = {
                entry.curve.outline.axis.phrase.format(f"{entry.flat[entry.loads_key][-1]:.10g}")
                for entry in having
            }
            title = loads.pop() if len(loads) == 1 else ""
            figure = figures.compose(series, dataclasses.replace(spec, title=title))
        sections.append(Section(metric, notes, png=save_figure(out, metric, figure)))
    return sections


def comparison_sections(entries: list[Entry], out: Folder) -> list[Section]:
    sections = []
    if rows := comparisons.paired_differences(entries):
        about = "Under one seed all methods see the same examples, so runs pair up."
        axis = tables.common_axis(entry.curve.outline for entry in entries)
        found = _by_metric(
            rows,
            ["curve", "minus", axis.symbol, "difference in {metric}"],
            lambda r: [
                r["curve"],
                r["minus"],
                axis.number(r[axis.column]),
                with_error(r["difference"], r["sem"]),
            ],
        )
        out.write("differences.csv", tables.to_csv(rows))
        sections.append(
            Section("Paired differences", [f"{about} All rows are in differences.csv."], found)
        )
    if rows := comparisons.extrapolations(entries):
        about = "The intercept of a straight line in 1/N, with its standard error."
        found = _by_metric(
            rows,
            ["curve", "N", "α", "{metric} at N → ∞", "theory"],
            lambda r: [
                r["curve"],
                r["sizes"],
                number(r["alpha"]),
                with_error(r["limit"], r["sem"]),
                number(r["theory"]),
            ],
        )
        out.write("extrapolation.csv", tables.to_csv(rows))
        sections.append(
            Section("Infinite size", [f"{about} All rows are in extrapolation.csv."], found)
        )
    return sections


def _by_metric(
    rows: list[Row], header: list[str], cells: Callable[[Row], list[str]]
) -> list[Table]:
    """One table for each metric, since curves lead with different ones."""
    found = []
    for metric in dict.fromkeys(row["metric"] for row in rows):
        own = [row for row in rows if row["metric"] == metric]
        shown = [cells(own[i]) for i in tables.spread(len(own), _MOST_TABLE_ROWS)]
        found.append(Table([column.format(metric=metric) for column in header], shown))
    return found
