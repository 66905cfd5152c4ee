"""Who takes part in an evaluation: the user's candidates, and the controls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .. import schema
from ..adapters.memories.sqlite_memory import SqliteMemory
from ..candidates.candidate import Candidate, candidates_of
from ..errors import MemobenchError
from ..models.session import ModelSession
from .controls import BM25, chosen_controls
from .data import EvaluationData, digest
from .options import EvaluationOptions


@dataclass(frozen=True, eq=False)
class Participant:
    """A candidate or a control. A control that needs no system has no `candidate`."""

    name: str
    candidate: Candidate | None = None
    control: bool = False
    identity: str = ""

    @property
    def fixed(self) -> str | None:
        return None if self.candidate else self.name

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.candidate.settings if self.candidate and not self.control else {}

    def identified(self, session: ModelSession) -> Participant:
        """Return it with its identity. Raise if the cap cannot hold for one of its models."""
        if self.candidate is None:
            return replace(self, identity=digest("control", self.name))
        session.check(self.candidate.models, f'"{self.name}"')
        return replace(self, identity=session.identities.key(self.candidate))


def participants_of(
    given: object,
    controls: Iterable[str] | None,
    data: EvaluationData,
    options: EvaluationOptions,
    *,
    install: bool,
) -> list[Participant]:
    found, builds = [], len(data.conversations) * options.repeats
    for candidate in candidates_of(given, timeout=options.timeout, builds=builds, install=install):
        unpriced = candidate.usage and not candidate.metered and candidate.usage[schema.COST_USD] is None
        if options.max_cost_usd is not None and unpriced:
            raise MemobenchError(
                f'max_cost_usd cannot be enforced, since the usage() of "{candidate.name}" has no cost_usd; '
                "give its model a price, or leave the cap out"
            )
        found.append(Participant(candidate.name, candidate))
    for name in chosen_controls(controls, data, [one.name for one in found]):
        searching = Candidate(name, SqliteMemory, metered=True) if name == BM25 else None
        found.append(Participant(name, searching, control=True))
    if not found:
        raise MemobenchError('there are no candidates or controls; pass a dict such as {"mine": MyMemory}')
    return found
