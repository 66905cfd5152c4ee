"""What a conformance check is, and how it calls an adapter."""

import itertools
import numbers
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ...candidates.kinds import has_method
from ...cases.event_loop import resolve
from ...errors import WrongAnswerError
from ...protocols import hit_ids
from ...workloads.calls import finished

AWKWARD = 'naïve 記憶 🧠 it\'s "quoted" \\ 100% ; -- $x'
_SCORE_NOISE = 1e-5


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongAnswerError(otherwise)


def expect_equal(found: object, wanted: object, what: str) -> None:
    expect(found == wanted, f"{what}: expected {wanted!r}, got {found!r}")


class AdapterClient:
    """Calls an adapter, sync or async, and reads its answers."""

    def __init__(self, adapter: object, factory: Callable[[], object] | None = None) -> None:
        self._adapter, self._factory = adapter, factory
        self._done: set[str] = set()

    def has(self, method: str) -> bool:
        return has_method(self._adapter, method)

    def call(self, method: str, *arguments: object, **keywords: object) -> Any:
        answer = resolve(getattr(self._adapter, method)(*arguments, **keywords))
        return resolve(finished(answer)) if isinstance(answer, AsyncIterable) else answer

    def once(self, method: str, *calls: tuple[object, ...]) -> "AdapterClient":
        """Fill the adapter with these calls, unless an earlier check has."""
        if method not in self._done:
            self.fill(method, *calls)
            self._done.add(method)
        return self

    def fill(self, method: str, *calls: tuple[object, ...]) -> None:
        """Make these calls, and wait until what they stored is searchable."""
        for arguments in calls:
            self.call(method, *arguments)
        if self.has("flush"):
            self.call("flush")

    @contextmanager
    def another(self) -> Iterator["AdapterClient | None"]:
        """Yield a second instance, from the factory or from `fresh()`; None if there is no way to one."""
        make = self._factory or getattr(self._adapter, "fresh", None)
        adapter = resolve(make()) if make else None
        other = None if adapter is None else AdapterClient(adapter)
        try:
            yield other
        finally:
            if other and other.has("close"):
                other.call("close")

    def hits(self, method: str, *arguments: object) -> tuple[list[str], list[float]]:
        """Return the ids of an answer, and its scores where it has any."""
        answer = self.call(method, *arguments)
        if isinstance(answer, Iterable) and not isinstance(answer, str | bytes | dict):
            answer = list(answer)
        try:
            ids = hit_ids(answer)
        except TypeError as error:
            raise WrongAnswerError(f"{method}: {error}") from None
        scores = (hit[1] if isinstance(hit, tuple | list) else getattr(hit, "score", None) for hit in answer)
        return ids, [float(score) for score in scores if isinstance(score, numbers.Real)]

    def ids(self, method: str, *arguments: object) -> list[str]:
        return self.hits(method, *arguments)[0]


@dataclass(frozen=True)
class Check:
    name: str
    test: Callable[[AdapterClient], None]
    needs: str | None  # an optional method, without which the check is left out

    def __call__(self, client: AdapterClient) -> None:
        self.test(client)


class Checklist(list[Check]):
    """A protocol's checks, in the order in which they run: those that change the data come last."""

    def check(
        self, name: str, *, needs: str | None = None
    ) -> Callable[[Callable[[AdapterClient], None]], None]:
        return lambda test: self.append(Check(name, test, needs))


def expect_distinct(ids: list[str]) -> None:
    expect(len(set(ids)) == len(ids), f"a hit is repeated: {ids}")


def expect_falling(scores: list[float]) -> None:
    falling = all(better >= worse - _SCORE_NOISE for better, worse in itertools.pairwise(scores))
    expect(falling, f"scores must fall from first to last, since higher is better: {scores}")
