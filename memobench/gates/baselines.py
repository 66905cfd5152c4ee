"""Reading the baseline that a user named, and matching its series to those of the run."""

import difflib
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

import pandas as pd

from .. import columns, schema
from ..analysis import evaluations
from ..analysis.baselines import load_either
from ..analysis.notes import Note
from ..analysis.records import Row, with_params
from ..analysis.series import SeriesKey, Statistics, key_of
from ..errors import MemobenchError, suggest
from ..storage.baseline_file import platform_file
from .findings import Findings, GateCode
from .rules import RECORD_ONE

BaselineLike: TypeAlias = pd.DataFrame | str | os.PathLike[str]

_ALIKE: Final = 0.85  # difflib's ratio, from which two names are probably one
_MOST_COMPARED: Final = 100_000  # pairs of names; beyond this only equal stems are alike
# A frame without durations is a summary if it has one of these.
_FIGURES = {columns.COUNT, columns.MEDIAN_MS, columns.MEAN_MS, columns.P50_MS, columns.P95_MS, columns.P99_MS}
_FIGURES |= {columns.THROUGHPUT, schema.CPU_MS, schema.PEAK_MB, schema.MEMORY_MB, schema.RSS_MB}


class MatchedSeries(NamedTuple):
    ours: Statistics
    theirs: Statistics


def conform(results: pd.DataFrame) -> pd.DataFrame:
    """Return samples conformed, or a summary with its `case`, `candidate` and `phase` filled in."""
    if not isinstance(results, pd.DataFrame) or schema.DURATION_MS in results:
        return evaluations.completed(schema.conform(results))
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


def read(path: str | os.PathLike[str], remedy: str = RECORD_ONE) -> pd.DataFrame:
    """Return the samples, or else the summary, in a baseline file or a folder of them."""
    if not (path and Path(path).exists()):
        raise MemobenchError(f'there is no baseline at "{path}"; check the path, or {remedy}')
    return load_either(_file_of(Path(path), remedy))


def _file_of(path: Path, remedy: str) -> Path:
    """Return this platform's file in a folder of baselines. Another platform's is never used."""
    if not path.is_dir():
        return path
    if (own := platform_file(path)).exists():
        return own
    if any(path.glob("*.parquet")):
        return path
    others = ", ".join(sorted(file.name for file in path.glob(f"*{own.suffix}"))[:8])
    only = f", only {others}" if others else ""
    raise MemobenchError(f"{path}: no baseline for this platform ({own.name}){only}; {remedy}")


def for_candidates(earlier: pd.DataFrame, samples: pd.DataFrame, found: Findings) -> pd.DataFrame:
    """Return a baseline of one candidate under the run's names, where no other reading is possible."""
    theirs, ours = (list(frame[schema.CANDIDATE].unique()) for frame in (earlier, samples))
    if len(theirs) > 1 or theirs[0] in ours or (len(ours) > 1 and theirs[0] != schema.DEFAULT_CANDIDATE):
        return earlier
    if theirs[0] != schema.DEFAULT_CANDIDATE:
        found.notes.append(Note(GateCode.ONLY_CANDIDATE, ours=ours[0], theirs=theirs[0]))
    return schema.concat(earlier.assign(**{schema.CANDIDATE: name}) for name in ours)


def aligned(baseline: pd.DataFrame, run: pd.DataFrame, found: Findings) -> pd.DataFrame:
    """Return the baseline under the run's names, where the two can only mean the same series."""
    baseline = for_candidates(baseline, run, found)
    ours, theirs = ({str(name) for name in frame[schema.CASE].unique()} for frame in (run, baseline))
    if renamed := _same_tests(theirs - ours, ours - theirs):
        found.notes.append(Note(GateCode.MATCHED_BY_NAME, renamed=[*renamed.items()]))
        cases = baseline[schema.CASE].astype(str).replace(renamed)
        baseline = baseline.assign(**{schema.CASE: cases.astype("category")})
    return without_test_params(baseline, run)


