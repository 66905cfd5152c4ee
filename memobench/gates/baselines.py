"""Finding the baseline that a user named, and reading it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Final, TypeAlias

import pandas as pd

from .. import columns, schema
from ..analysis.baselines import load_either
from ..errors import MemobenchError, suggest
from ..storage.baseline_file import platform_file
from .findings import Findings, listed
from .thresholds import check_limit

BaselineLike: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Tolerance: TypeAlias = float | Mapping[str, float] | None

MAX_TOLERANCE: Final = 10
RECORD_ONE: Final = "record one with `memobench baseline update`"
# A frame without durations is a summary if it has one of these.
_FIGURES = {columns.COUNT, columns.MEDIAN_MS, columns.MEAN_MS, columns.P50_MS, columns.P95_MS, columns.P99_MS}
_FIGURES |= {columns.THROUGHPUT, schema.CPU_MS, schema.PEAK_MB, schema.MEMORY_MB, schema.RSS_MB}


def conform(results: pd.DataFrame) -> pd.DataFrame:
    """Return samples conformed, or a summary with its `case`, `candidate` and `phase` filled in."""
    if not isinstance(results, pd.DataFrame) or schema.DURATION_MS in results:
        return schema.conform(results)
    if schema.CASE not in results or results.empty or not _FIGURES & set(results.columns):
        raise MemobenchError(
            f'expected samples, with the columns "{schema.CASE}" and "{schema.DURATION_MS}", or a summary of '
            "them with at least one row; mb.load and mb.load_baseline read files"
        )
    defaults = {schema.CASE: "", schema.CANDIDATE: schema.DEFAULT_CANDIDATE, schema.PHASE: schema.MEASURE}
    summary = results.assign(**{name: value for name, value in defaults.items() if name not in results})
    if columns.MEDIAN_MS in summary and columns.P50_MS not in summary:
        summary[columns.P50_MS] = summary[columns.MEDIAN_MS]
    return summary.assign(
        **{name: summary[name].astype(object).fillna(value).astype(str) for name, value in defaults.items()}
    )


def resolve(baseline: BaselineLike, samples: pd.DataFrame) -> pd.DataFrame | str:
    """Return samples or a summary to compare with, or else the name of a candidate or run in `samples`."""
    if isinstance(baseline, pd.DataFrame):
        return baseline
    if not isinstance(baseline, str | os.PathLike):
        raise MemobenchError(
            f"baseline must be a frame, a path or a candidate's name, not {type(baseline).__name__}"
        )
    candidates = list(samples[schema.CANDIDATE].unique())
    runs = samples[schema.RUN].unique() if schema.RUN in samples else ()
    if isinstance(baseline, str) and baseline and baseline in (*candidates, *runs):
        return baseline
    if isinstance(baseline, str) and len(candidates) > 1 and not Path(baseline).exists():
        raise MemobenchError(
            f'the baseline "{baseline}" is no file and no candidate; {suggest(baseline, candidates)}'
        )
    return read(baseline)


def read(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Return the samples, or else the summary, in a baseline file or a folder of them."""
    if not (path and Path(path).exists()):
        raise MemobenchError(f'there is no baseline at "{path}"; check the path, or {RECORD_ONE}')
    return load_either(_file_of(Path(path)))


def _file_of(path: Path) -> Path:
    """Return this platform's file in a folder of baselines. Another platform's is never used."""
    if not path.is_dir():
        return path
    if (own := platform_file(path)).exists():
        return own
    if any(path.glob("*.parquet")):
        return path
    others = listed(sorted(file.name for file in path.glob(f"*{own.suffix}")))
    only = f", only {others}" if others else ""
    raise MemobenchError(f"{path}: no baseline for this platform ({own.name}){only}; {RECORD_ONE}")


def check_tolerance(tolerance: Tolerance) -> None:
    for share in tolerance.values() if isinstance(tolerance, Mapping) else [tolerance]:
        if share is not None:
            check_limit("tolerance", share)
            if share > MAX_TOLERANCE:
                raise MemobenchError(
                    f"tolerance is a share of at most {MAX_TOLERANCE}, not {share}; write 15% as 0.15"
                )


def for_candidates(earlier: pd.DataFrame, samples: pd.DataFrame, found: Findings) -> pd.DataFrame:
    """Return a baseline of one candidate under the run's names, where no other reading is possible."""
    theirs, ours = (list(frame[schema.CANDIDATE].unique()) for frame in (earlier, samples))
    if len(theirs) > 1 or theirs[0] in ours or (len(ours) > 1 and theirs[0] != schema.DEFAULT_CANDIDATE):
        return earlier
    if theirs[0] != schema.DEFAULT_CANDIDATE:
        found.note(f'"{ours[0]}" is held against the baseline\'s only candidate, "{theirs[0]}".')
    return schema.concat(earlier.assign(**{schema.CANDIDATE: name}) for name in ours)
