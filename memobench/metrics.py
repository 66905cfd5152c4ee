"""What a measure's name means: its unit, direction, aggregate, range and default tolerance.

pandas drops `attrs` easily, so the name alone is enough to look all of this up.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Final, Literal

from . import columns, schema
from .errors import MemobenchError, suggest

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["time", "size", "usage", "rate", "score", "count"]

MEDIAN: Final = "median"
TOTAL: Final = "total"  # the time of one pass through a case's inputs
TIME: Final = "time"  # TOTAL for a case that fills a store, MEDIAN for any other

# Default tolerances of a test, by its design.
PAIRED_TOLERANCE: Final = 0.02
SEPARATE_TOLERANCE: Final = 0.10
# Default tolerances of a measure, where two plain figures are compared.
SCORE_TOLERANCE: Final = 0.02
MEMORY_TOLERANCE: Final = 0.10
TAIL_TOLERANCE: Final = 0.10
TYPICAL_TOLERANCE: Final = 0.15


@dataclass(frozen=True)
class Measure:
    """What the numbers in a column mean."""

    kind: Kind
    unit: str = ""
    lower_is_better: bool = False
    assumed: bool = False  # nothing declares the direction
    share: float | None = None  # the quantile that sums it up, or None for the mean
    bounds: tuple[float, float] = (0.0, math.inf)
    tolerance: float = TYPICAL_TOLERANCE
    resolution: float = 1e-9  # smaller values are the meter's noise, and have no ratio
    graded: bool = False  # a score that moves in small steps, even where all its values are 0 or 1
    has_verdict: bool = True
    by_default: bool = False  # `compare` judges it without being asked

    @property
    def is_score(self) -> bool:
        """Tell whether it is a measure of quality, which a stub never has."""
        return self.kind == "score"

    @property
    def by_item(self) -> bool:
        """Tell whether it depends on the input and not on the moment, so that any two runs pair by item."""
        return self.kind in ("score", "usage", "count")


_SCORE = Measure("score", bounds=(0.0, 1.0), tolerance=SCORE_TOLERANCE, by_default=True)
_UNKNOWN = replace(_SCORE, bounds=(-math.inf, math.inf), assumed=True)
_MILLISECONDS = Measure("time", "ms", lower_is_better=True, share=0.5)
_MEGABYTES = Measure("size", "mb", lower_is_better=True, share=0.5, tolerance=MEMORY_TOLERANCE)
_DOLLARS = Measure("usage", "usd", lower_is_better=True, resolution=1e-15, by_default=True)
_COUNT = Measure("count")
_FLAG = Measure("count", bounds=(0.0, 1.0), has_verdict=False)

# The first ending that fits decides.
_BY_ENDING: Final = {
    "_per_s": Measure("rate", "per_s", share=0.5),
    "_ms": _MILLISECONDS,
    "_s": Measure("time", "s", lower_is_better=True, by_default=True),
    "_mb": _MEGABYTES,
    "_bytes": Measure("size", "bytes", lower_is_better=True, tolerance=MEMORY_TOLERANCE, by_default=True),
    "tokens": replace(_DOLLARS, unit="tokens"),
    "_usd": _DOLLARS,
    "_calls": replace(_DOLLARS, unit="calls"),
}
_BY_NAME: Final = {
    schema.LOOP_DELAY_MS: replace(_MILLISECONDS, resolution=1.0),
    schema.PEAK_MB: replace(_MEGABYTES, resolution=0.01),
    schema.RETAINED_MB: replace(_MEGABYTES, share=None, resolution=0.001, bounds=(-math.inf, math.inf)),
    schema.RETURNED: _COUNT,
    schema.CORRECT: _SCORE,
    schema.F1: _SCORE,
    schema.EVIDENCE_RECALL: _SCORE,
    schema.ANSWER_RECALL: _SCORE,
    schema.PASSED: _SCORE,
    **dict.fromkeys(map(schema.passed_column, schema.BEHAVIOURS), _SCORE),
    schema.ABSTAINED: _FLAG,
    schema.ABSTAINED_ANSWERABLE: _FLAG,
    schema.ABSTAINED_UNANSWERABLE: _FLAG,
    schema.TRUNCATED: _FLAG,
    schema.JUDGE_COST_USD: replace(_DOLLARS, has_verdict=False, by_default=False),
    schema.RETRY_CALLS: replace(_DOLLARS, unit="calls", has_verdict=False, by_default=False),
    columns.COUNT: _COUNT,
    columns.SUCCESSES: _COUNT,
    columns.OUTLIERS: _COUNT,
    columns.FAILURES: replace(_COUNT, lower_is_better=True),
    columns.ERROR_RATE: replace(_COUNT, lower_is_better=True, bounds=(0.0, 1.0)),
}
_KNOWN_SCORE = re.compile(
    r"(ndcg|mrr|map|p|precision|recall|knn_recall|hit_rate|accuracy|exact_match)(@\d+)?"
)
_TIME_STATISTIC = re.compile(r"(median|mean|total|min|max|p(\d{1,2}(?:\.\d+)?))(?:_ms)?")
_SHARES: Final = {MEDIAN: 0.5, "mean": None, TOTAL: None, "min": 0.0, "max": 1.0}

# The scores that stand for quality as a whole, most telling first.
_HEADLINE_SCORES: Final = (
    *(schema.CORRECT, schema.F1, schema.EVIDENCE_RECALL, schema.ANSWER_RECALL, schema.PASSED),
    *("knn_recall@", "ndcg@"),
)
# Parameters that set the task, and not a candidate's way of doing it. Rows that differ in one are no rivals.
CONDITIONS: Final = frozenset(
    schema.PARAM_PREFIX + name
    for name in ("top_k", "selectivity", "churn", "rate", "concurrency", "scale", "size", "rows", "documents")
)
_FILLING_CASES: Final = ("retrieval/add", "recall/upsert", schema.INDEX_BUILD, schema.EVALUATE_INGEST)


@lru_cache(maxsize=1024)
def _lookup(name: str) -> Measure:
    if name in _BY_NAME:
        return _BY_NAME[name]
    if _KNOWN_SCORE.fullmatch(name):
        return replace(_SCORE, graded=True) if name.startswith("knn_recall") else _SCORE
    if _TIME_STATISTIC.fullmatch(name):
        return replace(_MILLISECONDS, tolerance=TAIL_TOLERANCE) if name.startswith("p9") else _MILLISECONDS
    return next((found for ending, found in _BY_ENDING.items() if f"_{name}".endswith(ending)), _UNKNOWN)


def describe(name: str, lower_is_better: Collection[str] = ()) -> Measure:
    """Return the meaning of a column of the samples or of a summary, or of a statistic such as "p95".

    >>> describe("cost_usd").lower_is_better, describe("ndcg@10").bounds, describe("mine").assumed
    (True, (0.0, 1.0), True)
    >>> describe("word_error_rate", ["word_error_rate"]).lower_is_better
    True
    """
    found = _lookup(name.casefold())
    if name.casefold() in map(str.casefold, lower_is_better):
        return replace(found, lower_is_better=True, assumed=False)
    return found


def is_score(name: str) -> bool:
    return describe(name).is_score


def is_latency(name: str) -> bool:
    """Tell whether `name` is the calls' duration, or a statistic of it such as "median" or "p95_ms"."""
    return name == schema.DURATION_MS or bool(_TIME_STATISTIC.fullmatch(name))


