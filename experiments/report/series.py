"""The `figure.` keys, checked against a curve and put as the library's views take them."""

from perceptron_torch.internal import Array, View, axes_of

from ..errors import UsageError, unknown
from ..request import FigureSpec


def view_of(spec: FigureSpec) -> View:
    return View(spec.x, spec.y, spec.complement, spec.change, spec.log_x, spec.log_y, spec.y_range)


def check_drawable(spec: FigureSpec, arrays: dict[str, Array]) -> None:
    """Which metrics and axes a trainer gives is known from its first chunk on."""
    names = axes_of(arrays).get("load" if spec.x == "width" else spec.x)
    if not names:
        raise UsageError(f"figure.x={spec.x} is not an axis of this trainer: use figure.x=load")
    for metric in spec.y:
        if metric not in names:
            raise UsageError(unknown(f"metric {metric} along the {spec.x} axis", metric, names))
