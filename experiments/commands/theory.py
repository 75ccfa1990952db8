"""The `theory` command: the predicted curves alone, as CSV and figure."""

import dataclasses

from perceptron_torch.jobs import predicted_rows

from ..config.build import build
from ..errors import UsageError, unknown
from ..pages import figures, tables
from ..pages.series import Series, predicted_lines
from ..request import Request
from ..store import keys
from ..store.folder import claim


def write_theory(requests: list[Request]) -> None:
    """One request, or one for each point of a sweep."""
    first = requests[0]
    built = [build(curve, is_simulated=False) for request in requests for curve in request.curves]
    curves, jobs = zip(*built, strict=True)
    flats = [keys.flatten(curve.settings) for curve in curves]
    varied = keys.differing(flats)
    spec = first.figure
    if spec.x not in ("load", "effective_load"):
        spec = type(spec)()  # a trajectory has no theory, so the learning curve stands in
    spec = dataclasses.replace(spec, y=spec.y[:1] or [jobs[0].outline.lead])

    rows, series, shown, reasons = [], [], [], []
    for curve, job, flat in zip(curves, jobs, flats, strict=True):
        label = curve.label if len(requests) == 1 else keys.describe(flat, varied)
        theory, alphas = job.predict(), job.outline.alphas
        reasons += [note for note in theory.notes if note.startswith("No theory")]
        own: list[tables.Row] = [
            row | ({"label": label} if label else {}) for row in predicted_rows(theory, alphas)
        ]
        rows += own
        series.append(Series(label, lines=predicted_lines(theory, spec.y[0], spec)))
        lead = [
            row for row in own if row["metric"] == spec.y[0] and row["curve"] == own[0]["curve"]
        ]
        shown += [
            [tables.number(row["alpha"]), tables.number(row["value"]), row["curve"], label]
            for row in (lead[i] for i in tables.spread(len(lead), 8 if len(jobs) == 1 else 3))
        ]
    if not rows:
        raise UsageError(f"{reasons[0]} The run command can still simulate it.")
    if not shown:
        metrics = dict.fromkeys(row["metric"] for row in rows)
        raise UsageError(unknown(f"predicted metric figure.y={spec.y[0]}", spec.y[0], metrics))

    settings = {str(i): curve.settings for i, curve in enumerate(curves)}
    with claim(first.out, "prediction", settings, first.command) as folder:
        figure = figures.compose(series, spec)
        folder.begin()
        folder.write("theory.csv", tables.to_csv(rows))
        for kind in ("png", "pdf"):
            folder.write(f"theory.{kind}", figures.encode(figure, kind))
        folder.update(finished=True)
    print(
        tables.Table(["α", spec.y[0], "curve", "label" * any(row[3] for row in shown)], shown),
        *dict.fromkeys(reasons),
        sep="\n",
    )
    print(f"\nFigure:  {first.out / 'theory.png'}\nResults: {first.out / 'theory.csv'}")
