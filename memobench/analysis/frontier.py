"""Quality against latency: which settings no other beats on both, and the fastest that is good enough."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .. import columns, metrics, schema
from ..errors import MemobenchError, suggest
from ..stats.estimate import Estimate
from .notes import Code, Note
from .queries import row_mean
from .rows import Rows, SampleTable
from .summary import ALPHA, time_estimate

ON_FRONTIER = "on_frontier"
_LATENCIES = ("median", "mean", "min", "max", "p90", "p95", "p99")
# The mean of scores that average exactly 0.95 can come out a rounding error below it.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class _Point:
    labels: dict[str, Any]
    rows: Rows
    latency: Estimate
    scores: dict[str, Estimate]
    quality: float

    @property
    def task(self) -> tuple[Any, ...]:
        """Return what rivals have in common."""
        stamped = (frozenset(self.rows.distinct(name)) for name in (schema.DATASET, schema.MACHINE))
        conditions = (value for name, value in self.labels.items() if name in metrics.CONDITIONS)
        return (self.labels[schema.CASE], *stamped, *conditions)

    @property
    def run(self) -> str:
        return str(self.labels[schema.RUN])


def frontier(
    samples: pd.DataFrame,
    *,
    quality: str | None = None,
    latency: str = "median",
    at_least: float | Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """Return the latency and mean quality of each scored case, candidate, params and run, fastest first.

    Both have 95% intervals. `on_frontier` marks the rows that no rival beats on both. Rivals share the
    case, data set, machine and parameters of the task, such as `top_k`. `at_least`, a number or a dict of
    score to number, keeps the rows that reach it: the first is then the fastest that is good enough.

    >>> samples = pd.DataFrame({"case": "query", "candidate": ["rough", "tuned", "exact", "poor"],
    ...                         "duration_ms": [0.1, 0.3, 2.0, 0.5], "knn_recall@10": [0.8, 0.97, 1.0, 0.96]})
    >>> frontier(samples, at_least=0.95)[["case", "candidate", "median_ms", "knn_recall@10", "on_frontier"]]
        case candidate  median_ms  knn_recall@10  on_frontier
    0  query     tuned        0.3           0.97         True
    1  query      poor        0.5           0.96        False
    2  query     exact        2.0           1.00         True
    """
    table = SampleTable(samples)
    statistic = str(latency).removesuffix("_ms")
    if statistic == metrics.TOTAL or not metrics.is_latency(statistic):
        raise MemobenchError(f'unknown latency "{statistic}"; {suggest(statistic, _LATENCIES)}')
    keys = [schema.CASE, schema.CANDIDATE, schema.RUN, *table.params]
    series = {
        key[1:]: rows for key, rows in table.split([schema.PHASE, *keys]).items() if key[0] == schema.MEASURE
    }
    scores = filter(metrics.is_score, table.measures)
    present = [name for name in scores if any(len(rows.having(name)) for rows in series.values())]
    quality, floors = _wanted(present, quality, at_least)

    points, tasks = [], dict[tuple[Any, ...], list[_Point]]()
    for key, rows in series.items():
        means = {
            name: row_mean(rows.having(name), name, metrics.describe(name), ALPHA)
            for name in (quality, *floors)
        }
        if not math.isnan(means[quality].value):
            time = time_estimate(rows.having(schema.DURATION_MS), metrics.share_of(statistic))
            points.append(
                point := _Point(dict(zip(keys, key, strict=True)), rows, time, means, means[quality].value)
            )
            tasks.setdefault(point.task, []).append(point)

    latency_ms = f"{statistic}_ms"
    found = pd.DataFrame([_record(point, tasks[point.task], latency_ms) for point in points])
    found = found.sort_values([latency_ms, quality], ascending=[True, False])
    if found[schema.RUN].nunique() == 1:
        found = found.drop(columns=schema.RUN)
    for score, floor in floors.items():
        found = found[(found[score] >= floor - _ROUNDING) & found[latency_ms].notna()]
    return found.reset_index(drop=True)


def _record(point: _Point, rivals: Sequence[_Point], latency_ms: str) -> dict[str, Any]:
    estimates = {latency_ms: point.latency, **point.scores}
    record = point.labels | {name: estimate.value for name, estimate in estimates.items()}
    record[ON_FRONTIER] = not (
        math.isnan(point.latency.value) or any(_beats(rival, point) for rival in rivals)
    )
    for name, estimate in estimates.items():
        record |= dict(zip(columns.bounds(name), estimate[1:3], strict=True))
    found = []
    if any(rival.run != point.run for rival in rivals):
        found.append(Note(Code.OTHER_RUNS, tolerance=metrics.SEPARATE_TOLERANCE))
    if stopping := point.rows.cut_short():
        found.append(Note(Code.UNFINISHED, how=stopping))
    return record | {columns.NOTES: tuple(found)}


def _beats(rival: _Point, point: _Point) -> bool:
    # Times from another run may differ through the machine alone.
    latency = rival.latency.value * (1 if rival.run == point.run else 1 + metrics.SEPARATE_TOLERANCE)
    if rival.quality > point.quality + _ROUNDING:
        return latency <= point.latency.value
    return rival.quality >= point.quality - _ROUNDING and latency < point.latency.value


def _wanted(present: Sequence[str], quality: str | None, at_least: object) -> tuple[str, dict[str, float]]:
    """Return the score to show, and the least that each score may be."""
    if not present:
        raise MemobenchError(
            "the samples have no scores (a stub gets none); run mb.workloads.recall or retrieval on real "
            "adapters, or give a case a score hook"
        )
    floors = dict(at_least) if isinstance(at_least, Mapping) else {}
    quality = quality or next(iter(floors), None) or str(metrics.default_quality(present))
    if at_least is not None and not isinstance(at_least, Mapping):
        floors = {quality: at_least}
    for name in (quality, *floors):
        if name not in present:
            raise MemobenchError(f'the samples have no score "{name}"; {suggest(name, present)}')
    for floor in floors.values():
        if not isinstance(floor, numbers.Real) or math.isnan(floor):
            raise MemobenchError(f"at_least must be a number such as 0.95, not {floor!r}")
    return quality, floors
