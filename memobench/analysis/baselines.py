"""Loading results that may hold only summaries, as a baseline may."""

from collections.abc import Iterable

import pandas as pd

from .. import schema
from ..files.text import PathLike
from ..storage.frames import TOOL, distinct
from .summary import summarize


def load_baseline(path: PathLike | Iterable[PathLike]) -> pd.DataFrame:
    """Return a summary, as from `mb.summarize`, of any results file. What the file lacks is NaN.

    Beside all that `mb.load` reads, it reads the files that hold only summaries, such as
    pytest-benchmark's without data, hyperfine's CSV, and the last line of a history.

    >>> from pathlib import Path
    >>> _ = Path("old.json").write_text('{"results": [{"operation": "search", "measured_p95_ms": 0.7}]}')
    >>> load_baseline("old.json")[["case", "median_ms", "p95_ms"]]
         case  median_ms  p95_ms
    0  search        NaN     0.7
    """
    return _summary(load_either(path))


def load_either(
    path: PathLike | Iterable[PathLike], *, duration: str | None = None, unit: str | None = None
) -> pd.DataFrame:
    """Return samples where every file has them, and else a summary, whose `attrs["tool"]` names the tool.

    In a summary of several files, `run` is the file's name.
    """
    from ..storage.loading import has_samples, join_samples, read_all  # a verdict should not wait for these

    found = read_all(path, duration, unit)
    if len(found) == 1:
        return found[0][1]
    tools = [frame.attrs[TOOL] for _, frame in found if not has_samples(frame)]
    if not tools:
        return join_samples(found)
    names = distinct([file.name for file, _ in found], [str(file) for file, _ in found])
    parts = (
        _summary(frame).assign(**{schema.RUN: name}) for name, (_, frame) in zip(names, found, strict=True)
    )
    joined = schema.concat(parts)
    joined.attrs[TOOL] = ", ".join(dict.fromkeys(tools))
    return joined


def _summary(frame: pd.DataFrame) -> pd.DataFrame:
    return summarize(frame) if schema.DURATION_MS in frame else frame
