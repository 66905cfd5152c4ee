"""Limits on a case's statistics, and which of them hold for which case."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any, Final, NamedTuple

from ..errors import MemobenchError

DEFAULT: Final = "default"  # the pattern whose limits hold for every case
AT_MOST, AT_LEAST = "at most", "at least"


class Limit(NamedTuple):
    metric: str  # a column of the summary
    rule: str
    value: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Thresholds:
    """Inclusive limits on a case's warm calls. `cold` holds another set, for its cold ones.

    `at_least` and `at_most` take any column of `mb.summarize`: a score, `cpu_ms`, `peak_mb` and so on.
    Percentiles skip failed calls, so `max_error_rate` counts as 0 unless it is set.

    >>> Thresholds(max_p95_ms=50, at_least={"ndcg@10": 0.6})
    Thresholds(max_p95_ms=50, at_least={'ndcg@10': 0.6})
    """

    max_mean_ms: float | None = None
    max_p50_ms: float | None = None
    max_p90_ms: float | None = None
    max_p95_ms: float | None = None
    max_p99_ms: float | None = None
    max_error_rate: float | None = None
    min_throughput_per_s: float | None = None
    at_least: Mapping[str, float] = field(default_factory=dict, hash=False)
    at_most: Mapping[str, float] = field(default_factory=dict, hash=False)
    cold: Thresholds | None = None

    def __post_init__(self) -> None:
        for name in _NAMED_LIMITS:
            if (value := getattr(self, name)) is not None:
                check_limit(name, value)
        if self.max_error_rate is not None and self.max_error_rate > 1:
            raise MemobenchError(
                f"max_error_rate is a share from 0 to 1, not {self.max_error_rate}; write 5% as 0.05"
            )
        for name in ("at_least", "at_most"):
            if not isinstance(limits := getattr(self, name), Mapping):
                raise MemobenchError(f'{name} takes a limit for each measure, as in {{"ndcg@10": 0.6}}')
            for measure, value in limits.items():
                check_limit(f'"{measure}" in {name}', value)
            object.__setattr__(self, name, {str(measure): value for measure, value in limits.items()})
        if self.cold is not None and (not isinstance(self.cold, Thresholds) or self.cold.cold):
            raise MemobenchError("cold takes one set of limits, as in cold=mb.Thresholds(max_p95_ms=200)")

    def __repr__(self) -> str:
        return f"Thresholds({', '.join(f'{name}={value!r}' for name, value in _stated(self).items())})"


KEYS: Final = tuple(entry.name for entry in fields(Thresholds))
_NAMED_LIMITS: Final = tuple(key for key in KEYS if key.startswith(("max_", "min_")))


def check_limit(name: str, value: object) -> None:
    # Comparing, unlike float(), copes with a whole number of any length.
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value < 0 or not value < 1e300:
        shown = "NaN" if isinstance(value, float) and math.isnan(value) else f"{value!r:.40}"
        hint = "; write it without quotes or a unit" if isinstance(value, str) else "; correct or remove it"
        raise MemobenchError(f"{name} must be a finite number of 0 or more, not {shown}{hint}")


def limits_of(thresholds: Thresholds) -> list[Limit]:
    """Return every limit that `thresholds` sets, the implied one on errors first."""
    named = {"max_error_rate": 0, **_stated(thresholds)}
    return [
        *(
            Limit(name[4:], AT_MOST if name.startswith("max_") else AT_LEAST, value)
            for name, value in named.items()
            if name in _NAMED_LIMITS
        ),
        *(Limit(measure, AT_LEAST, value) for measure, value in thresholds.at_least.items()),
        *(Limit(measure, AT_MOST, value) for measure, value in thresholds.at_most.items()),
    ]


def matches(pattern: str, names: Collection[str]) -> bool:
    """Tell whether `pattern` fits any of a case's names. Only `*` and `?` are special.

    >>> matches("test_get[*]", ["test_get[large]"]), matches("test_get[large]", ["test_get[large]"])
    (True, True)
    """
    return pattern == DEFAULT or any(fnmatchcase(name, pattern.replace("[", "[[]")) for name in names)


def for_case(by_pattern: Mapping[str, Thresholds], names: Collection[str]) -> Thresholds:
    """Return the limits of all the patterns that fit. Where two set one limit, the more exact one wins."""
    merged = Thresholds()
    for pattern in sorted((pattern for pattern in by_pattern if matches(pattern, names)), key=_exactness):
        merged = overlaid(merged, by_pattern[pattern])
    return merged


def overlaid(under: Thresholds, over: Thresholds) -> Thresholds:
    merged = _stated(under) | _stated(over)
    merged["at_least"] = {**under.at_least, **over.at_least}
    merged["at_most"] = {**under.at_most, **over.at_most}
    if under.cold and over.cold:
        merged["cold"] = overlaid(under.cold, over.cold)
    return Thresholds(**merged)


def _exactness(pattern: str) -> tuple[bool, int, int]:
    wildcards = pattern.count("*") + pattern.count("?")
    return pattern != DEFAULT, len(pattern) - wildcards, -wildcards


def _stated(thresholds: Thresholds) -> dict[str, Any]:
    return {key: value for key in KEYS if (value := getattr(thresholds, key)) not in (None, {})}
