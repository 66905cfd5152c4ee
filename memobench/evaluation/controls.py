"""The candidates that put a score in scale: no memory, keyword search, the evidence, and everything."""

from collections.abc import Iterable

from ..corpora.corpus import Query
from ..errors import MemobenchError, suggest
from ..protocols import Chat
from .data import Conversation, EvaluationData

NO_MEMORY, BM25, GOLD_EVIDENCE, FULL_CONTEXT = CONTROLS = (
    "no memory",
    "bm25",
    "gold evidence",
    "full context",
)


class FixedMemory:
    """A control that does not search. It alone is given the whole question, and `top_k` does not bind it."""

    def __init__(self, name: str, conversation: Conversation) -> None:
        self._name, self._conversation = name, conversation

    def remember(self, chat: Chat) -> None:
        pass

    def turns(self, question: Query) -> list[int]:
        """Return the turns to store. The full context is the same for every question, and is not stored."""
        evidence = self._conversation.evidence(question) if self._name == GOLD_EVIDENCE else ()
        return sorted({position for source in evidence for position in self._conversation.turns(source)})


def chosen_controls(wanted: str | Iterable[str] | None, data: EvaluationData, taken: list[str]) -> list[str]:
    """Return the controls to run. By default, one whose name a candidate has is left out."""
    has_evidence = any(question.evidence for question in data.questions)
    if wanted is None or wanted is ...:  # type: ignore[comparison-overlap]
        usual = [NO_MEMORY, BM25, GOLD_EVIDENCE] if has_evidence else [NO_MEMORY, BM25]
        usual = [BM25] if data.scenarios else usual
        return [name for name in usual if name not in taken]
    if not isinstance(wanted, Iterable):
        raise MemobenchError(f'controls must be a list of names, such as ["bm25"] or (), not {wanted!r}')
    names = [*dict.fromkeys([wanted] if isinstance(wanted, str) else wanted)]
    for name in names:
        if name not in CONTROLS:
            raise MemobenchError(f'unknown control "{name}"; {suggest(name, CONTROLS)}')
        if data.scenarios and name not in (NO_MEMORY, BM25):
            raise MemobenchError(f'the control "{name}" is no memory system; scenarios take "{BM25}" or none')
        if name in taken:
            raise MemobenchError(f'"{name}" is both a candidate and a control; rename the candidate')
    if GOLD_EVIDENCE in names and not has_evidence:
        raise MemobenchError(
            f'{data.name}: no question has evidence; leave out the control "{GOLD_EVIDENCE}"'
        )
    return names
