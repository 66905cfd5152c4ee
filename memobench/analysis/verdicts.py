"""From evidence to a verdict, and what would settle one that is inconclusive."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from .. import columns, metrics, schema
from ..columns import BETTER, INCONCLUSIVE, SAME, WORSE
from ..metrics import Metric
from ..stats.estimate import Estimate
from .caveats import caveats
from .designs import FEWEST_SEPARATE_UNITS
from .evidence import Evidence
from .failures import FailureFinding
from .notes import Code, Note
from .pairs import Pair
from .rows import Rows

# Two equal copies of some data in one process can differ steadily by almost this much in speed.
LAYOUT_EFFECT = 0.15
# Calls that compute for less of their time than this mostly wait, which no memory layout changes.
_WAITING_CPU_SHARE = 0.5
_MOST_GROWTH_SUGGESTED = 100
_ROUNDING = 1e-12

Outcome = tuple[str, list[Note]]


@dataclass(frozen=True)
class Hypothesis:
    """One metric of one pair, with what it is judged by."""

    pair: Pair
    metric: Metric
    evidence: Evidence
    p_value: float  # corrected
    tolerance: float
    alpha: float
    share: float = 1  # of alpha, where the baseline was picked from several

    @property
    def separate(self) -> bool:
        return self.evidence.design == columns.SEPARATE

    @property
    def change(self) -> tuple[Estimate, float]:
        """Return the change, and how much of it is tolerated. From a baseline of 0, none is."""
        if math.isnan(self.evidence.change.value):
            return self.evidence.difference, _ROUNDING
        return self.evidence.change, self.tolerance + _ROUNDING


def decide(test: Hypothesis, failures: FailureFinding | None) -> Outcome:
    """Return the verdict and its notes."""
    counted_already = test.pair.is_scored_evaluation and test.metric.measure.is_score
    if groundless := _lack_of_grounds(test):
        return INCONCLUSIVE, [groundless]
    if failures and failures.verdict and not counted_already:
        verdict, notes = failures.verdict, []
    elif obstacle := _obstacle(test):
        verdict, notes = INCONCLUSIVE, [obstacle]
    else:
        verdict, notes = _by_interval(test)
        if _is_flattered(test, verdict, failures):
            verdict = INCONCLUSIVE
    about_failures = [failures.note] if failures and not (failures.verdict and counted_already) else []
    return verdict, [*about_failures, *notes, *caveats(test.pair, test.metric, test.evidence)]


def _lack_of_grounds(test: Hypothesis) -> Note | None:
    if terms := test.pair.other_terms:
        return Note(Code.OTHER_TERMS, terms=" and ".join(terms))
    if any(test.metric.column in side.unreliable() for side in test.pair.sides):
        return Note(Code.UNRELIABLE, metric=test.metric.name)
    return None


def _obstacle(test: Hypothesis) -> Note | None:
    """Return why no interval can decide this metric, if none can."""
    pair, metric, evidence = test.pair, test.metric, test.evidence
    if not metric.measure.has_verdict:
        return Note(Code.NO_VERDICT, metric=metric.name)
    if math.isnan(test.change[0].low):
        if pair.fills_store and len(pair.rows) == 1:
            return Note(Code.TOO_FEW_BUILDS)
        return Note(Code.TOO_FEW_RESULTS, fewest=FEWEST_SEPARATE_UNITS)
    if metric.column == schema.DURATION_MS and evidence.value.value == evidence.baseline_value.value == 0:
        return Note(Code.CLOCK_FLOOR)
    if metric.column == schema.RSS_MB and pair.in_one_process:
        return Note(Code.SHARED_MEMORY)
    if metric.name == metrics.TOTAL and any(side.cut_short() for side in pair.sides):
        own, other = (
            side.only(np.isfinite(side.numbers(metric.column))).pass_length() for side in pair.sides
        )
        if own != other:
            return Note(Code.UNEQUAL_WORK)
    return None


def _is_flattered(test: Hypothesis, verdict: str, failures: FailureFinding | None) -> bool:
    """Tell whether the verdict could rest on work that a side did not do, or did in its rival's turn."""
    # A score already counts the failed calls.
    if failures and failures.material and not test.metric.measure.is_score and verdict != WORSE:
        return True
    if not (test.metric.is_time and test.pair.side_by_side):
        return False
    own, other = (bool(side.distinct(schema.BUSY_THREAD)) for side in test.pair.sides)
    return (own and verdict != WORSE) or (other and verdict != BETTER)


