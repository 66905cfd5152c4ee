"""Limits by case, as users write them: in Python, or in a JSON or TOML file, with our keys or MemoFS's."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Final, TypeAlias

from ..errors import MemobenchError, suggest
from ..files import text
from ..storage.versions import Format

DEFAULT: Final = "default"  # the pattern whose limits hold for every case
FORMAT: Final = Format("thresholds", 1)
MAX_BYTES: Final = 2**20
_EXAMPLE = 'a thresholds file holds tables of limits, such as "max_p95_ms" under "default"'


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
        for name in NAMED_LIMITS:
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


ThresholdsLike: TypeAlias = Thresholds | Mapping[str, Any] | str | os.PathLike[str]
KEYS: Final = tuple(entry.name for entry in fields(Thresholds))
NAMED_LIMITS: Final = tuple(key for key in KEYS if key.startswith(("max_", "min_")))


def check_limit(name: str, value: object) -> None:
    # Comparing, unlike float(), copes with a whole number of any length.
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value < 0 or not value < 1e300:
        shown = "NaN" if isinstance(value, float) and math.isnan(value) else f"{value!r:.40}"
        hint = "; write it without quotes or a unit" if isinstance(value, str) else "; correct or remove it"
        raise MemobenchError(f"{name} must be a finite number of 0 or more, not {shown}{hint}")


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


def _folded(key: object) -> str:
    return re.sub(r"[\s_-]", "", str(key)).casefold()


_KEYS_BY_FOLDED: Final = {_folded(key): key for key in KEYS} | {
    "minthroughputpersecond": "min_throughput_per_s",
    "maxmedianms": "max_p50_ms",
}


def by_pattern(thresholds: ThresholdsLike | None) -> dict[str, Thresholds]:
    """Return whatever `mb.check` takes as thresholds, as a dict of case pattern to Thresholds."""
    if thresholds is None:
        return {}
    if isinstance(thresholds, Thresholds):
        return {DEFAULT: thresholds}
    if isinstance(thresholds, Mapping):
        return _patterns(thresholds, "thresholds")
    if isinstance(thresholds, str | os.PathLike):
        return read_thresholds(thresholds)
    raise MemobenchError(
        f"thresholds must be an mb.Thresholds, a dict of case pattern to one, or a file's path, "
        f"not {type(thresholds).__name__}"
    )


def read_thresholds(path: str | os.PathLike[str]) -> dict[str, Thresholds]:
    content = text.read_text(path)
    if len(content) > MAX_BYTES:
        raise MemobenchError(f"{path}: larger than the limit of 1 MB for thresholds; check the path")
    # No TOML opens like this. A comment is not JSON either, but should be called broken JSON.
    is_json = re.match(r"\s*(\{|\[\s*[]{]|/[/*]|```json)", content)
    data = text.parse_json(content, path) if is_json else text.read_toml(Path(path))
    if not isinstance(data, dict):
        raise MemobenchError(f"{path}: this is a list; {_EXAMPLE}")
    if not isinstance(data.get("version", {}), dict):
        version = str(data.pop("version")).removesuffix(".0")
        FORMAT.check(int(version) if re.fullmatch(r"\d{1,9}", version) else version, path)
    patterns = _patterns(data, str(path))
    if all(limits == Thresholds() for limits in patterns.values()):
        raise MemobenchError(f"{path}: it sets no limit; {_EXAMPLE}")
    return patterns


def _patterns(data: Mapping[str, Any], source: str) -> dict[str, Thresholds]:
    patterns: dict[str, Thresholds] = {}
    loose = {key: value for key, value in data.items() if _is_limit(key, value)}
    if loose:
        patterns[DEFAULT] = parse_limits(loose, source, "at the top level")
    for key, value in data.items():
        if key in loose:
            continue
        pattern = DEFAULT if _folded(key) == DEFAULT else str(key).strip()
        if pattern in patterns:
            raise MemobenchError(f"{source}: the limits for [{pattern}] are given twice; join them")
        patterns[pattern] = (
            value if isinstance(value, Thresholds) else parse_limits(value, source, f"under [{key}]")
        )
    return patterns


def _is_limit(key: str, value: object) -> bool:
    """Tell a limit written outside any table, which counts as a default, from a case pattern."""
    return not isinstance(value, Mapping | Thresholds) or _folded(key) in ("atleast", "atmost")


def parse_limits(table: Mapping[str, Any], source: str, place: str) -> Thresholds:
    """Return one table of limits as Thresholds. `source` and `place` are for the messages."""
    settings: dict[str, Any] = {}
    for key, value in table.items():
        name = _KEYS_BY_FOLDED.get(_folded(key))
        if name is None:
            raise MemobenchError(f'{source}: unknown key "{key}" {place}; {_remedy(key, value)}')
        if name in settings:
            raise MemobenchError(f'{source}: "{name}" is given twice {place}, once as "{key}"; keep one')
        if name == "cold" and isinstance(value, Mapping) and "cold" not in map(_folded, value):
            value = parse_limits(value, source, f"in cold {place}")
        elif name.startswith(("max_", "min_")):  # a null too, which would quietly drop a gate
            check_limit(f'{source}: "{key}" {place}', value)
        settings[name] = value
    try:
        return Thresholds(**settings)
    except MemobenchError as error:
        raise MemobenchError(f"{source}, {place}: {error}") from None


def _remedy(key: str, value: object) -> str:
    if _folded(key) == DEFAULT:
        return _EXAMPLE
    if "@" in str(key) or str(key).endswith("_mb"):
        return 'the limit of a measure goes in "at_least" or "at_most"'
    remedy = suggest(re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", str(key)), KEYS)
    if remedy.startswith("did you mean") or not isinstance(value, Mapping | list):
        return remedy
    return f"is this the right file? In TOML, quote a pattern that has a dot; {_EXAMPLE}"


def parse_share(typed: str) -> float:
    """Return a share written as 0.15 or as 15%.

    >>> parse_share("15%"), parse_share("0.15")
    (0.15, 0.15)
    """
    try:
        number = float(typed.removesuffix("%"))
    except ValueError:
        raise MemobenchError(f'"{typed}" is not a share; write it as 0.15 or 15%') from None
    if typed.endswith("%"):
        return number / 100
    if number > 1:  # a "10" meant as 10% would let nearly everything pass
        raise MemobenchError(f'"{typed}" is ambiguous; write {number:g}% or {number * 100:g}%')
    return number
