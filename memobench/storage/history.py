"""The history file: JSON Lines with a line for each run, only ever appended to."""

import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from .. import schema
from ..columns import CAPTURED_AT
from ..errors import MemobenchError, MemobenchWarning
from ..files.atomic import cannot_write
from ..files.locking import locked
from ..files.text import PathLike, read_text
from .foreign import ai_memory
from .frames import CAVEATS
from .plain import plain

# Two lines that open with a brace: no indented JSON document has them.
_SECOND_OBJECT = re.compile(r"[\r\n]\{")


def history(path: PathLike) -> pd.DataFrame:
    """Return a history file as a frame: a row for each run, case and candidate, oldest first.

    It reads ai-memory's history too. A torn line is skipped with a warning.

    >>> from memobench.analysis.history import append_history
    >>> samples = pd.DataFrame({"case": "search", "duration_ms": [1.0, 2.0, 6.0]})
    >>> append_history(samples, "history.jsonl")
    >>> history("history.jsonl")[["case", "median_ms", "p95_ms"]]
         case  median_ms  p95_ms
    0  search        2.0     5.6
    """
    rows = [
        {
            CAPTURED_AT: line.captured_at,
            schema.COMMIT: line.commit,
            schema.MACHINE: line.machine,
            **row,
            schema.RUN: line.run,
            schema.SHARED_CI: line.shared_ci,
        }
        for line in parse(read_text(path), path)
        for row in ai_memory.rows(line)
    ]
    if not rows:
        raise MemobenchError(f"{path}: no line of the history holds results; add a run to it")
    frame = pd.DataFrame(rows)
    frame[CAPTURED_AT] = pd.to_datetime(frame[CAPTURED_AT], utc=True)
    if frame[schema.PHASE].eq(schema.MEASURE).all():
        frame = frame.drop(columns=schema.PHASE)
    keys = [name for name in (schema.CASE, schema.CANDIDATE, schema.PHASE) if name in frame]
    keys += schema.param_columns(frame)
    # A run that was added twice is still one observation.
    frame = frame[~frame.duplicated([CAPTURED_AT, schema.RUN, schema.MACHINE, *keys], keep="last")]
    first = [CAPTURED_AT, schema.COMMIT, schema.MACHINE, *keys]
    last = [schema.RUN, schema.SHARED_CI, *(name for name in CAVEATS if name in frame)]
    figures = [name for name in frame if name not in (*first, *last)]
    frame = frame[[*first, *figures, *last]].astype(dict.fromkeys(figures, "float64"))
    return frame.sort_values(CAPTURED_AT, kind="stable", ignore_index=True)


def has_lines(text: str) -> bool:
    """Tell a history of several lines from one JSON document."""
    return (
        text.lstrip().startswith("{")
        and f'"{CAPTURED_AT}"' in text
        and bool(_SECOND_OBJECT.search(text.strip()))
    )


def parse(text: str, path: PathLike) -> list[ai_memory.AiMemoryReport]:
    """Return the whole lines, in the file's order."""
    lines, torn = [], []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), start=1):
        if (data := _object(line)) is not None:
            if CAPTURED_AT not in data:
                raise MemobenchError(
                    f'{path}, line {number}: no "{CAPTURED_AT}", so not a history; check the path'
                )
            lines.append(ai_memory.parse(data, f"{path}, line {number}"))
        elif line.strip():
            torn.append(number)
    if not lines:
        raise MemobenchError(
            f"{path}: not a history, which has one whole JSON object on each line; check the path"
        )
    if torn:
        numbers = ", ".join(map(str, torn[:10])) + (", …" if len(torn) > 10 else "")
        warnings.warn(
            f"{path}: skipped line {numbers}, torn or not JSON; delete it to end this warning",
            MemobenchWarning,
            stacklevel=3,
        )
    return lines


def _object(line: str | bytes) -> dict[str, Any] | None:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def append_lines(lines: Iterable[Mapping[str, Any]], path: PathLike) -> None:
    """Append all of the lines, or none."""
    data = "".join(json.dumps(plain(line)) + "\n" for line in lines).encode()
    try:
        with locked(path), Path(path).open("a+b") as file:
            data = _separator(file, path) + data
            size = file.seek(0, os.SEEK_END)
            try:
                while data:  # past the buffer, which would write the rest again on closing
                    data = data[os.write(file.fileno(), data) :]
                os.fsync(file.fileno())
            except BaseException:
                os.ftruncate(file.fileno(), size)
                raise
    except OSError as error:
        raise cannot_write(path, error) from error


def _separator(file: BinaryIO, path: PathLike) -> bytes:
    """Return what must precede a new line so that it joins no torn one. Refuse a file of another kind."""
    file.seek(0)
    only_torn_lines = True
    for line in file:
        if (data := _object(line.decode("utf-8-sig", errors="replace"))) is not None:
            is_history = CAPTURED_AT in data
            break
        only_torn_lines &= line.isspace() or (line.startswith(b"{") and b"\0" not in line)
    else:
        is_history = only_torn_lines
    if not is_history:
        raise MemobenchError(f"{path}: not a history in UTF-8, so it is left as it is; choose another path")
    if not file.seek(0, os.SEEK_END):
        return b""
    file.seek(-1, os.SEEK_END)
    return b"" if file.read(1) == b"\n" else b"\n"
