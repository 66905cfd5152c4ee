"""The errors and the warning that memobench raises, and the wording of a mistyped name."""

import builtins
import difflib
import functools
from collections.abc import Iterable


class MemobenchError(ValueError):
    """Bad input or usage. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would only bury the message."""
        return [f"MemobenchError: {self}"]


class StartError(MemobenchError):
    """A system could not be installed or started. An evaluation leaves it out, names it, and goes on."""


class SystemCrashError(RuntimeError):
    """An isolated system's process has ended. The message holds the end of its log."""


class MemobenchWarning(UserWarning):
    """Something weakens a result without preventing it."""


class WrongAnswerError(Exception):
    """An adapter answered, but not as its protocol says. Samples store this name as the `error_type`."""


@functools.lru_cache(maxsize=256)
def error_type(name: str, base_name: str) -> type[Exception]:
    """Return a class with the name and built-in base of an error raised elsewhere. Nothing is imported."""
    base = getattr(builtins, base_name, None)
    if not (isinstance(base, type) and issubclass(base, Exception)) or issubclass(base, BaseExceptionGroup):
        base = Exception
    if name == MemobenchError.__name__:
        return MemobenchError
    return type(name, (base,), {"__init__": Exception.__init__, "__str__": Exception.__str__})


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
