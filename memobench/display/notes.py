"""The words of each note on a result."""

from collections.abc import Iterable, Mapping
from typing import Final

import pandas as pd

from .. import columns
from ..analysis.notes import Code, Note
from ..analysis.records import Row, text_of

_SEPARATOR = "; "

WORDS: Final[Mapping[str, str]] = {
    # Failed calls.
    Code.ALL_FAILED: "every call failed{error}",
    Code.BASELINE_FAILED: "every call of the baseline failed, so see its error_message",
    Code.FAILS_MORE_OFTEN: "fails more often: {rate:.1%} of calls against {baseline_rate:.1%}",
    Code.MAY_FAIL_MORE_OFTEN: (
        "{rate:.1%} of calls failed against {baseline_rate:.1%}, in too few {units} to tell that from chance"
    ),
    Code.FAILURES_SCORED: "{rate:.1%} of calls failed against {baseline_rate:.1%}, and each scored 0",
    Code.UNRECORDED_ERROR: (
        "{candidate} raised {errors} in its warm-up or settling calls, which are not recorded"
    ),
    # What a verdict lacks.
    Code.TOO_FEW_RESULTS: "too few results to compare, so take {fewest} or more",
    Code.TOO_FEW_BUILDS: "one build has no interval, so build more often, with processes=6 or repeats=",
    Code.TOO_FEW_QUESTIONS: (
        'a change in a few questions could have been missed: "same" needs {needed:,} or more'
    ),
    Code.RULES_OUT: "a change outside {low:+.1%} to {high:+.1%} is ruled out",
    Code.RULES_OUT_DIFFERENCE: "a difference outside {low:+.3g} to {high:+.3g} is ruled out",
    Code.NEEDS_MORE: "about {more:,} more {units} would settle it",
    Code.NEEDS_FAR_MORE: "too noisy for this tolerance: it needs far more {units}, or a wider tolerance",
    Code.NEEDS_INTERLEAVING: (
        "the sides were measured at different times, so interleave them in one run to settle it"
    ),
    Code.UNEQUAL_WORK: (
        "the sides got through different parts of the input, so finish the run to compare totals"
    ),
    Code.NO_VERDICT: "{metric} is neither better nor worse when higher, so it gets no verdict",
    Code.UNRELIABLE: (
        "{metric} decides nothing, since the judge failed its test or too many questions were dropped"
    ),
    Code.OTHER_TERMS: "the runs differ in {terms}, so they are not compared",
    # What else could explain a difference.
    Code.LAYOUT: (
        "in one process, memory layout alone can make a difference of under {effect:.0%}: "
        "processes=6 would settle it"
    ),
    Code.SHARED_MEMORY: "the candidates share one process's resident memory, so use processes=6",
    Code.NO_PROBE: "a side has no probe, so a slower machine cannot be told from slower code",
    Code.MACHINE_CHANGED: (
        "the machine's speed may have differed too (the ratio is {ratio:.2f}× by the probe), "
        "so interleave both sides in one run"
    ),
    Code.BUSY_THREAD: (
        "{candidate} left a thread busy ({threads}), which slows its rivals: stop it, or use processes=6"
    ),
    Code.DEPENDENT_ITERATIONS: (
        "iterations are tested as if independent, which they seldom are, so p-values are too small"
    ),
    Code.OTHER_MACHINE: "the sides differ in machine",
    Code.OTHER_DATASET: "the sides differ in data set",
    Code.STUB_AND_REAL: "one side is a stub and the other real",
    Code.OTHER_RUNS: (
        "its rivals were timed in other runs, so it counts as beaten only by over {tolerance:.0%}"
    ),
    # What a figure means.
    Code.LOWER_QUALITY: "faster, but retrieves worse ({scores})",
    Code.CHEAPER_BUT_WORSE: "cheaper, but lower in quality ({scores})",
    Code.DIRECTION_ASSUMED: 'higher is assumed to be better: if it is not, pass lower_is_better=["{metric}"]',
    Code.JUDGED_BY_TOTAL: 'this case fills a store, so metric="total" is what counts',
    Code.MISSING_SCORES: "{count:,} queries that only one side has are left out",
    Code.PARTLY_SCORED: "{metric} covers {scored:,} of {asked:,} queries",
    Code.OUTSIDE_HEADLINE: "the scores leave out {count:,} questions that do not count towards the headline",
    Code.ONE_CLUSTER: "all questions come from one conversation, so this holds for that conversation alone",
    Code.UNFINISHED: "the run was {how}",
    Code.EARLIER_VERSION: "earlier runs of {candidate}, on other code, settings or terms, are left out",
    # Why a figure is no evidence for a limit.
    Code.INFINITE: "some values are infinite, so correct the hook or the file that gave them",
    Code.TOO_FEW_VALID: "only {valid:,.0f} of {calls:,.0f} calls have a valid value, and {fewest} are needed",
    Code.TIMED_OUT: "calls that timed out count as slower than any other",
    Code.STUB_HAS_NO_QUALITY: "a stub has no quality, so measure a real back end",
    Code.NO_SUCCESS: "no call succeeded",
    Code.NOT_IN_SUMMARY: "this summary has no such figure, and no samples to work it out from",
    Code.NO_TOTAL: "only a case that fills a store has a total, so set the limit under a pattern for those",
    Code.NO_TIMES: "the calls have no times",
    Code.NO_START_TIMES: "the samples do not say when the calls started",
    Code.UNKNOWN_COST: "part of the cost is unknown",
    Code.NOT_OFFERED: "the system does not offer what this check needs",
    Code.NOT_TRACKED: 'it was not measured, so run with track=["{track}"]',
    Code.NOT_IN_THIS_CASE: (
        "this case has no such measure, so set the limit under a pattern for those that have"
    ),
    Code.NO_SUCH_MEASURE: "the samples have no such measure: {remedy}",
    # A summary's times.
    Code.TOO_FEW_FOR_P99: "too few calls for a p99, which needs {fewest} or more",
    Code.DRIFT: "drift: the first calls took {ratio:.2f}× as long as the later ones, so raise the warm-up",
    Code.CLOCK_FLOOR: "times are near the clock's floor, so time a batch of calls in each iteration",
    Code.GENERATOR_BEHIND: (
        "the load generator could not keep up, so part of the wait is its own: lower the rate"
    ),
    # Memory.
    Code.FILLING: "the store was being filled, so its memory grew with its contents",
    Code.PASS_TOO_SHORT: "too few calls to tell: the pass needs {fewest} or more",
    Code.PASS_FAILED: "{failed:,} of the pass's {calls:,} calls failed, so mend those to get a verdict",
    # Scaling.
    Code.ONE_SIZE: "an exponent needs two sizes or more",
    Code.TWO_SIZES: "two sizes give no interval, so measure four or more",
    Code.BAD_FIT: "one power law fits badly: between the two largest sizes the exponent is {exponent:.2f}",
    Code.WIDE_FIT: "the interval is wide, so measure more sizes, further apart",
    Code.MISSING_SIZES: "no {metric} at size {sizes}",
    Code.FAILURES_LEFT_OUT: "failed calls are left out, which may hide the slowest",
    Code.SEVERAL_MACHINES: "the samples come from several machines",
}


def say(note: Note) -> str:
    """Return a note's words.

    >>> say(Note(Code.NEEDS_MORE, more=1200, units="conversations"))
    'about 1,200 more conversations would settle it'
    """
    # A semicolon in a user's text would look like the end of the note.
    return WORDS[note.code].format(**note.values).replace(";", ",")


def join(notes: Iterable[Note]) -> str:
    """Return the text of a `note` column."""
    return _SEPARATOR.join(map(say, notes))


def with_words(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame from the analysis with its `notes` put into words, as the column `note`."""
    if columns.NOTES not in frame or not any(isinstance(cell, tuple) for cell in frame[columns.NOTES]):
        return frame if len(frame) else frame.rename(columns={columns.NOTES: columns.NOTE})
    # Rows that were read from another tool's summary have no notes.
    words = [join(cell) if isinstance(cell, tuple) else "" for cell in frame[columns.NOTES]]
    worded = frame.drop(columns=columns.NOTE, errors="ignore").rename(columns={columns.NOTES: columns.NOTE})
    return worded.assign(**{columns.NOTE: words})


def sentences(row: Row) -> list[str]:
    """Return the entries of a row's `note`."""
    return [*filter(None, text_of(row, columns.NOTE).split(_SEPARATOR))]
