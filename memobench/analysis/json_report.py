"""The JSON report, in the shape of MemoFS's benchmark kit, with our other columns as extra fields."""

import json
from typing import Any

import pandas as pd

from .. import columns, schema
from ..storage.foreign.memofs import FIELDS
from ..storage.header import period, title
from ..storage.plain import constant_and_varying, params_of, plain, split
from ..storage.versions import MARK, REPORT
from .summary import summarize_quickly

_STATS = {
    "count": columns.COUNT,
    "successes": columns.SUCCESSES,
    "failures": columns.FAILURES,
    "errorRate": columns.ERROR_RATE,
    "minMs": columns.MIN_MS,
    "maxMs": columns.MAX_MS,
    "meanMs": columns.MEAN_MS,
    "medianMs": columns.MEDIAN_MS,
    "p50Ms": columns.P50_MS,
    "p90Ms": columns.P90_MS,
    "p95Ms": columns.P95_MS,
    "p99Ms": columns.P99_MS,
    "throughputPerSecond": columns.THROUGHPUT,
}


def to_json(samples: pd.DataFrame) -> str:
    """Return every call and each case's statistics as JSON text, which `mb.load` reads back.

    >>> samples = pd.DataFrame({"case": "search", "duration_ms": [1.0, 2.0, 6.0]})
    >>> case = json.loads(to_json(samples))["cases"][0]
    >>> case["stats"]["p50Ms"], case["iterations"][0]
    (2.0, {'iteration': 0, 'durationMs': 1.0, 'ok': True})
    """
    samples = schema.conform(samples)
    runs = set(samples[schema.RUN].unique())
    stamps = {run: stamp for run, stamp in plain(schema.stamps(samples)).items() if run in runs}
    started, completed, total_ms = period(samples, stamps)
    report = {
        MARK: {**REPORT.header(), schema.STAMPS: stamps},
        "name": title(samples),
        "description": next((stamp.get("description") for stamp in stamps.values()), None) or "",
        "tags": [],
        "startedAt": started,
        "completedAt": completed,
        "totalDurationMs": total_ms,
        "cases": [_case(series, stamps) for series in split(samples)],
    }
    return json.dumps(report, allow_nan=False) + "\n"


def _case(series: pd.DataFrame, stamps: dict[str, Any]) -> dict[str, Any]:
    constant, varying = constant_and_varying(series)
    name, candidate = constant.pop(schema.CASE), constant.pop(schema.CANDIDATE)
    described = stamps.get(constant[schema.RUN], {}).get("cases", [])
    stamp = {(case.get("name"), case.get("candidate")): case for case in described}.get((name, candidate), {})
    calls = {
        field: varying.pop(column) if column in varying else [constant.pop(column, None)] * len(series)
        for column, field in FIELDS.items()
    }
    if schema.ITERATION not in series:
        calls[FIELDS[schema.ITERATION]] = list(range(len(series)))
    calls.update(varying)
    always = FIELDS[schema.DURATION_MS]
    summary = _statistics(series)
    started, completed, _ = period(series, {})
    return {
        "name": name,
        "candidate": candidate,
        "phase": constant.pop(schema.PHASE),
        "params": params_of(series.iloc[0].to_dict()),
        "description": stamp.get("description") or "",
        "tags": stamp.get("tags") or [],
        "startedAt": started,
        "completedAt": completed,
        "stats": {
            **{field: summary.get(column) for field, column in _STATS.items()},
            "totalDurationMs": plain(series[schema.DURATION_MS].sum(min_count=1)),
        },
        "columns": constant,
        "iterations": [
            {
                field: value
                for field, value in zip(calls, row, strict=True)
                if value is not None or field == always
            }
            for row in zip(*calls.values(), strict=True)
        ],
    }


def _statistics(series: pd.DataFrame) -> dict[str, Any]:
    """Return the summary of one series as plain data. A memory pass has none: its times mean nothing."""
    if series[schema.PHASE].iloc[0] == schema.MEMORY:
        return {}
    return {str(name): plain(value) for name, value in summarize_quickly(series).iloc[0].items()}