def default_quality(measures: Iterable[str]) -> str | None:
    """Return the score that stands for quality among some measures, if there is one.

    >>> default_quality(["cost_usd", "mrr@10", "ndcg@10"]), default_quality(["f1", "correct"])
    ('ndcg@10', 'correct')
    """
    scores = [*filter(is_score, measures)]
    usual = (
        name for known in _HEADLINE_SCORES for name in scores if "".join(name.partition("@")[:2]) == known
    )
    return next(usual, scores[0] if scores else None)


def design_tolerance(design: str) -> float:
    """Return the tolerance that `compare` uses for a design unless it is given one."""
    return SEPARATE_TOLERANCE if design == columns.SEPARATE else PAIRED_TOLERANCE


def parse_lower_is_better(names: str | Iterable[str] | None, measures: Sequence[str]) -> tuple[str, ...]:
    """Return the measures that a `lower_is_better=` argument names, spelled as the samples spell them."""
    if names is not None and not isinstance(names, Iterable):
        raise MemobenchError(f'lower_is_better must be a list of measures, such as ["edits"], not {names!r}')
    spelled = {measure.casefold(): measure for measure in measures}
    given = [names] if isinstance(names, str) else [*map(str, names or ())]
    for name in given:
        if name.casefold() not in spelled:
            remedy = suggest(name, measures) if measures else "they have no measure but the time"
            raise MemobenchError(f'lower_is_better names "{name}", which the samples do not have; {remedy}')
    return tuple(spelled[name.casefold()] for name in given)


