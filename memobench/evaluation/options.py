"""The numbers that an evaluation is run with, checked before any work."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from .. import schema
from ..errors import MemobenchError
from .context import TokenCounter, utf8_bytes_over_4

MAX_CONCURRENCY = 1024
_LONGEST_TIMEOUT_S = 1e6  # timers overflow not far above this


@dataclass(frozen=True)
class EvaluationOptions:
    budgets: Any = 2000  # one size of the context in tokens or several, which become a sorted tuple
    top_k: int = 50
    count_tokens: TokenCounter = utf8_bytes_over_4
    repeats: int = 1
    concurrency: int = 1
    timeout: float | None = 600
    max_cost_usd: float | None = None
    seed: int = 0
    until: str | None = None

    def __post_init__(self) -> None:
        given = [*self.budgets] if isinstance(self.budgets, Iterable) else [self.budgets]
        sizes = {_whole("context_tokens", size, 1) for size in given or [self.budgets]}
        object.__setattr__(self, "budgets", tuple(sorted(sizes)))
        for name, least in {"top_k": 1, "repeats": 1, "concurrency": 1, "seed": 0}.items():
            object.__setattr__(self, name, _whole(name, getattr(self, name), least))
        if self.concurrency > MAX_CONCURRENCY:
            raise MemobenchError(f"concurrency is {self.concurrency:,}; the limit is {MAX_CONCURRENCY:,}")
        if self.timeout is not None:
            if not (_is_number(self.timeout) and self.timeout > 0):
                raise MemobenchError(f"timeout must be seconds above 0, or None, not {self.timeout!r}")
            object.__setattr__(self, "timeout", float(min(self.timeout, _LONGEST_TIMEOUT_S)))
        if (cap := self.max_cost_usd) is not None:
            if not (_is_number(cap) and 0 <= cap < math.inf):
                raise MemobenchError(f"max_cost_usd must be dollars, 0 or more, or None, not {cap!r}")
            object.__setattr__(self, "max_cost_usd", float(cap))
        if self.until not in (None, schema.BY_VERDICT):
            raise MemobenchError(f'until must be "verdict" or None, not {self.until!r}')
        self._check_counter()

    def _check_counter(self) -> None:
        remedy = "pass a function from a text to its number of tokens, such as lambda text: len(encode(text))"
        try:
            count = self.count_tokens("A few words.")
        except Exception as error:
            raise MemobenchError(
                f"count_tokens failed ({type(error).__name__}: {error}); {remedy}"
            ) from error
        if not _is_number(count):
            raise MemobenchError(f"count_tokens returned {type(count).__name__}; {remedy}")


def _whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise MemobenchError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
