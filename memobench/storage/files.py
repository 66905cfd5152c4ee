"""Saving samples, and loading any file of results. A file's kind is told from its content."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .. import schema
from ..errors import MemobenchError
from . import parquet
from .text import PathLike, unreadable


def save(samples: pd.DataFrame, path: PathLike) -> Path:
    """Write samples to a file, atomically, and return its path."""
    schema.conform(samples)
    parquet.write(samples, path)
    return Path(path)


def load(path: PathLike | Iterable[PathLike]) -> pd.DataFrame:
    """Return the samples of a file, a folder or a list of them."""
    given = [Path(one) for one in ([path] if isinstance(path, str | os.PathLike) else path)]
    files = [file for one in given for file in (sorted(one.glob("*.parquet")) if one.is_dir() else [one])]
    if not files:
        raise MemobenchError(f"{path}: no results files; check the path")
    frames = [_read(file) for file in files]
    return frames[0] if len(frames) == 1 else schema.concat(frames)


def _read(path: Path) -> pd.DataFrame:
    try:
        path.stat()
    except OSError as error:
        raise unreadable(path, error) from error
    return parquet.read(path)
