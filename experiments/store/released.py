"""What a folder of format 1 owns when it has no ledger, as the first release wrote none."""

import base64
import re
from pathlib import Path

from . import keys
from .manifest import MANIFEST, Manifest

# The fingerprint of NumPy's draws under the first release.
DRAWS = "d8fc286cf876340c"

_CLOCK_SLACK = 2  # seconds: some file systems keep no finer times
_EVENTS = r"/events\.out\.tfevents\.curve(\.\d+)?"
_DRAWN = r"curve\.(png|pdf)"
_REPORT = r"report\.html|(results|differences|extrapolation)\.csv"
_NAMES = {
    "run": r"theory\.npz|results\.csv|chunks/runs-\d{7}-\d{7}\.npz"
    rf"|(simulation|theory|reference_[^/]+){_EVENTS}|{_DRAWN}",
    "figure": rf"results\.csv|all_curves{_EVENTS}|{_DRAWN}",
    "sweep": rf"{_REPORT}|multirun\.yaml|\.jobs/(plan|\d+)\.json",
    "report": _REPORT,
    "reproduction": r"report\.html|results\.csv",
    "prediction": r"theory\.(csv|png|pdf)",
}


def own_files(folder: Path, manifest: Manifest) -> list[str]:
    """The names that this kind of folder was written with."""
    pattern = re.compile(rf"settings\.json|{_NAMES.get(manifest['kind'], '')}")
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    names = [name for p in paths if pattern.fullmatch(name := p.relative_to(folder).as_posix())]
    if "report.html" in names and (folder / "report.html").is_file():
        page = (folder / "report.html").read_bytes()
        names = [n for n in names if n in ("results.csv", "settings.json") or _fits(n, page)]
        for png in folder.glob("figures/report-*.png"):
            if png.is_file() and base64.b64encode(png.read_bytes()) in page:
                names += [f"figures/{png.stem}.png", f"figures/{png.stem}.pdf"]
    return names


def is_edited(folder: Path, name: str) -> bool:
    """Whether a table, page or figure is younger than the manifest, which was written after it."""
    path = folder / name
    if path.suffix not in (".csv", ".html", ".pdf", ".png", ".yaml") or not path.is_file():
        return False
    return path.stat().st_mtime > (folder / MANIFEST).stat().st_mtime + _CLOCK_SLACK


def is_job(name: str, job: Manifest, parent: Manifest) -> bool:
    """Whether a folder has the very name that its parent would have given it."""
    overrides = job.get("overrides", [])
    if parent["kind"] == "reproduction":
        return f"experiment={name}" in overrides
    stem, _, mark = name.rpartition("-")
    if mark != job["fingerprint"][:10]:
        return False
    if parent["kind"] == "figure":
        is_listed = any(curve["folder"] == name for curve in parent.get("curves", []))
        return is_listed or (not parent["finished"] and stem == keys.slug(job.get("label", "")))
    typed = ",".join(keys.safe(override) for override in overrides)
    is_named = stem == "job" or all(piece in typed for piece in stem.split(","))
    return parent["kind"] == "sweep" and is_named


def _fits(name: str, page: bytes) -> bool:
    """A report names the further tables that it wrote."""
    return not name.endswith(".csv") or name.encode() in page
