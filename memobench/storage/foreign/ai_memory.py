"""ai-memory's reports, baselines and history lines. Our own history lines add fields to that shape."""

import warnings
from datetime import datetime
from typing import Annotated, Any

import pandas as pd
from msgspec import Meta, Struct, field

from ... import schema
from ...analysis import columns
from ...errors import MemobenchWarning
from ..frames import params, summary_from
from ..shapes import Amount, Count, Name, shaped
from ..text import PathLike
from ..versions import HISTORY, MARK

TOOL = "ai-memory"


class _Result(Struct):
    operation: Name
    measured_p95_ms: Amount | None
    measured_p50_ms: Amount | None = None
    measured_p99_ms: Amount | None = None
    samples: Count | None = None
    candidate: str = schema.DEFAULT_CANDIDATE
    phase: str = schema.MEASURE
    params: dict[str, Any] = field(default_factory=dict)
    statistics: dict[str, Annotated[float, Meta(ge=-1e300, le=1e300)]] = field(default_factory=dict)


class _Header(Struct):
    version: int


class Report(Struct):
    results: list[_Result]
    bootstrap: bool = False
    captured_at: datetime | None = None
    header: _Header | None = field(default=None, name=MARK)
    run: str | None = None
    commit: str | None = None
    machine: str | None = None
    shared_ci: bool | None = None


def parse(data: Any, place: object) -> Report:
    # First, since a later version may have another shape.
    if isinstance(data, dict) and isinstance(data.get(MARK), dict):
        HISTORY.check(data[MARK].get("version"), place)
    return shaped(data, Report, place, "report or history line")


def rows(report: Report) -> list[dict[str, Any]]:
    return [
        {
            schema.CASE: result.operation,
            schema.CANDIDATE: result.candidate,
            schema.PHASE: result.phase,
            **params(result.params),
            columns.COUNT: result.samples,
            columns.MEDIAN_MS: result.measured_p50_ms,
            columns.P50_MS: result.measured_p50_ms,
            columns.P95_MS: result.measured_p95_ms,
            columns.P99_MS: result.measured_p99_ms,
            **result.statistics,
        }
        for result in report.results
    ]


def summary(report: Report, path: PathLike) -> pd.DataFrame:
    if report.bootstrap:
        warnings.warn(
            f'{path}: "bootstrap": true marks these figures as placeholders, so a comparison with them '
            "says little; record a real baseline",
            MemobenchWarning,
            stacklevel=2,
        )
    frame = summary_from(rows(report), path, MARK if report.header else TOOL)
    return frame.drop(columns=schema.PHASE) if frame[schema.PHASE].eq(schema.MEASURE).all() else frame


def read(data: dict[str, Any], path: PathLike) -> pd.DataFrame:
    return summary(parse(data, path), path)
