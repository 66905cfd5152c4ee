"""Fitting retrieved memories into the one budget that every candidate gets."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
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
    memories: Sequence[str], budget: float, count: TokenCounter, sizes: Iterable[int] | None = None
) -> ReaderContext:
    """Return the memories, in order and one to a line, up to the first that does not fit.

    `sizes` are their counts of tokens, if those are known.

    >>> fit(["one two", "three four", "five"], 3, lambda text: len(text.split()))
    ReaderContext(text='one two', tokens=2, memories=1, cut=False)
    """
    taken = [*memories[: bisect_right([*accumulate(sizes or map(count, memories))], budget)]]
    if memories and not taken:
        text = memories[0]
        length = bisect_right(range(1, len(text)), budget, key=lambda end: count(text[:end]))
        return ReaderContext(text[:length], count(text[:length]), 1, cut=True)
    # The line breaks count too.
    while taken:
        if (used := count(text := "\n".join(taken))) <= budget:
            return ReaderContext(text, used, len(taken))
        taken.pop()
    return ReaderContext("", 0, 0)
