"""Calling an adapter so that none of its work escapes the timing, and checking its answer afterwards."""

from collections.abc import AsyncIterable, Awaitable, Container, Iterable, Sized
from typing import Any

from ..candidates.kinds import has_method
from ..errors import WrongAnswerError
from ..protocols import hit_ids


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


def call_optional(adapter: object, method: str) -> Any:
    """Call a method that an adapter may or may not have."""
    return getattr(adapter, method)() if has_method(adapter, method) else None


async def _awaited(pending: Awaitable[Any]) -> Any:
    answer = finished(await pending)
    return await answer if hasattr(answer, "__await__") else answer


async def _collected(answer: AsyncIterable[Any]) -> list[Any]:
    return [part async for part in answer]


def wrong_answer(candidate: str, problem: object) -> WrongAnswerError:
    return WrongAnswerError(f'candidate "{candidate}": {problem}')


def ids_of(candidate: str, hits: object) -> list[str]:
    try:
        return hit_ids(hits)
    except TypeError as error:
        raise wrong_answer(candidate, error) from None


def check_hits(candidate: str, hits: object, top_k: int, known: Container[str]) -> list[str]:
    """Return the ids of at most `top_k` distinct, known hits, or raise."""
    ids = ids_of(candidate, hits)
    if len(ids) > top_k:
        raise wrong_answer(candidate, f"returned {len(ids)} hits when asked for {top_k}")
    seen = set()
    for id in ids:
        if id not in known:
            raise wrong_answer(
                candidate, f'returned "{id[:80]}", which is not the id of a document it was given'
            )
        if id in seen:
            raise wrong_answer(candidate, f'returned "{id}" twice')
        seen.add(id)
    return ids
