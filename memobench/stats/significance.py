"""Tests between two samples, and corrections for making many tests or looking many times."""

import numpy as np
from scipy import stats

from .estimate import Floats


def mann_whitney(values: Floats, others: Floats) -> tuple[float, float]:
    """Return the two-sided p-value, and Cliff's delta: above 0 where `values` tend to be larger."""
    result = stats.mannwhitneyu(values, others)
    return float(np.nan_to_num(result.pvalue, nan=1)), float(
        2 * result.statistic / (len(values) * len(others)) - 1
    )


def more_often(events: int, trials: int, other_events: int, other_trials: int) -> float:
    """Return the one-sided p-value of Fisher's exact test that the first rate is the higher."""
    if not events:
        return 1.0
    return float(stats.hypergeom.sf(events - 1, trials + other_trials, events + other_events, trials))


def holm(p_values: Floats) -> Floats:
    """Return Holm's adjusted p-values. A NaN stays, and does not count as a test.

    >>> holm(np.array([0.01, 0.04, np.nan, 0.03])).round(2).tolist()
    [0.03, 0.06, nan, 0.06]
    """
    tests = int(np.isfinite(p_values).sum())
    ascending = np.argsort(p_values)[:tests]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[ascending] = np.maximum.accumulate(p_values[ascending] * np.arange(tests, 0, -1)).clip(max=1)
    return adjusted


def share_of_alpha(look: int) -> float:
    """Return the part of alpha that the `look`-th look may spend: 1/2, 1/6, 1/12, …, which add up to 1."""
    return 1 / (look * (look + 1))
