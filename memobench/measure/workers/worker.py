"""The inside of a worker process: it holds one candidate's state, and does as the scheduler says."""

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle  # noqa: F401 (cases need it to unpickle, and workers start side by side but load in turn)

from ...files.redaction import describe
from ..block import BlockResult, BlockSpec
from ..local import LocalCase
from ..timing.cpu import on_core

# A reply is (DONE, value), or (RAISED, the pickled exception or None, its description).
# Any number of (PART, the fields of a partial block) may come before it.
DONE, RAISED, PART = "done", "raised", "part"


class _Server:
    def __init__(self, requests: Connection) -> None:
        self.interruptible = False
        self._requests = requests
        self._cases: list[LocalCase] = []
        self.waiting_place = ExitStack()

    def on_interrupt(self, *_: object) -> None:
        # Ctrl-C reaches a whole process group. It may cut a block or a setup short, and nothing else.
        if self.interruptible:
            self.interruptible = False
            raise KeyboardInterrupt

    def load(self, pickled: bytes) -> None:
        loaders, options = pickle.loads(pickled)
        self._cases = LocalCase.sharing_state([load() for load in loaders], options)

    def call(self, function: bytes) -> Any:
        return pickle.loads(function)()

    def open(self, slot: int) -> dict[str, Any]:
        self.interruptible = True
        return vars(self._cases[slot].open())

    def run_block(self, slot: int, spec: dict[str, Any], streaming: bool) -> list[dict[str, Any]]:
        self.interruptible = True
        blocks = self._cases[slot].run_block(BlockSpec(**spec), self._send_part if streaming else None)
        # Woken on another core, the worker would have to move back, which takes longer than a short block.
        self.waiting_place.enter_context(on_core(spec["core"]))
        return [vars(block) for block in blocks]

    def close(self, slot: int) -> dict[str, Any]:
        return vars(self._cases[slot].close())

    def _send_part(self, part: BlockResult) -> None:
        self._requests.send((PART, vars(part)))


def main(descriptors: list[list[int]]) -> None:
    """Serve on each worker's descriptors: here if there is one worker, and else in a fork for each."""
    ends: list[list[Connection]] = [[Connection(one) for one in of_worker] for of_worker in descriptors]
    for descriptor in chain(*descriptors):
        os.set_inheritable(descriptor, False)
    serve(*(_fork(ends) if len(ends) > 1 else ends[0]))


def _fork(ends: list[list[Connection]]) -> list[Connection]:
    """Return its own connections in each fork. The parent only reports how each of them ends."""
    exits_of = {}
    for *own, exits in ends:
        if not (pid := os.fork()):
            for other in {*chain(*ends)} - {*own}:
                other.close()
            return own
        exits_of[pid] = exits
        for end in own:
            end.close()
    while exits_of:
        pid, status = os.wait()
        with suppress(KeyError, OSError):
            exits_of.pop(pid).send((os.waitstatus_to_exitcode(status), not exits_of))
    os._exit(0)


def serve(requests: Connection, lifeline: Connection) -> None:
    server = _Server(requests)
    signal.signal(signal.SIGINT, server.on_interrupt)
    threading.Thread(target=_answer_pings, args=(lifeline,), daemon=True).start()
    gc.freeze()  # so that no collection, in a call or at exit, walks through what has been imported
    with suppress(EOFError, OSError):
        sys.argv = requests.recv()
        requests.send((DONE, os.getpid()))
        for action, *arguments in iter(requests.recv, None):
            server.waiting_place.close()
            requests.send(_reply(server, getattr(server, action), arguments))


def _reply(server: _Server, action: Callable[..., Any], arguments: list[Any]) -> tuple[Any, ...]:
    try:
        value = action(*arguments)
        server.interruptible = False
    except BaseException as error:
        server.interruptible = False
        try:
            pickled = pickle.dumps(error)
        except Exception:
            pickled = None
        return RAISED, pickled, describe(error)
    return DONE, value


def _answer_pings(lifeline: Connection) -> None:
    """Show that the interpreter is responsive, and end the worker if the scheduler is gone."""
    with suppress(EOFError, OSError):
        while True:
            lifeline.send(lifeline.recv())
    os._exit(1)
