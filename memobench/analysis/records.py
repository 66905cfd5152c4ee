"""Reading the frames that the analysis returns: which kind a frame is, and its rows one at a time."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from .. import columns, metrics, schema

Row = Mapping[str, Any]


def records(frame: pd.DataFrame) -> list[Row]:
    names = [str(name) for name in frame.columns]
    return [dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None)]


def text_of(row: Row, column: str) -> str:
    """Return a cell as text, empty where the cell or its column is missing."""
    return "" if pd.isna(value := row.get(column)) else str(value)


def param_value(value: object) -> str:
    # A column of whole numbers turns to floats as soon as one case lacks the parameter.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def as_float(value: Any) -> float:
    return math.nan if pd.isna(value) else float(value)


def estimate(row: Row, column: str) -> tuple[float, float, float]:
    """Return a column's value and the ends of its interval, NaN where there are none."""
    value, low, high = (as_float(row.get(name)) for name in (column, *columns.bounds(column)))
    return value, low, high


def is_comparison(frame: object) -> bool:
    needed = {schema.CASE, schema.CANDIDATE, columns.BASELINE, columns.METRIC, columns.RATIO, columns.VERDICT}
    return isinstance(frame, pd.DataFrame) and needed <= set(frame.columns)


def is_summary(frame: object) -> bool:
    """Tell a frame like that of `mb.summarize` from samples, and from a history."""
    if not isinstance(frame, pd.DataFrame) or {schema.DURATION_MS, columns.CAPTURED_AT} & {*frame.columns}:
        return False
    return {schema.CASE, columns.COUNT, columns.MEDIAN_MS} <= {*frame.columns}


def figures_in(frame: pd.DataFrame) -> list[str]:
    """Return the measures of samples or of a summary, without the ends of their intervals."""
    ends = {end for name in frame.columns for end in columns.bounds(str(name))}
    return [name for name in schema.measure_columns(frame) if name not in ends]


def scores_in(frame: pd.DataFrame) -> list[str]:
    """Return the scores that samples or a summary have values of."""
    return [name for name in figures_in(frame) if metrics.is_score(name) and frame[name].notna().any()]


def without_constant_params(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` without the parameters that tell no two rows of a case apart."""
    if schema.CASE not in frame or not (params := schema.param_columns(frame)):
        return frame
    values = frame.groupby(schema.CASE, observed=True)[params].nunique(dropna=False).max()
    return frame.drop(columns=[name for name in params if values[name] == 1])


def settings_label(row: Row) -> str:
    """Return a row's parameters, and its phase unless that is the usual one."""
    parts = [
        f"{name.removeprefix(schema.PARAM_PREFIX)}={param_value(value)}"
        for name, value in row.items()
        if name.startswith(schema.PARAM_PREFIX) and not pd.isna(value)
    ]
    if (phase := text_of(row, schema.PHASE)) not in ("", schema.MEASURE):
        parts.append(phase)
    return ", ".join(parts)


def case_label(row: Row) -> str:
    """Return what was measured.

    >>> case_label({"case": "query", "param_ef": 16.0, "param_batch": None, "phase": "cold"})
    'query (ef=16, cold)'
    """
    settings = settings_label(row)
    return text_of(row, schema.CASE) + (f" ({settings})" if settings else "")


def with_params(name: object, row: Row) -> str:
    """Return a name followed by a row's parameters, as patterns and options spell it: "query (ef=16)"."""
    return case_label({**row, schema.CASE: name, schema.PHASE: schema.MEASURE})
