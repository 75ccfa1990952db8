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

    from perceptron_torch.views.cells import tally

    from ..config.build import build
    from ..pages import answer, board, tables
    from ..pages.page import Block, Section, clear_figures, write_page
    from ..pages.sections import preset_section
    from ..pages.verdicts import HOW_TO_READ
    from . import claims
    from .run import run

    checked, _ = build(first.curves[0])
    settings = {key: checked.settings[key] for key in ("seed", "runs", "dtype")}
    with (
        continuable(first.command, first.out),
        claim(first.out, "reproduction", settings, first.command) as folder,
    ):
        folder.begin(**first.command.record)
        presets = {}
        for name, request in requests.items():
            own_folder = dataclasses.replace(request, out=first.out / name)
            _, presets[name], _, device = run(own_folder, folder, with_figure=False)
            drawn = presets[name][0].drawn_metrics
            rows = [row for e in presets[name] for row in e.rows if row["metric"] in drawn]
            print(f"{name:<18} {', '.join(drawn)}: {tally(rows)}", flush=True)
        curves = {name: [entry.curve for entry in own] for name, own in presets.items()}
        papers = claims.check(curves, settings["seed"], settings["runs"] * 2, first.device)
        on_claims, doubtful = claims.summary(papers)
        named = [(name, entry) for name, own in presets.items() for entry in own]
        entries = [dataclasses.replace(e, label=f"{name} {e.label}".strip()) for name, e in named]
        on_theory, *_ = answer.on_theory(entries)  # one n for all presets would be poor advice

        clear_figures(folder)
        sections = [preset_section(Folder(first.out / name), folder) for name in presets]
        for name, section in zip(presets, sections, strict=True):
            board.write_image(Folder(first.out / name), section.pictures[0].png)
        sections += [*claims.sections(papers), Section("How to read the figures", [HOW_TO_READ])]
        rows = [row | {"preset": name, "curve": e.label} for name, e in named for row in e.rows]
        folder.write("results.csv", tables.to_csv(rows))
        opening: list[Block] = [on_claims, claims.table(doubtful), on_theory]
        write_page(folder, "Two papers on the perceptron, reproduced", opening, sections)
        folder.update(finished=True)
    print(f"\n{on_claims}")
    for one in doubtful:
        outcome = "Unresolved" if one.holds is None else "Fails"
        print(f"  {outcome}. {one.text}: printed {one.printed}, ours {one.ours}")
    print(f"{on_theory}\n\nDevice:      {device}")
    print(f"Report:      {first.out / 'report.html'}\nFigures:     {first.out / 'figures'}")
    shell.show_tensorboard(first.out)
