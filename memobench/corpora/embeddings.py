"""Embedding a corpus once: the vectors are kept on disk, by model and by the checksum of the texts."""

from __future__ import annotations

import hashlib
import inspect
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..cases.event_loop import resolve
from ..errors import MemobenchError, MemobenchWarning
from ..files.atomic import replacing
from ..files.cache import CACHE_VARIABLE, cache_folder
from ..protocols import Embedder, as_vectors, embed_queries, missing_methods
from .corpus import Corpus

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FORMAT = "embeddings-v1"
# A file for each batch, so that an interrupted run keeps what it has done.
_TEXTS_A_FILE = 128


def embed(corpus: Corpus, embedder: Embedder, *, model: str | None = None) -> Corpus:
    """Return `corpus` with a vector on each document and query, taken from the cache where it has them.

    The cache knows a model by `model`, or else by the embedder's class and `settings()`. No workload reads
    the cache, so a timed call to an embedder always does its work.

    >>> import memobench as mb
    >>> embed(mb.corpora.sample(), mb.testing.FakeEmbedder(8)).queries[0].embedding.shape
    (8,)
    """
    if not isinstance(corpus, Corpus):
        raise MemobenchError(f"expected a corpus, got {type(corpus).__name__}; mb.corpora.load returns one")
    if inspect.isclass(embedder) or missing_methods(embedder, Embedder):
        raise MemobenchError(f"{embedder!r} is no embedder; pass an object with a method embed(texts)")
    folder = _folder(embedder, model)

    def embedded(entries: Sequence[Any], *, queries: bool = False) -> list[Any]:
        vectors = _vectors([entry.text for entry in entries], embedder, folder, queries=queries)
        return [replace(entry, embedding=vector) for entry, vector in zip(entries, vectors, strict=True)]

    return replace(
        corpus,
        documents=embedded(corpus.documents),
        queries=embedded(corpus.queries, queries=True),
        unjudged=embedded(corpus.unjudged, queries=True),
    )


def _folder(embedder: Any, model: str | None) -> Path | None:
    if getattr(embedder, "stub", False) is True:
        return None
    prompts = [getattr(embedder, name, None) for name in ("query_prompt", "document_prompt")]
    identity: object = [model, *prompts] if any(prompts) else model
    if model is None:
        settings = resolve(embedder.settings()) if hasattr(embedder, "settings") else {}
        if not any("model" in name and value for name, value in settings.items()):
            raise MemobenchError(
                f"{type(embedder).__name__} does not name its model in settings(), so the cache cannot tell "
                'its vectors apart; pass model="a name of your choice"'
            )
        identity = [type(embedder).__qualname__, settings]
    return cache_folder() / FORMAT / digest(identity)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _vectors(
    texts: list[str], embedder: Embedder, folder: Path | None, *, queries: bool
) -> Iterator[NDArray[np.float32]]:
    import numpy as np

    prefix = "query-" if queries and hasattr(embedder, "embed_queries") else ""
    for start in range(0, len(texts), _TEXTS_A_FILE):
        batch = texts[start : start + _TEXTS_A_FILE]
        file = folder / f"{prefix}{digest(batch)}.npy" if folder else None
        if file and (cached := _read(file, len(batch))) is not None:
            yield from cached
            continue
        answer = resolve(embed_queries(embedder, batch) if queries else embedder.embed(batch))
        try:
            vectors = as_vectors(answer, len(batch))
        except ValueError as error:
            raise MemobenchError(f"{type(embedder).__name__}: {error}; correct the embedder") from error
        if file:
            try:
                with replacing(file) as scratch, scratch.open("wb") as stream:
                    np.save(stream, vectors, allow_pickle=False)
            except MemobenchError:
                message = f"{file.parent}: cannot write, so the vectors are not cached; set {CACHE_VARIABLE}"
                warnings.warn(message, MemobenchWarning, stacklevel=2)
                folder = None
        yield from vectors


def _read(file: Path, count: int) -> NDArray[np.float32] | None:
    """Return the cached vectors, or None for a file that is missing or damaged."""
    import numpy as np

    with suppress(OSError, ValueError, EOFError):
        return as_vectors(np.load(file, allow_pickle=False), count)
    return None
