"""Any table with a column of times, once the user has said which column, and in what unit."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from .. import schema
from ..errors import MemobenchError, suggest
from ..files.delimited import possible_starts, read_cells
from ..files.text import NotResultsError, PathLike, read_text
from . import detection, parquet
from .csv_file import DelimitedTable, column_name, refuse_totals, samples_of
from .frames import MS_PER_UNIT


@dataclass(frozen=True)
class TimeColumn:
    name: str
    unit: str

    @classmethod
    def checked(cls, duration: str | None, unit: str | None) -> "TimeColumn | None":
        if duration is None and unit is None:
            return None
        if not (isinstance(duration, str) and duration.strip() and isinstance(unit, str)):
            raise MemobenchError('give both the column and its unit, as in duration="latency", unit="ms"')
        if unit.lower() not in MS_PER_UNIT:
            raise MemobenchError(f'unknown unit "{unit}"; choose from {", ".join(MS_PER_UNIT)}')
        return cls(duration, unit.lower())

    def rename(self, written: list[str]) -> list[str]:
        names = [column_name(name) for name in written]
        return [schema.DURATION_MS if name == column_name(self.name) else name for name in names]

    def is_in(self, written: list[str]) -> bool:
        return column_name(self.name) in map(column_name, written)


def read(path: PathLike, times: TimeColumn) -> pd.DataFrame:
    """Return the samples of a CSV, Parquet, JSON or JSON Lines table."""
    if detection.is_parquet(path):
        cells, separator = _as_cells(parquet.read(path), path, times), ","
    elif detection.is_json(text := read_text(path)):
        cells, separator = _as_cells(_records(text, path), path, times), ","
    else:
        starts = [start for start in possible_starts(text) if any(start.cells)]
        # A title may hold the column's name too, so the widest line that does is the header.
        header = max(starts, key=lambda start: (times.is_in(start.cells), len(start.cells)), default=None)
        if header is None or not times.is_in(header.cells):
            raise _no_column(path, times, header.cells if header else [])
        cells = read_cells(text, path, header, schema.DURATION_MS, times.rename(header.cells))
        separator = header.separator
    if times.unit != "ms" and (wrong := cells[schema.DURATION_MS].str.lower().str.endswith("ms")).any():
        raise MemobenchError(f'{path}, row {wrong.idxmax()}: the time is in ms; pass unit="ms"')
    if schema.CASE not in cells:
        cells[schema.CASE] = column_name(times.name)
    refuse_totals(cells, path)

    # Other numbers, such as a status or a timestamp, would be taken for scores, so they stay text.
    cells = cells.drop(columns="", errors="ignore")
    others = [name for name in cells if name not in (*schema.RESERVED, *schema.param_columns(cells))]
    samples = samples_of(DelimitedTable(cells.drop(columns=others), separator, ours=False), path)
    samples[schema.DURATION_MS] *= MS_PER_UNIT[times.unit]
    return samples.assign(**{str(name): pd.Categorical(cells[name].replace("", None)) for name in others})


def _records(text: str, path: PathLike) -> pd.DataFrame:
    records: list[Any] = [data for _, data in detection.json_records(text, path)]
    if len(records) == 1 and isinstance(records[0], list):
        records = records[0]
    if not all(isinstance(record, dict) for record in records):
        raise NotResultsError(f"{path}: not a table; a table in JSON has an object for each row")
    return pd.DataFrame(records, dtype=object)


def _as_cells(frame: pd.DataFrame, path: PathLike, times: TimeColumn) -> pd.DataFrame:
    written = [str(name) for name in frame]
    if not times.is_in(written) or frame.empty:
        raise _no_column(path, times, written)
    cells = frame.astype(object).where(frame.notna(), "").map(str).astype(str)
    cells = cells.set_axis(times.rename(written), axis="columns").set_axis(range(1, len(frame) + 1))
    for name in cells.columns[cells.columns.duplicated()]:
        raise MemobenchError(f'{path}: the column "{name}" appears twice; rename or drop one')
    return cells


def _no_column(path: PathLike, times: TimeColumn, written: list[str]) -> NotResultsError:
    return NotResultsError(f'{path}: no column "{times.name}"; {suggest(times.name, filter(None, written))}')
