"""Calling an adapter that may be sync, async or lazy, with one piece of code for all three."""

import functools
import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Generator, Iterable, Sized
from typing import Any, ParamSpec, TypeAlias, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# A generator that yields each call's answer and is sent its value: `hits = yield adapter.search(...)`.
Steps: TypeAlias = Generator[Any, Any, T]


def finished(answer: Any) -> Any:
    """Return an adapter's answer with no work left in it, so that none escapes the timing.

    A lazy answer becomes a list; an async one becomes an awaitable of the finished answer.

    >>> finished(letter for letter in "ab")
    ['a', 'b']
    """
    if type(answer) is list or answer is None:
        return answer
    if hasattr(answer, "__await__"):
        return _awaited(answer)
    if isinstance(answer, Sized):
        return answer
    if isinstance(answer, AsyncIterable):
        return _collected(answer)
    return list(answer) if isinstance(answer, Iterable) else answer


async def _awaited(pending: Awaitable[Any]) -> Any:
    answer = finished(await pending)
    return await answer if hasattr(answer, "__await__") else answer


async def _collected(answer: AsyncIterable[Any]) -> list[Any]:
    return [part async for part in answer]


def hook(steps: Callable[P, Steps[Any]]) -> Callable[P, Any]:
    """Return `steps` as a hook that stays sync until a step's answer has to be awaited.

    An `async def` hook would move a sync adapter to the event loop's thread, where a SQLite connection
    or anything else that is bound to a thread stops working.

    >>> @hook
    ... def count(words):
    ...     return len((yield words.split()))
    >>> count("a b")
    2
    """

    @functools.wraps(steps)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        running = steps(*args, **kwargs)
        answer = None
        try:
            while not inspect.isawaitable(answer):
                answer = running.send(answer)
        except StopIteration as stop:
            return stop.value
        return _resumed(running, answer)

    return run


async def _resumed(running: Steps[T], answer: Any) -> T:
    try:
        while True:
            try:
                value = await answer if inspect.isawaitable(answer) else answer
            except BaseException as error:
                answer = running.throw(error)
            else:
                answer = running.send(value)
    except StopIteration as stop:
        result: T = stop.value
        return result
