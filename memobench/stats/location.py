"""Where the centre of some differences lies, and whether it is 0."""

import math
from functools import cache

import numpy as np
from scipy import special, stats

from .estimate import Estimate, Floats, Labels

# With fewer differences a rank test cannot reach the small p-values that corrections call for.
FEWEST_RANKED = 10
_MOST_EXACT = 50
# The Walsh averages grow with the square; beyond this, neighbouring differences are merged.
_MOST_RANKED = 500


def t_interval(value: float, error: float, freedom: float, alpha: float) -> Estimate:
    reach = float(special.stdtrit(freedom, 1 - alpha / 2)) * error
    t = abs(value) / error if error else math.inf if value else 0
    return Estimate(value, value - reach, value + reach, float(2 * special.stdtr(freedom, -t)))


def mean(values: Floats, alpha: float, clusters: Labels | None = None) -> Estimate:
    """Return the mean with Student's interval; with `clusters`, their jackknife gives the standard error."""
    centre = float(values.mean()) if len(values) else math.nan
    if clusters is None:
        clusters = np.arange(len(values))
    sizes, sums = np.bincount(clusters), np.bincount(clusters, values - centre)
    sizes, sums = sizes[sizes > 0], sums[sizes > 0]
    if (count := len(sizes)) < 2:
        return Estimate(centre)
    shift_without = sums / (len(values) - sizes)
    return t_interval(centre, math.sqrt((count - 1) * shift_without.var()), count - 1, alpha)


def difference_of_means(values: Floats, others: Floats, alpha: float) -> Estimate:
    """Return Welch's interval for independent samples."""
    centre = float(values.mean() - others.mean())
    if min(len(values), len(others)) < 2:
        return Estimate(centre)
    parts = np.array([side.var(ddof=1) / len(side) for side in (values, others)])
    spread = (parts**2 / [len(values) - 1, len(others) - 1]).sum()
    return t_interval(centre, math.sqrt(parts.sum()), parts.sum() ** 2 / spread if spread else 1, alpha)


def shift(differences: Floats, alpha: float) -> Estimate:
    """Return the Hodges-Lehmann estimate and interval, with Wilcoxon's signed-rank p-value."""
    if len(differences) > _MOST_RANKED:
        differences = np.array([np.median(part) for part in np.array_split(differences, _MOST_RANKED)])
    count = len(differences)
    if count < FEWEST_RANKED or not (outside := _signed_rank_cut(count, alpha)):
        return mean(differences, alpha)
    first, second = np.triu_indices(count)
    walsh = np.sort(differences[first] + differences[second]) / 2
    signed = differences[differences != 0]
    method = "exact" if len(signed) <= _MOST_EXACT else "asymptotic"
    p_value = float(stats.wilcoxon(signed, method=method).pvalue) if len(signed) else 1.0
    return Estimate(float(np.median(walsh)), float(walsh[outside - 1]), float(walsh[-outside]), p_value)


@cache
def _signed_rank_cut(count: int, alpha: float) -> int:
    """Return how many of the lowest signed-rank sums have, together, a chance of at most alpha / 2."""
    total = count * (count + 1) // 2
    if count > _MOST_EXACT:
        return max(int(total / 2 + special.ndtri(alpha / 2) * math.sqrt(total * (2 * count + 1) / 12) + 1), 0)
    chances = np.zeros(total + 1)
    chances[0] = 1
    for rank in range(1, count + 1):
        chances = (chances + np.r_[np.zeros(rank), chances[:-rank]]) / 2
    return int((chances.cumsum() <= alpha / 2).sum())
