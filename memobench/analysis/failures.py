"""Whether a candidate fails more often than its baseline."""

from collections.abc import Iterator
from dataclasses import dataclass

from .. import columns, schema
from ..stats import location
from ..stats.bootstrap import Sample
from ..stats.estimate import Estimate, Floats
from ..stats.significance import more_often
from .designs import UNIT_NAMES, find_design
from .notes import Code, Note
from .pairs import Pair
from .queries import PairedQueries, QueryValues
from .rows import Rows

# On a million calls even 10.1% against 10% is significant, but it is not clearly more.
_CLEARLY_MORE = 1.1
# With this much more of its work undone, a candidate's successes do not speak for it.
_MATERIAL_EXCESS = 0.01


@dataclass(frozen=True)
class FailureFinding:
    note: Note
    verdict: str | None = None  # overrides that of every metric
    material: bool = False  # too much failed for the successes to win or tie


def compare_failures(pair: Pair, alpha: float, unit: str | None) -> FailureFinding | None:
    """Return what the failed calls say, if anything.

    An outage fails a whole block, and a bad query fails whenever it is asked. So the excess must hold for
    the calls, for the blocks or processes, and for the queries.
    """
    calls, baseline_calls = len(pair.rows), len(pair.baseline)
    failed, baseline_failed = (int((~side.succeeded()).sum()) for side in (pair.rows, pair.baseline))
    rate, baseline_rate = failed / calls, baseline_failed / baseline_calls
    if baseline_rate == 1:
        return FailureFinding(Note(Code.BASELINE_FAILED), columns.INCONCLUSIVE)
    rates = {"rate": rate, "baseline_rate": baseline_rate}
    if rate < 1 and pair.is_scored_evaluation:
        is_material = rate - baseline_rate > _MATERIAL_EXCESS
        return FailureFinding(Note(Code.FAILURES_SCORED, **rates), material=is_material) if failed else None
    if rate < 1:
        if rate <= _CLEARLY_MORE * baseline_rate:
            return None
        if more_often(failed, calls, baseline_failed, baseline_calls) >= alpha:
            return None
        for units, excess in _excess_by_unit(pair, alpha, unit):
            if excess.value <= 0 or excess.p_value / 2 >= alpha:
                note = Note(Code.MAY_FAIL_MORE_OFTEN, units=units, **rates)
                return FailureFinding(note, material=rate - baseline_rate > _MATERIAL_EXCESS)
    return FailureFinding(Note(Code.FAILS_MORE_OFTEN, **rates), columns.WORSE)


def _failed(rows: Rows) -> Floats:
    return (~rows.succeeded()).astype(float)


def _excess_by_unit(pair: Pair, alpha: float, unit: str | None) -> Iterator[tuple[str, Estimate]]:
    if unit == schema.ITERATION:
        return
    design = find_design(pair.rows, pair.baseline, side_by_side=pair.side_by_side, unit=unit)
    if design.level != schema.ITERATION:
        own, other = (
            Sample(_failed(side), side.units(design.level)).of_each_unit(None)
            for side in (design.rows, design.baseline)
        )
        yield (
            UNIT_NAMES[design.level],
            location.mean(own - other, alpha)
            if design.paired
            else location.difference_of_means(own, other, alpha),
        )
    sides = (QueryValues.of(side, _failed(side)) for side in (pair.rows, pair.baseline))
    if queries := PairedQueries.of(*sides):
        yield "queries", queries.difference(alpha)
