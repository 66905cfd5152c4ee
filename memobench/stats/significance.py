"""The test between two rates, and corrections for making many tests or looking many times."""

import numpy as np
from scipy import special

from .estimate import Floats, Labels


def more_often(events: int, trials: int, other_events: int, other_trials: int) -> float:
    """Return the one-sided p-value of Fisher's exact test that the first rate is the higher."""
    all_events = events + other_events
    as_many = np.arange(events, min(all_events, trials) + 1)
    ways = _log_choose(trials, as_many) + _log_choose(other_trials, all_events - as_many)
    return min(float(np.exp(ways - _log_choose(trials + other_trials, np.array(all_events))).sum()), 1.0)


def _log_choose(count: int, chosen: Labels) -> Floats:
    return np.asarray(-np.log(count + 1) - special.betaln(count - chosen + 1, chosen + 1))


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


def share_of_early_look(look: int) -> float:
    """Return the same where the data has an end, for which half of alpha is kept."""
    return share_of_alpha(look) / 2


def next_look(units: int) -> int:
    """Return the number of units at which to look again: half as many more.

    >>> next_look(3), next_look(5)
    (5, 8)
    """
    return units + (units + 1) // 2
