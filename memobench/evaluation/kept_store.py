"""A copy of an isolated system's store, so that a new question or `top_k` needs no new ingest."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ..errors import MemobenchError, StartError
from ..files.atomic import write_text
from ..protocols import Question
from .data import digest
from .system_calls import SystemCalls, SystemFailure

STORES = "stores"
# The first answer that the original gave. It is written last, so a copy without it is not whole.
_FIRST_ANSWER = "first-answer.json"


@dataclass(frozen=True)
class KeptStore:
    """One build's copy. It is trusted only once it has given back most of the original's first answer.

    A system can offer `reopen()` and still keep part of its data in memory, or under the original's path.
    """

    folder: Path

    def exists(self) -> bool:
        return (self.folder / _FIRST_ANSWER).exists()

    def save(self, adapter: Any) -> bool:
        """Copy a store that has been flushed and not yet asked. Tell whether there was one to copy."""
        shutil.rmtree(self.folder, ignore_errors=True)
        try:  # an executor's worker may not see the run's folder
            return self.folder.parents[1].is_dir() and bool(adapter.save_store(self.folder))
        except OSError:
            shutil.rmtree(self.folder, ignore_errors=True)
            return False

    def note_answer(self, question: Question, top_k: int, texts: Sequence[object]) -> None:
        time = question.time and question.time.isoformat()
        self._write({"question": [question.text, time], "top_k": top_k, "texts": [*map(digest, texts)]})

    def reopened(self, calls: SystemCalls) -> Any:
        """Return the system on a copy of the copy, or None if it must ingest again."""
        with suppress(OSError, json.JSONDecodeError, StartError, SystemFailure):
            first = json.loads((self.folder / _FIRST_ANSWER).read_bytes())
            if not first.get("confirmed"):
                text, time = first["question"]
                question = Question(text, time and datetime.fromisoformat(time))
                found = calls.call("retrieve", calls.open(self.folder).retrieve, question, first["top_k"])
                texts = {digest(getattr(one, "text", one)) for one in found or ()}
                if 2 * len(texts.intersection(first["texts"])) <= len(set(first["texts"])):
                    return None
                self._write(first | {"confirmed": True})
            return calls.open(self.folder)
        return None

    def _write(self, first: object) -> None:
        with suppress(MemobenchError):  # the copy only saves time
            write_text(self.folder / _FIRST_ANSWER, json.dumps(first))
