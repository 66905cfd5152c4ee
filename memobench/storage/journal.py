"""The journal of `mb.run`: its records, the samples that they add up to, and its file of JSON lines.

A live run and a killed one get their samples from the same records.
"""

import base64
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd

from .. import schema
from ..errors import MemobenchError
from .chunks import Chunk, SeriesRows, build
from .versions import MARK, Format

# The kinds of record after the header. docs/measuring.md gives their fields.
ROWS: Final = "rows"
REPLICATE: Final = "replicate"
ENDED: Final = "ended"
SAVED: Final = "saved"
RESUMED: Final = "resumed"
JOURNAL = Format("journal", 1)
SUFFIX = ".journal"
_DTYPES = ("<f8", "<i8", "<i4", "|b1")


@dataclass
class _SeriesLog:
    session: int
    chunks: list[Chunk] = field(default_factory=list)
    partial: list[Chunk] = field(default_factory=list)  # of a block that has not ended
    stub: bool = False
    finished: bool = False
    outcome: Mapping[str, Any] = field(default_factory=dict)  # its columns, settings and warnings


class RunLog:
    """A case is known by its position in the header's list."""

    def __init__(self, header: Mapping[str, Any]) -> None:
        self.header = header
        self.is_saved = False  # the results file holds all of this
        self._series: list[dict[int, _SeriesLog]] = [{} for _ in header["cases"]]
        self._endings: dict[int, Mapping[str, Any]] = {}
        self._session = 0

    def apply(self, record: Mapping[str, Any]) -> None:
        kind = record["kind"]
        self.is_saved = kind == SAVED
        if kind == ROWS:
            series = self._series_of(record["case"], record["process"])
            series.stub |= record["stub"]
            if record["partial"]:
                series.partial += record["chunks"]
            else:
                series.partial = []
                series.chunks += record["chunks"]
        elif kind == REPLICATE:
            for outcome in record["cases"]:
                series = self._series_of(outcome["case"], record["process"])
                series.outcome, series.finished = outcome, record["finished"]
        elif kind == ENDED:
            self._endings |= {ending["case"]: ending["columns"] for ending in record["cases"]}
        elif kind == RESUMED:
            self._session += 1
            self._series = [
                {process: one for process, one in by_process.items() if one.finished or self.has_ended(case)}
                for case, by_process in enumerate(self._series)
            ]
        elif kind != SAVED:
            raise ValueError(f"unknown kind of record {kind!r}")

    def has_ended(self, case: int) -> bool:
        return case in self._endings

    def finished_processes(self, case: int) -> set[int]:
        return {process for process, series in self._series[case].items() if series.finished}

    def warnings(self) -> list[str]:
        everyone = (series for case in self._series for series in case.values())
        return [*dict.fromkeys(line for series in everyone for line in series.outcome.get("warnings", ()))]

    def samples(
        self, cut_short: str | None, more: Mapping[int, Mapping[str, Any]] | None = None
    ) -> pd.DataFrame:
        """Return the rows and their stamp.

        `cut_short` is the `stopping` of a run that did not finish, and `more` has further columns by case.
        """
        everyone = range(len(self._series))
        marked = {schema.INTERRUPTED: self._cut_cases(), schema.UNFINISHED: {*everyone}}.get(
            cut_short or "", ()
        )
        constants = [dict((more or {}).get(case, {})) for case in everyone]
        for case in marked:
            constants[case][schema.STOPPING] = cut_short
        samples = build(rows for case in everyone for rows in self._rows(case, constants[case]))
        stamp = self.header["stamp"]
        cases = [entry | {"settings": self._settings(case)} for case, entry in enumerate(stamp["cases"])]
        samples.attrs[schema.STAMPS] = {self.header["columns"][schema.RUN]: stamp | {"cases": cases}}
        return samples

    def frame(self, cases: Iterable[int], constants: Mapping[str, Any]) -> pd.DataFrame:
        """Return the rows of some cases, with further columns."""
        return build(rows for case in cases for rows in self._rows(case, constants))

    def _series_of(self, case: int, process: int) -> _SeriesLog:
        return self._series[case].setdefault(process, _SeriesLog(self._session))

    def _rows(self, case: int, constants: Mapping[str, Any]) -> Iterator[SeriesRows]:
        entry, by_process = self.header["cases"][case], self._series[case]
        backend = schema.STUB if any(series.stub for series in by_process.values()) else schema.REAL
        shared = {**self.header["columns"], **entry["columns"], schema.BACKEND: backend}
        ending = {**self._endings.get(case, {}), **constants}
        for process, series in sorted(by_process.items()):
            own = {schema.PROCESS: process, **series.outcome.get("columns", {})}
            if self._session:
                own[schema.SESSION] = series.session
            yield SeriesRows(shared | own | ending, series.chunks + series.partial, entry["by_item"])

    def _cut_cases(self) -> set[int]:
        """Return the cases that had not ended. If none has timed rows, add the last that has, for gates."""
        timed = [
            case
            for case, by_process in enumerate(self._series)
            if any(
                chunk[schema.PHASE] == schema.MEASURE
                for series in by_process.values()
                for chunk in (*series.chunks, *series.partial)
            )
        ]
        cut = {case for case in range(len(self._series)) if not self.has_ended(case)}
        if timed and cut.isdisjoint(timed):
            last = self.header["cases"][timed[-1]]["group"]
            cut |= {case for case in timed if self.header["cases"][case]["group"] == last}
        return cut

    def _settings(self, case: int) -> Any:
        given = (series.outcome.get("settings") for _, series in sorted(self._series[case].items()))
        return next(filter(None, given), {})


