"""Qdrant: a server at `url`, or the client's local mode."""

import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ...errors import MemobenchError
from ...protocols import Hit
from ..lifecycle import scratch_name
from .base import Batch, Collection, IndexedStore, Tags, Vectors

_POINTS_A_REQUEST = 256  # a server refuses a request of over 32 MB
_DISTANCES = {"cosine": "Cosine", "l2": "Euclid", "ip": "Dot"}
# The least that a server takes, in KB. Below its defaults it builds no graph, or scans in place of using it.
_INDEXING_THRESHOLD, _FULL_SCAN_THRESHOLD = 1, 10
_POLL_SECONDS = 0.05
_IDLE_POLLS = 40  # a server that stays idle this long has left its last, tiny segments without a graph


@dataclass(frozen=True, eq=False, repr=False)
class QdrantStore(IndexedStore):
    """A RecallStore in a scratch collection of Qdrant.

    Without `url` it uses local mode, an exact search in Python that says nothing of a server's speed.

    >>> QdrantStore().settings()["mode"]
    'local'
    """

    _libraries = ("qdrant-client",)
    url: str | None = None
    _: KW_ONLY
    api_key: str | None = None
    timeout: int = 60

    def __post_init__(self) -> None:
        if self.url is None:
            object.__setattr__(self, "index", "flat")  # local mode has no graph
        super().__post_init__()

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "mode": "server" if self.url else "local"}

    def _connect(self, cleanup: ExitStack) -> Collection:
        qdrant = self._require("qdrant_client", "qdrant")
        models, name, distance = qdrant.models, scratch_name(), _DISTANCES[self.metric]
        if self.url is None:
            client = qdrant.QdrantClient(":memory:")
            cleanup.callback(client.close)
            return _Points(client, models, name, distance, threading.Lock())
        # Unless it is given limits, the client connects anew for each call to localhost.
        limits = self._require("httpx", "qdrant").Limits(keepalive_expiry=None)
        try:
            client = qdrant.QdrantClient(
                url=self.url,
                api_key=self.api_key,
                timeout=self.timeout,
                check_compatibility=False,
                limits=limits,
            )
            cleanup.callback(client.close)
            client.collection_exists(name)
        except Exception as error:
            raise self._unreachable(self.url, error, self.api_key) from None
        cleanup.callback(client.delete_collection, name)
        graph = models.HnswConfigDiff(
            m=self.m if self.index == "hnsw" else 0,
            ef_construct=self.ef_construction,
            full_scan_threshold=_FULL_SCAN_THRESHOLD,
        )
        search = models.SearchParams(hnsw_ef=self.ef_search, exact=self.index == "flat")
        return _Points(client, models, name, distance, nullcontext(), graph, search)


@dataclass
class _Points(Collection):
    client: Any
    models: Any
    name: str
    distance: str
    lock: AbstractContextManager[object]  # local mode is not for two threads at once
    graph: Any = None
    search: Any = None
    reported: dict[str, Any] = field(default_factory=dict)

    def create(self, dimensions: int) -> None:
        vectors = self.models.VectorParams(size=dimensions, distance=self.distance)
        if self.graph is None:
            self.client.create_collection(self.name, vectors_config=vectors)
            return
        indexing = self.models.OptimizersConfigDiff(indexing_threshold=_INDEXING_THRESHOLD)
        self.client.create_collection(
            self.name, vectors_config=vectors, hnsw_config=self.graph, optimizers_config=indexing
        )
        self.client.create_payload_index(self.name, "tags", self.models.PayloadSchemaType.KEYWORD)
        taken = self.client.get_collection(self.name).config
        for asked, has in ((self.graph, taken.hnsw_config), (indexing, taken.optimizer_config)):
            for setting, value in asked.model_dump(exclude_none=True).items():
                if getattr(has, setting) != value:
                    raise MemobenchError(
                        f"QdrantStore asked for {setting}={value}, but got {getattr(has, setting)}; "
                        "check the server's configuration"
                    )

    def upsert(self, batch: Batch) -> None:
        for start in range(0, len(batch.ids), _POINTS_A_REQUEST):
            part = slice(start, start + _POINTS_A_REQUEST)
            named = zip(batch.ids[part], batch.tags[part], strict=True)
            points = self.models.Batch(
                ids=[_point_id(id) for id in batch.ids[part]],
                vectors=batch.vectors[part].tolist(),
                payloads=[{"id": id, "tags": list(tags.values())} for id, tags in named],
            )
            with self.lock:
                self.client.upsert(self.name, points, wait=True)

    def query(self, vector: Vectors, top_k: int, tags: Tags) -> list[Hit]:
        models = self.models
        must = [
            models.FieldCondition(key="tags", match=models.MatchValue(value=tag)) for tag in tags.values()
        ]
        with self.lock:
            found = self.client.query_points(
                self.name,
                vector.tolist(),
                limit=top_k,
                query_filter=models.Filter(must=must) if must else None,
                search_params=self.search,
                with_payload=["id"],
            )
        sign = -1 if self.distance == "Euclid" else 1
        return [Hit(point.payload["id"], sign * point.score) for point in found.points]

    def delete(self, ids: list[str]) -> None:
        with self.lock:
            self.client.delete(self.name, [_point_id(id) for id in ids], wait=True)

    def flush(self) -> None:
        if self.graph is None:
            return
        idle = 0
        while True:
            state = self.client.get_collection(self.name)
            indexed = state.indexed_vectors_count or 0
            if state.status == "red":
                raise MemobenchError(
                    f"Qdrant could not build its index ({state.optimizer_status}); see its log"
                )
            if state.status == "grey":  # it has work to do, and waits for an update to begin it
                self.client.update_collection(self.name, optimizers_config=self.models.OptimizersConfigDiff())
            # The status can be green for a moment before the indexing starts.
            idle = idle + 1 if state.status == "green" else 0
            if idle and (not self.graph.m or indexed >= (state.points_count or 0) or idle > _IDLE_POLLS):
                self.reported = {"indexed_vectors": indexed}
                return
            time.sleep(_POLL_SECONDS)

    def tune(self, settings: Mapping[str, Any]) -> None:
        self.search = self.models.SearchParams(hnsw_ef=settings["ef_search"])

    def in_effect(self) -> Mapping[str, Any]:
        return self.reported


def _point_id(id: str) -> str:
    """Return the UUID that stands for `id`, since Qdrant takes only UUIDs and integers."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, id))
