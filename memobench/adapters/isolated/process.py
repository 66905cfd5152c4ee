"""The run's side of an isolated system's process: starting it, calling it, and ending it."""

import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ...candidates import inputs
from ...cases.clock import real_time
from ...errors import SystemCrashError, error_type
from ...files.redaction import redact
from ...models import meter
from . import wire

_HERE = Path(__file__).parent
_LINES_SHOWN, _BYTES_READ = 20, 16_000
_LONGEST_STOP_S = 15


def guarded(command: Sequence[object], scratch: object = "", **options: Any) -> "subprocess.Popen[bytes]":
    """Start a command that cannot outlive this process, nor can anything that it starts."""
    guard = [sys.executable, "-I", "-S", _HERE / "guard.py", os.getpid(), Path(psutil.__file__).parents[1]]
    return subprocess.Popen(
        [*map(str, (*guard, scratch, *command))], stdin=subprocess.PIPE, start_new_session=True, **options
    )


def stop(guard: "subprocess.Popen[bytes]") -> None:
    """Kill a guarded command, and return once all its processes are gone."""
    if sys.platform == "win32" and guard.poll() is None:  # where the guard cannot be told
        for process in psutil.Process(guard.pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
    guard.terminate()
    with suppress(subprocess.TimeoutExpired):
        guard.wait(_LONGEST_STOP_S)


def end_of(log: str, *secrets: str) -> str:
    lines = redact(log, *secrets).strip().splitlines()[-_LINES_SHOWN:]
    return "\n".join(f"  {line[:400]}" for line in lines) or "  (it wrote nothing)"


class SystemProcess:
    """One process of a system. Any number of threads may call it at once."""

    def __init__(
        self, python: Path, variables: Mapping[str, str], start: Mapping[str, Any], secrets: Sequence[str]
    ) -> None:
        self._log, self._secrets = Path(start["folder"], "log"), secrets
        self._numbers = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}
        self._writing = threading.Lock()
        self._has_ended = False
        self._meter, self._listeners = meter.current(), inputs.current_listeners()
        with self._log.open("ab") as log:
            self._guard = guarded(
                [python, "-P", _HERE / "boot.py"],
                start["folder"],
                env=variables,
                cwd=variables["MEMOBENCH_STORE"],
                stdout=subprocess.PIPE,
                stderr=log,
            )
        threading.Thread(target=self._read, name="memobench-isolated", daemon=True).start()
        self._write(start)

    @property
    def is_idle(self) -> bool:
        """Whether it is alive, and has answered every call, including those that were given up."""
        return not (self._waiting or self._has_ended)

    def call(
        self, users: Sequence[str], method: str, *arguments: object, seconds: float | None = None
    ) -> Any:
        started, number = real_time.perf_counter(), next(self._numbers)
        box = self._waiting[number] = queue.SimpleQueue()
        self._write([number, users, method, arguments])
        try:
            reply = None if self._has_ended and box.empty() else box.get(timeout=seconds)
        except queue.Empty:
            raise TimeoutError(f"no answer within {seconds:g} s") from None
        if reply is None:
            raise SystemCrashError(
                f"its process {self.how_it_ended()}. The end of its log:\n{self.log_end()}"
            )
        if account := meter.current() or self._meter:
            account.exclude(max(real_time.perf_counter() - started - reply["seconds"], 0))
        if "error" in reply:
            name, base, message = reply["error"]
            raise error_type(name, base)(redact(message, *self._secrets))
        return reply["result"]

    def kill(self) -> None:
        stop(self._guard)
        with suppress(OSError):
            self._guard.stdin.close()  # type: ignore[union-attr]

    def how_it_ended(self) -> str:
        with suppress(subprocess.TimeoutExpired):  # it may have closed the pipe, and still be running
            self._guard.wait(1)
        stop(self._guard)
        status = self._guard.returncode or 0
        with suppress(ValueError):
            return f"was ended by {signal.Signals(status - 128).name}"
        return f"exited with status {status}"

    def log_end(self) -> str:
        with suppress(OSError), self._log.open("rb") as log:
            skipped = log.seek(max(log.seek(0, os.SEEK_END) - _BYTES_READ, 0))
            text = log.read().decode(errors="replace")
            # The cut could leave half a secret, which would no longer be recognised.
            return end_of(text.partition("\n")[2] if skipped else text, *self._secrets)
        return end_of("")

    def _write(self, message: object) -> None:
        line, pipe = wire.encode(message), self._guard.stdin
        assert pipe
        with suppress(OSError, ValueError), self._writing:  # the reader notices that it has ended
            pipe.write(line)
            pipe.flush()

    def _read(self) -> None:
        assert self._guard.stdout
        try:
            with self._guard.stdout as replies:
                for line in itertools.takewhile(lambda line: line.endswith(b"\n"), replies):
                    if "input" in (reply := wire.decode(line)):
                        for listener in self._listeners:
                            listener(reply["input"][0], reply["input"][1], None)
                    else:
                        self._waiting.pop(reply["id"]).put(reply)
        finally:
            self._has_ended = True
            for box in list(self._waiting.values()):
                box.put(None)
