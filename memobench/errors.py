"""The errors and the warning that memobench raises, and the wording of a mistyped name."""

import difflib
from collections.abc import Iterable


class MemobenchError(ValueError):
    """Bad input or usage. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would only bury the message."""
        return [f"MemobenchError: {self}"]


class StartError(MemobenchError):
    """A system could not be installed or started. An evaluation leaves it out, names it, and goes on."""


class MemobenchWarning(UserWarning):
    """Something weakens a result without preventing it."""


class WrongAnswerError(Exception):
    """An adapter answered, but not as its protocol says. Samples store this name as the `error_type`."""


def suggest(name: object, choices: Iterable[object]) -> str:
    """Return the remedy for a mistyped `name`: the nearest choice, or else the choices.

    >>> suggest("max_p96_ms", ["max_p95_ms", "max_error_rate"])
    'did you mean "max_p95_ms"?'
    >>> suggest("x", ["old", "new"])
    'choose from "old", "new"'
    """
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f'did you mean "{by_folded[nearest[0]]}"?'
    if not by_folded:
        return "there is nothing to choose from"
    listed = ", ".join(f'"{choice}"' for choice in list(by_folded.values())[:12])
    return f"choose from {listed}{', …' if len(by_folded) > 12 else ''}"
