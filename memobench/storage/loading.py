"""`mb.load`: the results in a file, a folder or a list of either."""

import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Final, TypeAlias

import pandas as pd

from .. import schema
from ..errors import MemobenchError, MemobenchWarning
from ..files.text import NotResultsError, PathLike
from . import detection, evaluation_folder, journal, latency_table
from .foreign import criterion
from .frames import TOOL
from .header import run_starts

Loaded: TypeAlias = tuple[Path, pd.DataFrame]

FILES: Final = "files"  # samples.attrs[FILES][run] is the name of that run's file, where there were several
# Text and JSON Lines are more often notes and logs, so they are tried only where there is nothing else.
_SUFFIXES = ((".parquet", ".pq", ".csv", ".tsv", ".json", ".gz"), (".txt", ".jsonl"))


def load(
    path: PathLike | Iterable[PathLike], *, duration: str | None = None, unit: str | None = None
) -> pd.DataFrame:
    """Return the samples of a file, of a folder's files (oldest run first), or of a list of either.

    It reads our own files, and the results of pytest-benchmark, pyperf, hyperfine, Google Benchmark,
    `go test -bench`, criterion, asv and MemoFS's kit. The kind is told from the content. For any other
    table, `duration` names the column of times, and `unit` is "s", "ms", "us" or "ns".

    >>> _ = Path("times.csv").write_text("Endpoint;Latency\\n/search;1,5\\n/search;1,25\\n")
    >>> load("times.csv", duration="latency", unit="s")["duration_ms"].tolist()
    [1500.0, 1250.0]
    """
    found = read_all(path, duration, unit)
    for file, frame in found:
        if not has_samples(frame):
            raise NotResultsError(
                f"{file}: this {frame.attrs[TOOL]} file holds only summaries, no samples; "
                "read it with mb.load_baseline, or give it to mb.check or mb.explore"
            )
    return join_samples(found)


def read_all(path: PathLike | Iterable[PathLike], duration: str | None, unit: str | None) -> list[Loaded]:
    if not isinstance(path, str | os.PathLike | Iterable) or isinstance(path, pd.DataFrame | bytes):
        raise MemobenchError(f"expected a path or a list of paths, got {type(path).__name__}")
    times = latency_table.TimeColumn.checked(duration, unit)

    def read(file: Path) -> pd.DataFrame:
        return latency_table.read(file, times) if times else journal.read_run(file, detection.read)

    found: list[Loaded] = []
    for given in map(Path, [path] if isinstance(path, str | os.PathLike) else path):
        found += _read_folder(given, read) if given.is_dir() else [(given, read(given))]
    if not found:
        raise MemobenchError("the list of files to load is empty; check the pattern that made it")
    return found


def _read_folder(folder: Path, read: Callable[[Path], pd.DataFrame]) -> list[Loaded]:
    """Return the folder's samples, oldest run first; or its summaries, if it holds no samples."""
    if evaluation_folder.is_evaluation(folder):
        return [(folder, evaluation_folder.read_samples(folder))]
    files = sorted([*filter(Path.is_file, folder.glob("[!.]*")), *journal.orphans(folder)])
    for suffixes in _SUFFIXES:
        listed = [file for file in files if file.suffix.lower() in suffixes]
        found = [(file, frame) for file in listed if (frame := _results_in(file, read)) is not None]
        if found := [each for each in found if has_samples(each[1])] or found:
            kept = {file for file, _ in found}
            if others := [file.name for file in listed if file not in kept]:
                warn(f"{folder}: left out {', '.join(others)}, with no samples")
            return _oldest_first(found)
    if sample_files := criterion.sample_files(folder):
        return [(folder, criterion.read_files(sample_files, folder))]
    raise MemobenchError(f"{folder}: no file in this folder holds samples; name a results file")


def _results_in(file: Path, read: Callable[[Path], pd.DataFrame]) -> pd.DataFrame | None:
    try:
        return read(file)
    except NotResultsError:
        return None


def has_samples(frame: pd.DataFrame) -> bool:
    return schema.DURATION_MS in frame


def _oldest_first(found: list[Loaded]) -> list[Loaded]:
    starts = {file: run_starts(frame.iloc[[0, -1]]).min() for file, frame in found}
    return found if any(map(pd.isna, starts.values())) else sorted(found, key=lambda each: starts[each[0]])


def join_samples(found: list[Loaded]) -> pd.DataFrame:
    """Return the files' samples as one frame. Calls that are in two files would narrow every interval."""
    if len(found) == 1:
        return found[0][1]
    kept: dict[object, Loaded] = {}
    files: dict[str, str] = {}
    for path, frame in found:
        samples = schema.conform(frame)
        names = [frozenset(samples[name].unique()) for name in (schema.RUN, schema.CASE, schema.CANDIDATE)]
        figures = samples[schema.DURATION_MS].quantile([0, 0.5, 1]).fillna(-1)
        identity = (*names, len(samples), *figures)
        if identity in kept:
            warn(f"{path}: left out, since {kept[identity][0]} holds the same calls")
        else:
            kept[identity] = path, frame
            files |= dict.fromkeys(names[0], path.name)
    joined = schema.concat(frame for _, frame in kept.values())
    joined.attrs[FILES] = files
    return joined


def warn(message: str) -> None:
    warnings.warn(message, MemobenchWarning, stacklevel=4)
