"""Joining chunks of rows into the samples table, a column at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import schema

# Some rows of one block. A column is an array, a list of text, or one value for them all.
Chunk = dict[str, Any]
_TEXT = {name for name, dtype in schema.DTYPES.items() if dtype == "category"} | {
    *(schema.CATEGORY, schema.CLUSTER, schema.HITS, schema.LABELS),
    *(schema.ALLOCATED_AT, schema.UNRECORDED_ERROR, schema.BUSY_THREAD),
}


@dataclass(frozen=True)
class SeriesRows:
    """One candidate's rows in one process."""

    constants: Mapping[str, Any]
    chunks: Sequence[Chunk]
    by_item: Mapping[str, Sequence[str | None]]  # columns that a chunk's `item` gives positions in


def build(all_series: Iterable[SeriesRows]) -> pd.DataFrame:
    filled = [series for series in all_series if series.chunks]
    chunks = [chunk for series in filled for chunk in series.chunks]
    varying = dict.fromkeys(name for chunk in chunks for name in chunk)
    varying |= dict.fromkeys(name for series in filled for name in series.by_item)
    constant = dict.fromkeys(name for series in filled for name in series.constants)
    extra = [name for name in constant | varying if name not in schema.DTYPES]
    names = [*schema.DTYPES, *sorted(extra, key=lambda name: not name.startswith(schema.PARAM_PREFIX))]
    chunk_sizes = [len(chunk[schema.ITERATION]) for chunk in chunks]
    series_sizes = [sum(len(chunk[schema.ITERATION]) for chunk in series.chunks) for series in filled]

    def column(name: str) -> Any:
        labels = _Labels()
        if name in varying:
            return _column(name, _of_chunks(name, filled, labels), chunk_sizes, labels)
        return _column(name, [series.constants.get(name) for series in filled], series_sizes, labels)

    return pd.DataFrame({name: column(name) for name in names}, copy=False)


class _Labels(dict[str, int]):
    """The categories of a column of text, in the order in which they appear."""

    def code(self, label: object) -> int:
        return -1 if label is None else self.setdefault(str(label), len(self))

    def codes(self, labels: Iterable[object]) -> NDArray[np.int32]:
        return np.array([*map(self.code, labels)], np.int32)

    def encoded(self, column: Any) -> Any:
        if isinstance(column, np.ndarray):  # codes already
            return column
        return self.codes(column) if isinstance(column, list) else self.code(column)


def _of_chunks(name: str, filled: Sequence[SeriesRows], labels: _Labels) -> list[Any]:
    values: list[Any] = []
    codes_of: dict[int, NDArray[np.int32]] = {}
    for series in filled:
        if (of_item := series.by_item.get(name)) is None:
            values += [chunk.get(name) for chunk in series.chunks]
            continue
        if id(of_item) not in codes_of:  # a case's processes share the list
            codes_of[id(of_item)] = labels.codes(of_item)
        codes = codes_of[id(of_item)]
        values += [codes[chunk[schema.ITEM]] if schema.ITEM in chunk else None for chunk in series.chunks]
    return values


def _column(name: str, values: list[Any], sizes: list[int], labels: _Labels) -> Any:
    if name == schema.STARTED_AT:
        moments = pd.DatetimeIndex(pd.to_datetime(values, utc=True), dtype=schema.DTYPES[name])
        ticks = _joined(moments.astype("int64").tolist(), sizes, "int64")
        return pd.DatetimeIndex(ticks, dtype=moments.dtype, copy=False)
    dtype = "category" if name in _TEXT else schema.DTYPES.get(name) or _fitting_dtype(values)
    if dtype != "category":
        missing = True if name == schema.OK else np.nan
        return _joined([missing if value is None else value for value in values], sizes, dtype)
    codes = [*map(labels.encoded, values)]
    joined = _joined(codes, sizes, "int8" if len(labels) < 127 else "int32")
    return pd.Categorical.from_codes(joined, pd.Index([*labels], dtype=str), validate=False)


def _fitting_dtype(values: Sequence[Any]) -> str:
    kinds = set(map(type, values))
    if kinds in ({bool}, {int}):
        return "bool" if bool in kinds else "int64"
    return "float64" if kinds <= {int, float, np.ndarray, type(None)} else "category"


def _joined(values: Sequence[Any], sizes: Sequence[int], dtype: str) -> NDArray[Any]:
    # Many columns hold only code 0, and zeros that are never written cost neither time nor memory.
    column, end = np.zeros(sum(sizes), dtype), 0
    for value, size in zip(values, sizes, strict=True):
        if not isinstance(value, int) or value:
            column[end : end + size] = value
        end += size
    return column
