"""Letting a request match an earlier one that differs only in random ids, or in today's date.

Several memory systems put these in their prompts, and would otherwise pay again for all of a stopped build.
"""

import json
import re
from datetime import UTC, datetime
from typing import Any

from .cache import digest

_UUID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?[1-8][0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}")
_HEX_AS_ZERO = bytes.maketrans(b"123456789abcdef", b"0" * 15)
_MARK = "\ufdd0"  # a code point that Unicode reserves for a program's own use
_PLACEHOLDER = re.compile(f"{_MARK}(\\d+){_MARK}")
_FRAGMENT = 6  # digits of an id


def _todays() -> list[datetime]:
    return [datetime.now(), datetime.now(UTC)]


class MaskedRequest:
    """A request with its UUIDs numbered in order of appearance, and without today's date."""

    def __init__(self, request: Any) -> None:
        text = json.dumps(request, sort_keys=True, ensure_ascii=False, default=str)
        self._ids: dict[str, int] = {}
        self._dates: dict[str, str] = {}  # each with its year
        if _MARK not in text:
            if b"0" * 12 in text.encode(errors="replace").translate(_HEX_AS_ZERO):  # faster than the search
                text = _UUID.sub(lambda found: self._placeholder(found[0]), text)
            for day in _todays():
                for form, date in enumerate((f"{day:%Y-%m-%d}", f"{day:%B} {day.day}, {day.year}")):
                    if date in text:
                        self._dates[date] = str(day.year)
                        text = text.replace(date, f"{_MARK}today{form}")
        self.text = text

    def keys(self, key: str) -> list[str]:
        """Return the keys under which a reply may be kept, from that of the masked request to the exact."""
        dated = digest(key, sorted(self._dates)) if self._dates else key
        return [key, dated, digest(dated, list(self._ids)) if self._ids else dated]

    def masked(self, key: str, reply: Any) -> tuple[str, Any]:
        """Return the loosest key under which `reply` is right, and the form in which to keep it."""
        loose, dated, exact = self.keys(key)
        if exact == loose:
            return key, reply
        text = json.dumps(reply, ensure_ascii=False)
        text = _UUID.sub(
            lambda found: self._placeholder(found[0]) if found[0] in self._ids else found[0], text
        )
        parts = (part for id in self._ids for part in (id[:_FRAGMENT], id[-_FRAGMENT:]))
        if any(map(text.lower().__contains__, parts)):  # it quotes an id in a way that cannot be renamed
            return exact, reply
        may_depend_on_today = any(year in text for year in self._dates.values())
        return dated if may_depend_on_today else loose, json.loads(text)

    def restored(self, reply: Any) -> Any:
        """Return a kept reply with this request's ids."""
        if not self._ids:
            return reply
        ids = list(self._ids)
        return json.loads(
            _PLACEHOLDER.sub(lambda found: ids[int(found[1])], json.dumps(reply, ensure_ascii=False))
        )

    def _placeholder(self, id: str) -> str:
        return f"{_MARK}{self._ids.setdefault(id, len(self._ids))}{_MARK}"
