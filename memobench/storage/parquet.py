"""Our own format: plain Parquet that any tool opens, with the version and the stamps in its metadata."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .. import schema
from ..errors import MemobenchError
from ..files.atomic import replacing
from ..files.text import PathLike
from .plain import hashable, plain
from .versions import MARK, SAMPLES

MAGIC = b"PAR1"
MAX_ROWS = 200_000_000


def write(samples: pd.DataFrame, path: PathLike) -> None:
    frame = samples.copy(deep=False)
    frame.attrs = {}
    encoded = {}
    for name, column in [*frame.items()]:
        if not _arrow_keeps(column):
            frame[name], encoded[str(name)] = _encode(column)
    header = {**SAMPLES.header(), schema.STAMPS: plain(schema.stamps(samples)), "encoded": encoded}
    try:
        table = pa.Table.from_pandas(frame)
        table = table.replace_schema_metadata({**table.schema.metadata, MARK: json.dumps(header)})
        with replacing(path) as scratch, scratch.open("wb") as file:
            pq.write_table(table, file, compression="zstd", write_page_checksum=True)
    except (pa.ArrowException, UnicodeError) as error:
        raise MemobenchError(f"{path}: cannot save these samples ({error}); drop that column") from error


def read(path: PathLike) -> pd.DataFrame:
    try:
        with Path(path).open("rb") as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            # A frame that pandas saved has no header of ours.
            header = json.loads((parquet.schema_arrow.metadata or {}).get(MARK.encode(), "{}"))
            SAMPLES.check(header.get("version", 1), path)
            if parquet.metadata.num_rows > MAX_ROWS:
                raise MemobenchError(f"{path}: more than the limit of {MAX_ROWS:,} rows; split the file")
            frame: pd.DataFrame = parquet.read().to_pandas(split_blocks=False, self_destruct=True)
        for name, encoding in header.get("encoded", {}).items():
            frame[name] = _decode(frame[name], encoding)
    except MemobenchError:
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise MemobenchError(
            f"{path}: the Parquet file is damaged or cut off; copy or save it again"
        ) from error
    if header.get(schema.STAMPS):
        frame.attrs[schema.STAMPS] = header[schema.STAMPS]
    return frame


def _arrow_keeps(column: pd.Series[Any]) -> bool:
    """Tell whether a column comes back as it went: Parquet has no mixed types, and only text categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        return not categories.empty and categories.dtype == pd.Index([""]).dtype and _is_text(categories)
    return column.dtype != object


def _is_text(values: Any) -> bool:
    return pd.api.types.infer_dtype(values) in ("string", "empty")


def _encode(column: pd.Series[Any]) -> tuple[Any, dict[str, Any]]:
    """Return a column in a type that Parquet has, and what `_decode` needs to restore it."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if _is_text(column):
            return column, {"json": False}
        # By identity, since 1 and True are equal and a list has no hash.
        objects = column.to_numpy()
        _, first, which = np.unique([*map(id, objects)], return_index=True, return_inverse=True)
        return np.array([_as_json(value) for value in objects[first]], dtype=object)[which], {"json": True}

    categories, codes = column.cat.categories, column.cat.codes.to_numpy()
    as_json = not (categories.dtype.kind in "biuf" or _is_text(categories))
    stored = [_as_json(value) for value in categories] if as_json else categories.tolist()
    values = pa.array(stored, None if stored else pa.string()).take(pa.array(codes, mask=codes < 0))
    encoding = {"json": as_json, "categories": stored, "dtype": str(categories.dtype)}
    return pd.arrays.ArrowExtensionArray(values), {**encoding, "ordered": bool(column.cat.ordered)}


def _as_json(value: object) -> str:
    return json.dumps(value if isinstance(value, float) else plain(value))


def _decode(column: pd.Series[Any], encoding: dict[str, Any]) -> Any:
    if encoding.get("categories") == []:  # as for the errors of most runs, so it is worth a short cut
        return pd.Categorical.from_codes(
            np.full(len(column), -1, np.int8), pd.Index([], dtype=encoding["dtype"])
        )
    codes, stored = pd.factorize(column)
    values = encoding.get("categories", stored.tolist())
    if "categories" in encoding:
        position = {value: code for code, value in enumerate(values)}
        codes = np.array([*(position[value] for value in stored.tolist()), -1])[codes]
    if encoding["json"]:
        values = [hashable(json.loads(value)) for value in values]
    if "categories" not in encoding:
        objects = np.fromiter([*values, None], dtype=object)[codes]
        return pd.Series(objects, index=column.index, dtype=object)
    categories = pd.Index(values, dtype=encoding["dtype"], tupleize_cols=False)
    return pd.Categorical.from_codes(codes, categories, ordered=encoding["ordered"])
