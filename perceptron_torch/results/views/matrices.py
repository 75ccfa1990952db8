"""A committee's R, Q or v in a few series, which show how its units specialise."""

from collections.abc import Iterable

from ..._base.quantities import Metric, metric_named
from ..info import CurveInfo

_MOST_NAMES = 3
_MOST_APART = 6


def matrices_of(metrics: Iterable[str]) -> list[str]:
    """Those that have entries among the metrics."""
    return [name for name in dict.fromkeys(metric_named(m).matrix for m in metrics) if name]


def alike_entries(matrix: str, metrics: Iterable[str], info: CurveInfo) -> list[list[Metric]]:
    """The entries that one series stands for.

    From a teacher-informed start, those that differ only in the units' numbering, and so share
    their mean and their theory. From a random one, each by itself, or those of one student unit.
    """
    entries = [one for one in map(metric_named, metrics) if one.matrix == matrix]
    groups: dict[object, list[Metric]] = {}
    for one in entries:
        kind: object = one.place if len(entries) <= _MOST_APART else one.place[0]
        if not info.starts_at_random:
            kind = len(set(one.place)), *(index < min(info.units) for index in one.place)
        groups.setdefault(kind, []).append(one)
    return list(groups.values())


def name_of(entries: list[Metric]) -> str:
    labels = [one.label for one in entries]
    return ", ".join(labels if len(labels) <= _MOST_NAMES else [*labels[:2], "…", labels[-1]])
