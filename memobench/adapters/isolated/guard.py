"""Runs a command, and ends all that it started when it ends, when told to, or when the run's process dies.

It is a process of its own, since a run that is killed can clean up nothing, and a system that hangs in
compiled code hears nothing. Arguments: the run's process id, psutil's folder, a scratch folder, the command.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36
_POLL_S = 0.02


def main(run_id: int, libraries: str, scratch: str, command: list[str]) -> int:
    told: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: told.append(number))
    if sys.platform == "linux":  # a server that detaches itself then becomes our child, and can be found
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = subprocess.Popen(command, start_new_session=True)
    with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
        for pipe in (0, 1):
            os.dup2(nothing.fileno(), pipe)
    sys.path.append(libraries)
    import psutil

    def run_is_alive() -> bool:
        return psutil.pid_exists(run_id) if sys.platform == "win32" else os.getppid() == run_id

    try:
        while not told and run_is_alive() and _reap(child) is None:
            time.sleep(_POLL_S)
    finally:
        _kill_all(child, psutil)
    if scratch and not run_is_alive():
        shutil.rmtree(scratch, ignore_errors=True)
    status = child.returncode or 0
    return 128 - status if status < 0 else status


def _reap(child: "subprocess.Popen[bytes]") -> int | None:
    if sys.platform == "win32":
        return child.poll()
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child.pid:
                child.returncode = os.waitstatus_to_exitcode(ended[1])
    return child.returncode


def _kill_all(child: "subprocess.Popen[bytes]", psutil: Any) -> None:
    left = psutil.Process().children(recursive=True)
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    give_up = time.monotonic() + 10  # on a process that is stuck in the kernel
    while left and time.monotonic() < give_up:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.002)
        _reap(child)
        left = psutil.Process().children(recursive=True)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:]))
