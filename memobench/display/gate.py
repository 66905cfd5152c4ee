"""`mb.check`, and how its result reads in a terminal, a notebook, a pull request and as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from .. import columns, schema
from ..analysis.records import Row, case_label, records, text_of
from ..analysis.summary import Outliers, summarize_quickly
from ..errors import MemobenchError
from ..gates import baselines
from ..gates.baselines import BaselineLike
from ..gates.check import gate
from ..gates.findings import ACTUAL, EXPECTED, RULE, Findings
from ..gates.rules import GateRules, Tolerance, as_names
from ..gates.thresholds import DEFAULT, Thresholds, ThresholdsLike, by_pattern, overlaid
from ..storage.baseline_file import write_baseline
from . import escaping, styled, tables
from .gate_words import say, series_label
from .labels import listed
from .notes import with_words
from .units import format_value

JSON_VERSION = 1
_COLUMNS = (schema.CASE, schema.CANDIDATE, columns.METRIC, EXPECTED, ACTUAL, RULE, columns.NOTE)


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult:
    """The outcome of a gate. It is true if the gate passed, so `assert result, result` is a test."""

    failures: pd.DataFrame  # case, candidate, metric, expected, actual, rule, note
    comparison: pd.DataFrame | None  # with the baseline, if there was one
    notes: Sequence[str]
    new: Sequence[str]  # cases that the baseline lacks
    gone: Sequence[str]  # cases that only the baseline has
    checks: int

    @property
    def ok(self) -> bool:
        return self.failures.empty

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        parts = [
            "" if self.comparison is None else tables.text_table(self.comparison),
            "\n".join(map(escaping.plain, self.remarks())),
            "\n".join(self.failure_lines()),
        ]
        return "\n\n".join(filter(None, parts))

    def to_markdown(self) -> str:
        """Return the result for a pull request or a CI step's summary."""
        parts = [
            f"**{self._headline()}**",
            *map(tables.markdown_table, self._frames()),
            "\n".join(f"- {escaping.markdown(remark)}" for remark in self.remarks()),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_json(self) -> str:
        """Return the result as a JSON object, in which a missing number is null."""
        comparison = None if self.comparison is None else _plain(self.comparison)
        data = {"version": JSON_VERSION, "ok": self.ok, "checks": self.checks}
        found = {"failures": _plain(self.failures), "comparison": comparison}
        return json.dumps(data | found | {"new": self.new, "gone": self.gone, "notes": self.notes}, indent=2)

    def _repr_html_(self) -> str:
        colour = styled.VERDICT_COLOURS[columns.BETTER if self.ok else columns.WORSE]
        look = f"border-left:4px solid {colour};padding:2px 10px;margin:6px 0 10px;font-weight:600"
        grids = "".join(styled.Table(frame).to_html() for frame in self._frames())
        remarks = styled.paragraphs(self.remarks(), small=True)
        return f'<div><p style="{look}">{self._headline()}</p>{grids}{remarks}</div>'

    def failure_lines(self) -> list[str]:
        """Return a line for each failure, and one that counts them."""
        return [*map(failure_line, records(self.failures)), self._headline()]

    def _headline(self) -> str:
        checks = f"{self.checks:,} check{'' if self.checks == 1 else 's'}"
        return f"Gate passed: {checks}." if self.ok else f"Gate failed: {len(self.failures):,} of {checks}."

    def _frames(self) -> list[pd.DataFrame]:
        return [frame for frame in (self.failures, self.comparison) if frame is not None and len(frame)]

    def remarks(self) -> list[str]:
        """Return the new and the gone cases, and the notes, as lines of text."""
        sides = {"New, and so not compared": self.new, "Gone since the baseline": self.gone}
        return [*(f"{label}: {listed(cases, 50)}." for label, cases in sides.items() if cases), *self.notes]


def check(
    samples: pd.DataFrame,
    thresholds: ThresholdsLike | None = None,
    *,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    baseline: BaselineLike | None = None,
    metric: str | Sequence[str] | None = None,
    tolerance: Tolerance = None,
    strict: bool = False,
    outliers: Outliers | None = None,
    lower_is_better: str | Iterable[str] | None = None,
) -> CheckResult:
    """Return whether the samples keep to their thresholds and are no worse than the baseline.

    The result has `ok`, `failures` (a frame), `comparison`, `new`, `gone` and `notes`. Missing evidence
    fails: failed calls, a run that did not finish, a limit that cannot be evaluated.

    `samples` may also be a summary. `thresholds` is an `mb.Thresholds`, a dict of case pattern to one, or a
    JSON or TOML file. `baseline` is samples, a summary, a file of either, a folder of platform baselines, or
    a candidate's name. With samples on both sides the verdict of `mb.compare` decides, and `strict` fails
    "inconclusive" too. Otherwise a percentage rule does. `outliers` is as in `mb.summarize`; by default only
    that rule drops them. `lower_is_better` names measures whose names do not say so. `at_least` and `at_most`
    add limits for every case, as in `at_least={"isolation": 1}`.

    >>> import memobench as mb
    >>> samples = pd.DataFrame({"case": "search", "duration_ms": [4.0, 5.0, 9.0]})
    >>> mb.check(samples, mb.Thresholds(max_p50_ms=5, max_mean_ms=5))
    FAIL search: mean_ms expected at most 5.00 ms, actual 6.00 ms
    Gate failed: 1 of 3 checks.
    """
    run = baselines.conform(samples)
    if at_least is not None or at_most is not None:
        added = Thresholds(at_least=at_least or {}, at_most=at_most or {})
        thresholds = {
            name: overlaid(one, added) for name, one in ({DEFAULT: added} | by_pattern(thresholds)).items()
        }
    rules = GateRules(
        named=as_names(metric),
        tolerance=tolerance,
        strict=strict,
        outliers=outliers,
        lower_is_better=as_names(lower_is_better),
    )
    if baseline is None and (rules.named or tolerance is not None or strict or rules.lower_is_better):
        raise MemobenchError(
            "metric, tolerance, strict and lower_is_better say how to hold a run to a baseline; name one"
        )
    return checked(run, thresholds, None if baseline is None else baselines.resolve(baseline, run), rules)


def check_against(samples: pd.DataFrame, thresholds: ThresholdsLike | None, rules: GateRules) -> CheckResult:
    """Return the same for the samples of `mb.against`, whose candidate `rules.ref` is the baseline."""
    return checked(
        samples, thresholds, rules.ref, replace(rules, remedy="compare with a ref that has the case")
    )


def checked(
    run: pd.DataFrame,
    thresholds: ThresholdsLike | None,
    baseline: pd.DataFrame | str | None,
    rules: GateRules,
) -> CheckResult:
    found = gate(run, thresholds, baseline, rules)
    rows = failures(found)
    extra = {name: None for row in rows for name in row if name not in _COLUMNS}
    new, gone = ([*dict.fromkeys(map(series_label, part))] for part in (found.new, found.gone))
    return CheckResult(
        pd.DataFrame(rows, columns=[*_COLUMNS, *extra]).astype({EXPECTED: float, ACTUAL: float}),
        None if found.comparison is None else with_words(found.comparison),
        [*dict.fromkeys(map(say, found.notes))],
        new,
        gone,
        found.checks,
    )


def failures(found: Findings) -> list[Row]:
    return [
        {name: value for name, value in row.items() if name != columns.NOTES}
        | {columns.NOTE: "; ".join(map(say, row[columns.NOTES]))}
        for row in found.failures
    ]


def _names_a_behaviour(row: Row) -> bool:
    return bool(row[schema.CASE] == schema.EVALUATE_BEHAVIOUR and row[columns.METRIC] in schema.BEHAVIOURS)


def failure_line(row: Row) -> str:
    """Return a failure on one line, which a CI log can be searched for."""
    metric, expected, actual = row[columns.METRIC], row[EXPECTED], row[ACTUAL]
    measure = schema.passed_column(metric) if _names_a_behaviour(row) else metric
    amounts = [format_value(measure, expected), format_value(measure, actual)]
    if amounts[0] == amounts[1] and expected != actual:
        amounts = [f"{expected:.9g}", f"{actual:.9g}"]
    owners = [text_of(row, schema.CANDIDATE), text_of(row, schema.RUN)]
    owner = ", ".join(name for name in owners if name not in ("", schema.DEFAULT_CANDIDATE))
    line = f"FAIL {case_label(row)}{f' [{owner}]' if owner else ''}: {metric}"
    if not math.isnan(expected):
        line += (
            f" expected {row[RULE]} {amounts[0]}, actual {'unknown' if math.isnan(actual) else amounts[1]}"
        )
    return escaping.plain(line + (f" ({row[columns.NOTE]})" if row[columns.NOTE] else ""))


def _plain(frame: pd.DataFrame) -> Any:
    return json.loads(frame.to_json(orient="records", double_precision=15))


def record_baseline(samples: pd.DataFrame, path: Path, *, allow_failures: bool = False) -> Path:
    """Return the file written. A broken run must not quietly take a good baseline's place."""
    some_succeeded = Thresholds(max_error_rate=1, at_least={"successes": 1})
    result = check(samples, some_succeeded if allow_failures else Thresholds())
    if not result.ok:
        first = records(result.failures)[0]
        excusable = not allow_failures and first["metric"] != schema.STOPPING
        raise MemobenchError(
            f"{path} is left as it was, since this run cannot serve as a baseline: "
            f"{failure_line(first).removeprefix('FAIL ')}; "
            f"measure again{', or pass --allow-failures' if excusable else ''}"
        )
    return write_baseline(samples, path, _throughput_per_s)


def _throughput_per_s(series: pd.DataFrame) -> float | None:
    if series[schema.PHASE].iloc[0] == schema.MEMORY:
        return None  # calls under tracemalloc are slow
    throughput = float(summarize_quickly(series)[columns.THROUGHPUT].iloc[0])
    return throughput if math.isfinite(throughput) else None
