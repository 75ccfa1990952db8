"""TensorBoard events. Simulation and theory are sub-runs with equal tags, so they share a chart."""

import io
import math
import os
import re
import struct
import textwrap
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from perceptron_torch import Curve
from perceptron_torch.quantities import EXAMPLES, LEARNING_ERROR

from ..store import keys
from ..store.folder import Folder
from ..store.results import Entry
from . import figures as drawing
from . import tables
from .series import traced_metrics, traces

Stamped = tuple[int, Summary]


def write_events(folder: Folder, entry: Entry, png: bytes | None) -> None:
    curve = entry.curve
    simulation = [*_over_load(curve, None), *_trajectories(curve), *_settings_and_verdict(entry)]
    _write(folder, "simulation", simulation + ([_image("curves/figure", png)] if png else []))
    for line in curve.theory.lines:
        name = line if line == "theory" else f"reference_{keys.slug(line)}"
        _write(folder, name, list(_over_load(curve, line)))


def write_image(folder: Folder, png: bytes) -> None:
    _write(folder, "all_curves", [_image("curves/figure", png)])


def write_sweep_figure(folder: Path | Folder, figures: Mapping[str, Figure]) -> None:
    """A sweep's combined figures, by title, in place of its earlier ones.

    Pass the `Folder` while one is open: its ledger would not learn of a file written by path.
    """
    images = [_image(f"all_curves/{name}", drawing.encode(f, "png")) for name, f in figures.items()]
    _write(Folder(folder) if isinstance(folder, Path) else folder, "all_curves", images)


def _steps(curve: Curve) -> tuple[list[int], str]:
    """One for each load, and what they count."""
    if curve.outline.axis == EXAMPLES:
        return curve.outline.counts, "examples"
    # A step is a whole number, and a repeated one would erase the point before it.
    scale = 1000
    while len(set(steps := np.rint(scale * curve.alphas).astype(int).tolist())) < len(steps):
        scale *= 10
    return steps, f"{scale} α"


def _over_load(curve: Curve, line: str | None) -> Iterator[Stamped]:
    steps, unit = _steps(curve)
    for metric in curve.metrics:
        if line is not None and metric not in curve.theory.lines[line]:
            continue
        values = (
            curve.values(metric).mean(0)
            if line is None
            else curve.theory.at(curve.alphas, metric, line)
        )
        # Groups are shown in alphabetical order, so the leading metric opens the page.
        group = "curves" if metric in (curve.metrics[0], LEARNING_ERROR) else "more_curves"
        for step, value in zip(steps, values, strict=True):
            yield step, _scalar(f"{group}/{metric} (step = {unit})", value)


def _trajectories(curve: Curve) -> Iterator[Stamped]:
    for axis in ("step", "sweep"):
        for metric in traced_metrics(curve, axis):
            for alpha, x, values in traces(curve, axis, metric):
                tag = f"training/{metric} by {axis}, α = {alpha:.6g}"
                yield from (
                    (int(k), _scalar(tag, v)) for k, v in zip(x, values.mean(0), strict=True)
                )


def _settings_and_verdict(entry: Entry) -> Iterator[Stamped]:
    settings = {
        key: value if isinstance(value, int | float) and abs(value) < 2**53 else keys.show(value)
        for key, value in entry.flat.items()
    }
    # Without the experiment's record, TensorBoard shows the columns of all runs, not one run's.
    _, start, end = summary.hparams(settings, {})
    text = "\n".join([entry.label, tables.short_tables(entry.curve), *entry.curve.notes])
    # Indented, so that Markdown leaves it as it is.
    verdict = summary.text("verdict", textwrap.indent(text.strip("\n"), "    ", lambda _: True))
    yield from ((0, record) for record in (start, end, verdict))


def _scalar(tag: str, value: float) -> Summary:
    """NaN is drawn as a gap with a mark, while infinity would cut off the rest of the line."""
    return Summary(
        value=[Summary.Value(tag=tag, simple_value=value if abs(value) < 1e38 else math.nan)]
    )


def _image(tag: str, png: bytes) -> Stamped:
    width, height = struct.unpack(">II", png[16:24])
    image = Summary.Image(width=width, height=height, colorspace=4, encoded_image_string=png)
    return 0, Summary(value=[Summary.Value(tag=tag, image=image)])


def _write(folder: Folder, run: str, records: list[Stamped]) -> None:
    """In one piece: `SummaryWriter` appends from a thread, and could leave half a file."""
    buffer, now = io.BytesIO(), time.time()
    writer = RecordWriter(buffer)
    writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
    for step, record in records:
        writer.write(Event(wall_time=now, step=step, summary=record).SerializeToString())
    # An open TensorBoard rereads no file, but goes on to one whose name sorts later.
    prefix = f"{run}/events.out.tfevents.curve"
    cleared = [f"{run}/{path.name}" for path in folder.cleared if path.parent == folder.path / run]
    earlier = sorted(name for name in (*folder.ledger.names, *cleared) if name.startswith(prefix))
    name = f"{prefix}.{time.time_ns()}"
    folder.write(name, buffer.getvalue())
    folder.delete(rf"{re.escape(run)}/events\..*", but=name)
    # Its Python reader waits for ever on a file that is gone, so the last one stays, empty.
    if earlier and not os.path.lexists(folder.path / earlier[-1]):
        folder.write(earlier[-1], b"")
