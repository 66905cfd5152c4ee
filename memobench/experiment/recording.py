"""Keeping what a run has finished: in memory, and with `save_to` in the journal and the results file."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import metrics, schema
from ..cases.case import Case
from ..errors import MemobenchError
from ..files.redaction import redact_settings
from ..measure import rounds, stamp
from ..measure.block import NEVER, BlockResult, BlockSpec
from ..measure.replicate import CandidateResult
from ..measure.signals import Interrupts
from ..storage import journal
from ..storage.chunks import Chunk
from ..storage.versions import MARK
from .plan import RunPlan, differences
from .settings import Settings

if TYPE_CHECKING:
    from ..files.journal import Journal

# The results file is rewritten after each case while that is cheap, and then whenever it has grown by half.
# The size is in rows, and a chunk costs as much as a hundred of them.
_SMALL_SIZE, _CHUNK_SIZE = 25_000, 100
_WAITING_CPU_SHARE = 0.5
_DIFFERENCES_NAMED = 3


class RunRecording:
    def __init__(self, plan: RunPlan, settings: Settings, exits: ExitStack) -> None:
        self._positions, self._settings = plan.positions, settings
        self._journal: Journal | None = None
        self._journal_error = ""
        self._size = self._saved_size = 0
        self.log = journal.RunLog({MARK: journal.JOURNAL.header(), **plan.header()})
        self._origin_ns = settings.options.clock()
        if settings.save_to:
            self._open_journal(exits)

    def add_block(self, case: Case, result: CandidateResult, spec: BlockSpec, block: BlockResult) -> None:
        with Interrupts.held():
            origin_ns = self._origin_ns - result.clock_offset_ns
            keep_warmup = self._settings.options.keep_warmup
            chunks = [
                *_chunks_of(case, spec, block, origin_ns=origin_ns, keep_warmup=keep_warmup, stub=result.stub)
            ]
            if chunks:
                self._size += 0 if block.partial else len(block) + _CHUNK_SIZE
                where = {"case": self._positions[case], "process": result.process}
                self._add(journal.ROWS, **where, stub=result.stub, partial=block.partial, chunks=chunks)

    def add_replicate(self, results: Mapping[Case, CandidateResult], *, finished: bool) -> None:
        rivals = {case for group in rounds.groups(results) if len(group) > 1 for case in group}
        outcomes = [
            {"case": self._positions[case], **_outcome(case, result, has_rivals=case in rivals)}
            for case, result in results.items()
        ]
        self._add(
            journal.REPLICATE, process=next(iter(results.values())).process, finished=finished, cases=outcomes
        )

    def end(self, endings: Mapping[Case, Mapping[str, Any]]) -> None:
        """Note that these cases need no more samples, with the columns that say why."""
        self._add(
            journal.ENDED,
            cases=[{"case": self._positions[case], "columns": one} for case, one in endings.items()],
        )

    def finished_processes(self, cases: Sequence[Case]) -> set[int]:
        return self.log.finished_processes(self._positions[cases[0]])

    def has_ended(self, cases: Sequence[Case]) -> bool:
        return self.log.has_ended(self._positions[cases[0]])

    def frame(self, cases: Sequence[Case], constants: Mapping[str, Any]) -> pd.DataFrame:
        return self.log.frame(map(self._positions.__getitem__, cases), constants)

    def save_progress(self) -> None:
        """Bring the results file up to date, for other programs, as often as keeps the cost linear."""
        if self._settings.save_to and not _SMALL_SIZE < self._size < 1.5 * self._saved_size:
            self._saved_size = self._size
            with suppress(MemobenchError):  # the last save reports what is wrong
                self._save(self.log.samples(schema.UNFINISHED))

    def finish(
        self, cut_short: str | None, unended: Mapping[Case, Mapping[str, Any]], *, resumable: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the samples, saved if that was asked, and what went wrong with the files."""
        samples = self.log.samples(cut_short, {self._positions[case]: one for case, one in unended.items()})
        (long_stamp,) = samples.attrs[schema.STAMPS].values()
        long_stamp |= {"completed_at": datetime.now(UTC).isoformat(), "threads": stamp.thread_pools()}
        if not self._settings.save_to:
            return samples, []
        try:
            self._save(samples)
        except MemobenchError as error:
            long_stamp[schema.SAVE_ERROR] = redact_settings(str(error))
            kept = "" if self._journal_error else "; its journal is kept, for mb.load and resume=True"
            return samples, [f"the samples are not saved: {error}{kept}"]
        if self._journal and resumable and not self._journal_error:
            if not samples.empty:
                self._add(journal.SAVED)
        elif self._journal and not samples.empty:
            with suppress(MemobenchError):
                self._journal.remove()
        lost = f"a kill would have lost samples: {self._journal_error}"
        return samples, [lost] if self._journal_error else []

    def _open_journal(self, exits: ExitStack) -> None:
        from ..analysis.saving import check_suffix
        from ..files.journal import Journal

        assert self._settings.save_to
        check_suffix(self._settings.save_to)
        path = journal.journal_of(self._settings.save_to)
        self._journal = exits.enter_context(Journal(path))
        earlier = journal.read_log(path) if self._settings.resume and path.exists() else None
        if earlier is None:
            self._journal.clear()
            self._write(self.log.header)
            return
        if found := [*differences(earlier.header, self.log.header)]:
            more = len(found) - _DIFFERENCES_NAMED
            named = "; ".join(found[:_DIFFERENCES_NAMED]) + (f"; and {more} more" if more > 0 else "")
            raise MemobenchError(
                f"{path}: this journal is of another run ({named}); "
                "undo that, or leave out resume to start afresh"
            )
        # So that `start_ms` still counts from the run's first start.
        since = datetime.now(UTC) - datetime.fromisoformat(earlier.header["columns"][schema.STARTED_AT])
        self._origin_ns -= round(since.total_seconds() * 1e9)
        self.log = earlier
        self._add(journal.RESUMED)

    def _add(self, kind: str, **fields: Any) -> None:
        record = {"kind": kind, **fields}
        with Interrupts.held():
            self.log.apply(record)
            self._write(record)

    def _write(self, record: Mapping[str, Any]) -> None:
        """After one failure write no more: a journal with a gap would resume to a run with a gap."""
        if self._journal and not self._journal_error:
            try:
                self._journal.append(journal.encoded(record))
            except MemobenchError as error:
                self._journal_error = str(error)

    def _save(self, samples: pd.DataFrame) -> None:
        from ..analysis.saving import save

        if self._settings.save_to and not samples.empty:
            save(samples, self._settings.save_to)


