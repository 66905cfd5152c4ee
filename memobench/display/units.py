"""Numbers with a fitting unit, and with only the digits that the data supports."""

import math

import numpy as np

from .. import columns, metrics, schema
from ..analysis.records import as_float

MISSING = "–"

Unit = tuple[str, float]  # its name, and its size in the column's own unit

_DOLLARS, _PERCENT, _NO_UNIT = ("$", 1.0), ("%", 0.01), ("", 1.0)
_SECONDS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
_BYTES = (("GB", 2.0**30), ("MB", 2.0**20), ("kB", 2.0**10), ("B", 1.0))
# For each unit that a column can be in, the units that it is shown in, largest first.
_SHOWN_IN: dict[str, tuple[Unit, ...]] = {
    "s": _SECONDS,
    "ms": tuple((name, size * 1e3) for name, size in _SECONDS),
    "bytes": _BYTES,
    "mb": tuple((name, size / schema.BYTES_PER_MB) for name, size in _BYTES),
    "per_s": (("/s", 1.0),),
    "usd": (_DOLLARS,),
}
_LABELS = {
    schema.DURATION_MS: "time",
    schema.CPU_MS: "CPU time",
    schema.LOOP_DELAY_MS: "event-loop delay",
    schema.QUEUE_MS: "time in queue",
    schema.PEAK_MB: "peak memory",
    schema.RETAINED_MB: "retained memory",
    schema.RSS_MB: "resident memory",
    schema.MEMORY_MB: "memory",
    schema.DISK_MB: "size on disk",
    schema.INDEX_MB: "index size",
    schema.TEXTS_PER_S: "texts a second",
    schema.CONTEXT_TOKENS: "context tokens",
    schema.INPUT_TOKENS: "input tokens",
    schema.OUTPUT_TOKENS: "output tokens",
    schema.LLM_CALLS: "LLM calls",
    schema.COST_USD: "cost",
    schema.WHOLE_COST_USD: "whole cost",
    schema.JUDGE_COST_USD: "judge's cost",
    schema.ABSTAINED_ANSWERABLE: "abstained, answerable",
    schema.ABSTAINED_UNANSWERABLE: "abstained, unanswerable",
    columns.BUILD_MS: "build time",
    columns.BUILD_COST_USD: "build cost",
    metrics.TOTAL: "total time",
    columns.TOTAL_MS: "total time",
    columns.THROUGHPUT: "throughput",
    columns.ERROR_RATE: "error rate",
}


def metric_label(metric: str) -> str:
    """Return a metric's name for an axis or a sentence."""
    return _LABELS.get(metric, metric.removesuffix("_ms") if metrics.is_latency(metric) else metric)


def metric_heading(metric: str) -> str:
    """Return a metric's name for the top of a column. One that users type, such as "p95", stays as it is."""
    label = metric_label(metric)
    return label if label == metric or label[1:2].isdigit() else label[0].upper() + label[1:]


def is_percentage(metric: str, value: float) -> bool:
    """Tell whether a value is of a score that is declared to be a share, and so reads as a percentage."""
    # An axis reaches a little past 1.
    return metrics.is_score(metric) and metrics.describe(metric).bounds == (0, 1) and abs(value) < 1.5


def unit_for(metric: str, value: float) -> Unit:
    """Return the largest unit in which `value` is at least 1."""
    measure = metrics.describe(metric)
    if (measure.kind == "count" and measure.bounds == (0, 1)) or is_percentage(metric, value):
        return _PERCENT
    choices = _SHOWN_IN.get(measure.unit, (_NO_UNIT,))
    if not value:
        return next(unit for unit in choices if math.isclose(unit[1], 1))
    # 999.6 µs rounds to 1000, and so reads better as 1.00 ms.
    return next((unit for unit in choices if abs(value) >= unit[1] * 0.9995), choices[-1])


def format_duration(ms: float | None) -> str:
    """Return a time in three digits and a fitting unit.

    >>> format_duration(0.10432), format_duration(1500), format_duration(float("nan"))
    ('104 µs', '1.50 s', '–')
    """
    return format_value(schema.DURATION_MS, ms)


def format_value(
    metric: str, value: float | None, low: float | None = None, high: float | None = None
) -> str:
    """Return a metric's value with its unit; given its interval, with no digit that is only noise.

    >>> format_value("peak_mb", 0.25), format_value("ndcg@10", 0.68241), format_value("error_rate", 0.025)
    ('256 kB', '68.2%', '2.5%')
    >>> format_value("cost_usd", 0.00000545), format_value("context_tokens", 1853.4)
    ('$0.00000545', '1,853')
    >>> format_value("p99", 12.3456, 9.1, 17.2)
    '12 ms'
    """
    value = as_float(value)
    if math.isnan(value):
        return MISSING
    name, size = unit_for(metric, value)
    if is_percentage(metric, value):
        if as_float(low) < as_float(high):
            return format_percent(value, decimals=percent_decimals(value, as_float(low), as_float(high)))
        return f"{format_number(100 * value, 4 if 0.9995 <= value < 1 else 3)}%"
    if metrics.is_score(metric) and (not value or 0.001 <= abs(value) < 10):
        return _fixed(value, 4)
    number = _fixed(value / size, _digits(name, value / size, (as_float(high) - as_float(low)) / size))
    if "." in number and (name in ("%", "", "B") or not value):
        number = number.rstrip("0").rstrip(".")
    return with_unit(number, name)


