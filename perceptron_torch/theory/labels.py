"""What a linear fit sees of the labels: the moments of Bös, Kinzel & Opper, eq. 25, with noise."""

from dataclasses import dataclass

from .._quadrature import Profile


@dataclass(frozen=True)
class Moments:
    """The labels are y = slope·x + a rest of mean square `residual`, uncorrelated with x."""

    slope: float
    residual: float

    @property
    def power(self) -> float:
        """⟨y²⟩."""
        return self.slope**2 + self.residual

    def scaled(self, factor: float) -> "Moments":
        return Moments(factor * self.slope, factor**2 * self.residual)


@dataclass(frozen=True)
class Labels:
    """y = ±g*(x) + output_noise·z, with the minus sign at probability `flip`."""

    teacher: Profile
    output_noise: float = 0.0
    flip: float = 0.0

    @property
    def signs(self) -> list[tuple[int, float]]:
        """The signs that occur, with their probabilities."""
        return [(sign, p) for sign, p in ((1, 1 - self.flip), (-1, self.flip)) if p]

    @property
    def moments(self) -> Moments:
        clean, flip = self.teacher, self.flip
        lost_to_flips = 4 * flip * (1 - flip) * clean.slope**2
        residual = clean.residual + lost_to_flips + self.output_noise**2
        return Moments((1 - 2 * flip) * clean.slope, residual)