def _outcome(case: Case, result: CandidateResult, *, has_rivals: bool) -> dict[str, Any]:
    columns: dict[str, Any] = {schema.MACHINE: result.machine} if result.machine else {}
    shares = [1.0 if share is None else share for share in result.cpu_shares]
    if shares and (share := statistics.median(shares)) < _WAITING_CPU_SHARE:
        columns[schema.CPU_SHARE] = share
    # An error that the rows show as well needs no second mention.
    unseen = {
        kind: text for kind, text in result.unrecorded_failures.items() if kind not in result.recorded_errors
    }
    if unseen:
        columns[schema.UNRECORDED_ERROR] = ", ".join(unseen)
    if result.busy_thread and has_rivals:
        columns[schema.BUSY_THREAD] = result.busy_thread

    def problems() -> Iterator[str]:
        if result.teardown_failure:
            yield f"{' in '.join(result.teardown_failure)}; its samples are kept"
        for kind, message in unseen.items():
            yield f"its warm-up or settling calls raised {kind} ({message}); keep_warmup=True keeps them"
        if schema.BUSY_THREAD in columns:
            yield (
                f'it leaves the thread "{result.busy_thread}" busy between its calls, which slows its rivals '
                "and is not timed; wait for that work inside the call"
            )

    warnings = [f'case "{case.name}", candidate "{case.candidate}": {problem}' for problem in problems()]
    return {"columns": columns, "settings": result.settings, "warnings": warnings}


