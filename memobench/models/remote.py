"""Making calls on an executor's workers."""

import pickle
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import lru_cache
from typing import Any

import cloudpickle

from ..candidates.timeouts import failure_of
from ..cases.executors import as_executor
from ..errors import MemobenchError


class WorkLostError(Exception):
    """The executor did not bring a result back, which is no system's or model's fault."""


class RemoteCalls:
    """Sends calls to an executor. The journal and the cap stay with the caller."""

    def __init__(self, executor: Any) -> None:
        self._executor = as_executor(executor)
        self.name = type(executor).__name__
        threads = executor.nthreads().values() if hasattr(executor, "nthreads") else ()
        self.slots = max(sum(threads), getattr(executor, "_max_workers", 1))

    @staticmethod
    def pack(thing: object, who: str) -> bytes:
        try:
            return bytes(cloudpickle.dumps(thing))
        except Exception as error:
            raise MemobenchError(
                f"{who} cannot be sent to the executor ({': '.join(failure_of(error))}); "
                "pass a class or a function that opens its connections itself"
            ) from error

    def call(self, function: Callable[..., Any], packed: bytes, *arguments: Any, keep: bool = False) -> Any:
        """Return `function(unpacked, *arguments)`. With `keep` a worker unpacks it once, as a model needs."""
        try:
            return self._executor.submit(_call_unpacked, function, packed, keep, *arguments).result()
        except (Exception, CancelledError) as error:
            raise WorkLostError(": ".join(failure_of(error))) from error


_kept = lru_cache(maxsize=4)(pickle.loads)


def _call_unpacked(function: Callable[..., Any], packed: bytes, keep: bool, *arguments: Any) -> Any:
    return function(_kept(packed) if keep else pickle.loads(packed), *arguments)
