"""A folder deletes only what it wrote itself, and only when it is told to."""

import errno
import json
import os
import random
import shutil
from pathlib import Path

import filelock
import pytest

from experiments import load
from experiments.store import lock

pytestmark = pytest.mark.usefixtures("no_figures")

SMALL = "n=6 runs=2 alphas=2"
KINDS = {
    "run": f"run {SMALL}",
    "figure": f"run {SMALL} experiment=kc_fig2",
    "sweep": f"run {SMALL} -m seed=0,1",
    "theory": "theory alphas=2",
}
NAMES = [
    "results.csv",
    "report.html",
    "theory.pdf",
    "curve.png",
    "notes.txt",
    "settings.json",
    "multirun.yaml",
    "figures/report-final.docx",
    "figures/report-Q.png",
    "chunks/mine.npz",
    "sub/manifest.json",
    "simulation/events.out.tfevents.mine",
    ".partial-notes",
    ".jobs/mine.json",
]


def as_released(root):
    """Take away what the first release did not write."""
    for path in Path(root).rglob("manifest.json"):
        manifest = json.loads(path.read_text("utf-8"))
        later = "id", "begun", "place", "draws", "results", "code", "continuation", "config_flags"
        path.write_text(json.dumps({k: v for k, v in manifest.items() if k not in later}))
        (path.parent / "ledger.jsonl").unlink()
        if manifest["kind"] == "sweep":
            (path.parent / ".jobs/commands.json").unlink(missing_ok=True)
            shutil.rmtree(path.parent / "all_curves", ignore_errors=True)
    for path in Path(root).rglob("events.out.tfevents.curve.*"):
        path.rename(path.with_suffix(""))


def tree(root="."):
    """Every file's bytes and every link's target."""
    paths = [Path(top, name) for top, *lists in os.walk(root) for names in lists for name in names]
    return {
        path: os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in paths
        if (path.is_symlink() or path.is_file()) and path.name != ".lock"
    }


def is_below(path, folder):
    return path.is_relative_to(folder)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.slow
def test_any_commands_leave_alone_what_they_were_not_told_to_overwrite(cli, seed):
    choice, places = random.Random(seed).choice, [Path(p) for p in ("a", "b", "a/in", "a/in/most")]
    cli(f"{choice([*KINDS.values()][:3])} out=a")
    cli(f"{KINDS['run']} out=elsewhere")
    if seed % 2:
        as_released(".")
    made = {Path("a"): set(tree("a")), **{place: set() for place in places[1:]}}

    for step in range(10):
        place, name = choice(places), choice(NAMES)
        is_plain = not any(p.is_symlink() for p in (place / name).parents)
        if is_plain and not os.path.lexists(place / name) and not (seed % 2 and place.name == "a"):
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_text(f"mine {step}")
        place.mkdir(parents=True, exist_ok=True)
        jobs = [p for p in Path("a").glob("seed=0-*") if not p.is_symlink()]
        source = choice([Path("elsewhere"), *jobs[:1]])
        shutil.copytree(source, place / f"copy{step}-{source.name}")
        link = place / choice(["figures", "chunks", f"link{step}", f"link{step}", f"link{step}"])
        if not os.path.lexists(link):
            link.symlink_to(Path("elsewhere").resolve() / choice([".", "chunks"]))

        out, overwrite = choice(places), choice([False, True])
        kind = choice([*KINDS, "report"])
        line = f"{KINDS[kind]} overwrite={overwrite}" if kind in KINDS else f"report {place}"
        before = tree()
        cli(f"{line} out={out}", fails=None)
        after = tree()
        changed = {path for path in before if after.get(path) != before[path]}
        assert changed <= made[out], line
        if not overwrite or kind == "report":
            assert not [path for path in changed if path.suffix == ".npz"], line
        made[out] = (made[out] & after.keys()) | (after.keys() - before.keys())
        assert all(is_below(path, out) for path in made[out]), line


