"""Long chats, in pieces that a system can take."""

from collections.abc import Iterator
from dataclasses import replace

from ...protocols import Chat, Memory, Turn
from ...turns import turn_text

# OpenAI's embedders refuse over 8,192 tokens, and text in any script has about two bytes a token or more.
EMBEDDABLE_BYTES = 16_000


def pieces(chat: Chat, most_bytes: int = EMBEDDABLE_BYTES) -> Iterator[list[Turn]]:
    """Yield the turns that have text, in groups whose lines, with date and speaker, fit in `most_bytes`.

    A turn that is too long by itself is cut into parts, which keep its id and speaker.

    >>> turns = [Turn("a", "Ann", "user", "I moved to Graz. It is warm here."), Turn("b", "Bo", "user", " ")]
    >>> [[turn.text for turn in piece] for piece in pieces(Chat("c", None, turns), 24)]
    [['I moved to Graz. '], ['It is warm here.']]
    """
    piece: list[Turn] = []
    used = 0
    for turn in chat.turns:
        overhead = _size(turn_text(replace(turn, text=""), chat.time)) + 1
        for part in _parts(turn.text, max(most_bytes - overhead, most_bytes // 2)):
            size = overhead + _size(part)
            if piece and used + size > most_bytes:
                yield piece
                piece, used = [], 0
            piece.append(replace(turn, text=part))
            used += size
    if piece:
        yield piece


def turn_memories(chat: Chat) -> list[Memory]:
    """Return a memory for each turn, or for each part of one that is too long to embed.

    Turns of equal text share one: LangGraph fails on them in a batch.
    """
    sources: dict[str, dict[str, None]] = {}
    for piece in pieces(chat):
        for turn in piece:
            sources.setdefault(turn_text(turn, chat.time), {})[turn.id] = None
    return [Memory(text, tuple(ids)) for text, ids in sources.items()]


def _parts(text: str, most_bytes: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        part = text[start : start + most_bytes]
        while (excess := _size(part) - most_bytes) > 0:
            part = part[: -max(excess // 4, 1)]
        if start + len(part) < len(text):
            ends = (part.rfind(mark, len(part) // 2) + len(mark) for mark in ("\n", ". ", "。", " "))
            part = part[: next((end for end in ends if end > max(len(part) // 2, 1)), len(part))]
        start += len(part)
        if part.strip():
            yield part


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
