"""Scoring one retrieval exactly: which values came back, in what order, and with which date."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from ...corpora.behaviours.steps import Ask

_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?", "aug(?:ust)?"),
    *("sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_UNITS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_ORDINALS = (
    *_UNITS,
    *("tenth", "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth", "seventeenth"),
    *("eighteenth", "nineteenth", "twentieth", *(f"twenty.{unit}" for unit in _UNITS)),
    *("thirtieth", "thirty.first"),
)
_SENTENCE_END = re.compile(r"[.!?\n]")
_CHANGE = re.compile(r"\b(?:from|was|now|then|previous\w*|former\w*|replac\w+|switch\w+|chang\w+)\b|->|→")
# Letters that an encoding could not hold, or UTF-8 that was read as Latin-1 or Windows-1252.
_GARBLED = re.compile("\\?{3}|\ufffd|(?:[\xd0-\xe9][\x80-\xbf\u0152-\u0192\u02c6-\u2122]{1,2}){2}")


class Fault(NamedTuple):
    """Why a check failed, or could not be made. `display/behaviour.py` has a sentence for each code."""

    code: str
    value: str = ""
    detail: str = ""


def holds(text: str, value: str) -> bool:
    return value.casefold() in text.casefold()


def fault_in(ask: Ask, memories: Sequence[str], context: Sequence[str], days: Iterable[date]) -> Fault | None:
    """Return what is wrong with a retrieval. `context` is within the budget; `days` are the chats'."""
    for value in ask.absent:  # past the budget too: a leak is a leak at any rank
        if any(holds(text, value) for text in memories):
            return Fault("present", value)
    for value in ask.present:
        found = [text for text in context if holds(text, value)]
        if not found:
            return Fault("past budget" if any(holds(text, value) for text in memories) else "missing", value)
        if all(_GARBLED.search(text) for text in found) and not ask.question.text.isascii():
            return Fault("garbled", value)
        if ask.outdated and _outranks(ask.outdated, value, "\n".join(context)):
            return Fault("outranked", value, ask.outdated)
        if ask.day and not any(_is_dated(text, value, ask.day, days) for text in found):
            return Fault("undated", value, ask.day.isoformat())
    return None


def mentions_day(text: str, day: date) -> bool:
    """Tell whether `text` gives this day, month and year, in any usual spelling.

    >>> [mentions_day(text, date(2021, 3, 14)) for text in ("Mar. 14th, 2021", "14/3/21", "March 2021")]
    [True, True, False]
    """
    d, m, year = f"0?{day.day}", f"0?{day.month}", str(day.year)
    any_year = f"(?:{year}|['\u2019]?{year[2:]}(?!:))"
    nth = f"(?:{d}(?:st|nd|rd|th)?|(?<!twenty.)(?<!thirty.){_ORDINALS[day.day - 1]})"
    month, gap, mark = f"(?<![a-z]){_MONTHS[day.month - 1]}(?![a-z])", r"[\s,./-]*", r"(?:[-/_\s]|\.\s?)"
    clock = rf"(?:(?:at )?\d\d?:\d\d(?::\d\d)?(?: [a-z]{{2,4}}| [+-]\d{{4}})?{gap})?"  # as in ctime
    spellings = (
        f"{year}{mark}{m}{mark}{d}",
        f"(?:{d}{mark}{m}|{m}{mark}{d}){mark}{any_year}",
        rf"{day:%Y%m%d}(?:\d{{4}}|\d{{6}})?",
        f"{nth}{gap}(?:(?:day )?of )?{month}{gap}(?:of |in )?{any_year}",
        rf"{month}{gap}(?:the )?{nth}(?!\d){gap}{clock}(?:of |in )?{any_year}",
        f"{year}{gap}{month}{gap}{nth}",
        rf"{year}\s?[年년]\s?{m}\s?[月월]\s?{d}",
    )
    return bool(re.search(rf"(?<!\d)(?:{'|'.join(spellings)})(?!\d)", text, re.IGNORECASE))


def _is_dated(memory: str, value: str, day: date, days: Iterable[date]) -> bool:
    """In a memory that holds several chats, a fact's date is that of its line, or else the last one above."""
    if not mentions_day(memory, day):
        return False
    others = [other for other in days if other != day and mentions_day(memory, other)]
    current = not others
    for line in memory.splitlines():
        if mentions_day(line, day):
            current = True
        elif any(mentions_day(line, other) for other in others):
            current = False
        if current and holds(line, value):
            return True
    return False


def _outranks(old: str, new: str, context: str) -> bool:
    """One sentence may give both, as in "she moved from Old to New": it states the new value."""
    for sentence in _SENTENCE_END.split(context.casefold()):
        old_at, new_at = sentence.find(old.casefold()), sentence.find(new.casefold())
        if new_at >= 0:
            tells_of_change = new_at - old_at < 80 and _CHANGE.search(sentence, max(old_at - 40, 0), new_at)
            return 0 <= old_at < new_at and not tells_of_change
        if old_at >= 0:
            return True
    return False
