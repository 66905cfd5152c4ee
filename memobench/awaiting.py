"""Writing a step once for sync and async adapters alike."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Generator
from typing import Any, ParamSpec, TypeAlias, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
# A generator that yields each call's answer and is sent its value: `hits = yield adapter.search(...)`.
Steps: TypeAlias = Generator[Any, Any, T]


def sync_or_async(steps: Callable[P, Steps[T]]) -> Callable[P, Any]:
    """Turn a generator that yields where it would await into a function.

    The function returns its result at once if nothing yielded was awaitable, and else a coroutine.

    >>> @sync_or_async
    ... def twice(work):
    ...     return 2 * (yield work())
    >>> twice(lambda: 21)
    42
    """

    @functools.wraps(steps)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        running, value = steps(*args, **kwargs), None
        try:
            while not inspect.isawaitable(value):
                value = running.send(value)
        except StopIteration as finished:
            return finished.value
        return _finish(running, value)

    return call


async def _finish(running: Steps[T], pending: Awaitable[Any]) -> Any:
    try:
        while True:
            try:
                value = await pending if inspect.isawaitable(pending) else pending
            except BaseException as error:
                pending = running.throw(error)
            else:
                pending = running.send(value)
    except StopIteration as finished:
        return finished.value
