"""What a gate finds, as values. `display.gate` puts them into words."""

import math
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, Final

import pandas as pd

from .. import columns
from ..analysis.notes import Note
from ..analysis.records import Row
from ..analysis.series import is_key

EXPECTED: Final = "expected"
ACTUAL: Final = "actual"
RULE: Final = "rule"  # how `actual` is held to `expected`
LIKE_BASELINE: Final = "no worse than"


class GateCode(StrEnum):
    """Each kind of note that only a gate makes."""

    # Why a check failed.
    NO_WARM_CALLS = auto()
    NO_COLD_CALLS = auto()
    CALLS_FAILED = auto()
    CALLS_FAILED_WITH = auto()
    RUN_CUT_SHORT = auto()
    EVALUATION_CUT_SHORT = auto()
    BASELINE_CUT_SHORT = auto()
    NOT_SAVED = auto()
    LEFT_OUT = auto()
    NOTHING_COMPARED = auto()
    NOTHING_CHECKED = auto()
    NO_CASE_IN_COMMON = auto()
    NO_INPUT_IN_COMMON = auto()
    PERHAPS_RENAMED = auto()
    RUN_IS_STUB = auto()
    BASELINE_IS_STUB = auto()
    OTHER_DATA = auto()
    IN_BASELINE = auto()
    TOO_FEW_CALLS = auto()
    PART_OF_QUESTIONS = auto()
    VERDICT = auto()
    COLLAPSED = auto()
    PAST_TOLERANCE = auto()
    PAST_TOLERANCE_OF_0 = auto()

    # What a reader of a passing gate should know.
    ONLY_SUMMARIES = auto()
    ONLY_FAILURES_CHECKED = auto()
    LEAVES_OUT_CALLS = auto()
    SHORT_RUN = auto()
    ONLY_CANDIDATE = auto()
    MATCHED_BY_NAME = auto()
    UNSHARED_PARAMETER = auto()
    TIME_NOT_GATED = auto()
    ONE_SIDE_MEASURED = auto()
    FILLED_TOO_SELDOM = auto()
    INCONCLUSIVE_PASSES = auto()
    HIGHER_ASSUMED = auto()
    SUMMARIZED = auto()


@dataclass
class Findings:
    failures: list[dict[str, Any]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    new: list[Row] = field(default_factory=list)  # the series that the baseline lacks
    gone: list[Row] = field(default_factory=list)  # those that only the baseline has
    comparison: pd.DataFrame | None = None
    checks: int = 0

    def fail(
        self,
        row: Row,
        metric: str,
        *notes: Note,
        rule: str = "",
        expected: float = math.nan,
        actual: float = math.nan,
    ) -> None:
        """Record a check that failed, or could not be made, on the series that `row` stands for."""
        self.checks += 1
        keys = {name: value for name, value in row.items() if is_key(name)}
        found = {columns.METRIC: metric, EXPECTED: float(expected), ACTUAL: float(actual)}
        self.failures.append(keys | found | {RULE: rule, columns.NOTES: notes})
