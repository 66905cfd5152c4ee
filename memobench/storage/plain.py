"""Samples as plain JSON data: their values, and their series with what holds for all of the calls."""

import json
import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from .. import schema


def plain(value: object) -> Any:
    """Return `value` as strict JSON data: what is missing or infinite is None, what is unknown is text."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return value.isoformat() if isinstance(value, datetime) else str(value)


def hashable(value: object) -> Any:
    """Return JSON data in a form that can group rows: a list as a tuple, an object as its text."""
    if isinstance(value, list):
        return tuple(hashable(inner) for inner in value)
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value


def split(samples: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield each series of conformed samples, in order of first appearance."""
    keys = [schema.RUN, schema.CASE, schema.CANDIDATE, schema.PHASE, *schema.param_columns(samples)]
    bare = samples.copy(deep=False)
    bare.attrs = {}  # pandas would copy the stamps for every slice
    codes = [pd.factorize(bare[key])[0] for key in keys]
    for _, series in bare.groupby(codes, sort=False):
        yield series


def params_of(row: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the parameters that apply to a row, by their bare names."""
    found = {
        name.removeprefix(schema.PARAM_PREFIX): plain(value)
        for name, value in row.items()
        if str(name).startswith(schema.PARAM_PREFIX)
    }
    # A gap in a column of whole numbers turns them into floats.
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in found.items()
        if value is not None
    }


def constant_and_varying(series: pd.DataFrame) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Return the columns that hold for every call, and the rest, as plain data, without the parameters."""
    constant, varying = {}, {}
    for name, column in series.items():
        if str(name).startswith(schema.PARAM_PREFIX):
            continue
        codes, found = pd.factorize(column)
        values = np.fromiter([*map(plain, found.tolist()), None], dtype=object)
        if name == schema.DURATION_MS or (codes != codes[0]).any():
            varying[str(name)] = values[codes].tolist()
        elif codes[0] >= 0 or name == schema.CLUSTER:  # an empty `cluster` says that there are none
            constant[str(name)] = values[0]
    return constant, varying