def without_test_params(baseline: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    """Blank the parameters that pytest-benchmark keeps beside a name such as `test_get[10]`.

    The name tells the series apart already, and our fixture records no more than the name.
    """
    tests = [name for name in baseline[schema.CASE].unique() if str(name).endswith("]")]
    for column in schema.param_columns(baseline) if tests else ():
        having = run.loc[run[column].notna(), schema.CASE].unique() if column in run else []
        values = baseline.groupby(schema.CASE, observed=True)[column].nunique()
        redundant = [name for name in tests if name not in having and values[name] == 1]
        kept = baseline[column].mask(baseline[schema.CASE].isin(redundant))
        baseline = baseline.assign(**{column: kept}) if kept.notna().any() else baseline.drop(columns=column)
    return baseline


def _same_tests(gone: Collection[str], new: Collection[str]) -> dict[str, str]:
    """Return the gone names that are a new one with, or without, its file or class in front."""
    by_test: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((gone, new)):
        for name in sorted(names):
            by_test[_test_name(name)][side].append(name)
    return {
        old[0]: fresh[0]
        for old, fresh in by_test.values()
        if len(old) == len(fresh) == 1
        and (old[0].endswith(f"::{fresh[0]}") or fresh[0].endswith(f"::{old[0]}"))
    }


def _test_name(name: str) -> str:
    path, bracket, ids = name.partition("[")
    return path.rpartition("::")[2] + bracket + ids


def match(
    ours: Sequence[Statistics],
    theirs: Sequence[Statistics],
    found: Findings,
    remedy: str,
    *,
    any_candidate: bool = False,
    ignored: Collection[str] = (),
) -> list[MatchedSeries]:
    """Return the pairs that can be compared. `ignored` are parameters that only one side records."""

    def key(one: Statistics) -> SeriesKey:
        case, candidate, params = one.key
        kept = frozenset(param for param in params if param[0] not in ignored)
        return SeriesKey(case, "" if any_candidate else candidate, kept)

    earlier: dict[SeriesKey, dict[SeriesKey, Statistics]] = defaultdict(dict)
    for one in theirs:
        earlier[key(one)][one.key] = one  # of a history's runs, the last stays
    pairs = []
    for one in ours:
        fitting = list(earlier.get(key(one), {}).values())
        if len(fitting) > 1:
            rows = ", ".join(_name(other.row) for other in fitting[:8])
            raise MemobenchError(
                f"{_name(one.row)} fits several of the baseline's rows ({rows}); "
                "give it those params, or pick one"
            )
        pairs += [MatchedSeries(one, other) for other in fitting if _same_kind(one, other, found)]

    keys = set(map(key, ours))
    new = [one.row for one in ours if key(one) not in earlier]
    gone = [one.row for name, same in earlier.items() if name not in keys for one in same.values()]
    if len(new) == len(ours):
        found.new, found.gone = [*new], [*gone]
        for row in new:
            found.fail(row, columns.BASELINE, Note(GateCode.NO_CASE_IN_COMMON, remedy=remedy))
    else:
        check_renamed(new, gone, found, remedy)
    return pairs


def check_renamed(new: Sequence[Row], gone: Sequence[Row], found: Findings, remedy: str) -> None:
    """List what is new and gone, and fail a new series that is probably a gone one under another name."""
    found.new, found.gone = [*new], [*gone]
    by_stem = {_stem(row): row for row in gone}
    closely = len(new) * len(by_stem) <= _MOST_COMPARED
    for row in new:
        stem = _stem(row)
        near = difflib.get_close_matches(stem, by_stem, 1, _ALIKE) if closely else [stem]
        if near and (like := by_stem.get(near[0])):
            found.fail(row, columns.BASELINE, Note(GateCode.PERHAPS_RENAMED, gone=like, remedy=remedy))


def _stem(row: Row) -> str:
    """Return a case's name without its pytest ids and class, its letter case and its punctuation."""
    name = key_of(row).case
    return "".join(filter(str.isalnum, _test_name(name).partition("[")[0].casefold())) or name


def _same_kind(one: Statistics, other: Statistics, found: Findings) -> bool:
    if one.stub != other.stub:
        found.fail(
            one.row, schema.BACKEND, Note(GateCode.RUN_IS_STUB if one.stub else GateCode.BASELINE_IS_STUB)
        )
    elif one.datasets and other.datasets and one.datasets != other.datasets:
        note = Note(GateCode.OTHER_DATA, ours=sorted(one.datasets), theirs=sorted(other.datasets))
        found.fail(one.row, schema.DATASET, note)
    else:
        return True
    return False


def _name(row: Row) -> str:
    return with_params(row[schema.CASE], row)