def fills_store(case: str, *, has_dataset: bool = False) -> bool:
    """Tell whether a case only fills a store, and so is judged by its total time.

    A workload that was given another `name=` is known by its step, where its rows name a data set.

    >>> fills_store("retrieval/add"), fills_store("cart/add"), fills_store("mine/add", has_dataset=True)
    (True, False, True)
    """
    steps = tuple(name[name.index("/") :] for name in _FILLING_CASES)
    return case in _FILLING_CASES or (has_dataset and case.endswith(steps))


def filling_cases(frame: pd.DataFrame) -> set[str]:
    """Return the cases, of samples or of a summary, that only fill a store."""
    marker = schema.DATASET if schema.DURATION_MS in frame else columns.TOTAL_MS
    cases = frame[schema.CASE]
    marked = set(cases[frame[marker].notna()].unique()) if marker in frame else set()
    return {str(case) for case in cases.unique() if fills_store(str(case), has_dataset=case in marked)}


@dataclass(frozen=True)
class Metric:
    """One statistic of one column."""

    name: str
    column: str
    share: float | None  # the quantile, or None for the mean
    measure: Measure = _MILLISECONDS

    @property
    def is_time(self) -> bool:
        return self.measure.kind == "time"

    @property
    def resolution(self) -> float:
        return self.measure.resolution


def parse_metric(name: str, measures: Sequence[str], lower_is_better: Collection[str] = ()) -> Metric:
    """Return what "median", "mean", "total", "p95" and the like, or a measure's column, stand for.

    >>> parse_metric("p99.9", []).share, parse_metric("nDCG@10", ["ndcg@10"]).column
    (0.999, 'ndcg@10')
    """
    for column in measures:
        if column.casefold() in (str(name).casefold(), schema.passed_column(str(name))):
            measure = describe(column, lower_is_better)
            return Metric(column, column, measure.share, measure)
    spelled = MEDIAN if name == schema.DURATION_MS else str(name).lower()
    if spelled == TIME:
        return Metric(TIME, schema.DURATION_MS, 0.5)
    if (match := _TIME_STATISTIC.fullmatch(spelled)) and match[1] not in ("min", "max"):
        return Metric(match[1], schema.DURATION_MS, share_of(match[1]))
    known = [MEDIAN, "mean", "p90", "p95", "p99", TOTAL, *measures]
    raise MemobenchError(f'unknown metric "{name}" for these samples; {suggest(name, known)}')


def share_of(statistic: str) -> float | None:
    """Return the quantile that a statistic of time stands for, or None for the mean and the total."""
    return _SHARES[statistic] if statistic in _SHARES else round(float(statistic[1:]) / 100, 12)
