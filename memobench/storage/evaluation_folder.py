"""Reading the folder that `mb.evaluate` writes, also while it runs or after it was killed."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

import pandas as pd

from .. import schema
from ..errors import MemobenchError
from ..files.journal import Record, read_records
from . import parquet
from .versions import EVALUATION_DETAILS, EVALUATION_PROGRESS, Format

SAMPLES: Final = "samples.parquet"
JOURNAL: Final = "journal.jsonl"
PROGRESS: Final = "progress.jsonl"
DETAILS: Final = "details.jsonl"


def is_evaluation(folder: Path) -> bool:
    return (folder / SAMPLES).is_file() and any((folder / name).is_file() for name in (JOURNAL, DETAILS))


def read_samples(folder: Path) -> pd.DataFrame:
    """Return the latest call's samples, with the results that came in since they were written."""
    samples = parquet.read(folder / SAMPLES)
    updates: dict[str, dict[int, Any]] = {}
    for record in _records(folder / PROGRESS, EVALUATION_PROGRESS, samples):
        for name, value in record["values"].items():
            updates.setdefault(name, {})[record["row"]] = value
    for name, by_row in updates.items():
        column = (samples[name] if name in samples else pd.Series(index=samples.index)).astype(object)
        column.iloc[list(by_row)] = list(by_row.values())
        is_text = name in samples and samples[name].dtype == "category"
        samples[name] = (
            column.astype("category") if is_text else column.astype(samples.dtypes.get(name, float))
        )
    return samples


def read_details(folder: Path, samples: pd.DataFrame) -> dict[tuple[Any, ...], Record]:
    """Return the texts of the latest call, by candidate, item, repeat and, if there are several, budget."""
    if not (folder / DETAILS).is_file():
        raise MemobenchError(f"{folder}: {DETAILS} is missing; run the evaluation again, which costs nothing")
    details: dict[tuple[Any, ...], Record] = {}
    conversations: defaultdict[int, _Texts] = defaultdict(_Texts)
    for record in _records(folder / DETAILS, EVALUATION_DETAILS, samples):
        if "texts" in record:
            conversations[record["conversation"]].add(record)
            continue
        if "conversation" in record:  # version 1 wrote the texts out in each line
            conversations[record.pop("conversation")].fill_in(record)
        key = (schema.CANDIDATE, schema.ITEM, schema.PROCESS, *["budget"] * ("budget" in record))
        details.setdefault(tuple(record[name] for name in key), {}).update(record)
    return details


class _Texts:
    """One conversation's texts, to which the lines of its questions refer."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._memories: dict[tuple[Any, ...], Record] = {}

    def add(self, record: Record) -> None:
        self._ids |= record["ids"]
        self._texts |= record["texts"]

    def fill_in(self, record: Record) -> None:
        evidence, ranks = record["evidence"], record.pop("evidence_ranks")
        record["evidence"] = [self._ids[str(source)] for source, _ in evidence]
        record["evidence_text"] = ["\n".join(self._texts[str(n)] for n in turns) for _, turns in evidence]
        if record["retrieved"] is None:
            record["retrieved"] = [{"text": "(the whole conversation)", "sources": [], "is_evidence": True}]
        else:
            keys = ((one, one) if isinstance(one, int) else one.split() for one in record["retrieved"])
            record["retrieved"] = [self._memory(rank in ranks, *key) for rank, key in enumerate(keys)]

    def _memory(self, is_evidence: bool, text: object, *sources: object) -> Record:
        if (key := (is_evidence, text, *sources)) not in self._memories:
            ids = [self._ids[str(source)] for source in sources if str(source) in self._ids]
            self._memories[key] = {"text": self._texts[str(text)], "sources": ids, "is_evidence": is_evidence}
        return self._memories[key]


def _records(path: Path, kind: Format, samples: pd.DataFrame) -> Iterator[Record]:
    """Yield the records under a file's header, unless an earlier call left the file."""
    records = read_records(path) if path.is_file() else iter(())
    if (header := next(records, None)) is None:
        return
    if header.get("format") != kind.name:
        raise MemobenchError(f"{path}: not written by mb.evaluate; move it out of this folder")
    kind.check(header.get("version"), path)
    if samples[schema.RUN].eq(str(header.get(schema.RUN))).all():
        yield from records
