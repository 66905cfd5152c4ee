"""Chroma: in memory, or a server at `url`."""

import threading
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar
from urllib.parse import urlsplit

from ...errors import MemobenchError
from ...protocols import Hit
from ..lifecycle import scratch_name
from .base import HNSW_SETTINGS, Batch, Collection, IndexedStore, Tags, Vectors, digest

# In-memory clients share one engine, and Chroma does not guard its start against a second thread.
_STARTING = threading.Lock()


@dataclass(frozen=True, eq=False, repr=False)
class ChromaStore(IndexedStore):
    """A RecallStore in a scratch collection of Chroma, with its telemetry off.

    >>> ChromaStore(ef_search=100).settings()["ef_search"]
    100
    """

    _libraries = ("chromadb",)
    _indexes: ClassVar = {"hnsw": HNSW_SETTINGS}
    url: str | None = None
    _: KW_ONLY
    api_key: str | None = None

    @property
    def search_settings(self) -> tuple[str, ...]:
        """None: Chroma reports a changed `ef_search`, but a loaded graph goes on using the old one."""
        return ()

    def _connect(self, cleanup: ExitStack) -> Collection:
        chroma = self._require("chromadb", "chroma")
        quiet = chroma.Settings(anonymized_telemetry=False)
        if self.url is None:
            with _STARTING:
                client = chroma.EphemeralClient(quiet)
        else:
            try:
                secure = urlsplit(self.url).scheme == "https"
                headers = {"x-chroma-token": self.api_key} if self.api_key else None
                client = chroma.HttpClient(self.url, ssl=secure, headers=headers, settings=quiet)
            except Exception as error:
                raise self._unreachable(self.url, error, self.api_key) from None
        graph = {
            "space": self.metric,
            "max_neighbors": self.m,
            "ef_construction": self.ef_construction,
            "ef_search": self.ef_search,
        }
        name = scratch_name()
        collection = client.create_collection(name, configuration={"hnsw": graph}, embedding_function=None)
        cleanup.callback(client.delete_collection, name)
        taken = collection.configuration_json.get("hnsw") or {}
        for setting, value in graph.items():
            if taken.get(setting) != value:
                raise MemobenchError(
                    f"ChromaStore asked for {setting}={value!r}, and the server has {taken.get(setting)!r}; "
                    "use a single-node Chroma of version 1.0 or later"
                )
        return _ChromaCollection(collection, client.get_max_batch_size(), l2=self.metric == "l2")


class _ChromaCollection(Collection):
    def __init__(self, collection: Any, batch_size: int, *, l2: bool) -> None:
        self.collection, self.batch_size, self.l2 = collection, batch_size, l2
        self.fields_of: dict[str, tuple[str, ...]] = {}
        self.lock = threading.Lock()

    def create(self, dimensions: int) -> None:
        """Chroma takes the dimensions from the first vectors."""

    def upsert(self, batch: Batch) -> None:
        metadatas = []
        with self.lock:
            for id, tags in zip(batch.ids, batch.tags, strict=True):
                # Chroma merges new metadata into the old; None removes a field.
                fields = _fields(tags)
                metadatas.append({**dict.fromkeys(self.fields_of.get(id, ())), **fields} or None)
                self.fields_of[id] = tuple(fields)
        for start in range(0, len(batch.ids), self.batch_size):
            part = slice(start, start + self.batch_size)
            self.collection.upsert(batch.ids[part], embeddings=batch.vectors[part], metadatas=metadatas[part])

    def query(self, vector: Vectors, top_k: int, tags: Tags) -> list[Hit]:
        conditions = [{field: tag} for field, tag in _fields(tags).items()]
        where = {"$and": conditions} if len(conditions) > 1 else next(iter(conditions), None)
        found = self.collection.query([vector], n_results=top_k, where=where, include=["distances"])
        pairs = zip(found["ids"][0], found["distances"][0], strict=True)
        return [Hit(id, -(abs(apart) ** 0.5) if self.l2 else 1 - apart) for id, apart in pairs]

    def delete(self, ids: list[str]) -> None:
        for start in range(0, len(ids), self.batch_size):
            self.collection.delete(ids[start : start + self.batch_size])


def _fields(tags: Tags) -> dict[str, str]:
    """Return the tags under names that Chroma accepts: it reserves some, such as any that starts with $."""
    return {digest(repr(key)): tag for key, tag in tags.items()}