def journal_of(path: str | os.PathLike[str]) -> Path:
    return Path(f"{os.fspath(path)}{SUFFIX}")


def orphans(folder: Path) -> list[Path]:
    """Return the results files that runs in this folder were killed before writing."""
    files = (journal.with_suffix("") for journal in sorted(folder.glob(f"[!.]*{SUFFIX}")))
    return [file for file in files if not file.exists() and _is_a_runs(journal_of(file))]


def read_run(path: str | os.PathLike[str], read_file: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    """Return what `read_file` gives, unless a journal knows more: then its rows, marked unfinished."""
    file = Path(path)
    journal = file if file.suffix == SUFFIX else journal_of(file)
    if not journal.is_file():
        return read_file(path)
    log = read_log(journal)
    if file != journal and file.is_file():
        if log and log.is_saved:
            return read_file(path)
        if file.stat().st_mtime_ns > journal.stat().st_mtime_ns:
            saved = read_file(path)
            if not log or log.header["columns"][schema.RUN] not in schema.stamps(saved):
                return saved  # something else has been saved there since
    if log is None or (samples := _samples(log, journal)).empty:
        raise MemobenchError(f"{path}: its run has not finished any call, or was killed first; run it again")
    return samples


def read_log(journal: Path) -> RunLog | None:
    """Return what a journal holds, or None if not even its header is whole."""
    from ..files.journal import read_records

    log = None
    for line, record in enumerate(read_records(journal), start=1):
        try:
            if log:
                log.apply(_converted(record, _decoded))
            elif record[MARK]["format"] == JOURNAL.name:
                JOURNAL.check(record[MARK]["version"], journal)
                log = RunLog(record)
            else:
                raise ValueError
        except MemobenchError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise _damaged(f"{journal}, line {line}") from error
    return log


def encoded(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a record as JSON data."""
    return _converted(record, _encoded)


def _is_a_runs(journal: Path) -> bool:
    with journal.open("rb") as file:
        return file.read(64).startswith(f'{{"{MARK}":{{"format":"{JOURNAL.name}"'.encode())


def _samples(log: RunLog, journal: Path) -> pd.DataFrame:
    try:
        return log.samples(schema.UNFINISHED)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(journal) from error


def _damaged(place: object) -> MemobenchError:
    return MemobenchError(f"{place}: this is not a whole journal of mb.run; delete the file to start afresh")


def _converted(record: Mapping[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    if "chunks" not in record:
        return dict(record)
    chunks = [{name: convert(column) for name, column in chunk.items()} for chunk in record["chunks"]]
    return {**record, "chunks": chunks}


def _encoded(column: Any) -> Any:
    if not isinstance(column, np.ndarray):
        return column
    column = column.astype(column.dtype.newbyteorder("<"), copy=False)
    return {"dtype": column.dtype.str, "base64": base64.b64encode(column.tobytes()).decode()}


def _decoded(column: Any) -> Any:
    if not isinstance(column, dict):
        return column
    return np.frombuffer(base64.b64decode(column["base64"]), _DTYPES[_DTYPES.index(column["dtype"])])
