"""What a report is made from, beside the samples: reading each input, and keeping a copy of it."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, TypeAlias

import pandas as pd

from .. import schema
from ..analysis import evaluations
from ..analysis.baselines import load_either
from ..analysis.explain import CAUSE, QUESTION, WRONG, explain
from ..analysis.records import is_summary
from ..errors import MemobenchError
from ..gates import baselines
from ..gates.baselines import BaselineLike
from ..gates.thresholds import DEFAULT, FORMAT, Thresholds, ThresholdsLike, by_pattern
from ..storage import parquet
from ..storage.evaluation_folder import is_evaluation
from ..storage.history import history as read_history_file
from ..storage.plain import plain
from .parameters import from_text

# A folder of their own, so that `mb.load` on a report's folder finds the samples and not the baseline too.
FOLDER: Final = "inputs"
EXPLAINED: Final = f"{FOLDER}/explained.parquet"
CHECK, STATUS, DETAIL = ("check", "status", "detail")
_WITHOUT_TEXTS = (schema.CASE, schema.CANDIDATE, schema.RUN, schema.ITEM, schema.PROCESS, CAUSE, WRONG)

FrameLike: TypeAlias = pd.DataFrame | str | os.PathLike[str]
ConformanceLike: TypeAlias = FrameLike | Mapping[str, pd.DataFrame]
InputFile: TypeAlias = tuple[str, bytes | pd.DataFrame]  # a path within the report's folder, and its content


def read_samples(samples: Any) -> pd.DataFrame:
    """Return the samples, or a summary where that is all that the results hold."""
    try:
        frame = samples if isinstance(samples, pd.DataFrame) else load_either(samples)
    except MemobenchError:
        if (stored := _stored_summary(samples)) is None:
            raise
        return stored
    (baselines.conform if is_summary(frame) else schema.conform)(frame)
    return frame


def _stored_summary(path: object) -> pd.DataFrame | None:
    """Return the summary that a report kept, if that is what `path` holds."""
    return frame if _is_parquet(path) and is_summary(frame := parquet.read(str(path))) else None


def without_quotations(samples: pd.DataFrame) -> pd.DataFrame:
    """Return samples without the error messages of an evaluation of version 1, which may quote the data."""
    if schema.ERROR_MESSAGE not in samples:
        return samples
    quoting = samples[schema.CASE].isin(evaluations.CASES) & samples[schema.ERROR_MESSAGE].notna()
    if schema.TERMS in samples:  # which came with the version that keeps quotations out
        quoting &= samples[schema.TERMS].isna()
    if not quoting.any():
        return samples
    # Made anew, since a categorical column would keep the texts among its categories.
    messages = samples[schema.ERROR_MESSAGE].astype(object).mask(quoting).astype("category")
    return samples.assign(**{schema.ERROR_MESSAGE: messages})


def read_limits(name: str, limits: object) -> dict[str, float]:
    """Return `at_least` or `at_most` checked. papermill's command line passes a dict as its text."""
    given = from_text(limits, is_text=False) if isinstance(limits, str) else {} if limits is None else limits
    checked: Mapping[str, float] = getattr(Thresholds(**{name: given}), name)  # type: ignore[arg-type]
    return dict(checked)


def read_explained(explained: FrameLike | None, samples: object, *, texts: bool) -> pd.DataFrame | None:
    """Return the results of `mb.explain`, as given or of an evaluation's folder, with texts only if asked."""
    frame: object = explained
    if isinstance(explained, str | os.PathLike):
        frame = parquet.read(explained) if _is_parquet(explained) else explain(explained)
    elif explained is None:
        if (folder := _evaluation_folder(samples)) is None:
            if texts:
                raise MemobenchError(
                    "samples hold no texts; report on an evaluation's folder, or pass explained="
                )
            return None
        frame = explain(folder)
    if not isinstance(frame, pd.DataFrame) or not {schema.CANDIDATE, schema.ITEM, CAUSE} <= {*frame.columns}:
        raise MemobenchError("explained must be what mb.explain returns, or a Parquet file of that")
    if texts and QUESTION not in frame:
        raise MemobenchError(
            "explained holds no texts; report on the evaluation's folder, or run mb.explain again"
        )
    return frame if texts else frame.filter([*_WITHOUT_TEXTS, *schema.param_columns(frame)])


