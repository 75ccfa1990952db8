"""The generalization error as a Gaussian integral (Bös, Kinzel & Opper, eqs. 9 and 29).

The student's weights are split into R along the teacher and a rest of squared length
D = Q − R². Carrying D, and not Q, keeps small angles exact.
"""

import numpy as np

from .._base import Array, PiecewiseSmooth, normal_density
from .._base.quadrature import gaussian_edges, integrate
from . import profiles

_POINTS_AT_ONCE = 64
_PANELS_AT_ONCE = 512


def generalization_error(
    teacher: PiecewiseSmooth,
    student: PiecewiseSmooth,
    R: Array,
    D: Array,
    teacher_norm: Array | float = 1.0,
) -> Array:
    """E_G = ½⟨(g*(x) − g(Rx + √D z))²⟩ over independent standard normals x and z (eq. 9).

    The arguments broadcast. An infinite D is taken as the limit of a very large one, which is
    infinite for an unbounded student.
    """
    shape = np.broadcast_shapes(np.shape(R), np.shape(D), np.shape(teacher_norm))
    R, D, norm = (np.broadcast_to(a, shape).ravel() for a in (R, D, teacher_norm))
    spread = np.sqrt(np.where(np.isinf(D), 1e24, D))
    student_range = _round_up(np.hypot(R, spread))
    teacher_range = _round_up(norm)
    errors = np.full(len(R), np.nan)
    for ranges in set(zip(teacher_range, student_range, strict=True)):
        if not np.isfinite(ranges).all():
            continue
        breakpoints = teacher.breakpoints(ranges[0]), student.breakpoints(ranges[1])
        (group,) = np.nonzero((teacher_range == ranges[0]) & (student_range == ranges[1]))
        for start in range(0, len(group), _POINTS_AT_ONCE):
            i = group[start : start + _POINTS_AT_ONCE]
            with np.errstate(over="ignore", invalid="ignore"):
                found = _double_integral(teacher, student, breakpoints, R[i], spread[i], norm[i])
            errors[i] = np.where(np.isnan(found), np.inf, found)  # an unbounded student overflowed
    if (far := np.isinf(D)).any():
        nearer = generalization_error(teacher, student, R[far], np.array(1e20), norm[far])
        # A bounded student's error has settled by now. Even a logarithm's has grown by 40%.
        errors[far] = np.where(errors[far] > 1.2 * nearer, np.inf, errors[far])
    return errors.reshape(shape)


def linear_student_error(teacher: PiecewiseSmooth, gain: float, R: Array, D: Array) -> Array:
    """Eq. 29, as a sum of squares: E_G = ½[σ² + (c − γR)² + γ²D]."""
    return (teacher.residual + (teacher.slope - gain * R) ** 2 + gain**2 * D) / 2


def _round_up(spread: Array) -> Array:
    """To a power of 16, so that few searches for breakpoints serve all points."""
    return 16.0 ** np.ceil(np.log2(np.maximum(spread / 1.01, 1)) / 4)


def _double_integral(
    teacher: PiecewiseSmooth,
    student: PiecewiseSmooth,
    breakpoints: tuple[Array, Array],
    R: Array,
    spread: Array,
    norm: Array,
) -> Array:
    is_aligned = spread <= 1e-12 * np.abs(R)

    def integrand(which: Array, x: Array) -> Array:
        label, centre = teacher(norm[which, None] * x), R[which, None] * x
        squares, apart = (label - student(centre)) ** 2, ~is_aligned[which]
        squares[apart] = profiles.mean_square(
            student, label[apart], centre[apart], spread[which[apart], None], breakpoints[1]
        )
        return (squares * normal_density(x) / 2)[None]

    splits = breakpoints[0] / np.maximum(norm, 1e-150)[:, None]
    edges = gaussian_edges(splits)
    # Relative, and so tighter where a steep linear activation makes the error large.
    tolerance = 1e-7 / min(max(teacher.power, student.power, 1), 1e4)
    return integrate(
        integrand, edges, tolerance, floor=1e-15 * teacher.power, at_once=_PANELS_AT_ONCE
    )[0]
