"""Gating on the verdicts of `mb.compare`, where the run and the baseline both have samples."""

from collections.abc import Sequence

import pandas as pd

from .. import columns, metrics
from ..analysis import notes
from ..display import words
from ..display.api import compare
from ..display.labels import Row, records
from ..display.notes import Code
from ..display.units import as_float
from ..metrics import is_latency
from .findings import LIKE_BASELINE, Findings
from .gated import gated_columns, has_evidence
from .matching import MatchedSeries, label
from .rules import GateRules
from .statistics import column_of, key_of

_TOO_FEW = (Code.TOO_FEW_RESULTS, Code.TOO_FEW_BUILDS)
# A comparison with one of these notes could not have found a regression, whatever its verdict.
_NO_EVIDENCE = (*_TOO_FEW, Code.BASELINE_FAILED, Code.CLOCK_FLOOR, Code.SHARED_MEMORY, Code.NO_VERDICT)


def check_verdicts(
    samples: pd.DataFrame,
    baseline: pd.DataFrame | str,
    pairs: Sequence[MatchedSeries],
    rules: GateRules,
    found: Findings,
) -> pd.DataFrame | None:
    """Fail what is worse than the baseline, or cannot be compared with it, and return the comparison."""
    gated = {
        (pair.ours.key, column): pair
        for pair in pairs
        for column in gated_columns(pair, pairs, rules, found)
        if has_evidence(pair, _stand_in(column, pair), found)
    }
    if not gated:
        return None
    names = [
        *dict.fromkeys(column.removesuffix("_ms") if is_latency(column) else column for _, column in gated)
    ]
    comparison = compare(
        samples,
        baseline,
        metric=names,
        tolerance={name: share for name in names if (share := _tolerance(name, rules)) is not None},
        lower_is_better=[name for name in rules.lower_is_better if name in samples],
    )
    rows = records(comparison)
    keys = [(key_of(row), column_of(row[columns.METRIC])) for row in rows]
    judged = [
        key in gated and _check_verdict(row, gated[key], rules, found)
        for key, row in zip(keys, rows, strict=True)
    ]
    for key in sorted(gated.keys() - set(keys), key=list(gated).index):
        note = "the two sides have no inputs in common; record the baseline again"
        found.lack(gated[key].ours.row, key[1], note, rule=LIKE_BASELINE)
    return comparison[judged].reset_index(drop=True) if any(judged) else None


def _stand_in(column: str, pair: MatchedSeries) -> str:
    """Return the median for a statistic of time, such as p99.9, that `compare` knows and a summary lacks."""
    return columns.MEDIAN_MS if is_latency(column) and not pair.ours.has(column) else column


def _tolerance(name: str, rules: GateRules) -> float | None:
    given = rules.share(name, *([metrics.TIME] if name in (metrics.MEDIAN, metrics.TOTAL) else []))
    if given is None and rules.ref is None and rules.describe(name).kind == "size":
        return metrics.MEMORY_TOLERANCE
    return given


def _check_verdict(row: Row, pair: MatchedSeries, rules: GateRules, found: Findings) -> bool:
    """Hold the gate to one row of the comparison, and return whether the row was gated."""
    verdict, column = row[columns.VERDICT], column_of(row[columns.METRIC])
    expected = as_float(row[columns.BASELINE_VALUE])
    if verdict != columns.WORSE and _lacks_evidence(row, pair, column):
        # A store is filled once in a run. That must not fail a gate which is there for the searches.
        named = {pair.ours.column(name) for name in rules.named}
        asked_for = column in named and (column == columns.TOTAL_MS or not is_latency(column))
        if pair.ours.fills_store and not asked_for and any(notes.has(row, code) for code in _TOO_FEW):
            found.note(
                f"Not gated, as it was measured too few times: {label(row)}. Use processes= or repeats=."
            )
            return False
        found.lack(row, column, row[columns.NOTE], rule=LIKE_BASELINE, expected=expected)
        return True
    found.checks += 1
    if verdict == columns.WORSE or (rules.strict and verdict == columns.INCONCLUSIVE):
        why = "fails more often" if notes.has(row, Code.FAILS_MORE_OFTEN) else words.change(row)
        actual = as_float(row[columns.VALUE])
        found.fail(row, column, f"{verdict}: {why}", rule=LIKE_BASELINE, expected=expected, actual=actual)
    elif verdict == columns.INCONCLUSIVE:
        found.note("Inconclusive comparisons pass, since the gate is not strict.")
    return True


def _lacks_evidence(row: Row, pair: MatchedSeries, column: str) -> bool:
    # Asking fewer questions than the baseline did is fine. Asking them and getting no score is not.
    ours, theirs = (one.count(column) / one.value(columns.COUNT) for one in pair)
    unscored = notes.has(row, Code.MISSING_SCORES) and ours < theirs
    return unscored or any(notes.has(row, code) for code in _NO_EVIDENCE)
