"""The `theory` command: the predicted curves alone, as CSV and figure."""

import dataclasses

from perceptron_torch.internal import (
    EXAMPLES,
    THEORY,
    Series,
    TextTable,
    cut_short,
    number,
    own_axis,
    predicted_lines,
    predicted_rows,
    spread,
)

from ..config.build import build
from ..errors import UsageError, unknown
from ..report import figures, tables
from ..report.figures import view_of
from ..request import Request
from ..store import keys
from ..store.output import open_locked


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
    infos, theories = [job.info for job in jobs], [job.predict("auto") for job in jobs]
    predicted = list(theories[0].lines.get(THEORY, {}))
    lead = infos[0].primary_metric
    if predicted and lead not in predicted:
        lead = predicted[0]
    spec = dataclasses.replace(spec, x=own_axis(spec.x, infos), y=spec.y[:1] or [lead])
    axis = tables.common_axis(infos)

    rows, series, shown = [], [], []
    reasons: list[str] = []
    predicted_loads = 0
    for curve, job, theory, flat in zip(curves, jobs, theories, flats, strict=True):
        info, alphas = job.info, job.method.loads
        label = curve.label if len(requests) == 1 else keys.describe(flat, varied)
        reasons += info.notes if axis == EXAMPLES else []
        reasons += [note for note in theory.notes if not note.startswith("No verdict")]
        own = predicted_rows(theory, alphas)
        for row in own:
            row |= {"label": label} if label else {}
            row |= {"examples": round(row["alpha"] * info.n)} if axis == EXAMPLES else {}
        rows += own
        lines = predicted_lines(theory, info, spec.y[0], view_of(spec), alphas)
        series.append(Series(label, lines=lines, is_limit=info.axis != EXAMPLES))
        main = [
            row for row in own if row["metric"] == spec.y[0] and row["curve"] == own[0]["curve"]
        ]
        predicted_loads += len(main)
        shown += [
            [axis.number(row[axis.column]), number(row["value"]), row["curve"], label]
            for row in (main[i] for i in spread(len(main), 8 if len(jobs) == 1 else 3))
        ]
    if not rows:
        raise UsageError(f"{reasons[-1]} The run command can still simulate it.")
    if not shown:
        metrics = dict.fromkeys(row["metric"] for row in rows)
        raise UsageError(unknown(f"predicted metric figure.y={spec.y[0]}", spec.y[0], metrics))

    settings = {str(i): curve.settings for i, curve in enumerate(curves)}
    with open_locked(first.out, "prediction", settings, first.command) as folder:
        figure = figures.compose(series, spec)
        folder.begin()
        folder.write("theory.csv", tables.to_csv(rows))
        for kind in ("png", "pdf"):
            folder.write(f"theory.{kind}", figures.encode(figure, kind))
        folder.update(finished=True)
    header = [axis.symbol, spec.y[0], "curve", "label" * any(row[3] for row in shown)]
    note = cut_short(len(shown), predicted_loads, "values", "theory.csv has all")
    print(TextTable(header, shown, note), *dict.fromkeys(reasons), sep="\n")
    print(f"\nFigure:  {first.out / 'theory.png'}\nResults: {first.out / 'theory.csv'}")
