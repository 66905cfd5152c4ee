"""Dividing the time between more rounds and more processes, by the variance seen at each level.

A replicate's log ratio has the variance `between + within`, of which further rounds shrink only the second.
For a fixed time, the interval is narrowest where that variance times the replicate's cost is least.
Only spreads and costs count, never the size or sign of a difference, so neither side is favoured.
"""

import math
import statistics
from collections.abc import Mapping

from ..cases.case import Case
from . import rounds
from .replicate import Replicate

_MAD_TO_ERROR = 1.4826 * math.sqrt(math.pi / 2)  # of a median of normal values, times the root of their count
_START_NS = 60_000_000  # of an interpreter, roughly, when several start side by side
_SWITCH_NS = 500_000  # between two blocks: the messages, the probe and the recording
_MOST_BATCHES = 10
_FEWEST_FOR_VARIANCE = 4
# The spread among processes that is assumed until then, as a share of the tolerance. With four replicates it
# shows a difference of 2.5 tolerances nine times in ten, so a clear one does not wait for more precision.
_FIRST_SPREAD = 0.75


class RoundAllocator:
    def __init__(self, cases: list[Case], tolerance: float, interpreters: int) -> None:
        self._pairs = [(first, other) for first, *others in rounds.groups(cases) for other in others]
        self._start_ns = _START_NS * interpreters
        self._tolerance = tolerance
        # For each pair, the log ratio and its variance in every finished replicate.
        self._seen: dict[tuple[Case, Case], list[tuple[float, float]]] = {pair: [] for pair in self._pairs}

    def add(self, replicate: Replicate) -> None:
        for pair, estimate in self._estimates(replicate).items():
            self._seen[pair].append(estimate)

    def needs_more_rounds(self, replicate: Replicate) -> bool:
        """Tell whether one more batch of rounds buys more precision for its time than fresh workers do."""
        batches = replicate.batches
        rounds_ns = sum(one.timed_ns + _SWITCH_NS * len(one.typical_ns) for one in replicate.results.values())
        dearer = 1 + rounds_ns / batches / (self._start_ns + replicate.setup_ns + rounds_ns)
        for pair, (_, within) in self._estimates(replicate).items() if batches < _MOST_BATCHES else ():
            between = self._between(pair)
            then = between + within * batches / (batches + 1)
            if then * dearer < between + within and within > between / 4:
                return True
        return False

    def _between(self, pair: tuple[Case, Case]) -> float:
        """Return the variance among processes. Precision far finer than the tolerance is of no use."""
        if len(seen := self._seen[pair]) < _FEWEST_FOR_VARIANCE:
            return (_FIRST_SPREAD * self._tolerance) ** 2
        log_ratios, variances = zip(*seen, strict=True)
        return float(
            max(statistics.variance(log_ratios) - statistics.fmean(variances), (self._tolerance / 4) ** 2)
        )

    def _estimates(self, replicate: Replicate) -> dict[tuple[Case, Case], tuple[float, float]]:
        found = {
            pair: _log_ratio(*(replicate.results[case].typical_ns for case in pair)) for pair in self._pairs
        }
        return {pair: estimate for pair, estimate in found.items() if estimate}


def _log_ratio(first: Mapping[int, float], other: Mapping[int, float]) -> tuple[float, float] | None:
    """Return the median log ratio of the rounds that both took, and the variance of that median."""
    log_ratios = [math.log(other[round_] / first[round_]) for round_ in first.keys() & other]
    if not log_ratios:
        return None
    centre = statistics.median(log_ratios)
    spread = statistics.median(abs(one - centre) for one in log_ratios)
    return centre, (_MAD_TO_ERROR * spread) ** 2 / len(log_ratios)
