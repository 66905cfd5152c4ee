"""Fitting retrieved memories into the one budget that every candidate gets."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

TokenCounter = Callable[[str], int]


def utf8_bytes_over_4(text: str) -> int:
    """Estimate tokens without a tokenizer. Bytes, unlike words, are fair to scripts that have no spaces."""
    return -(-len(text.encode(errors="replace")) // 4)


class ReaderContext(NamedTuple):
    text: str
    tokens: int
    memories: int  # how many of them it holds
    cut: bool = False  # it is the start of a first memory that was too long


def fit(
    memories: Iterable[str], budget: float, count: TokenCounter, count_memory: TokenCounter | None = None
) -> ReaderContext:
    """Return the memories, in order and one to a line, up to the first that does not fit.

    `count_memory` can stand in for `count` on single memories, which are worth caching.

    >>> fit(["one two", "three four", "five"], 3, lambda text: len(text.split()))
    ReaderContext(text='one two', tokens=2, memories=1, cut=False)
    """
    taken: list[str] = []
    used, count_memory = 0, count_memory or count
    for text in memories:
        used += count_memory(text)
        if used > budget and not taken:
            length = bisect_right(range(1, len(text)), budget, key=lambda end: count(text[:end]))
            return ReaderContext(text[:length], count(text[:length]), 1, cut=True)
        if used > budget:
            break
        taken.append(text)
    # The line breaks count too.
    while taken and (used := count("\n".join(taken))) > budget:
        taken.pop()
    return ReaderContext("\n".join(taken), used if taken else 0, len(taken))
