"""What the memory systems on other libraries share: the embedder, settings and copies."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

from ...cases.event_loop import resolve
from ...errors import MemobenchError
from ...files.redaction import redact_settings
from ...models.calls import embed
from ...protocols import Embedder, Memory, Question, missing_methods
from ..lifecycle import Adapter

Live = TypeVar("Live")


def embed_documents(embedder: Embedder, texts: Sequence[str]) -> list[list[float]]:
    """Return the vectors as lists, which every library takes."""
    vectors: list[list[float]] = embed(embedder, texts).tolist()
    return vectors


def embed_query(embedder: Embedder, text: str) -> list[float]:
    vector: list[float] = embed(embedder, [text], queries=True)[0].tolist()
    return vector


def check_embedder(who: str, embedder: object) -> None:
    if inspect.isclass(embedder) or missing_methods(embedder, Embedder):
        raise MemobenchError(
            f"{who} takes an embedder, an object with a method embed(texts) such as "
            f"mb.adapters.SentenceTransformerEmbedder(), not {_name_of(embedder)}"
        )


def check_model(who: str, model: object) -> None:
    if inspect.isclass(model) or not callable(model):
        raise MemobenchError(
            f"{who}: model is a function from a prompt to a reply, such as "
            f'mb.adapters.OpenAIChat("gpt-4o-mini"), not {_name_of(model)}'
        )


def check_threshold(who: str, threshold: object) -> None:
    if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise MemobenchError(f"{who}: threshold is from 0 to 1, not {threshold!r}")


@dataclass(frozen=True, eq=False, repr=False)
class LibraryMemory(Adapter[Live]):
    """A MemorySystem on a library. The models that it is given are borrowed, and never closed."""

    embedder: Embedder

    def __post_init__(self) -> None:
        check_embedder(type(self).__name__, self.embedder)

    def _search(self, text: str, top_k: int) -> list[Memory]:
        raise NotImplementedError

    def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        """Return at most `top_k` memories, best first."""
        if top_k < 1 or not question.text.strip():
            return []
        return self._search(question.text, top_k)

    def fresh(self) -> Self:
        """Return a new, empty memory that shares this one's models."""
        return replace(self)

    def usage(self) -> dict[str, float | None]:
        """Return the totals of the language model's calls. An evaluation meters the embedder's too."""
        return {"llm_calls": 0, "input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0}

    @property
    def stub(self) -> bool:
        return any(getattr(part, "stub", False) is True for part in self.parts.values())

    def settings(self) -> dict[str, Any]:
        """Return the settings, with those of the models."""
        return super().settings() | {role: _describe(part) for role, part in self.parts.items()}

    @property
    def parts(self) -> dict[str, Any]:
        """The models and factories that it was given, by their argument's name."""
        given = {field.name: getattr(self, field.name) for field in fields(self) if field.init}
        return {role: part for role, part in given.items() if role == "embedder" or callable(part)}

    def _given(self) -> dict[str, Any]:
        return super()._given() | {role: _name_of(part) for role, part in self.parts.items()}

    def _dimensions(self) -> int:
        """Return the length of the embedder's vectors. Asking also loads it, before any timed call."""
        return len(embed_documents(self.embedder, ["memory"])[0])


def _name_of(part: object) -> str:
    return str(getattr(part, "__qualname__", type(part).__qualname__))


def _describe(part: Any) -> object:
    has_settings = hasattr(part, "settings") and not inspect.isclass(part)
    return redact_settings({"adapter": _name_of(part), **(resolve(part.settings()) if has_settings else {})})
