"""One meaning for every vector store: a higher score is nearer, upserts replace, filters test equality."""

import hashlib
import json
import math
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import schema
from ...errors import MemobenchError, MemobenchWarning, suggest
from ...protocols import Document, Hit
from ..lifecycle import Adapter

Vectors = NDArray[np.float32]
Tags = Mapping[str, str]  # a metadata key to the tag of that key and its value

METRICS = ("cosine", "l2", "ip")
_ROUNDING = 1e-6  # a float32 vector this close to length 1 has it already
_canonical = json.JSONEncoder(sort_keys=True, default=repr).encode
HNSW_SETTINGS = ("m", "ef_construction", "ef_search")
_SEARCH_SETTINGS = ("ef_search", "nprobe", "refine_factor")
_INDEX_SETTINGS = (*HNSW_SETTINGS, "lists", "nprobe", "refine_factor", "sub_vectors")


class Batch(NamedTuple):
    """Documents that are ready to store: distinct ids, and finite vectors, of length 1 for the cosine."""

    ids: list[str]
    vectors: Vectors
    tags: list[Tags]


class Collection(Protocol):
    """A back end's scratch collection. It gets only checked input, from any thread.

    It may also have `squared_length(vector)`, where it can measure a query more cheaply than numpy.
    """

    def create(self, dimensions: int) -> None: ...

    def upsert(self, batch: Batch) -> None: ...

    def query(self, vector: Vectors, top_k: int, tags: Tags) -> list[Hit]: ...

    def delete(self, ids: list[str]) -> None: ...

    def flush(self) -> None:
        """Finish indexing what was written."""
        return

    def tune(self, settings: Mapping[str, Any]) -> None:
        """Search with these settings from now on. Only a store with `search_settings` is asked."""
        return

    def sizes(self) -> Mapping[str, int]:
        """Return the bytes of "disk" and "index", where they are known."""
        return {}

    def in_effect(self) -> Mapping[str, Any]:
        """Return what the back end itself last said of its settings and its index."""
        return {}


@dataclass
class _Open:
    collection: Collection
    squared_length: Callable[[Vectors], Any]
    dimensions: int = 0  # known from the first upsert
    written: int = 0
    tuned: dict[str, Any] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True, eq=False, repr=False)
class VectorStore(Adapter[_Open]):
    """A RecallStore that checks its input and hands it to a `Collection`."""

    metric: Literal["cosine", "l2", "ip"] = field(default="cosine", kw_only=True)

    def __post_init__(self) -> None:
        self._check_choice("metric", METRICS)

    @property
    def search_settings(self) -> tuple[str, ...]:
        """The settings that `tune` can change on a built index."""
        return ()

    def _connect(self, cleanup: ExitStack) -> Collection:
        raise NotImplementedError

    def _open(self, cleanup: ExitStack) -> _Open:
        collection = self._connect(cleanup)
        return _Open(collection, getattr(collection, "squared_length", lambda vector: vector.dot(vector)))

    def upsert(self, documents: Sequence[Document]) -> None:
        """Store the documents' vectors and metadata, replacing those of the same id."""
        live = self._live
        latest = list({str(document.id): document for document in documents}.values())
        if not latest:
            return
        with live.lock:
            vectors = _checked_vectors(latest, live.dimensions, unit=self.metric == "cosine")
            if not live.dimensions:
                live.collection.create(vectors.shape[1])
                live.dimensions = vectors.shape[1]
            live.written += len(latest)
        ids = [str(document.id) for document in latest]
        live.collection.upsert(Batch(ids, vectors, [tags_of(document.metadata) for document in latest]))

    def query(self, embedding: ArrayLike, top_k: int, filter: Mapping[str, Any] | None = None) -> list[Hit]:
        """Return the `top_k` nearest documents whose metadata equals the filter's.

        A score is the cosine, the inner product, or minus the L2 distance.
        """
        live = self._link.live or self._live
        if top_k < 0:
            raise MemobenchError(f"top_k must be 0 or more, not {top_k}")
        if not live.dimensions or not top_k:
            return []
        vector = np.ascontiguousarray(embedding, np.float32)
        if vector.shape != (live.dimensions,):
            raise MemobenchError(
                f"the query has shape {vector.shape}, but the store's vectors have {live.dimensions} "
                "dimensions; give one vector from the model that embedded the documents"
            )
        length = math.sqrt(live.squared_length(vector))
        if not length < math.inf or (not length and self.metric == "cosine"):
            raise MemobenchError("the query's vector is all zeros, or holds NaN or infinity; embed it again")
        if abs(length - 1) > _ROUNDING and self.metric == "cosine":
            vector = vector / length
        # Some back ends allocate for top_k hits, however few documents they hold.
        top_k = min(int(top_k), live.written)
        return live.collection.query(vector, top_k, tags_of(filter) if filter else {})

    def delete(self, ids: Iterable[str]) -> None:
        """Remove the documents of these ids, where there are any."""
        live = self._live
        distinct = [ids] if isinstance(ids, str) else list(dict.fromkeys(map(str, ids)))
        if live.dimensions and distinct:
            live.collection.delete(distinct)

    def flush(self) -> None:
        """Return once the index covers every document. An index that needs training is built here."""
        live = self._live
        if live.dimensions:
            live.collection.flush()

    def tune(self, **settings: Any) -> None:
        """Change settings that only affect searching, without a new build, until the store is cleared."""
        for name in settings.keys() - self.search_settings:
            raise MemobenchError(
                f'{self!r} cannot change "{name}" on a built index; {suggest(name, self.search_settings)}'
            )
        live, checked = self._live, replace(self, **settings)
        if settings:
            values = {name: getattr(checked, name) for name in settings}
            live.collection.tune(values)
            live.tuned.update(values)

    def sizes(self) -> dict[str, float]:
        """Return `disk_mb` and `index_mb`, as far as the back end can tell."""
        live = self._live
        known = live.collection.sizes() if live.dimensions else {}
        return {f"{name}_mb": size / schema.BYTES_PER_MB for name, size in known.items() if size}

    def settings(self) -> dict[str, Any]:
        """Return the settings in effect: those given, as tuned, and as the back end reports them."""
        live = self._link.live
        return {**super().settings(), **({**live.tuned, **live.collection.in_effect()} if live else {})}

    def fresh(self) -> Self:
        """Return a new, empty store with the same settings."""
        return replace(self)

    def _given(self) -> dict[str, Any]:
        given = super()._given()
        if self.metric == "cosine":
            del given["metric"]
        return given