def test_a_report_into_a_study_leaves_its_runs(cli):
    cli(f"{KINDS['run']} out=study/a")
    before = tree("study/a")
    for _ in range(2):
        cli("report study out=study")
    assert tree("study/a") == before
    assert "overwrite" not in cli("report study/a out=study/a", fails=True).err


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_overwriting_takes_all_of_ours_and_nothing_else(cli, kind):
    cli(f"{KINDS[kind]} out=a")
    cli(f"{KINDS['run']} seed=5 out=a/nested")
    ours = tree("a").keys() - tree("a/nested").keys()
    for job in list(Path("a").glob("*-*/")):
        shutil.copytree(job, f"a/copy-{job.name}")
    Path("a/link").symlink_to("nested")
    Path("a/figures").mkdir(exist_ok=True)
    for name in ("figures/report-final.docx", "theory.pdf", "report.html"):
        if not Path("a", name).exists():
            Path("a", name).write_text("mine")
    theirs = {path: content for path, content in tree("a").items() if path not in ours}

    for out in "ab":
        cli(f"{KINDS['run']} n=7 overwrite=true out={out}")
    after = tree("a")
    assert theirs.items() <= after.items()
    assert sum(map(bool, after.values())) == len(theirs) + len(tree("b"))


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_edited_file_of_ours_is_kept(cli, overwrite):
    cli(f"{KINDS['run']} out=a")
    table = Path("a/results.csv").read_text()
    Path("a/results.csv").write_text(table + "my remark")
    cli(f"{KINDS['run']} overwrite={overwrite} out=a")
    assert Path("a/results.csv").read_text() == table
    assert Path("a/changed-1-results.csv").read_text().endswith("my remark")


@pytest.mark.slow
def test_a_hard_linked_backup_stays_as_it_was(cli):
    cli(f"{KINDS['sweep']} out=a")
    shutil.copytree("a", "backup", copy_function=os.link)
    before = tree("backup")
    cli(f"{KINDS['sweep']} seed=1,2 overwrite=true out=a")
    assert tree("backup") == before


@pytest.mark.slow
def test_a_job_in_use_stops_an_overwrite_before_anything_is_deleted(cli):
    cli(f"{KINDS['sweep']} out=a")
    before = tree("a")
    with lock.locked(max(Path("a").glob("seed=*"))):
        assert "in use" in cli(f"{KINDS['run']} overwrite=true out=a", fails=True).err
    assert tree("a") == before


@pytest.mark.slow
def test_where_an_open_file_cannot_be_deleted(cli, monkeypatch):
    """As on Windows."""
    unlink, held = Path.unlink, []

    def recorded(path):
        held.append(filelock.FileLock(path))
        return held[-1]

    def strict(path, missing_ok=False):
        if any(one.is_locked and Path(one.lock_file) == path for one in held):
            raise PermissionError(errno.EACCES, "used by another process")
        unlink(path, missing_ok)

    monkeypatch.setattr(lock, "FileLock", recorded)
    monkeypatch.setattr(Path, "unlink", strict)
    cli(f"{KINDS['figure']} out=a")
    cli(f"{KINDS['figure']} n=7 overwrite=true out=a")
    assert [settings["n"] for settings in load("a").settings] == [7, 7]
    assert len(list(Path("a").glob("*-*"))) == 2


@pytest.mark.slow
def test_where_there_is_no_flock(cli, monkeypatch):
    """As on some Lustre mounts."""

    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    cli(f"{KINDS['sweep']} out=a")
    marker = max(Path("a").glob("seed=*")) / ".in-use"
    marker.touch()  # as a killed job leaves it
    assert f"delete {marker}" in cli(f"{KINDS['sweep']} out=a", fails=True).err
    marker.unlink()
    cli(f"{KINDS['sweep']} out=a")


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("run", ["results.csv", "curve.pdf"]),
        ("sweep", ["results.csv", "report.html", "multirun.yaml", "figures/report-Q.pdf"]),
    ],
)
@pytest.mark.slow
def test_every_edit_survives_an_overwrite(cli, kind, names):
    cli(f"{KINDS[kind]} out=a")
    for name in names:
        with Path("a", name).open("ab") as file:
            file.write(b"my remark")
    cli(f"{KINDS[kind]} overwrite=true out=a")
    assert sum(content.endswith(b"my remark") for content in tree("a").values()) == len(names)


def test_a_strangers_chunk_stops_an_overwrite_before_anything_is_deleted(cli):
    cli(f"{KINDS['run']} out=a")
    Path("a/chunks/runs-0000000-0000009.npz").write_text("mine")
    before = tree("a")
    assert "did not write" in cli(f"{KINDS['run']} overwrite=true out=a", fails=True).err
    assert tree("a") == before


def test_hydra_replaces_no_file_of_a_users_elsewhere(cli):
    Path("multirun.yaml").write_text("mine")
    assert "move it" in cli(f"{KINDS['sweep']} hydra.sweep.dir=. out=a", fails=True).err
    assert Path("multirun.yaml").read_text() == "mine"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_folder_without_a_ledger_is_never_changed(cli, kind):
    cli(f"{KINDS[kind]} out=a")
    as_released("a")
    before = tree("a")
    for overwrite in False, True:
        assert "no ledger" in cli(f"{KINDS[kind]} overwrite={overwrite} out=a", fails=True).err
    assert tree("a") == before
