"""Whether a simulated mean agrees with its prediction."""

import math

import scipy.special

AGREES, DIFFERS, INCONCLUSIVE, NO_THEORY = "agrees", "differs", "inconclusive", "no theory"

FALSE_ALARM = 0.01  # the chance that noise alone makes any row of a curve differ
PRECISION = 0.1  # a margin above this share of the value is too wide to call agreement


def critical_t(runs: int, rows: int) -> float:
    """Student's t, two-sided. Bonferroni's correction holds however the rows are correlated."""
    return float(-scipy.special.stdtrit(runs - 1, FALSE_ALARM / (2 * max(rows, 1))))


def judge(mean: float, theory: float, margin: float, rounding: float, valid: bool) -> str:
    """`margin` is t standard errors, plus the finite-size allowance, plus `rounding`."""
    if math.isnan(theory):
        return NO_THEORY
    if not (valid and math.isfinite(theory)) or math.isnan(margin):
        return INCONCLUSIVE
    if abs(mean - theory) > margin:
        return DIFFERS
    if margin < PRECISION * abs(theory) or max(abs(mean), abs(theory)) <= rounding:
        return AGREES
    return INCONCLUSIVE
