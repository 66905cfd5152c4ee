"""Building a frame of samples, or of summaries, from what a reader found in a file."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .. import columns, metrics, schema
from ..errors import MemobenchError
from ..files.text import NotResultsError, PathLike
from .plain import hashable

# Some calls, by column: a list has a value for each call, and anything else holds for all of them.
Calls: TypeAlias = Mapping[str, Any]

TOOL = "tool"  # the key in a frame's attrs that names the tool whose summary it is
CAVEATS = (schema.BACKEND, schema.STOPPING)  # text that a summary has for a stub, or a run cut short
MS_PER_UNIT = {"s": 1e3, "ms": 1.0, "us": 1e-3, "µs": 1e-3, "ns": 1e-6}
STATISTICS = (
    columns.COUNT,
    columns.SUCCESSES,
    columns.FAILURES,
    columns.ERROR_RATE,
    columns.MIN_MS,
    columns.MAX_MS,
    columns.MEAN_MS,
    columns.MEDIAN_MS,
    columns.P50_MS,
    columns.P90_MS,
    columns.P95_MS,
    columns.P99_MS,
    columns.THROUGHPUT,
)
# Columns of text, even where a value looks like a number.
TEXT_COLUMNS = {name for name, dtype in schema.DTYPES.items() if dtype == "category"} | {
    schema.CATEGORY,
    schema.ALLOCATED_AT,
    schema.CLUSTER,
    schema.HITS,
    schema.LABELS,
    schema.UNRECORDED_ERROR,
    schema.BUSY_THREAD,
    schema.UNRELIABLE,
    schema.TERMS,
    schema.IDENTITY,
}
FLAG_COLUMNS = {name for name, dtype in schema.DTYPES.items() if dtype == "bool"} | {
    schema.CONTROL,
    schema.ANSWERABLE,
    schema.HEADLINE,
    schema.DOUBTED,
    schema.PENDING,
    schema.DROPPED,
}


def samples_from(parts: Iterable[Calls], path: PathLike, tool: str) -> pd.DataFrame:
    """Return the parts as one frame of samples. Each part has a list of durations."""
    values: dict[str, list[Any]] = {}
    rows = 0
    for part in parts:
        calls = len(part[schema.DURATION_MS])
        for name, value in part.items():
            if isinstance(value, list) and len(value) != calls:
                raise MemobenchError(
                    f'{path}: case "{part.get(schema.CASE)}" has {len(value)} values of "{name}" for '
                    f"{calls} calls; write the file again"
                )
            column = values.setdefault(name, [])
            column += [None] * (rows - len(column))
            column += value if isinstance(value, list) else [value] * calls
        rows += calls
    if not rows:
        raise NotResultsError(f"{path}: the file holds no measured calls; run the benchmark again")
    arrays = {
        name: np.fromiter(column + [None] * (rows - len(column)), dtype=object, count=rows)
        for name, column in values.items()
    }
    return finished(arrays, path, tool)


def finished(values: Mapping[str, Any], path: PathLike, tool: str) -> pd.DataFrame:
    """Return the columns as checked samples, in the table's types and order, with an id for the run."""
    typed = {}
    for name, column in values.items():
        try:
            typed[name] = _typed(name, pd.Series(column, dtype=column.dtype))
        except (TypeError, ValueError, OverflowError) as error:
            raise MemobenchError(
                f'{path}: "{name}" holds a value of the wrong type ({str(error).splitlines()[0]}); correct it'
            ) from error
    frame = checked(pd.DataFrame(typed, copy=False), path)
    if schema.RUN not in typed:
        run_id = pd.Index([f"{tool}-{_digest(frame)}"])
        frame[schema.RUN] = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), run_id)
    own = [name for name in schema.DTYPES if name in frame]
    return frame[own + [name for name in frame if name not in own]]


def checked(frame: pd.DataFrame, path: PathLike) -> pd.DataFrame:
    try:
        return schema.conform(frame)
    except MemobenchError as error:
        raise MemobenchError(f"{path}: {error}") from error


