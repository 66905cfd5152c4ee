"""An evaluation's folder, which shows how far the run has come whenever it is killed."""

from __future__ import annotations

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pandas as pd

from .. import schema
from ..errors import MemobenchError
from ..files.atomic import cannot_write, replacing
from ..files.journal import Record
from ..models.client import ModelReply
from ..storage import parquet
from ..storage.evaluation_folder import DETAILS, PROGRESS, SAMPLES, is_evaluation
from ..storage.versions import EVALUATION_DETAILS, EVALUATION_PROGRESS, Format
from .answering import Refusal
from .controls import FULL_CONTEXT
from .evidence import Recalled, key_and_sources
from .plan import Attempt, MemoryBuild
from .samples import Row

EARLIER = "version-1"  # where the results of a folder of that version are kept
_encoder = msgspec.json.Encoder(enc_hook=float)


def _lines(records: Sequence[Mapping[str, object]]) -> bytes:
    try:
        return _encoder.encode_lines(records)
    except UnicodeEncodeError:  # half of a surrogate pair, which only an escape can hold
        return "".join(f"{json.dumps(record, default=float)}\n" for record in records).encode()


def checked_folder(out: object) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise MemobenchError(f"out must be a folder's path, not {type(out).__name__}")
    folder = Path(out).expanduser().absolute()
    if folder.is_file():
        raise MemobenchError(f"{out}: this is a file; give out= a folder")
    if (folder / SAMPLES).exists() and not is_evaluation(folder):
        raise MemobenchError(f"{out}: it holds the samples of another kind of run; choose another folder")
    return folder


class EvaluationFolder:
    """Writes the samples whole at the start and the end, and appends the texts and the changes."""

    def __init__(self, path: Path, run: str, *, by_budget: bool = False) -> None:
        self.path, self._run, self._by_budget = path, run, by_budget
        self._written: defaultdict[int, set[Any]] = defaultdict(set)  # the texts, by conversation
        self._logs: dict[str, BinaryIO] = {}
        self._open = ExitStack()

    def keep_earlier_results(self) -> None:
        try:
            for name in (DETAILS, PROGRESS, SAMPLES):
                if (self.path / name).exists() and not (self.path / EARLIER / name).exists():
                    with replacing(self.path / EARLIER / name) as scratch:
                        shutil.copyfile(self.path / name, scratch)
        except OSError as error:
            raise cannot_write(self.path / EARLIER, error) from error

    @contextmanager
    def new_details(self) -> Iterator[None]:
        """Collect the texts of what is already done. They replace the last call's if the block ends well."""
        with replacing(self.path / DETAILS) as scratch, scratch.open("wb") as self._logs[DETAILS]:
            self._append(DETAILS, [self._header(EVALUATION_DETAILS)])
            yield
        self._logs = {}

    def begin(self, samples: pd.DataFrame) -> None:
        self.write(samples)
        try:
            for name in (DETAILS, PROGRESS):
                self._logs[name] = self._open.enter_context((self.path / name).open("ab", buffering=0))
        except OSError as error:
            raise cannot_write(self.path, error) from error
        self._append(PROGRESS, [self._header(EVALUATION_PROGRESS)])

    def write(self, samples: pd.DataFrame) -> None:
        self._logs = {}
        self._open.close()
        parquet.write(samples, self.path / SAMPLES)
        (self.path / PROGRESS).unlink(missing_ok=True)

    def log_rows(self, rows: Sequence[tuple[int, Row]], blanks: Row) -> None:
        if PROGRESS in self._logs:
            self._append(PROGRESS, [{"row": position, "values": row | blanks} for position, row in rows])

    def log_retrievals(self, build: MemoryBuild, attempts: Sequence[Attempt], *, traceable: bool) -> None:
        """Add the texts behind a build's rows. A text is written once, and the rows refer to it."""
        conversation, full = build.conversation, build.participant.fixed == FULL_CONTEXT
        records, seen, sources, texts = [], set[Recalled](), set[int](), dict[Any, str]()
        for attempt in attempts:
            question, memories = attempt.question, () if full else attempt.memories
            evidence = {n: [*conversation.turns(n)] for n in conversation.evidence(question)}
            retrieved = [*map(attrgetter("stored"), memories)]
            seen.update(memories)
            sources.update(evidence, *evidence.values())
            whole = full and attempt.context
            record = {
                "conversation": build.position,
                "question": question.text,
                "expected": question.answer or "\n".join(question.rubric) or None,
                "evidence": [*evidence.items()],
                "retrieved": None if whole else retrieved,
                "evidence_ranks": attempt.evidence_ranks,
                "in_budget": (1 if whole else attempt.context.memories) if attempt.context else None,
                "retrieved_recall": attempt.unbudgeted.get(schema.EVIDENCE_RECALL) if traceable else None,
                "retrieved_answer_recall": attempt.unbudgeted.get(schema.ANSWER_RECALL),
            }
            records.append(self._outcome(attempt) | record)
        for memory in seen:
            stored = memory.stored
            key, named = key_and_sources(stored) if isinstance(stored, str) else (stored, [stored])
            texts[key] = memory.text
            sources.update(named)
        written = self._written[build.position]
        ids = {n: conversation.own_ids[n] for n in sources - written}
        texts = {key: text for key, text in texts.items() if key not in written}
        texts |= {n: conversation.text(n) for n in ids if n < conversation.turn_count and n not in texts}
        written.update(ids, texts)
        self._append(DETAILS, [{"conversation": build.position, "ids": ids, "texts": texts}, *records])

    def log_checks(self, attempts: Sequence[Attempt], details: Callable[[Attempt], Record]) -> None:
        self._append(DETAILS, [self._outcome(attempt) | details(attempt) for attempt in attempts])

    def log_answer(self, attempt: Attempt) -> None:
        self._append(DETAILS, [self._outcome(attempt)])

    def _outcome(self, attempt: Attempt) -> Record:
        errors = [one.why for one in (attempt.answer, attempt.judgement) if isinstance(one, Refusal)]
        return {
            "candidate": attempt.build.participant.name,
            "item": attempt.question.id,
            "process": attempt.build.repeat,
            **({"budget": attempt.budget} if self._by_budget else {}),
            "answer": attempt.answer.text if isinstance(attempt.answer, ModelReply) else None,
            "error": attempt.failure["error"][1] if attempt.failure else next(iter(errors), None),
        }

    def _header(self, kind: Format) -> Record:
        return {**kind.header(), "run": self._run}

    def _append(self, name: str, records: Sequence[Mapping[str, object]]) -> None:
        lines = memoryview(_lines(records))
        try:
            while name in self._logs and lines:
                lines = lines[self._logs[name].write(lines) :]
        except OSError as error:
            raise cannot_write(self.path / name, error) from error
