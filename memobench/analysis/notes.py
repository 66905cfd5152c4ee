"""A note on a result is a code with values. Its words are in `display.notes`."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any

from .. import columns
from .records import Row, text_of


class Code(StrEnum):
    """Each kind of note. A comparison lists the codes of a row's notes in `note_codes`."""

    # Failed calls.
    ALL_FAILED = auto()
    BASELINE_FAILED = auto()
    FAILS_MORE_OFTEN = auto()
    MAY_FAIL_MORE_OFTEN = auto()
    FAILURES_SCORED = auto()
    UNRECORDED_ERROR = auto()

    # What a verdict lacks.
    TOO_FEW_RESULTS = auto()
    TOO_FEW_BUILDS = auto()
    TOO_FEW_QUESTIONS = auto()
    RULES_OUT = auto()
    RULES_OUT_DIFFERENCE = auto()
    NEEDS_MORE = auto()
    NEEDS_FAR_MORE = auto()
    NEEDS_INTERLEAVING = auto()
    UNEQUAL_WORK = auto()
    NO_VERDICT = auto()
    UNRELIABLE = auto()
    OTHER_TERMS = auto()

    # What else could explain a difference.
    LAYOUT = auto()
    SHARED_MEMORY = auto()
    NO_PROBE = auto()
    MACHINE_CHANGED = auto()
    BUSY_THREAD = auto()
    DEPENDENT_ITERATIONS = auto()
    OTHER_MACHINE = auto()
    OTHER_DATASET = auto()
    STUB_AND_REAL = auto()
    OTHER_RUNS = auto()

    # What a figure means.
    LOWER_QUALITY = auto()
    CHEAPER_BUT_WORSE = auto()
    DIRECTION_ASSUMED = auto()
    JUDGED_BY_TOTAL = auto()
    MISSING_SCORES = auto()
    PARTLY_SCORED = auto()
    OUTSIDE_HEADLINE = auto()
    ONE_CLUSTER = auto()
    UNFINISHED = auto()
    EARLIER_VERSION = auto()

    # Why a figure is no evidence for a limit.
    INFINITE = auto()
    TOO_FEW_VALID = auto()
    TIMED_OUT = auto()
    STUB_HAS_NO_QUALITY = auto()
    NO_SUCCESS = auto()
    NOT_IN_SUMMARY = auto()
    NO_TOTAL = auto()
    NO_TIMES = auto()
    NO_START_TIMES = auto()
    UNKNOWN_COST = auto()
    NOT_OFFERED = auto()
    NOT_TRACKED = auto()
    NOT_IN_THIS_CASE = auto()
    NO_SUCH_MEASURE = auto()

    # A summary's times.
    TOO_FEW_FOR_P99 = auto()
    DRIFT = auto()
    CLOCK_FLOOR = auto()
    GENERATOR_BEHIND = auto()

    # Memory.
    FILLING = auto()
    PASS_TOO_SHORT = auto()
    PASS_FAILED = auto()

    # Scaling.
    ONE_SIZE = auto()
    TWO_SIZES = auto()
    BAD_FIT = auto()
    WIDE_FIT = auto()
    MISSING_SIZES = auto()
    FAILURES_LEFT_OUT = auto()
    SEVERAL_MACHINES = auto()


class Note:
    """A code, and the values that its words need."""

    def __init__(self, code: StrEnum, **values: Any) -> None:
        self.code, self.values = code, values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Note) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.code)

    def __repr__(self) -> str:
        return f"Note({self.code}, {self.values})"


def join_codes(notes: Iterable[Note]) -> str:
    """Return the text of a `note_codes` column."""
    return " ".join(note.code for note in notes)


def codes(row: Row) -> list[Code]:
    """Return the codes of the notes on a row of a comparison, in the order of their words."""
    return [
        Code(name) for name in text_of(row, columns.NOTE_CODES).split() if name.upper() in Code.__members__
    ]


def has(row: Row, code: Code) -> bool:
    return code in codes(row)
