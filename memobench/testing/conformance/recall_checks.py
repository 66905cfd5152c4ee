"""What a RecallStore must do."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...errors import WrongAnswerError
from ...protocols import Document
from ...schema import DISK_MB, INDEX_MB
from ...stats.neighbours import similarities
from .checks import AWKWARD, AdapterClient, Checklist, expect, expect_distinct, expect_equal, expect_falling

RECALL_STORE = Checklist()
_DIMENSIONS = 8
_SCORE_TOLERANCE = 0.02  # room for quantised vectors


def _vector(degrees: float, length: float = 1) -> Any:
    vector = np.zeros(_DIMENSIONS, np.float32)
    vector[:2] = length * math.cos(math.radians(degrees)), length * math.sin(math.radians(degrees))
    return vector


def _document(id: str, degrees: float, length: float = 1, **metadata: object) -> Document:
    return Document(id, f"memory {id}", _vector(degrees, length), metadata)


# Near the query the lengths are equal, so a dot product or L2 ranks these as the cosine does; only the
# far ones tell them apart. So one fault fails one check.
_NEAR = [
    _document("a", 5, kind="note", year=2024),
    _document("007", 20, kind="note", year=2025),
    _document("Doc/C", 35, kind="fact", year=2024),
    _document("d", 50, kind="fact", year=2025),
    _document("e", 65, kind="rule", year=2025),
]
_FAR = [_document("short", 180, 0.1, kind="far", year=1), _document("long", 215, 9, kind="far", year=1)]
_FAR += [_document("middling", 160, kind="far", year=1)]
_IDS = [document.id for document in _NEAR]
_QUERY = _vector(0)


def _filled(client: AdapterClient) -> AdapterClient:
    return client.once("upsert", ([*_NEAR[2:], *_FAR],), (_NEAR[1::-1],))


def _matching(client: AdapterClient, top_k: int, **filter: object) -> list[str]:
    return _filled(client).ids("query", _QUERY, top_k, filter)


@RECALL_STORE.check("an empty store gives no hits")
def _(client: AdapterClient) -> None:
    expect_equal(client.ids("query", _QUERY, 3), [], "before any upsert")


@RECALL_STORE.check("ids come back as given")
def _(client: AdapterClient) -> None:
    expect_equal(set(_filled(client).ids("query", _QUERY, 8)), {each.id for each in _NEAR + _FAR}, "ids")


@RECALL_STORE.check("best first")
def _(client: AdapterClient) -> None:
    ids, scores = _filled(client).hits("query", _QUERY, 3)
    expect_equal(ids, _IDS[:3], "the nearest three")
    expect_falling(scores)


@RECALL_STORE.check("no hit is repeated")
def _(client: AdapterClient) -> None:
    for top_k in (2, 5, 8):
        expect_distinct(_filled(client).ids("query", _QUERY, top_k))


@RECALL_STORE.check("similarity is the cosine")
def _(client: AdapterClient) -> None:
    declared = getattr(client._adapter, "metric", None)  # a store may say that it uses another
    metric, query = declared if declared in ("l2", "ip") else "cosine", _vector(180, 2)
    documents = _NEAR + _FAR
    exact = similarities([each.embedding for each in documents], [query], metric)[0]  # type: ignore[arg-type]
    best = np.argsort(-exact)[:3]
    ids, scores = _filled(client).hits("query", query, 3)
    expect_equal(ids, [documents[row].id for row in best], f"vectors of unequal length, by {metric}")
    wanted = [round(float(exact[row]), 3) for row in best]
    close = not scores or np.allclose(scores, wanted, atol=_SCORE_TOLERANCE * max(1, *map(abs, wanted)))
    expect(close, f"expected {wanted}, got {scores}")


@RECALL_STORE.check("k above the store's size")
def _(client: AdapterClient) -> None:
    expect_equal(len(_filled(client).ids("query", _QUERY, 100)), len(_NEAR + _FAR), "hits")


@RECALL_STORE.check("the filter holds")
def _(client: AdapterClient) -> None:
    expect_equal(_matching(client, 5, kind="fact"), ["Doc/C", "d"], 'kind="fact"')
    expect_equal(_matching(client, 5, year=2024), ["a", "Doc/C"], "year=2024")
    expect_equal(_matching(client, 5, kind="absent"), [], 'kind="absent"')


@RECALL_STORE.check("the filter comes before k")
def _(client: AdapterClient) -> None:
    expect_equal(_matching(client, 1, kind="rule"), ["e"], 'the nearest of kind="rule"')


@RECALL_STORE.check("several conditions all hold")
def _(client: AdapterClient) -> None:
    expect_equal(_matching(client, 5, kind="fact", year=2025), ["d"], 'kind="fact" and year=2025')


@RECALL_STORE.check("non-ASCII text and quotes")
def _(client: AdapterClient) -> None:
    _filled(client).fill(
        "upsert", ([Document(AWKWARD, AWKWARD, _vector(315), {"kind": AWKWARD, "year": 1})],)
    )
    expect_equal(client.ids("query", _vector(315), 1), [AWKWARD], "the id")
    expect_equal(_matching(client, 5, kind=AWKWARD), [AWKWARD], "the filter")


@RECALL_STORE.check("upsert replaces")
def _(client: AdapterClient) -> None:
    _filled(client).fill("upsert", ([_document("a", 110, kind="note", year=2024)],))
    expect_equal(
        client.ids("query", _QUERY, 100).count("a"), 1, "copies of a document that was upserted twice"
    )
    expect_equal(client.ids("query", _vector(110), 1), ["a"], "nearest to the new vector")
    expect_equal(client.ids("query", _QUERY, 1), ["007"], "nearest to the old vector")


@RECALL_STORE.check("upsert replaces the metadata")
def _(client: AdapterClient) -> None:
    _filled(client).fill("upsert", ([_document("e", 65, year=1999)],))
    expect_equal(_matching(client, 5, year=1999), ["e"], "the new value")
    expect_equal(_matching(client, 5, kind="rule"), [], "a key that the new document lacks")


@RECALL_STORE.check("delete removes", needs="delete")
def _(client: AdapterClient) -> None:
    _filled(client).fill("delete", (["d"],))
    left = client.ids("query", _QUERY, 100)
    expect("d" not in left and "Doc/C" in left, f'after deleting "d" alone, got {left}')


@RECALL_STORE.check("sizes are above 0, or left out", needs="sizes")
def _(client: AdapterClient) -> None:
    sizes = _filled(client).call("sizes")
    expect(isinstance(sizes, Mapping), f"expected a dict, got {type(sizes).__name__}")
    for name, size in sizes.items():
        expect(name in (DISK_MB, INDEX_MB), f'"{name}" is neither "{DISK_MB}" nor "{INDEX_MB}"')
        expect(size is None or size > 0, f"{name} is {size} for a store that holds documents")


@RECALL_STORE.check("tune refuses an unknown setting", needs="tune")
def _(client: AdapterClient) -> None:
    with suppress(TypeError, ValueError, KeyError):
        client.call("tune", no_such_setting=1)
        raise WrongAnswerError("tune(no_such_setting=1) was taken, so a mistyped setting would be ignored")


@RECALL_STORE.check("clear empties", needs="clear")
def _(client: AdapterClient) -> None:
    _filled(client).call("clear")
    expect_equal(client.ids("query", _QUERY, 3), [], "after clear()")
