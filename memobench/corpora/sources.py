"""Opening what a user passes as data: a path to a file, a folder or a zip, or a table in memory."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ..errors import MemobenchError
from ..files.text import DAMAGED, File, damaged, unreadable
from .chats import Conversations
from .formats import beam, beir, published
from .formats.fields import TableKind
from .formats.records import Records, open_records

if TYPE_CHECKING:
    from collections.abc import Mapping

    import pandas as pd

Table: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Mapping[Any, Any] | list[Any]"


def as_path(given: Any) -> Any:
    """Return a path that exists as a Path, and anything but a path as it is."""
    if not isinstance(given, str | os.PathLike):
        return given
    path = Path(given).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise MemobenchError(f"{given}: no such file or folder; check the path")
    return path


def name_of(source: object, default: str) -> str:
    if not isinstance(source, Path):
        return default
    name = source.resolve().name.removesuffix(".gz")
    return name if source.is_dir() else Path(name).stem


def is_folder(source: object) -> bool:
    return isinstance(source, File) and source.is_dir()


@contextmanager
def unzipped(source: Any) -> Iterator[Any]:
    """Yield `source`, or a zip's contents as a folder."""
    try:
        if isinstance(source, Path) and source.suffix.lower() == ".zip" and not source.is_dir():
            with zipfile.ZipFile(source) as archive:
                yield zipfile.Path(archive)
        else:
            yield source
    except DAMAGED as error:
        raise damaged(source, error) from error
    except OSError as error:
        raise unreadable(source, error) from error


def opened(source: Any, *specs: TableKind) -> Any:
    """Return the records of a file or table, or of a folder's one published file; else the folder."""
    if not is_folder(source):
        return open_records(source, *specs)
    files = [entry for entry in beir.visible(source) if entry.name.lower().endswith(".json")]
    if len(files) == 1:
        with suppress(MemobenchError):  # reading the folder names it
            if published_kind(records := open_records(files[0], *specs)):
                return records
    return source


def published_kind(source: object) -> published.Kind | None:
    return published.kind_of(source.first) if isinstance(source, Records) else None


def beam_files(name: str, source: object) -> Conversations | None:
    """Return BEAM, if `source` is its repository, a part of that, or its Parquet files."""
    files = beam.files_of(source)
    return beam.as_conversations(name, beam.entries_in(files), source) if files else None


def beam_rows(name: str, source: object) -> Conversations | None:
    """Return BEAM, if `source` is a table of the rows that its Parquet files have."""
    if not (isinstance(source, Records) and beam.is_row(source.first)):
        return None
    return beam.as_conversations(name, ((place, "", row) for place, row in source.rows), source.where)