def _evaluation_folder(samples: object) -> Path | None:
    (source, *others) = samples if isinstance(samples, list | tuple) and samples else [samples]
    if others or not isinstance(source, str | os.PathLike):
        return None
    return Path(source) if is_evaluation(Path(source)) else None


def read_baseline(baseline: BaselineLike, samples: pd.DataFrame) -> pd.DataFrame | str:
    """Return the name of a candidate or run in the samples, earlier samples, or an earlier summary."""
    if isinstance(baseline, int | float):  # papermill makes a number of a name such as "2"
        baseline = str(baseline)
    samples = baselines.conform(samples)
    names = [
        name for key in (schema.CANDIDATE, schema.RUN) if key in samples for name in samples[key].unique()
    ]
    if (stored := _stored_summary(baseline)) is not None and baseline not in names:
        return stored
    return baselines.resolve(baseline, samples)


def read_history(history: FrameLike) -> pd.DataFrame:
    if isinstance(history, str | os.PathLike):
        history = parquet.read(history) if _is_parquet(history) else read_history_file(history)
    if not isinstance(history, pd.DataFrame) or not {"captured_at", schema.CASE} <= {*history.columns}:
        raise MemobenchError("history must be a history file, or the frame that mb.history returns")
    return history


def read_conformance(conformance: ConformanceLike) -> pd.DataFrame:
    """Return the results of `check_adapter` in one frame, with a `candidate` column where they are named."""
    frame: object = conformance
    if isinstance(conformance, Mapping):
        if conformance and all(isinstance(one, pd.DataFrame) for one in conformance.values()):
            named = (one.assign(**{schema.CANDIDATE: str(name)}) for name, one in conformance.items())
            frame = pd.concat(named, ignore_index=True)
    elif isinstance(conformance, str | os.PathLike):
        if not _is_parquet(conformance):
            raise MemobenchError(f"{conformance}: no such Parquet file; save the checks with .to_parquet()")
        frame = parquet.read(conformance)
    if not isinstance(frame, pd.DataFrame) or frame.empty or not {CHECK, STATUS} <= {*frame.columns}:
        raise MemobenchError(
            "conformance must be what mb.testing.check_adapter returns, or a dict of candidate name to that"
        )
    return frame


def copy_of(name: str, value: Any, samples: pd.DataFrame) -> InputFile | str:
    """Check one input, and return the file that stands for it, or the baseline's name."""
    if name == "thresholds":
        return f"{FOLDER}/thresholds.json", _thresholds_json(value)
    if name == "explained":
        return EXPLAINED, value
    if name == "conformance":
        return f"{FOLDER}/conformance.parquet", read_conformance(value)
    read = read_history(value) if name == "history" else read_baseline(value, samples)
    if isinstance(read, str):
        return read
    if schema.DURATION_MS not in read and isinstance(value, str | os.PathLike) and Path(value).is_file():
        # As it came, since the file says which tool wrote it.
        suffix = ".parquet" if _is_parquet(value) else ".jsonl" if name == "history" else ".json"
        return f"{FOLDER}/{name}{suffix}", Path(value).read_bytes()
    return f"{FOLDER}/{name}.parquet", read


def _thresholds_json(thresholds: ThresholdsLike) -> bytes:
    def stated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in pairs if value not in (None, {})}

    patterns = by_pattern(thresholds)
    if all(limits == Thresholds() for limits in patterns.values()):
        patterns = {DEFAULT: Thresholds(max_error_rate=0)}  # a file must spell out a limit
    tables = {name: dataclasses.asdict(limits, dict_factory=stated) for name, limits in patterns.items()}
    return json.dumps(plain({"version": FORMAT.version, **tables}), indent=2).encode()


def _is_parquet(path: object) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return file.read(len(parquet.MAGIC)) == parquet.MAGIC
    except (OSError, ValueError):
        return False
