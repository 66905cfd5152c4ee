"""Samples as CSV or TSV: written so that a spreadsheet runs nothing, and read as a spreadsheet saves them."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import schema
from ..errors import MemobenchError, suggest
from ..files.atomic import replacing
from ..files.cells import (
    CellError,
    dates,
    decimal_mark,
    is_blank,
    numbers,
    parameter,
    parameter_numbers,
    share_of_numbers,
    truths,
    typed_parameters,
)
from ..files.delimited import TableStart, possible_starts, read_cells
from ..files.text import NotResultsError, PathLike
from .frames import FLAG_COLUMNS, TEXT_COLUMNS, finished, has_unit
from .versions import CSV

VERSION_COLUMN = "memobench_format"

_REQUIRED = (schema.CASE, schema.DURATION_MS)
_RANKING_SCORE = re.compile(r"(?:ndcg|mrr|p|recall)@\d+", re.IGNORECASE)
_OTHER_NAMES = "say which column holds the times, and in what unit, with duration= and unit="
_TOTALS = ("total", "totals", "grand total", "sum")
_VERSION_PREFIX = "csv-v"
# A leading apostrophe tells a spreadsheet, and us, that the rest of the cell is text.
_NEEDS_APOSTROPHE = re.compile(r"[=+\-@'\s]")
_LIKE_A_NUMBER = re.compile(r"[\d.,−’]")
_GUARDED_FORMULA = re.compile(r"'[=+\-@]")
_LOWER_CASE = (schema.PHASE, schema.BACKEND, schema.STOPPING)
_NEVER_NEGATIVE = (schema.DURATION_MS, schema.PROBE_MS)


def write(samples: pd.DataFrame, path: PathLike, separator: str) -> None:
    frame = pd.DataFrame(
        {_guarded(str(name), False): _guarded_column(str(name), column) for name, column in samples.items()}
    )
    frame[VERSION_COLUMN] = f"{_VERSION_PREFIX}{CSV.version}"
    with replacing(path) as scratch:
        frame.to_csv(scratch, sep=separator, index=False, lineterminator="\r\n", errors="backslashreplace")


def _guarded_column(name: str, column: pd.Series[Any]) -> Any:
    if column.dtype.kind in "biuf":
        return column.array
    codes, found = pd.factorize(column)
    # In a column of no fixed type, "10" must not come back as a number.
    untyped = name not in schema.RESERVED and column.dtype.kind != "M"
    cells = [value if isinstance(value, int | float) else _guarded(str(value), untyped) for value in found]
    return np.array([*map(str, cells), ""], dtype=object)[codes]


def _guarded(text: str, untyped: bool) -> str:
    looks_typed = untyped and (_LIKE_A_NUMBER.match(text) or text.lower() in ("true", "false"))
    return f"'{text}" if looks_typed or _NEEDS_APOSTROPHE.match(text) else text


def read(text: str, path: PathLike) -> pd.DataFrame:
    return samples_of(read_table(text, path), path)


def samples_of(table: DelimitedTable, path: PathLike) -> pd.DataFrame:
    try:
        if table.ours:
            _check_version(table.cells[VERSION_COLUMN], path)
        values = _values(table)
        _check_rows(table, values)
    except CellError as error:
        raise MemobenchError(f"{path}, row {error.row}: {error}") from error
    if schema.ERROR_TYPE in values:
        stated = values.get(schema.OK, pd.Series(index=table.cells.index, dtype="boolean"))
        values[schema.OK] = stated.fillna(is_blank(table.cells[schema.ERROR_TYPE]))
    return finished({name: column.reset_index(drop=True) for name, column in values.items()}, path, "csv")


def _check_version(cells: pd.Series[str], path: PathLike) -> None:
    for cell in cells.unique():
        if (version := cell.lower().removeprefix(_VERSION_PREFIX)).isdecimal() and len(version) < 9:
            CSV.check(int(version), path)


def _values(table: DelimitedTable) -> dict[str, pd.Series[Any]]:
    columns = {str(name): cells for name, cells in table.cells.items() if name != VERSION_COLUMN}
    numeric = [name for name, cells in columns.items() if _holds_numbers(name, cells)]
    # Most columns repeat a few values, so each is read once, under the row in which it first appears.
    distinct = {name: cells.drop_duplicates() for name, cells in columns.items()}
    mark = decimal_mark((distinct[name] for name in numeric), table.separator)
    values = {}
    for name, cells in distinct.items():
        parsed = numbers(cells, mark) if name in numeric else _parsed(name, cells, mark, table.ours)
        codes, _ = pd.factorize(columns[name])
        values[_unguarded(name, table.ours)] = parsed.take(codes).set_axis(table.cells.index)
    return values


def _parsed(name: str, cells: pd.Series[str], mark: str, ours: bool) -> pd.Series[Any]:
    if name in FLAG_COLUMNS:
        return truths(cells)
    if name == schema.STARTED_AT:
        return dates(cells)
    texts = (cells.str.lower() if name in _LOWER_CASE else cells).tolist()
    if not name.startswith(schema.PARAM_PREFIX):
        return pd.Series([_unguarded(text, ours) or None for text in texts], dtype=object)
    if (sizes := parameter_numbers(cells, mark)) is not None:
        return sizes
    values = map(parameter if ours else typed_parameters(texts).get, texts)
    return pd.Series([_unguarded(v, ours) if isinstance(v, str) else v for v in values], dtype=object)


def _holds_numbers(name: str, cells: pd.Series[str]) -> bool:
    if name in schema.DTYPES:
        return schema.DTYPES[name] in ("int32", "float64")
    if name.startswith(schema.PARAM_PREFIX) or name in TEXT_COLUMNS | FLAG_COLUMNS:
        return False
    if has_unit(name):
        return True
    # One mistyped cell must not turn a measure into text, which no analysis would look at.
    return not cells.str.startswith("'").any() and share_of_numbers(cells) > 0.5


def _unguarded(cell: str, ours: bool) -> str:
    if ours or _GUARDED_FORMULA.match(cell):
        return cell.removeprefix("'")
    # Text that was pasted from elsewhere would make two cases that look alike.
    return unicodedata.normalize("NFC", cell).replace("\u00a0", " ")


def _check_rows(table: DelimitedTable, values: dict[str, pd.Series[Any]]) -> None:
    def refuse(name: str, wrong: pd.Series[bool], problem: str) -> None:
        if wrong.any():
            raise CellError(table.cells[name], wrong, problem)

    refuse(schema.CASE, values[schema.CASE].isna(), "but every row needs one; fill it in or delete the row")
    for name, column in values.items():
        if name in _NEVER_NEGATIVE:
            refuse(name, (column < 0) | (column == np.inf), "which no call can take; correct it")
        elif schema.DTYPES.get(name) == "int32":
            whole = column.isna() | (column.between(0, 2**31 - 1) & (column % 1 == 0))
            refuse(name, ~whole, "which is not a whole number from 0; correct it")
    if not table.ours and schema.MEMORY_MB not in values:
        excused = pd.Series(False, index=table.cells.index)
        if schema.OK in values:
            excused |= ~values[schema.OK].fillna(True).astype(bool)
        if schema.ERROR_TYPE in values:
            excused |= ~is_blank(table.cells[schema.ERROR_TYPE])
        remedy = (
            f'but a successful call needs a time; fill it in, set "{schema.OK}" to false or delete the row'
        )
        refuse(schema.DURATION_MS, values[schema.DURATION_MS].isna() & ~excused, remedy)


@dataclass(frozen=True)
class DelimitedTable:
    cells: pd.DataFrame  # trimmed text, labelled with the row numbers that a spreadsheet shows
    separator: str
    ours: bool


def read_table(text: str, path: PathLike) -> DelimitedTable:
    header = _find_header(text, path)
    # Whoever left our own names alone did not change the letter case of the others.
    keep_case = all(name in header.cells for name in _REQUIRED)
    names = [column_name(name, keep_case) for name in header.cells]
    cells = read_cells(text, path, header, schema.DURATION_MS, names)
    ours = VERSION_COLUMN in names
    last = cells.iloc[-1]
    if not ours:
        refuse_totals(cells, path)
    if ours and not text.endswith(("\n", "\r")) and not last[VERSION_COLUMN][-1:].isdecimal():
        raise MemobenchError(f"{path}, row {last.name}: the file is cut off; copy or save it again")
    return DelimitedTable(cells.drop(columns="", errors="ignore"), header.separator, ours)


def refuse_totals(cells: pd.DataFrame, path: PathLike, key: str = schema.CASE) -> None:
    last = cells.iloc[-1]
    for name in (cells.columns[0], key):
        if len(cells) > 1 and last[name].lower() in _TOTALS and cells[name].eq(last[name]).sum() == 1:
            raise MemobenchError(f"{path}, row {last.name}: this is a row of totals, not a call; delete it")


def _find_header(text: str, path: PathLike) -> TableStart:
    nearest: list[str] = []
    for start in possible_starts(text):
        names = [column_name(name) for name in start.cells]
        if all(name in names for name in _REQUIRED):
            return start
        if len(names) > len(nearest) and any(name in names for name in _REQUIRED):
            nearest = names
    for name in _REQUIRED:
        if len(nearest) > 1 and name not in nearest:
            others = [other for other in nearest if other and other not in _REQUIRED]
            hint = f" ({suggest(name, others)})" if others else ""
            raise NotResultsError(
                f'{path}: the header has no "{name}" column{hint}; '
                f'name the columns "{schema.CASE}" and "{schema.DURATION_MS}", or {_OTHER_NAMES}'
            )
    raise NotResultsError(
        f'{path}: not a results file: neither Parquet, JSON, nor a table with the columns "{schema.CASE}" '
        f'and "{schema.DURATION_MS}"; check the path, or {_OTHER_NAMES}'
    )


def column_name(written: str, keep_case: bool = False) -> str:
    """Return our name for a header cell: "Duration (ms)" and "durationMs" are both `duration_ms`."""
    name = written.strip().lstrip("\ufeff")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", name))
    folded = re.sub(r"[\s_()\[\]#-]+", "_", words).strip("_").lower()
    if _RANKING_SCORE.fullmatch(name):
        return name.lower()
    unit_respelled = folded.endswith(("_ms", "_mb")) and not name.endswith(("_ms", "_mb"))
    is_ours = folded in (*schema.RESERVED, VERSION_COLUMN) or unit_respelled
    return name if keep_case and not is_ours else folded
