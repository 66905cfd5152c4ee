"""The names of the columns and values in what the analysis returns."""

from typing import Final

# A summary.
COUNT: Final = "count"
SUCCESSES: Final = "successes"
FAILURES: Final = "failures"
ERROR_RATE: Final = "error_rate"
MIN_MS: Final = "min_ms"
MAX_MS: Final = "max_ms"
MEAN_MS: Final = "mean_ms"
MEDIAN_MS: Final = "median_ms"
P50_MS: Final = "p50_ms"
P90_MS: Final = "p90_ms"
P95_MS: Final = "p95_ms"
P99_MS: Final = "p99_ms"
TOTAL_MS: Final = "total_ms"  # only for cases that fill a store
THROUGHPUT: Final = "throughput_per_s"
OUTLIERS: Final = "outliers"
NOTE: Final = "note"
NOTES: Final = "notes"  # inside the package: the notes as codes with values, which `display` turns into NOTE

# A comparison.
BASELINE: Final = "baseline"
METRIC: Final = "metric"
BASELINE_VALUE: Final = "baseline_value"
VALUE: Final = "value"
RATIO: Final = "ratio"
DIFFERENCE: Final = "difference"
P_VALUE: Final = "p_value"
MANNWHITNEY_P: Final = "mannwhitney_p"
EFFECT: Final = "effect"
TOLERANCE: Final = "tolerance"
DESIGN: Final = "design"
VERDICT: Final = "verdict"
NOTE_CODES: Final = "note_codes"  # the codes of the notes in NOTE, for programs

# A choice: what filling the store took.
BUILD_MS: Final = "build_ms"
BUILD_COST_USD: Final = "build_cost_usd"

# A history.
CAPTURED_AT: Final = "captured_at"

SAME, BETTER, WORSE, INCONCLUSIVE = ("same", "better", "worse", "inconclusive")
PROCESSES, INTERLEAVED, SEPARATE, PER_QUERY = ("processes", "interleaved", "separate", "per-query")


def bounds(column: str) -> tuple[str, str]:
    """Return the names of the two ends of a column's interval.

    >>> bounds("median_ms"), bounds("ratio")
    (('median_low_ms', 'median_high_ms'), ('ratio_low', 'ratio_high'))
    """
    stem, unit = (column[:-3], "_ms") if column.endswith("_ms") else (column, "")
    return f"{stem}_low{unit}", f"{stem}_high{unit}"
