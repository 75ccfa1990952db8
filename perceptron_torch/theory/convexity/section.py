"""A loss at one label, as a function of the field: whether it is convex, and where it has kinks."""

from functools import cached_property

import numpy as np
import torch

from ..._base import Array, PiecewiseSmooth, SettingError
from .function import LossFunction

BESIDE = 1e-9  # this near a kink, relative to the field, rounding cannot tell the side
_REACH, _STEEPEST = 1e8, 1e30
_NOISE = 1e-7  # of the slope: smaller falls and jumps are rounding
_MOST_KINKS = 16
_NEAR = 30.0  # a loss must be finite for fields up to this


def spread_out(count: int) -> Array:
    """Fields up to ±1e8 that are dense near 0. An even count avoids 0 itself."""
    end = np.arcsinh(10 * _REACH)
    return np.sinh(np.linspace(-end, end, count)) / 10


class ScalarLoss:
    """ℓ(·, y), tabulated as far as it is finite and its slope stays below 1e30."""

    def __init__(self, loss: LossFunction, label: float) -> None:
        self.label = label
        self._loss, self._label = loss, torch.tensor(label, dtype=torch.float64)
        h = spread_out(3000)
        try:
            values, slopes = loss.value(torch.tensor(h), self._label).numpy(), self._slope(h)
        except (ValueError, RuntimeError, AssertionError) as error:
            cause = str(error).partition("\n")[0]
            raise loss.refuse(
                f"fails at the label {label:g} ({cause}): use labels in its domain"
            ) from error
        is_finite = np.isfinite(values) & np.isfinite(slopes)
        if not is_finite[abs(h) < min(_NEAR, _NEAR / max(abs(label), 1e-300))].all():
            raise loss.refuse(
                f"is infinite or NaN at the label {label:g}, for some fields: use labels in its "
                "domain, and a loss that is finite at any field"
            )
        # Autograd's second derivative squares what overflows, and so fails at half the field.
        outside = np.append(0.45 * h[~is_finite], h[(abs(slopes) > _STEEPEST) & (abs(h) > 0.1)])
        kept = (h > outside[outside < 0].max(initial=-np.inf)) & (
            h < outside[outside > 0].min(initial=np.inf)
        )
        self.fields, self.values, self.slopes = h[kept], values[kept], slopes[kept]
        self._typical = abs(self.slopes[abs(self.fields) < 2]).max(initial=0)

    @cached_property
    def is_convex(self) -> bool:
        """The slope never falls, and each chord lies between the slopes at its ends."""
        g, width = self.slopes, np.diff(self.fields)
        slack = _NOISE * (self._typical + np.maximum(abs(g[:-1]), abs(g[1:])))
        rounding = 1e-13 * (abs(self.values[1:]) + self._typical) / width
        chords = np.diff(self.values) / width
        follows = (g[:-1] - slack - rounding <= chords) & (chords <= g[1:] + slack + rounding)
        return bool((follows & (np.diff(g) >= -slack)).all())

    @property
    def is_bounded(self) -> bool:
        """From below."""
        flat = _NOISE * self._typical
        return bool(self.slopes[0] <= flat and self.slopes[-1] >= -flat)

    @property
    def wanted_sign(self) -> Array:
        """[1]: +1 if the loss never rises with the field, −1 if it never falls, and else 0."""
        return np.array([float((self.slopes <= 0).all()) - (self.slopes >= 0).all()])

    @property
    def has_a_flat_minimum(self) -> bool:
        return bool((self.slopes == 0).sum() > 1)

    @property
    def is_least_at_zero(self) -> bool:
        before, after = self._slope(np.array([-BESIDE, BESIDE]))
        return bool(before <= 0 <= after)

    @property
    def is_steep(self) -> bool:
        """Whether it grows like an exponential, so that rare fields rule its mean."""
        near, far = (abs(self._slope(np.array([-h, h]))).max() for h in (_NEAR / 2, _NEAR))
        return bool(far > 100 * near)

    @cached_property
    def kinks(self) -> Array:
        """The fields at which the slope jumps upwards, to the last digit."""
        found = np.array([])
        while len(new := self._kinks_besides(found)):  # one cell of the table may hold several
            found = np.union1d(found, new)
            if len(found) > _MOST_KINKS:
                raise self._loss.refuse(
                    f"has more than {_MOST_KINKS} kinks: use fewer, and compute in float64"
                )
        return found

    @cached_property
    def jumps(self) -> Array:
        """Of the slope, at each kink."""
        before, after = sides_of(self.kinks)
        return self._slope(after) - self._slope(before)

    @cached_property
    def is_curved(self) -> bool:
        """Whether the slope changes anywhere but at the kinks."""
        without_jumps = self.slopes - (self.fields[:, None] > self.kinks) @ self.jumps
        return bool(np.ptp(without_jumps) > _NOISE * self._typical)

    @cached_property
    def breakpoints(self) -> Array:
        """Between these and the kinks, a polynomial of low degree fits the curvature."""
        ends = self.fields[0], self.fields[-1]
        profile = PiecewiseSmooth.of(lambda h: self._loss.curvature(h.clamp(*ends), self._label))
        try:
            return profile.breakpoints(128) if self.is_curved else np.array([])
        except SettingError:
            raise self._loss.refuse("is too rough to integrate: compute it in float64") from None

    def _slope(self, h: Array) -> Array:
        return self._loss.slope(torch.tensor(h, dtype=torch.float64), self._label).numpy()

    def _kinks_besides(self, known: Array) -> Array:
        """Halve each cell towards the half in which the slope rises more. A jump stays."""
        knots = np.union1d(self.fields, np.concatenate(sides_of(known)))
        low, high = knots[:-1], knots[1:]
        is_known = ((low[:, None] < known) & (known < high[:, None])).any(1)
        low, high = low[~is_known], high[~is_known]
        at_low, at_high = self._slope(low), self._slope(high)
        for _ in range(90):
            is_open = at_high - at_low > _NOISE * (self._typical + abs(at_low))
            if not is_open.any():
                return np.array([])
            low, high, at_low, at_high = (a[is_open] for a in (low, high, at_low, at_high))
            middle = (low + high) / 2
            at_middle = self._slope(middle)
            # Exactly on a kink, the gradient of a root such as √r² is NaN.
            at_middle = np.where(np.isnan(at_middle), at_low, at_middle)
            is_left = at_middle - at_low > at_high - at_middle
            low, at_low = np.where(is_left, low, middle), np.where(is_left, at_low, at_middle)
            high, at_high = np.where(is_left, middle, high), np.where(is_left, at_middle, at_high)
        return np.where(abs(high) < 1e-20, 0, high)


def sides_of(kinks: Array) -> tuple[Array, Array]:
    step = BESIDE * np.maximum(abs(kinks), 1)
    return kinks - step, kinks + step