def _chunks_of(
    case: Case, spec: BlockSpec, block: BlockResult, *, origin_ns: int, keep_warmup: bool, stub: bool
) -> Iterator[Chunk]:
    """Yield the block's warm-up rows, if they are kept, and then its recorded ones.

    Their `item` column holds positions among the case's items.
    """
    indices = block.indices
    index = np.arange(indices.start, indices.stop) if isinstance(indices, range) else np.array(indices, int)
    columns = _columns(case, spec, block, index, origin_ns)
    if stub:
        columns = {name: values for name, values in columns.items() if not _is_score(name)}
    warm = int(index.searchsorted(0))
    parts = [(block.phase, slice(warm, None), spec.first)]
    if keep_warmup:
        parts.insert(0, (schema.WARMUP, slice(warm), spec.warmed + spec.settle))
    for phase, part, first in parts:
        if not len(own := index[part]):
            continue
        chunk: Chunk = {name: values[part] for name, values in columns.items()}
        chunk[schema.ITERATION], chunk[schema.BLOCK] = (own + first).astype(np.int32), spec.round
        if phase == schema.MEMORY or (phase == schema.MEASURE and rounds.is_unbroken(case)):
            position, calls = (own, spec.calls) if block.partial else (np.arange(len(own)), len(own))
            chunk[schema.BLOCK] += position * min(rounds.ROUNDS, calls) // calls
        if case.items and phase != schema.BACKGROUND:
            chunk[schema.ITEM] = (spec.first + own) % len(case.items)
        chunk[schema.PHASE], chunk[schema.CONCURRENCY] = phase, block.concurrency
        if block.probe_ns > 0:
            chunk[schema.PROBE_MS] = block.probe_ns / 1e6
        yield chunk


def _columns(case: Case, spec: BlockSpec, block: BlockResult, index: NDArray[Any], origin_ns: int) -> Chunk:
    started, ended = np.frombuffer(block.started, np.int64), np.frombuffer(block.ended, np.int64)
    columns: Chunk = {
        schema.START_MS: _ms_between(origin_ns, started),
        schema.DURATION_MS: _ms_between(started, ended),
    }
    for name, values in block.measures.items():
        columns[name] = np.array(_by_row(values, block.indices, math.nan), float)
    if block.hits:
        columns[schema.HITS] = _by_row(block.hits, block.indices, None)
    if block.allocated_at and len(block):
        columns[schema.ALLOCATED_AT] = [*[None] * (len(block) - 1), block.allocated_at]
    if not block.failures:
        return columns

    columns[schema.START_MS][started == NEVER] = columns[schema.DURATION_MS][started == NEVER] = np.nan
    failures = _by_row(block.failures, block.indices, (None, None))
    columns[schema.ERROR_TYPE] = [kind for kind, _ in failures]
    columns[schema.ERROR_MESSAGE] = [message for _, message in failures]
    columns[schema.OK] = np.array([kind is None for kind, _ in failures], bool)
    if block.phase in (schema.MEASURE, schema.COLD) and case.failure_scores:
        scored = ~columns[schema.OK] & (index >= 0)
        if case.items and case.unscored:
            is_judged = np.array([item not in case.unscored for item in case.items])
            scored &= is_judged[(spec.first + index) % len(is_judged)]
        for name, score in case.failure_scores.items():
            columns.setdefault(name, np.full(len(block), np.nan))[scored] = score
    return columns


def _ms_between(first_ns: int | NDArray[np.int64], last_ns: NDArray[np.int64]) -> NDArray[np.float64]:
    span = np.empty(len(last_ns))
    np.subtract(last_ns, first_ns, out=span)  # in place, since fresh memory costs more than the arithmetic
    span /= 1e6
    return span


def _by_row(values: Mapping[int, Any], indices: Sequence[int], missing: object) -> list[Any]:
    return [values.get(index, missing) for index in indices]


def _is_score(name: str) -> bool:
    return name not in schema.RESERVED and metrics.is_score(name)
