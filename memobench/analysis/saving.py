"""`mb.save`. It lies above `storage` because the JSON format holds statistics too."""

from pathlib import Path

import pandas as pd

from .. import schema
from ..errors import MemobenchError
from ..files.atomic import write_text
from ..files.text import MAX_BYTES, PathLike
from ..storage import csv_file, parquet
from ..storage.loading import warn

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_MISLEADING_SUFFIXES = (".gz", ".html", ".jsonl", ".md", ".txt", ".xls", ".xlsx")


def save(samples: pd.DataFrame, path: PathLike) -> Path:
    """Write samples to a file, atomically, and return its path.

    The file is Parquet, unless its name ends in `.csv`, `.tsv` or `.json`.

    >>> samples = pd.DataFrame({"case": "search", "duration_ms": [1.5, 1.25]})
    >>> import memobench as mb
    >>> mb.load(save(samples, "run.parquet")).equals(samples)
    True
    """
    schema.conform(samples)
    samples = _without_save_errors(samples)
    target = Path(path)
    suffix = check_suffix(path)
    if suffix in _SEPARATORS:
        csv_file.write(samples, path, _SEPARATORS[suffix])
    elif suffix == ".json":
        from .json_report import to_json  # here, so that the other formats need no scipy

        write_text(path, to_json(samples))
    else:
        parquet.write(samples, path)
        return target
    if target.stat().st_size > MAX_BYTES:
        warn(f"{path}: too large for mb.load, which reads {MAX_BYTES // 2**20} MB of text; save Parquet too")
    return target


def _without_save_errors(samples: pd.DataFrame) -> pd.DataFrame:
    """Samples that a run could not save fail a gate, but the file that does hold them must not."""
    stamps = schema.stamps(samples)
    if not any(schema.SAVE_ERROR in stamp for stamp in stamps.values()):
        return samples
    samples = samples.copy(deep=False)
    samples.attrs[schema.STAMPS] = {
        run: {key: value for key, value in stamp.items() if key != schema.SAVE_ERROR}
        for run, stamp in stamps.items()
    }
    return samples


def check_suffix(path: PathLike) -> str:
    """Return the suffix in lower case, unless it promises a format that `save` does not write."""
    suffix = Path(path).suffix.lower()
    if suffix in _MISLEADING_SUFFIXES:
        raise MemobenchError(f"{path}: cannot save samples as {suffix}; use .parquet, .csv, .tsv or .json")
    return suffix
