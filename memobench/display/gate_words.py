"""The words of a gate's failures and remarks."""

from collections.abc import Mapping
from typing import Any, Final

from .. import columns, schema
from ..analysis.notes import Note
from ..analysis.records import Row, case_label
from ..gates.findings import GateCode
from . import notes, words
from .labels import listed

WORDS: Final[Mapping[str, str]] = {
    GateCode.NO_WARM_CALLS: "no warm calls",
    GateCode.NO_COLD_CALLS: "no cold calls; give the case cold=N",
    GateCode.CALLS_FAILED: "{failed:,.0f} of {calls:,.0f} calls failed",
    GateCode.CALLS_FAILED_WITH: "{failed:,.0f} of {calls:,.0f} calls failed, the first with {error}",
    GateCode.RUN_CUT_SHORT: "the run {stopping}; resume it, or run it again",
    GateCode.EVALUATION_CUT_SHORT: "the run {stopping}; make the same call of mb.evaluate again",
    GateCode.BASELINE_CUT_SHORT: "the baseline's run {stopping}; record the baseline again",
    GateCode.NOT_SAVED: "the run was not saved: {problem}",
    GateCode.LEFT_OUT: "the system could not be started, so it was not measured",
    GateCode.NOTHING_COMPARED: "nothing was compared; see the notes, or name a metric",
    GateCode.NOTHING_CHECKED: "nothing was checked; give thresholds or a baseline",
    GateCode.NO_CASE_IN_COMMON: "the baseline has no case in common with this run; {remedy}",
    GateCode.NO_INPUT_IN_COMMON: "the two sides have no inputs in common; record the baseline again",
    GateCode.PERHAPS_RENAMED: (
        'this is new while "{gone}" is gone, so they may be one series under two names; give it the old '
        "name, or {remedy}"
    ),
    GateCode.RUN_IS_STUB: "this run is of a stub and the baseline is not; compare a stub only with a stub",
    GateCode.BASELINE_IS_STUB: (
        "the baseline is of a stub and this run is not; compare a stub only with a stub"
    ),
    GateCode.OTHER_DATA: (
        "this run used {ours}, and the baseline {theirs}; use the same data, or record the baseline again"
    ),
    GateCode.IN_BASELINE: "in the baseline, {note}",
    GateCode.TOO_FEW_CALLS: (
        "too few calls to compare: {valid:,.0f}, where {fewest} are needed; raise iterations"
    ),
    GateCode.PART_OF_QUESTIONS: (
        "this run has no score for {count:,} of the baseline's questions; ask them all"
    ),
    GateCode.VERDICT: "{comparison}",
    GateCode.COLLAPSED: "{comparison}, and a score that falls by over a tenth does not pass",
    GateCode.PAST_TOLERANCE: "{change:+.1%} against the baseline, past the tolerance of {percent:g}%",
    GateCode.PAST_TOLERANCE_OF_0: "past the tolerance of {percent:g}%",
    GateCode.ONLY_SUMMARIES: (
        "The run has only summaries, no samples, so it is gated on the figures that it has."
    ),
    GateCode.ONLY_FAILURES_CHECKED: "With no thresholds and no baseline, only failed calls were looked for.",
    GateCode.LEAVES_OUT_CALLS: "{metric} leaves out calls that have no value.",
    GateCode.SHORT_RUN: "{metric} rests on fewer than {needed} calls, so it says little about later ones.",
    GateCode.ONLY_CANDIDATE: '"{ours}" is held against the baseline\'s only candidate, "{theirs}".',
    GateCode.MATCHED_BY_NAME: "Matched by the test's name: {renamed}.",
    GateCode.UNSHARED_PARAMETER: (
        "Only one side records the parameter {names}, so cases were matched without it."
    ),
    GateCode.TIME_NOT_GATED: "Time is not gated where a side has no times.",
    GateCode.ONE_SIDE_MEASURED: "Not gated, as only one side measured it: {metric}.",
    GateCode.FILLED_TOO_SELDOM: (
        "Not gated, as it was measured too few times: {series}. Use processes= or repeats=."
    ),
    GateCode.INCONCLUSIVE_PASSES: "Inconclusive comparisons pass, since the gate is not strict.",
    GateCode.HIGHER_ASSUMED: (
        "A higher {metric} was taken to be better; if it is not, name it in lower_is_better."
    ),
    GateCode.SUMMARIZED: (
        "{sides} no samples, so a plain percentage rule was applied, which cannot tell noise from change."
        " With samples on both sides, the gate can."
    ),
}
_HOW_CUT_SHORT: Final = {schema.INTERRUPTED: "was interrupted", schema.UNFINISHED: "did not finish"}
_SIDES: Final = {("run",): "The run has", ("baseline",): "The baseline has"}


def say(note: Note) -> str:
    if not isinstance(note.code, GateCode):
        return notes.say(note)
    return WORDS[note.code].format(**{name: _value(name, value) for name, value in note.values.items()})


def series_label(row: Row) -> str:
    case, candidate = case_label(row), row[schema.CANDIDATE]
    return case if candidate == schema.DEFAULT_CANDIDATE else f"{case} [{candidate}]"


def _value(name: str, value: Any) -> Any:
    match name:
        case "note":
            return say(value)
        case "series" | "gone":
            return series_label(value)
        case "comparison":
            change = words.FAILS_MORE_OFTEN if words.fails(value) else words.change(value)
            return f"{value[columns.VERDICT]}: {change}"
        case "stopping":
            return _HOW_CUT_SHORT[value]
        case "sides":
            return _SIDES.get(value, "Both sides have")
        case "renamed":
            return listed([f"{old} as {new}" for old, new in value])
    return listed(value) if isinstance(value, list) else value
