"""The `reproduce` command: every preset, and the papers' claims, in one report."""

import dataclasses

from .. import shell
from ..config.compose import request_for
from ..config.launch import for_hydra
from ..errors import UsageError
from ..request import Command, continuable
from ..store.folder import Folder, claim

PRESETS = [
    *(f"bko_fig{number}" for number in range(1, 6)),
    "bko_table1",
    *(f"kc_fig{number}" for number in range(1, 6)),
    "stopping_vs_ridge",
]
_KEYS = ("out", "overwrite", "replace_before", "seed", "runs", "device", "dtype", "memory_gb")


def reproduce(overrides: list[str]) -> None:
    for override in overrides:
        if override.partition("=")[0] not in _KEYS:
            raise UsageError(f"reproduce does not take {override}: use one of {'=, '.join(_KEYS)}=")
    command = Command("reproduce", overrides)
    requests = {
        name: request_for([f"experiment={name}", *for_hydra(overrides)], command)
        for name in PRESETS
    }
    first = requests[PRESETS[0]]

    from ..config.build import build
    from ..pages import board, tables
    from ..pages.page import write_page
    from ..pages.sections import HOW_TO_READ, preset_section
    from . import claims
    from .run import run

    checked, _ = build(first.curves[0])
    settings = {key: checked.settings[key] for key in ("seed", "runs", "dtype")}
    with (
        continuable(first.command, first.out),
        claim(first.out, "reproduction", settings, first.command) as folder,
    ):
        folder.begin(continuation=first.command.continuation)
        sections, curves, rows = [], {}, []
        for name, request in requests.items():
            own_folder = dataclasses.replace(request, out=first.out / name)
            path, entries, _, device = run(own_folder, folder, with_figure=False)
            preset = Folder(path)
            sections.append(preset_section(preset, folder))
            board.write_image(preset, sections[-1].png or b"")
            curves[name] = [entry.curve for entry in entries]
            own = [r | {"preset": name, "curve": e.label} for e in entries for r in e.curve.rows()]
            rows += own
            print(f"{name:<18} {tables.tally(own)}", flush=True)
        sections += claims.sections(curves, settings["seed"], settings["runs"] * 2, first.device)
        folder.write("results.csv", tables.to_csv(rows))
        write_page(folder, "Two papers on the perceptron, reproduced", HOW_TO_READ, sections)
        folder.update(finished=True)
    print(f"\nDevice:      {device}")
    print(f"Report:      {first.out / 'report.html'}\nFigures:     {first.out / 'figures'}")
    shell.show_tensorboard(first.out)
