"""Quality against latency: which settings no other beats on both, and the fastest that is good enough."""

import math
import numbers
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import schema
from ..errors import MemobenchError, suggest

ON_FRONTIER = "on_frontier"
_LIKELIEST_SCORES = ("knn_recall@", "ndcg@")
_LATENCIES = ("median", "mean", "min", "max", "p90", "p95", "p99")
# The mean of scores that average exactly 0.95 can come out a rounding error below it.
_ROUNDING = 1e-9


def frontier(
    samples: pd.DataFrame,
    *,
    quality: str | None = None,
    latency: str = "median",
    at_least: float | Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """Return the latency and mean quality of each scored case, candidate and params, fastest first.

    `on_frontier` marks the rows that no other of the same case and data set beats on both. `at_least`, a
    number or a dict of score to number, keeps the rows that reach it: the first is then the one to choose.

    >>> samples = pd.DataFrame({"case": "query", "candidate": ["rough", "tuned", "exact", "poor"],
    ...                         "duration_ms": [0.1, 0.3, 2.0, 0.5], "knn_recall@10": [0.8, 0.97, 1.0, 0.96]})
    >>> frontier(samples, at_least=0.95)
        case candidate  median_ms  knn_recall@10  on_frontier
    0  query     tuned        0.3           0.97         True
    1  query      poor        0.5           0.96        False
    2  query     exact        2.0           1.00         True
    """
    frame = schema.conform(samples)
    frame = frame[frame[schema.PHASE] == schema.MEASURE].reset_index(drop=True)
    frame.attrs = {}
    statistic = str(latency).removesuffix("_ms")
    share = _share(statistic)
    quality, floors = _wanted(frame, quality, at_least)
    scores = list(dict.fromkeys([quality, *floors]))

    keys = [schema.CASE, schema.CANDIDATE, *schema.param_columns(frame)]
    frame[schema.DURATION_MS] = frame[schema.DURATION_MS].where(frame[schema.OK])
    if schema.DATASET not in frame:
        frame[schema.DATASET] = ""
    groups = frame.groupby(keys, observed=True, dropna=False, sort=False)
    times, latency_ms = groups[schema.DURATION_MS], f"{statistic}_ms"
    points = groups[scores].mean()
    points.insert(0, latency_ms, (times.mean() if share is None else times.quantile(share)).to_numpy())
    points[schema.DATASET] = groups[schema.DATASET].first().to_numpy()
    points = points.reset_index().dropna(subset=quality).astype({schema.CASE: str, schema.CANDIDATE: str})
    points = points.sort_values([latency_ms, quality], ascending=[True, False], ignore_index=True)

    best = np.zeros(len(points), dtype=bool)
    for _, rivals in points.groupby([schema.CASE, schema.DATASET], observed=True, dropna=False):
        best[rivals.index] = _unbeaten(rivals[latency_ms].to_numpy(), rivals[quality].to_numpy())
    points[ON_FRONTIER] = best
    for score, floor in floors.items():
        points = points[(points[score] >= floor - _ROUNDING) & points[latency_ms].notna()]
    return points.drop(columns=schema.DATASET).reset_index(drop=True)


def _share(statistic: str) -> float | None:
    """Return the quantile that a statistic's name stands for; None for the mean."""
    named = {"median": 0.5, "mean": None, "min": 0.0, "max": 1.0}
    if statistic in named:
        return named[statistic]
    if re.fullmatch(r"p\d\d?(\.\d+)?", statistic):
        return float(statistic[1:]) / 100
    raise MemobenchError(f'unknown latency "{statistic}"; {suggest(statistic, _LATENCIES)}')


def _wanted(frame: pd.DataFrame, quality: str | None, at_least: object) -> tuple[str, dict[str, float]]:
    """Return the score to show, and the least that each score may be."""
    present = [name for name in schema.score_columns(frame) if frame[name].notna().any()]
    if not present:
        raise MemobenchError(
            "the samples have no scores (a stub gets none); run mb.workloads.recall or retrieval on real "
            "adapters, or give a case a score hook"
        )
    floors = dict(at_least) if isinstance(at_least, Mapping) else {}
    likeliest = [name for start in _LIKELIEST_SCORES for name in present if name.startswith(start)]
    quality = quality or [*floors, *likeliest, *present][0]
    if at_least is not None and not isinstance(at_least, Mapping):
        floors = {quality: at_least}
    for name in (quality, *floors):
        if name not in present:
            raise MemobenchError(f'the samples have no score "{name}"; {suggest(name, present)}')
    for floor in floors.values():
        if not isinstance(floor, numbers.Real) or math.isnan(floor):
            raise MemobenchError(f"at_least must be a number such as 0.95, not {floor!r}")
    return quality, floors


def _unbeaten(latencies: NDArray[np.float64], qualities: NDArray[np.float64]) -> list[bool]:
    """Tell, for points in order of latency and then of falling quality, which no other dominates."""
    leader = (math.nan, -math.inf)
    unbeaten = []
    for latency, quality in zip(latencies, qualities, strict=True):
        if quality > leader[1] + _ROUNDING and not math.isnan(latency):
            leader = (latency, quality)
        unbeaten.append(latency == leader[0] and quality >= leader[1] - _ROUNDING)
    return unbeaten
