"""What a scenario is: the steps that one store goes through, and what each check expects of them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TypeAlias

from ...protocols import Chat, Question


@dataclass(frozen=True)
class Remember:
    """Give the chats to the system, in turn or all at once, and flush it.

    In every step, `user` is a name for `for_user`, or None for the system itself, and `check` is the id of
    the check that the step serves, or None if it serves them all.
    """

    chats: tuple[Chat, ...]
    user: str | None = None
    at_once: bool = False
    check: str | None = None


@dataclass(frozen=True)
class Ask:
    """Retrieve. The `present` values must be within the budget, and the `absent` ones nowhere."""

    check: str | None
    question: Question
    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    outdated: str | None = None  # a value that may come back, but only below the present one
    day: date | None = None  # must come with the present value
    user: str | None = None
    beside: tuple[str, ...] = ()  # values that are not scored, but explain a failure


@dataclass(frozen=True)
class Forget:
    """Forget a chat, and flush."""

    check: str
    chat_id: str


@dataclass(frozen=True)
class Reopen:
    """Reopen the store. If that is `optional` and not offered, the scenario ends here."""

    optional: bool = False
    errors_count: bool = True  # if not, an error from here on only ends the scenario
    check: None = None


@dataclass(frozen=True)
class SearchFiles:
    """Look for each check's value in the store's files. Once `erased`, it must not be there."""

    values: tuple[tuple[str, str], ...]  # a check's id, and its value
    erased: bool
    check: None = None


Step: TypeAlias = Remember | Ask | Forget | Reopen | SearchFiles


@dataclass(frozen=True)
class Scenario:
    """The checks of one behaviour that share a store. A check passes if every step that serves it does."""

    id: str
    behaviour: str
    checks: tuple[str, ...]
    steps: tuple[Step, ...]
    needs: str | None = None  # the method without which the behaviour is not offered

    @property
    def chats(self) -> list[Chat]:
        return [chat for step in self.steps if isinstance(step, Remember) for chat in step.chats]

    @property
    def questions(self) -> list[Question]:
        return [step.question for step in self.steps if isinstance(step, Ask)]

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()


@dataclass(frozen=True, repr=False)
class Scenarios:
    """What `mb.corpora.scenarios` returns and `mb.evaluate` takes: a scenario for each store."""

    stores: Sequence[Scenario]
    seed: int
    name: str = "scenarios"

    def __repr__(self) -> str:
        checks = sum(len(store.checks) for store in self.stores)
        chats = sum(len(store.chats) for store in self.stores)
        return (
            f"Scenarios(behaviours={len(self.behaviours)}, checks={checks}, "
            f"stores={len(self.stores)}, chats={chats}, seed={self.seed})"
        )

    @property
    def behaviours(self) -> list[str]:
        return [*dict.fromkeys(store.behaviour for store in self.stores)]

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256("".join(store.sha256 for store in self.stores).encode()).hexdigest()