def tags_of(metadata: Mapping[str, Any] | None) -> Tags:
    """Return a short digest of each key and value, the same where Python calls the values equal.

    Back ends differ in which keys, types and characters they can filter on; all can match a word.

    >>> tags_of({"year": 2024}) == tags_of({"year": 2024.0}) != tags_of({"year": "2024"})
    True
    """
    return {key: digest(_canonical([key, _plain(value)])) for key, value in (metadata or {}).items()}


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return int(value) if whole else value  # type: ignore[call-overload]


def _checked_vectors(documents: Sequence[Document], dimensions: int, *, unit: bool) -> Vectors:
    rows = []
    for document in documents:
        if document.embedding is None:
            raise MemobenchError(
                f'document "{document.id}" has no embedding; give it one, or use mb.adapters.DenseRetriever'
            )
        row = np.asarray(document.embedding, dtype=np.float32)
        dimensions = dimensions or row.size
        if row.shape != (dimensions,):
            raise MemobenchError(
                f'document "{document.id}" has an embedding of shape {row.shape}, where {dimensions} '
                "dimensions are expected; embed every document with the same model"
            )
        rows.append(row)
    vectors: Vectors = np.stack(rows)
    lengths = np.linalg.norm(vectors, axis=1)
    if not (usable := np.isfinite(lengths) & ((lengths > 0) | (not unit))).all():
        raise MemobenchError(
            f'document "{documents[int(usable.argmin())].id}" has an embedding that is all zeros, '
            "or holds NaN or infinity; embed it again or leave it out"
        )
    if unit:
        vectors /= lengths[:, None]
    return vectors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndexedStore(VectorStore):
    """A store with an approximate index, whose settings have one name and one default on every back end."""

    # Each kind of index, with the settings that apply to it.
    _indexes: ClassVar[Mapping[str, tuple[str, ...]]] = {"flat": (), "hnsw": HNSW_SETTINGS}
    index: str = "hnsw"
    m: int = 16
    ef_construction: int = 100
    ef_search: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        applying = self._applying()
        for setting in (one for one in fields(self) if one.name in _INDEX_SETTINGS):
            self._check_counts(setting.name, least=2 if setting.name == "m" else 1)
            if setting.name in applying or getattr(self, setting.name) == setting.default:
                continue
            problem = (
                f'{type(self).__name__}: {setting.name} has no effect on index "{self.index}"; leave it out'
            )
            if setting.name not in HNSW_SETTINGS:
                raise MemobenchError(problem)
            # A sweep may hand the same graph settings to exact and approximate stores alike.
            warnings.warn(problem, MemobenchWarning, stacklevel=3)
        check_nprobe(type(self).__name__, self._index_settings())

    @property
    def search_settings(self) -> tuple[str, ...]:
        return tuple(name for name in self._applying() if name in _SEARCH_SETTINGS)

    def _applying(self) -> tuple[str, ...]:
        self._check_choice("index", [*self._indexes])
        return self._indexes[self.index]

    def _index_settings(self) -> dict[str, Any]:
        """Return the settings that apply to this index and have a value."""
        return {name: value for name in self._applying() if (value := getattr(self, name)) is not None}

    def _given(self) -> dict[str, Any]:
        used = self._index_settings()
        given = super()._given().items()
        return {name: value for name, value in given if name in used or name not in _INDEX_SETTINGS}


def check_nprobe(store: str, settings: Mapping[str, Any]) -> None:
    if (settings.get("nprobe") or 0) > settings.get("lists", math.inf):
        raise MemobenchError(f"{store}: there are {settings['lists']} lists; lower nprobe to that")


def warn_untrained(store: str, index: str, needed: int, held: int) -> None:
    warnings.warn(
        f'{store}: index "{index}" needs {needed:,} vectors to be trained and has {held:,}, so searches '
        "are exact; add documents, or choose a smaller index",
        MemobenchWarning,
        stacklevel=4,
    )
