"""The `report` command: figures and verdicts for any stored runs and sweeps, with no simulation."""

from collections import Counter
from datetime import datetime
from pathlib import Path

from ..errors import UsageError
from ..pages import comparisons, sections, tables
from ..pages.page import Section, write_page
from ..request import Command, how_to_continue
from ..store.folder import Folder, claim
from ..store.manifest import Manifest
from ..store.results import Results, Stored, labelled, read_all
from ..store.status import is_half_overwritten, read_statuses

_MOST_PRESETS = 12


def report_command(folders: list[Path], out: Path | None) -> None:
    stored = read_all(folders)
    for error in stored.damaged.values():
        if not stored.entries:
            raise error
    if not any(manifest["kind"] in ("run", "sweep") for manifest in stored.manifests.values()):
        raise UsageError(f"no run or sweep in {', '.join(map(str, folders))}: name the out= of one")
    out = out or Path("outputs", f"report_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
    with claim(out, "report", {}, Command("report", [])) as folder:
        folder.begin()
        write_report(folders, stored, folder)
        folder.update(finished=True)
    for line in _progress(stored).paragraphs:
        print(line)
    show_report(out)


def show_report(out: Path) -> None:
    print(f"Report:      {out / 'report.html'}")
    if (out / "results.csv").exists():
        print(f"Results:     {out / 'results.csv'}")


def write_report(folders: list[Path], stored: Stored, out: Folder) -> None:
    out.delete(r"figures/.*|(results|differences|extrapolation)\.csv")
    jobs = labelled(stored.entries)
    pooled = comparisons.pool_seeds(jobs)
    page = [progress] if (progress := _progress(stored)).paragraphs else []
    if pooled:
        out.write("results.csv", tables.to_csv(Results(jobs).rows()))
        page.append(sections.verdict_section("Verdicts", pooled))
        presets = [path for path in stored.manifests if _is_whole_preset(path, stored)]
        page += [sections.preset_section(Folder(path), out) for path in presets[:_MOST_PRESETS]]
        page += sections.metric_sections(pooled, out) + sections.comparison_sections(pooled, out)
    names = ", ".join(str(folder) for folder in folders)
    write_page(out, f"Report on {names}", sections.HOW_TO_READ, page)


def _is_whole_preset(path: Path, stored: Stored) -> bool:
    manifest = stored.manifests[path]
    has_own_figure = manifest["kind"] == "figure" or (manifest.get("figure") or {}).get("title")
    parts = [stored.manifests.get(path / part["folder"]) for part in manifest.get("curves", [])]
    return bool(has_own_figure) and all(m and m["finished"] for m in [manifest, *parts])


def _progress(stored: Stored) -> Section:
    section = Section("Jobs", [f"Left out: {reason}." for reason in stored.left_out])
    for path, manifest in stored.manifests.items():
        if manifest["kind"] == "sweep":
            jobs = read_statuses(path)
            counts = Counter(job.status for job in jobs)
            summary = ", ".join(f"{counts[s]} {s}" for s in ("done", "failed", "pending"))
            section.paragraphs.append(f"{path}: {summary if jobs else 'its list of jobs is lost'}.")
            if is_half_overwritten(path, manifest):
                section.paragraphs.append(
                    "Its pending jobs may show results from before the overwrite."
                )
            if open_jobs := [[j.name, j.status, j.reason] for j in jobs if j.status != "done"]:
                section.tables.append(tables.Table(["job", "status", "reason"], open_jobs))
        elif manifest["kind"] == "run" and not manifest["finished"]:
            section.paragraphs.append(f"{path} is unfinished and left out.")
        if _can_be_continued(manifest):
            command = how_to_continue(manifest["continuation"], path)
            section.paragraphs.append(f"To continue: {command}")
    return section


def _can_be_continued(manifest: Manifest) -> bool:
    """A job is continued through the folder that holds it."""
    return not manifest["finished"] and "continuation" in manifest and not manifest.get("place")
