"""The journal of what systems have done, each result under a key made of all that it depends on."""

import hashlib
import marshal
import threading
from collections.abc import Iterable
from pathlib import Path

from ..errors import MemobenchError
from ..files.journal import Journal, Record, read_records
from ..storage.versions import EVALUATION_JOURNAL

INGEST, RETRIEVE, ANSWER, JUDGE = STAGES = ("ingest", "retrieve", "answer", "judge")
JUDGE_TEST = "judge test"


class StageJournal:
    """The records by key, of which the last counts. Once `write_to` is called, each new one goes to disk."""

    def __init__(self, path: Path | None = None) -> None:
        self.outdated = 0  # records of version 1, whose keys did not cover all that a result depends on
        self._file: Journal | None = None
        self._records: dict[str, bytes] = {}  # packed, since a run has tens of thousands
        self._unwritten: list[Record] = [EVALUATION_JOURNAL.header()]
        self._lock = threading.Lock()
        if path and path.exists():
            self._read(path)

    def _read(self, path: Path) -> None:
        for number, record in enumerate(read_records(path), start=1):
            if number == 1 or "format" in record:
                if record.get("format") != EVALUATION_JOURNAL.name:
                    raise MemobenchError(
                        f"{path}: this is not an evaluation's journal; choose another folder"
                    )
                EVALUATION_JOURNAL.check(record.get("version"), path)
                if record["version"] == EVALUATION_JOURNAL.version:
                    self._unwritten, self.outdated = [], 0
            elif self._unwritten:
                self.outdated += 1
            elif "key" in record:
                self._records[record["key"]] = marshal.dumps(record)
            else:
                raise MemobenchError(f"{path}, line {number}: the record has no key; delete that line")

    def write_to(self, file: Journal | None) -> None:
        with self._lock:
            self._file = file
            while file and self._unwritten:
                file.append(self._unwritten.pop(0))

    def get(self, key: str) -> Record | None:
        return marshal.loads(self._records[key]) if key in self._records else None

    def add(self, key: str, stage: str, result: Record) -> None:
        record = {"key": key, "stage": stage, **result}
        with self._lock:
            if self._file:
                self._file.append(record, sync=bool(record.get("cost_usd")))
            else:
                self._unwritten.append(record)
            self._records[key] = marshal.dumps(record)

    def add_text(self, text: str) -> str:
        """Return the key of a memory's text, which is stored once however often it is retrieved."""
        key = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=9).hexdigest()
        if key not in self._records:
            self.add(key, "text", {"text": text})
        return key

    def text(self, key: str) -> str:
        if (record := self.get(key)) is None:
            raise MemobenchError(f'the journal lacks the text "{key}"; pass fresh=[names] to retrieve again')
        return str(record["text"])

    def generation(self, name: str, identity: str) -> str:
        """Return what sets a candidate's or a model's work apart from that before its last `fresh`."""
        return str((self.get(f"fresh {name} {identity}") or {}).get("run", ""))

    def restart(self, named: Iterable[tuple[str, str]], run: str) -> None:
        """Begin new generations, except where the last one is unfinished: the same call then goes on."""
        for key in (f"fresh {name} {identity}" for name, identity in named):
            if (self.get(key) or {}).get("finished", True):
                self.add(key, "fresh", {"run": run, "finished": False})

    def finish(self, named: Iterable[tuple[str, str]]) -> None:
        for key in (f"fresh {name} {identity}" for name, identity in named):
            if (record := self.get(key)) and not record["finished"]:
                self.add(key, "fresh", {"run": record["run"], "finished": True})
