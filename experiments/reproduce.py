"""The `reproduce` command: every preset, and the papers' claims, in one report."""

import dataclasses

import hydra

from .errors import UsageError
from .folder import claim, read_manifest, write
from .request import Request
from .schema import CONF_DIR

PRESETS = [
    *(f"bko_fig{number}" for number in range(1, 6)),
    "bko_table1",
    *(f"kc_fig{number}" for number in range(1, 6)),
    "stopping_vs_ridge",
]
_KEYS = ("out", "overwrite", "seed", "runs", "device", "dtype", "memory_gb")


def reproduce(overrides: list[str]) -> None:
    for override in overrides:
        if override.partition("=")[0] not in _KEYS:
            raise UsageError(f"reproduce does not take {override}: use one of {'=, '.join(_KEYS)}=")
    requests = {name: _request(name, overrides) for name in PRESETS}
    first = requests[PRESETS[0]]

    from . import board, claims, tables
    from .build import build_all
    from .page import write_page
    from .report import HOW_TO_READ, preset_section
    from .run import run, show_tensorboard

    checked = build_all(first)[0][0].settings
    settings = {key: checked[key] for key in ("seed", "runs", "dtype")}
    with claim(first.out, "reproduction", settings, first.overwrite) as folder:
        folder.begin()
        sections, curves, rows = [], {}, []
        for name, request in requests.items():
            path, entries, _ = run(
                dataclasses.replace(request, out=first.out / name, overwrite=False),
                with_figure=False,
            )
            sections.append(preset_section(path, read_manifest(path), first.out))
            board.write_image(path, sections[-1].png or b"")
            curves[name] = [entry.curve for entry in entries]
            own = [r | {"preset": name, "curve": e.label} for e in entries for r in e.curve.rows()]
            rows += own
            print(f"{name:<18} {tables.tally(own)}", flush=True)
        sections += claims.sections(curves, settings["seed"], settings["runs"] * 2, first.device)
        write(first.out / "results.csv", tables.to_csv(rows))
        write_page(first.out, "Two papers on the perceptron, reproduced", HOW_TO_READ, sections)
        folder.update(finished=True)
    print(f"\nReport:      {first.out / 'report.html'}\nFigures:     {first.out / 'figures'}")
    show_tensorboard(first.out)


def _request(preset: str, overrides: list[str]) -> Request:
    overrides = [f"experiment={preset}", *overrides]
    with hydra.initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        config = hydra.compose("config", overrides, return_hydra_config=True)
        return Request.of(config, config.hydra, overrides)
