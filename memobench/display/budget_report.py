"""The hot paths' results and regressions, as two tables and as ai-memory's JSON report."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from tabulate import tabulate

from .. import columns, schema
from ..analysis.records import Row, records
from ..analysis.series import statistics
from ..gates.budgets import TOLERANCE, budgets
from ..gates.findings import ACTUAL, LIKE_BASELINE, RULE
from . import escaping
from .gate import CheckResult
from .tables import markdown_table
from .units import MISSING, format_duration

Entry = dict[str, Any]


@dataclass(frozen=True)
class BudgetReport:
    results: list[Entry]
    regressions: list[Entry]
    gate: CheckResult

    def to_json(self, *, iterations: int, warmup: int) -> str:
        parts = {"regressions": self.regressions, "results": self.results}
        return json.dumps({"iterations": iterations, **parts, "warmup": warmup}, indent=2, sort_keys=True)

    def to_text(self) -> str:
        def grid(frame: pd.DataFrame) -> str:
            sides = ["left" if name in ("Operation", "Candidate", "Status") else "right" for name in frame]
            cells = frame.map(escaping.plain).to_numpy().tolist()
            return tabulate(cells, list(frame.columns), disable_numparse=True, colalign=sides)

        return "\n\n".join([*map(grid, self._tables()), "\n".join(self.closing_lines())])

    def to_markdown(self) -> str:
        lines = "\n".join(f"- {escaping.markdown(line)}" for line in self.closing_lines())
        return "\n\n".join([*map(markdown_table, self._tables()), lines])

    def history_fields(self) -> dict[str, Entry]:
        """Return what a history line adds to each operation, which has a status only for one candidate."""
        return {
            entry["operation"]: {
                name: entry[name]
                for name in ("label", "target_p95_ms", "status")
                if name != "status" or schema.CANDIDATE not in entry
            }
            for entry in self.results
        }

    def closing_lines(self) -> list[str]:
        return [
            f"An operation passes while its p95 is at most {TOLERANCE:.2f} times its target.",
            *map(escaping.plain, self.gate.remarks()),
            *self.gate.failure_lines(),
        ]

    def _tables(self) -> list[pd.DataFrame]:
        results = [
            _names(entry)
            | {
                "Target (p95)": f"{entry['target_p95_ms']:g} ms",
                "Measured (p95)": format_duration(entry["measured_p95_ms"]),
                "p50": format_duration(entry["measured_p50_ms"]),
                "p99": format_duration(entry["measured_p99_ms"]),
                "Status": entry["status"].upper(),
            }
            for entry in self.results
        ]
        regressions = [
            _names(entry)
            | {
                "Baseline (p95)": format_duration(entry["baseline_p95_ms"]),
                "Measured (p95)": format_duration(entry["measured_p95_ms"]),
                "Delta": MISSING if entry["delta_pct"] is None else f"{entry['delta_pct']:+.1f}%",
                "Status": "REGRESSION" if entry["regressed"] else "OK",
            }
            for entry in self.regressions
        ]
        return [pd.DataFrame(rows) for rows in (results, regressions) if rows]


def budget_report(
    samples: pd.DataFrame, gate: CheckResult, labels: Mapping[str, str], scale: int | None
) -> BudgetReport:
    """Return the report of a run of the hot paths, whose gate held it to its budgets and any baseline."""
    targets = budgets(scale)
    several = samples[schema.CANDIDATE].nunique() > 1
    measured = statistics(samples, schema.MEASURE)
    stubs = {_key(one.row) for one in measured if one.stub}
    failures = records(gate.failures)
    regressed = {_key(row) for row in failures if row[RULE] == LIKE_BASELINE and not math.isnan(row[ACTUAL])}
    failed = {
        _key(row)
        for row in failures
        if row[RULE] != LIKE_BASELINE and row[columns.METRIC] != columns.BASELINE
    }

    def entries(rows: list[Row]) -> list[tuple[Row, Entry]]:
        return [
            (
                row,
                {"operation": operation, "label": labels[operation]} | _candidate(row, several),
            )
            for operation in targets
            for row in rows
            if row[schema.CASE] == operation
        ]

    results = [
        entry
        | {
            f"measured_{name}": _number(row[name])
            for name in (columns.P50_MS, columns.P95_MS, columns.P99_MS)
        }
        | {"samples": int(row[columns.SUCCESSES]), "target_p95_ms": targets[row[schema.CASE]]}
        | {"status": "fail" if _key(row) in failed else "pass"}
        | ({"params": {"scale": scale}} if scale else {})
        | ({schema.BACKEND: schema.STUB} if _key(row) in stubs else {})
        for row, entry in entries([one.row for one in measured])
    ]
    regressions = [
        entry
        | {
            "baseline_p95_ms": _number(row[columns.BASELINE_VALUE]),
            "measured_p95_ms": _number(row[columns.VALUE]),
            "delta_pct": _number(100 * row[columns.DIFFERENCE] / (row[columns.BASELINE_VALUE] or math.nan)),
            "regressed": _key(row) in regressed,
            "threshold_pct": round(100 * row[columns.TOLERANCE], 9),
        }
        for row, entry in entries([] if gate.comparison is None else records(gate.comparison))
    ]
    return BudgetReport(results, regressions, gate)


def _key(row: Row) -> tuple[str, str]:
    return row[schema.CASE], row[schema.CANDIDATE]


def _candidate(row: Row, several: bool) -> Entry:
    return {schema.CANDIDATE: row[schema.CANDIDATE]} if several else {}


def _names(entry: Entry) -> dict[str, str]:
    candidate = {"Candidate": entry[schema.CANDIDATE]} if schema.CANDIDATE in entry else {}
    return {"Operation": entry["operation"], **candidate}


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