def _typed(name: str, column: pd.Series[Any]) -> Any:
    dtype = "bool" if name in FLAG_COLUMNS else schema.DTYPES.get(name)
    if name in TEXT_COLUMNS:
        codes, found = pd.factorize(column)
        merged, labels = pd.factorize(pd.Index([str(value) for value in found], dtype=str))
        return pd.Categorical.from_codes(np.append(merged, -1)[codes], labels)
    if name == schema.STARTED_AT:
        return pd.to_datetime(column, utc=True, format="ISO8601").dt.as_unit("us")
    if dtype in ("int32", "bool"):
        nullable = column.astype("Int32" if dtype == "int32" else "boolean")
        return nullable if nullable.hasnans else nullable.astype(np.dtype(dtype))
    if name.startswith(schema.PARAM_PREFIX):
        column = column.infer_objects()
        if column.dtype.kind in "biuf":
            return column
    elif dtype or has_unit(name) or column.isna().all():
        return column.astype("float64")
    elif (column := column.infer_objects()).dtype.kind in "biuf":
        return column
    codes, found = pd.factorize(column)
    return pd.Categorical.from_codes(codes, pd.Index(list(found), tupleize_cols=False))


def has_unit(name: str) -> bool:
    """Tell whether a column's name declares milliseconds or megabytes, so that it can hold only numbers."""
    return name.endswith(f"_{metrics.describe(name).unit}") and metrics.describe(name).unit in ("ms", "mb")


def _digest(frame: pd.DataFrame) -> str:
    """Name a run by its figures, so that the name survives renaming, reformatting and compression."""
    digest = hashlib.sha256(json.dumps(frame[schema.CASE].cat.categories.tolist()).encode())
    for name in (schema.DURATION_MS, schema.MEMORY_MB):
        if name in frame:
            digest.update(frame[name].fillna(-1).to_numpy("<f8").tobytes())
    return digest.hexdigest()[:12]


def summary_from(rows: Sequence[Mapping[str, Any]], path: PathLike, tool: str) -> pd.DataFrame:
    """Return a frame like `mb.summarize`'s. A statistic that the file lacks is NaN."""
    if not rows:
        raise NotResultsError(f"{path}: the file holds no results; run the benchmark again")
    frame = pd.DataFrame([{schema.CANDIDATE: schema.DEFAULT_CANDIDATE, **row} for row in rows])
    phase = [schema.PHASE] if schema.PHASE in frame else []
    keys = [schema.CASE, schema.CANDIDATE, *phase, *schema.param_columns(frame)]
    if (repeated := frame.duplicated(keys)).any():
        case = frame.loc[repeated, schema.CASE].iloc[0]
        raise MemobenchError(f'{path}: "{case}" has two results; keep one')
    others = [name for name in frame if name not in (*keys, *STATISTICS) and frame[name].notna().any()]
    frame = frame.reindex(columns=[*keys, *STATISTICS, *others])
    figures = [name for name in (*STATISTICS, *others) if name not in CAVEATS]
    frame = frame.astype(dict.fromkeys(figures, "float64")).assign(**{columns.NOTE: ""})
    frame.attrs[TOOL] = tool
    return frame


def params(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {schema.PARAM_PREFIX + name: hashable(value) for name, value in (values or {}).items()}


def time_or_none(text: str | None) -> str | None:
    """Return a time that a tool wrote in a free form, if it is ISO 8601."""
    time = pd.to_datetime(text or "", utc=True, format="ISO8601", errors="coerce")
    return None if pd.isna(time) else time.isoformat()


def distinct(names: Sequence[str], longer: Sequence[str]) -> list[str]:
    """Return the names, with the longer form of each one that clashes."""
    uses = Counter(names)
    return [name if uses[name] == 1 else other for name, other in zip(names, longer, strict=True)]


def machine(system: str | None, architecture: str | None, cores: int | None, cpu: str | None) -> str | None:
    """Return a machine's description as our own runs spell it."""
    platform = " ".join(filter(None, (system, architecture)))
    processor = " × ".join(str(part) for part in (cores, cpu) if part) if cpu else ""
    return ", ".join(filter(None, (platform, processor))) or None
