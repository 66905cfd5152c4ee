"""Embedding one text a call, and a batch a call."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from .. import schema
from ..cases.case import Case, Suite
from ..corpora.corpus import Corpus, Query, checksum
from ..errors import MemobenchError
from ..protocols import Document, Embedder, as_vectors
from .calls import finished, wrong_answer
from .inputs import as_list, batches, check_settings, choose_batch_size, copy_batch
from .store_handle import StoreHandle, as_handles, start_afresh


def embedder(
    candidates: object,
    texts: Iterable[str | Document | Query] | Corpus,
    *,
    batch_size: int = 32,
    name: str = "embedder",
    **settings: Any,
) -> Suite:
    """Return the cases `embedder/single` and `embedder/batch` for each Embedder, with `texts_per_s`.

    An answer that is not one finite vector for each text, always of one dimension, is a failed row.

    >>> import memobench as mb
    >>> embedder(mb.testing.FakeEmbedder(8), ["likes tea", "owns a bike"]).cases
    (Case('embedder/single', candidate='default'), Case('embedder/batch', candidate='default'))
    """
    check_settings(settings)
    entries = as_list(texts.documents if isinstance(texts, Corpus) else texts, "texts")
    plain = [getattr(entry, "text", entry) for entry in entries]
    for position, text in enumerate(plain):
        if not isinstance(text, str):
            raise MemobenchError(f"texts[{position}] is {type(text).__name__}, not text; drop or convert it")
    size = min(choose_batch_size(batch_size, len(plain)), len(plain))
    # The last batch is filled up from the start, so that every call does the same amount of work.
    whole = [*itertools.islice(itertools.cycle(plain), len(plain) + -len(plain) % size)]
    dataset = texts.sha256 if isinstance(texts, Corpus) else checksum(Document("", text) for text in plain)
    handles = as_handles(candidates, Embedder)
    cases = []
    for kind, calls in (("single", batches(plain, 1)), ("batch", batches(whole, size))):
        shared = {
            "description": f"embed a batch of {len(calls[0])}",
            "dataset": dataset,
            "items": {str(position): call for position, call in enumerate(calls)},
            **settings,
        }
        cases += [_case(one, f"{name}/{kind}", shared) for one in handles]
    return Suite(name, cases)


def _case(handle: StoreHandle, name: str, settings: Mapping[str, Any]) -> Case:
    def validate(answer: object, ctx: Any) -> None:
        try:
            dimensions = as_vectors(answer, len(ctx.item)).shape[1]
        except ValueError as error:
            raise wrong_answer(handle.name, error) from None
        if dimensions != (first := ctx.settings.setdefault("embedding_dimensions", dimensions)):
            raise wrong_answer(
                handle.name, f"embed() returned vectors of mixed dimension: {first}, then {dimensions}"
            )

    def rate(_: object, ctx: Any) -> dict[str, float]:
        return {schema.TEXTS_PER_S: 1000 * len(ctx.item) / ctx.duration_ms} if ctx.duration_ms else {}

    return handle.case(
        name,
        lambda ctx: finished(ctx.state.embed(ctx.item)),
        prepare=start_afresh,
        before_each=copy_batch,
        validate=validate,
        score=rate,
        **settings,
    )
