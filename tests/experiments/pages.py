"""Reading a report as people do, and curves with made-up values."""

import html
import re
from pathlib import Path

import numpy as np

from experiments.store.results import Entry
from perceptron_torch.curves.curve import Curve
from perceptron_torch.results.info import CurveInfo
from perceptron_torch.results.theory import Theory

ERROR = "generalization_error"


def source(folder):
    return Path(folder, "report.html").read_text("utf-8")


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def opening(folder):
    """What stands before the table of contents."""
    return text_of(source(folder).partition("</style>")[2].partition("<nav>")[0])


def section(folder, title):
    (found,) = (s for s in source(folder).split("<h2")[1:] if title in s.partition("</h2>")[0])
    return text_of("<" + found)


def commands(folder):
    return [html.unescape(line) for line in re.findall(r"<pre>(.*)</pre>", source(folder))]


def made_up(
    method, values, theory=None, valid=True, informed=False, metric=ERROR, loads=None, **settings
):
    """A job with these values [runs, loads], by default at the loads 1, 2, …"""
    values = np.asarray(values, dtype=float)
    alphas = np.array(loads or range(1, values.shape[1] + 1), dtype=float)
    info = CurveInfo(10, [int(10 * a) for a in alphas], [], metric, informed, 0, 0, [])
    arrays = {f"metric/{metric}": values, "converged": np.ones(values.shape, dtype=bool)}
    lines = {} if theory is None else {"theory": {metric: np.full(len(alphas), theory)}}
    tiny = {} if theory is None else {metric: np.full(len(alphas), 1e-9)}
    predicted = Theory(alphas, lines, tiny, tiny, np.full(len(alphas), valid), [], {})
    settings = {"trainer": method, "seed": 0, "runs": len(values), **settings}
    curve = Curve(info, arrays, predicted, (None, None))
    return Entry(method, settings | {"alphas": alphas.tolist()}, curve)
