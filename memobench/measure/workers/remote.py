"""A candidate that lives in a worker process, as the scheduler sees it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from ...cases.case import Case
from ...errors import MemobenchError
from ...files.redaction import describe, redact
from ..block import BlockResult, BlockSpec, Failure, PartSink, TimingOptions
from ..local import Status, WorkerLostError
from .pool import Worker


@dataclass(frozen=True)
class WorkerSpec:
    """How a worker gets its cases: functions that return them, and the Python to run those in."""

    pickled: bytes
    python: str | None = None
    loaders: Sequence[Callable[[], Case]] = field(default=(), repr=False)

    @classmethod
    def loading(
        cls, load: Callable[[], Case], options: TimingOptions, python: str | None = None
    ) -> WorkerSpec:
        # Pickled with the options, so that a fake clock is still the one that the case advances.
        return cls(cloudpickle.dumps(([load], options)), python, [load])

    @classmethod
    def of(cls, case: Case, options: TimingOptions) -> WorkerSpec:
        try:
            return cls.loading(lambda: case, options)
        except Exception as error:
            raise MemobenchError(
                f'case "{case.name}", candidate "{case.candidate}" cannot be sent to a worker process '
                f"({redact(str(error))}); make such objects in `setup`, or pass a factory of the adapter"
            ) from error

    @classmethod
    def joined(cls, specs: Sequence[WorkerSpec], options: TimingOptions) -> WorkerSpec:
        """Return one worker for all the cases. Pickled in one go, they still share their objects."""
        loaders = [load for spec in specs for load in spec.loaders]
        return cls(
            specs[0].pickled if len(specs) == 1 else cloudpickle.dumps((loaders, options)), specs[0].python
        )


class _LoadedWorker:
    """A worker that loads its cases at the first request for any of them."""

    def __init__(self, worker: Worker, spec: WorkerSpec, options: TimingOptions) -> None:
        self.worker, self._spec, self._options = worker, spec, options
        self.is_loaded = False
        self._unloadable: Failure | None = None

    def load(self) -> None:
        if not self.is_loaded and not self._unloadable:
            try:
                self.ask("load", self._spec.pickled)
                self.is_loaded = True
            except WorkerLostError:
                raise
            except Exception as error:
                if not self._options.capture_errors:
                    raise
                self._unloadable = describe(error, "loading the case in a worker")
            except KeyboardInterrupt:
                self.worker.interrupt()
                raise
        if self._unloadable:
            raise WorkerLostError(self._unloadable)

    def ask(self, *request: Any, **how: Any) -> Any:
        try:
            return self.worker.ask(*request, **how)
        except WorkerLostError as lost:
            if self._options.capture_errors:
                raise
            raise ChildProcessError(lost.failure[1]) from None


class RemoteCase:
    def __init__(self, case: Case, host: _LoadedWorker, slot: int) -> None:
        self._host, self._slot = host, slot
        self._patience_s = 2 * case.timeout + 1 if case.timeout else None

    @classmethod
    def sharing_state(
        cls, cases: Sequence[Case], worker: Worker, spec: WorkerSpec, options: TimingOptions
    ) -> list[RemoteCase]:
        host = _LoadedWorker(worker, spec, options)
        return [cls(case, host, slot) for slot, case in enumerate(cases)]

    def open(self) -> Status:
        self._host.load()
        return self._status("open")

    def run_block(self, spec: BlockSpec, sink: PartSink | None = None) -> list[BlockResult]:
        on_part = (lambda fields: sink(BlockResult(**fields))) if sink else None
        request = ("run_block", self._slot, vars(spec), sink is not None)
        try:
            return [
                BlockResult(**fields)
                for fields in self._host.ask(*request, patience_s=self._patience_s, on_part=on_part)
            ]
        except KeyboardInterrupt:
            blocks = [BlockResult(**fields) for fields in self._host.worker.interrupt() or ()]
            blocks = blocks or [BlockResult(spec.phase)]
            blocks[0].interrupted = True
            return blocks

    def close(self) -> Status:
        return self._status("close") if self._host.is_loaded else Status()

    def shut_down(self) -> None:
        if not self._slot:
            self._host.worker.shut_down()

    def wait_for_exit(self) -> None:
        if not self._slot:
            self._host.worker.wait_for_exit()

    def _status(self, action: str) -> Status:
        try:
            return Status(**self._host.ask(action, self._slot))
        except KeyboardInterrupt:
            self._host.worker.interrupt()
            raise
