"""The times of chats and questions. One that cannot be read is a warning, never a guess."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime

from ...protocols import Chat
from .fields import is_blank
from .problems import warn

_DAY_AND_MONTH = re.compile(r"(?<![\d./:+-])(\d{1,2})([-./ ]) ?(\d{1,2})\2 ?(\d{4}|\d\d(?![\d:]))")
_COMPACT = re.compile(r"(20\d\d|19[7-9]\d)(0[1-9]|1[0-2])([0-3]\d)([0-2]\d)([0-5]\d)?([0-5]\d)?(?:\.0)?")
_LONGEST = 80  # letters
_EARLIEST = 1000  # an earlier year is a misreading, or a database's stand-in for no date


class DateReader:
    """Reads one file's times as their writers' clocks had them.

    `values` are all of the file's times, from which it learns whether the day or the month comes first.
    """

    def __init__(self, values: Iterable[object] = ()) -> None:
        found = [match for value in values if isinstance(value, str) and (match := _numeric(value))]
        day_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
        month_first = any(int(match[3]) > 12 for match in found)
        self._day_first = day_first if day_first != month_first else None
        self._unread: list[str] = []

    def read(self, value: object) -> datetime | None:
        time = self.read_with_zone(value)
        return time and time.replace(tzinfo=None)

    def read_with_zone(self, value: object) -> datetime | None:
        if is_blank(value):
            return None
        with suppress(ValueError, OverflowError, OSError):
            if (time := self._parse(value)).year >= _EARLIEST:
                time.utcoffset()  # raises for an offset of more than a day
                return time
        self._unread.append(str(value)[:_LONGEST])
        return None

    def report(self, where: object) -> None:
        if self._unread:
            why = " (day and month could be either way round)" if _numeric(self._unread[0]) else ""
            warn(
                f'{where}: {len(self._unread):,} of the dates cannot be read, such as "{self._unread[0]}"'
                f"{why}; they are left out, so write them like 2026-01-31 14:05"
            )

    def _parse(self, value: object) -> datetime:
        from dateutil.parser import parse

        text = value.isoformat() if isinstance(value, date) else str(value).strip()
        if compact := _COMPACT.fullmatch(text):  # 202503011356, which is not a count of milliseconds
            return datetime.strptime("".join(compact.groups("00")), "%Y%m%d%H%M%S")
        if count := re.fullmatch(r"(\d{9,10}|\d{12,13}|\d{16}|\d{19})(\.\d+)?", text):
            return datetime.fromtimestamp(float(text) / 1000 ** ((len(count[1]) - 8) // 3), UTC)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        text = re.sub(r"^(\d{4})[_年](\d\d?)[_月](\d\d?)日?", r"\1-\2-\3 ", text)
        match = _numeric(text)
        unclear = match and self._day_first is None and 12 >= int(match[1]) != int(match[3]) <= 12
        # In 25-03-04 the year may come first or last.
        unclear = unclear or (match and match[2] == "-" and len(match[4]) == 2)
        if unclear or len(text) > _LONGEST:
            raise ValueError(text)
        # Read against two defaults, a date without its year, month or day comes out differently.
        first, second = (
            parse(
                re.sub(r"[()]", " ", text),
                default=default,
                dayfirst=bool(match and self._day_first),
                tzinfos=lambda _, offset: offset,  # a zone's name, such as PST, leaves the clock as it is
            )
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
        if first != second:
            raise ValueError(text)
        return first


def _numeric(text: str) -> re.Match[str] | None:
    return _DAY_AND_MONTH.search(text[:_LONGEST])


def in_time_order(chats: Iterable[Chat]) -> list[Chat]:
    """Return the chats by time. One without a time stays behind the chat that it followed."""
    time, timed = datetime.min, []
    for chat in chats:
        time = chat.time or time
        timed.append((time, chat))
    return [chat for _, chat in sorted(timed, key=lambda pair: pair[0])]