def format_estimate(metric: str, value: float | None, low: float | None, high: float | None) -> str:
    """Return a value followed by its interval, where it has one.

    >>> format_estimate("median", 0.10432, 0.1011, 0.1083)
    '104 µs (101–108)'
    """
    value, low, high = as_float(value), as_float(low), as_float(high)
    text = format_value(metric, value, low, high)
    if not math.isfinite(value + low + high):
        return text
    if is_percentage(metric, value):
        return format_percent(value, low, high) if low < high else text
    name, size = unit_for(metric, value)
    decimals = _digits(name, value / size, (high - low) / size)
    if metrics.is_score(metric) and (not value or 0.001 <= abs(value) < 10):
        decimals = 2 if high - low >= 0.02 else 3
    elif low == high:
        return text
    return f"{text} ({_span(low / size, high / size, decimals)})"


def format_ratio(
    ratio: float | None, low: float | None = None, high: float | None = None, *, word: str = ""
) -> str:
    """Return a ratio, then `word`, then the ratio's interval.

    >>> format_ratio(1.2134, 1.171, 1.252, word="faster")
    '1.21× faster (1.17–1.25)'
    """
    ratio, low, high = as_float(ratio), as_float(low), as_float(high)
    if math.isnan(ratio):
        return MISSING
    decimals = _decimals(ratio, high - low)
    if ratio < 2:
        decimals = max(decimals, 2) if ratio < 0.1 else 3 if high - low < 0.01 else 2
    interval = f"({_span(low, high, decimals)})" if math.isfinite(low + high) else ""
    return " ".join(filter(None, (f"{_fixed(ratio, decimals)}×", word, interval)))


def format_difference(
    metric: str, value: float | None, low: float | None = None, high: float | None = None
) -> str:
    """Return a signed difference, followed by its interval where it has one.

    >>> format_difference("ndcg@10", -0.0141, -0.0334, 0.0052)
    '−1.4 points (−3.3 to +0.5)'
    """
    value, low, high = as_float(value), as_float(low), as_float(high)
    if math.isnan(value):
        return MISSING
    name, size = unit_for(metric, value)
    is_fraction = metrics.is_score(metric) and abs(value) < 10
    decimals = 3 if is_fraction else _digits(name, value / size, (high - low) / size)
    if is_percentage(metric, value):
        name, decimals = "points", 0 if high - low > 0.1 and abs(value) >= 0.02 else 1
    text = with_unit(_fixed(value / size, decimals, "+"), name)
    if not math.isfinite(low + high):
        return text
    return f"{text} ({_fixed(low / size, decimals, '+')} to {_fixed(high / size, decimals, '+')})"


def format_percent(
    value: float, low: float = math.nan, high: float = math.nan, decimals: int | None = None
) -> str:
    """Return a share as a percentage, with its interval if it has one, and no digit that is only noise.

    >>> format_percent(0.7292, 0.66, 0.801), format_percent(0.7292, 0.726, 0.732), format_percent(0.998)
    ('73% (66–80%)', '72.9% (72.6–73.2%)', '99.8%')
    """
    if math.isnan(value):
        return MISSING
    decimals = percent_decimals(value, low, high) if decimals is None else decimals
    text, *ends = (f"{100 * share:.{decimals}f}" for share in (value, low, high))
    return f"{text}% ({ends[0]}–{ends[1]}%)" if low < high else f"{text}%"


def percent_decimals(value: float, low: float = math.nan, high: float = math.nan) -> int:
    """Return 1 for a narrow interval, and for a share that would look like none or all. Otherwise 0."""
    looks_total = 0 < value < 0.005 or 0.995 <= value < 1
    return int(looks_total or 0 < high - low < 0.02)


def format_share(share: float) -> str:
    return format_value(columns.ERROR_RATE, share)


def format_p(p_value: float | None) -> str:
    p_value = as_float(p_value)
    if math.isnan(p_value):
        return MISSING
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def format_number(value: float, digits: int = 4) -> str:
    """Return at most so many significant digits, and never an exponent.

    >>> format_number(5.4512e-06, 3), format_number(1e-300)
    ('0.00000545', '0')
    """
    return np.format_float_positional(round(value, 15) + 0.0, digits, fractional=False, trim="-")


def with_unit(number: str, unit: str) -> str:
    if unit == _DOLLARS[0]:
        digits = number.lstrip("+−")
        return number.removesuffix(digits) + unit + digits
    return f"{number} {unit}" if unit[:1].isalpha() else number + unit


def _digits(unit: str, value: float, width: float) -> int:
    """Return the decimals to show in a unit: money keeps its cents, and a count its last digit."""
    return max(_decimals(value, width), {_DOLLARS[0]: 2, _NO_UNIT[0]: 0}.get(unit, -99))


def _decimals(value: float, width: float) -> int:
    """Return the decimals to show: down to the first uncertain digit, and from two to four digits in all."""
    if not value or not math.isfinite(value):
        return 2
    leading = math.floor(math.log10(abs(value) * 1.0005))
    if not 0 < width < math.inf:
        return 2 - leading
    # An error that starts with 1 or 2 earns a further digit, as rounding it would change it by half.
    uncertain = -math.floor(math.log10(width / 2 / 3))
    # A fourth digit is only for an interval whose ends would look alike without it.
    most = 3 - leading if width < 10.0 ** (leading - 2) else 2 - leading
    return min(max(uncertain, 1 - leading, min(0, 2 - leading)), most)


def _fixed(value: float, decimals: int, sign: str = "") -> str:
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    return f"{round(value, decimals):{sign}z,.{max(decimals, 0)}f}".replace("-", "−")


def _span(low: float, high: float, decimals: int) -> str:
    return f"{_fixed(low, decimals)}{' to ' if low < 0 else '–'}{_fixed(high, decimals)}"