def _by_interval(test: Hypothesis) -> Outcome:
    evidence, (change, tolerance) = test.evidence, test.change
    notes = []
    within = _is_within(change, tolerance)
    direction = _side_of(change if test.separate else Estimate(*[change.value] * 3), tolerance)

    if test.separate and test.metric.is_time:
        if (by_probe := evidence.probe_change) is None:
            notes.append(Note(Code.NO_PROBE))
        elif (within and not _is_within(by_probe, tolerance)) or (
            direction and direction != _side_beyond_machine(change, by_probe, tolerance)
        ):
            return INCONCLUSIVE, [Note(Code.MACHINE_CHANGED, ratio=1 + by_probe.value), *_rules_out(test)]
    if within and evidence.unseen_change <= test.tolerance:
        return SAME, notes

    changed = bool(direction) and test.p_value < test.alpha * test.share
    if _layout_could_explain(test):
        own_state = any(True in side.distinct(schema.OWN_STATE) for side in test.pair.sides)
        if own_state:
            return INCONCLUSIVE, [Note(Code.LAYOUT, effect=LAYOUT_EFFECT), *_rules_out(test, LAYOUT_EFFECT)]
        if changed and not test.separate:
            notes.append(Note(Code.LAYOUT, effect=LAYOUT_EFFECT))
    if changed:
        return WORSE if (direction > 0) == test.metric.measure.lower_is_better else BETTER, notes
    return INCONCLUSIVE, [_remedy(test), *_rules_out(test), *notes]


def _is_within(change: Estimate, tolerance: float) -> bool:
    return -tolerance <= change.low and change.high <= tolerance


def _side_of(change: Estimate, tolerance: float) -> int:
    """Return 1 or -1 if the whole interval is past the tolerance on that side, else 0."""
    return int(change.low > tolerance) - int(change.high < -tolerance)


def _side_beyond_machine(change: Estimate, by_probe: Estimate, tolerance: float) -> int:
    """Do as `_side_of` for the change by the probe, tolerating as much more as the probe itself moved.

    The probe fits in a core's cache, so a busy neighbour can slow real work twice as much.
    """
    machine = (1 + change.value) / (1 + by_probe.value)
    return int(by_probe.low > max(tolerance, machine - 1)) - int(by_probe.high < min(-tolerance, machine - 1))


def _layout_could_explain(test: Hypothesis) -> bool:
    pair = test.pair
    return (
        test.metric.is_time
        and abs(test.evidence.change.value) < LAYOUT_EFFECT
        and not pair.rows.is_evaluation()
        and pair.in_one_process
        and (test.metric.column == schema.CPU_MS or not all(map(_mostly_waits, pair.sides)))
    )


def _mostly_waits(rows: Rows) -> bool:
    return bool(np.mean(rows.numbers(schema.CPU_SHARE) < _WAITING_CPU_SHARE) >= 0.5)


def _rules_out(test: Hypothesis, allowance: float = 0) -> list[Note]:
    """Say how large the change can be, given the interval, the probe's, and an allowance for layout."""
    evidence = test.evidence
    if test.metric.measure.is_score or math.isnan(evidence.ratio.value):
        return [Note(Code.RULES_OUT_DIFFERENCE, low=evidence.difference.low, high=evidence.difference.high)]
    ends = np.array([*evidence.change[1:3], *(evidence.probe_change or evidence.change)[1:3]]) + 1
    low, high = max(np.nanmin(ends), 0) / (1 + allowance) - 1, np.nanmax(ends) * (1 + allowance) - 1
    return [Note(Code.RULES_OUT, low=low, high=high)] if math.isfinite(high) else []


def _remedy(test: Hypothesis) -> Note:
    evidence, (change, tolerance) = test.evidence, test.change
    if test.separate and test.metric.is_time:
        return Note(Code.NEEDS_INTERLEAVING)
    have, units = _lacking(test)
    reach = (change.high - change.low) / 2
    if 0 < test.tolerance < evidence.unseen_change and reach <= evidence.unseen_change + _ROUNDING:
        needed = math.ceil(math.log(test.alpha) / math.log(1 - test.tolerance / evidence.step))
        return Note(Code.TOO_FEW_QUESTIONS, needed=needed)
    reach *= special.ndtri(test.alpha * test.share / 2) / special.ndtri(test.alpha / 2)
    size = abs(change.value)
    room = size if size > tolerance and not test.separate else abs(tolerance - size)
    # Intervals shrink with the root of the sample; the margin is for the estimate moving meanwhile.
    growth = max(1.5 * (reach / room) ** 2, 1.5) if room else math.inf
    if growth > _MOST_GROWTH_SUGGESTED:
        return Note(Code.NEEDS_FAR_MORE, units=units)
    more = math.ceil(have * (growth - 1))
    return Note(Code.NEEDS_MORE, more=round(more, 2 - len(str(more))), units=units)


def _lacking(test: Hypothesis) -> tuple[int, str]:
    """Return the number and name of the units whose noise is the most of the interval."""
    evidence = test.evidence
    are_checks = test.pair.labels[schema.CASE] == schema.EVALUATE_BEHAVIOUR
    groups, items = ("stores", "checks") if are_checks else ("conversations", "judged queries")
    if queries := evidence.queries:
        between_queries, *between_builds = queries.variances
        if sum(part.size for part in between_builds) > between_queries.size:
            return max(queries.own.builds, queries.other.builds), "builds (processes or repeats)"
        clusters = int(queries.clusters.max()) + 1
        return (clusters, groups) if 1 < clusters < evidence.units else (evidence.units, items)
    evaluated = test.pair.rows.is_evaluation()
    if evidence.design == columns.PROCESSES:
        return evidence.units, "repeats" if evaluated else "processes"
    if evaluated:
        return evidence.units, groups
    return (1, "builds (processes)") if test.pair.fills_store else (len(test.pair.rows), "iterations")
