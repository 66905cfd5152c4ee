"""Quantiles and outliers of values that are already sorted, so that one sort serves them all."""

import math

import numpy as np
from scipy import special

from .estimate import Floats

_TAIL_FITTED = 10


def quantile(ordered: Floats, share: float) -> float:
    """Return the quantile, interpolated linearly as numpy's is, or NaN for no values."""
    return _at_rank(ordered, share * (len(ordered) - 1)) if len(ordered) else math.nan


def _at_rank(ordered: Floats, rank: float) -> float:
    below = int(rank)
    above = min(below + 1, len(ordered) - 1)
    return float(ordered[below] + (ordered[above] - ordered[below]) * (rank - below))


def inliers(ordered: Floats) -> Floats:
    """Return the values that lie within 1.5 interquartile ranges of the quartiles."""
    first, third = quantile(ordered, 0.25), quantile(ordered, 0.75)
    reach = 1.5 * (third - first)
    return ordered[np.searchsorted(ordered, first - reach) : np.searchsorted(ordered, third + reach, "right")]


def order_interval(ordered: Floats, share: float, alpha: float) -> tuple[float, float]:
    """Return the distribution-free interval for a quantile of independent, positive values.

    With few values the upper end lies past the largest, where no bootstrap can reach. It is then read
    off a Pareto tail fitted to the largest values (Hill's estimator).
    """
    count = len(ordered)
    rank = share * (count + 1)
    low, high = special.betaincinv(rank, count + 1 - rank, [alpha / 2, 1 - alpha / 2]) * (count + 1)
    lower = _at_rank(ordered, min(max(low - 1, 0), count - 1))
    tail = ordered[-min(_TAIL_FITTED, count // 2) - 1 :]
    if high <= count or len(tail) < 2 or tail[0] <= 0:
        return lower, _at_rank(ordered, min(max(high - 1, 0), count - 1))
    steepness = float(np.log(tail[1:] / tail[0]).mean())
    return lower, float(ordered[-1] / max(count + 1 - high, 0.01) ** min(steepness, 1))
