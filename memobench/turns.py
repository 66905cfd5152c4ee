"""The text of a turn, which is the same for every system that stores turns."""

from datetime import datetime
from functools import lru_cache

from .protocols import Turn

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)


def written_date(time: datetime) -> str:
    """Return a date as models are shown it, whatever the locale.

    >>> written_date(datetime(2023, 5, 8, 13, 56))
    'Monday 8 May 2023, 13:56'
    """
    return _written(time.replace(tzinfo=None))  # the same moment in two zones is equal, but reads differently


@lru_cache(maxsize=1024)
def _written(time: datetime) -> str:
    clock = f", {time:%H:%M}" if time.hour or time.minute else ""
    return f"{_DAYS[time.weekday()]} {time.day} {_MONTHS[time.month - 1]} {time.year}{clock}"


def dated(text: str, time: datetime | None) -> str:
    return text if time is None else f"[{written_date(time)}] {text}"


def turn_text(turn: Turn, time: datetime | None) -> str:
    """Return a turn with its date and speaker, in the form in which the built-in systems store it.

    >>> turn_text(Turn("t1", "Ann", "user", "I moved to Oslo."), datetime(2023, 5, 8))
    '[Monday 8 May 2023] Ann: I moved to Oslo.'
    """
    return dated(f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text, time)
