"""A LanceDB table on disk, searched exactly or through an index."""

import sys
import threading
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

from ...errors import MemobenchError
from ...protocols import Hit
from ..lifecycle import Folder, scratch_folder
from .base import HNSW_SETTINGS, Batch, Collection, IndexedStore, Tags, Vectors, warn_untrained
from .rows import ReadersWriter

# Each write leaves a fragment that every query must open, until the table is compacted.
_WRITES_BETWEEN_COMPACTIONS = 20
_PQ_CENTROIDS = 256
_IVF_SETTINGS = ("lists", "nprobe", "refine_factor")
_CONFIGS = {"ivf_flat": "IvfFlat", "ivf_sq": "IvfSq", "ivf_pq": "IvfPq", "ivf_hnsw_sq": "HnswSq"}
_BUILD_ARGUMENTS = {
    "lists": "num_partitions",
    "sub_vectors": "num_sub_vectors",
    "m": "m",
    "ef_construction": "ef_construction",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LanceStore(IndexedStore):
    """A RecallStore on LanceDB, in a scratch folder inside `directory`.

    An index is built by `flush()`, and searches are exact until then. A setting of None is LanceDB's default.

    >>> LanceStore(index="ivf_pq", nprobe=20, refine_factor=5)
    LanceStore(index='ivf_pq', nprobe=20, refine_factor=5)
    """

    _libraries = ("lancedb",)
    _indexes: ClassVar = {
        "flat": (),
        "ivf_flat": _IVF_SETTINGS,
        "ivf_sq": _IVF_SETTINGS,
        "ivf_pq": (*_IVF_SETTINGS, "sub_vectors"),
        "ivf_hnsw_sq": (*_IVF_SETTINGS, *HNSW_SETTINGS),
    }
    directory: Folder = None
    index: str = "flat"
    lists: int | None = None
    nprobe: int | None = None
    refine_factor: int | None = None
    sub_vectors: int | None = None

    def _connect(self, cleanup: ExitStack) -> Collection:
        _forget_datasets_folder()
        lancedb, arrow = self._require("lancedb", "lance"), self._require("pyarrow", "lance")
        folder = scratch_folder(cleanup, self.directory)
        distance = {"ip": "dot"}.get(self.metric, self.metric)
        return _LanceTable(lancedb, arrow, folder, self.index, distance, self._index_settings())


class _LanceTable(Collection):
    def __init__(
        self, lancedb: Any, arrow: Any, folder: Path, kind: str, distance: str, settings: dict[str, Any]
    ) -> None:
        self.database, self.configs, self.arrow = lancedb.connect(folder), lancedb.index, arrow
        self.folder, self.kind, self.distance, self.settings = folder, kind, distance, settings
        self.writes = self.indexed = 0
        self.has_index = False
        self.lock = threading.Lock()  # two merges at once could both insert the same id
        self.versions = ReadersWriter()  # a query would fail if its version of the table were dropped

    def create(self, dimensions: int) -> None:
        if dimensions % self.settings.get("sub_vectors", 1):
            raise MemobenchError(f"LanceStore: choose a sub_vectors that divides the {dimensions} dimensions")
        _forget_datasets_folder()
        arrow = self.arrow
        vector, tags = arrow.list_(arrow.float32(), dimensions), arrow.list_(arrow.string())
        self.schema = arrow.schema({"id": arrow.string(), "vector": vector, "tags": tags})
        self.table = self.database.create_table("memobench", schema=self.schema)

    def upsert(self, batch: Batch) -> None:
        _forget_datasets_folder()
        vectors = self.arrow.FixedSizeListArray.from_arrays(batch.vectors.ravel(), batch.vectors.shape[1])
        columns = {"id": batch.ids, "vector": vectors, "tags": [list(tags.values()) for tags in batch.tags]}
        rows = self.arrow.table(columns, schema=self.schema)
        with self.lock:
            self.table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(
                rows
            )
            self._wrote()

    def query(self, vector: Vectors, top_k: int, tags: Tags) -> list[Hit]:
        search = self.table.search(vector, "vector").distance_type(self.distance).select(["id", "_distance"])
        if nprobe := self.settings.get("nprobe"):
            search = search.nprobes(nprobe)
        if refine_factor := self.settings.get("refine_factor"):
            search = search.refine_factor(refine_factor)
        if ef_search := self.settings.get("ef_search"):
            search = search.ef(max(ef_search, top_k * (refine_factor or 1)))  # LanceDB refuses less
        if tags:
            wanted = " AND ".join(f"array_has(tags, {_quoted(tag)})" for tag in tags.values())
            search = search.where(wanted, prefilter=True)
        with self.versions:
            found = search.limit(top_k).to_arrow()
        pairs = zip(found["id"].to_pylist(), found["_distance"].to_pylist(), strict=True)
        is_squared = self.distance == "l2"
        return [Hit(id, -(abs(apart) ** 0.5) if is_squared else 1 - apart) for id, apart in pairs]

    def delete(self, ids: list[str]) -> None:
        with self.lock:
            self.table.delete(f"id IN ({', '.join(map(_quoted, ids))})")
            self._wrote()

    def flush(self) -> None:
        with self.lock:
            # This also brings an index up to date. Old versions would count towards the size on disk.
            with self.versions.writing(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"optimize\(cleanup_older_than=0\)")  # nothing is reading
                self.table.optimize(cleanup_older_than=timedelta(0))
            if self.kind != "flat" and not self.has_index:
                self._build()
            if self.has_index:
                self.indexed = self.table.index_stats("vector_idx").num_indexed_rows

    def tune(self, settings: Mapping[str, Any]) -> None:
        self.settings.update(settings)

    def sizes(self) -> dict[str, int]:
        files = {path: path.stat().st_size for path in self.folder.rglob("*") if path.is_file()}
        index = sum(size for path, size in files.items() if path.parent.parent.name == "_indices")
        return {"disk": sum(files.values()), "index": index}

    def in_effect(self) -> dict[str, Any]:
        return {} if self.kind == "flat" else {"indexed_vectors": self.indexed}

    def _build(self) -> None:
        needed = max(self.settings.get("lists", 1), _PQ_CENTROIDS if self.kind == "ivf_pq" else 1)
        if (rows := self.table.count_rows()) < needed:
            warn_untrained("LanceStore", self.kind, needed, rows)
            return
        given = {
            name: self.settings[ours] for ours, name in _BUILD_ARGUMENTS.items() if ours in self.settings
        }
        config = getattr(self.configs, _CONFIGS[self.kind])(distance_type=self.distance, **given)
        self.table.create_index("vector", config=config, name="vector_idx")
        self.table.create_index("tags", config=self.configs.LabelList())
        self.has_index = True

    def _wrote(self) -> None:
        self.writes += 1
        if self.writes % _WRITES_BETWEEN_COMPACTIONS == 0:
            self.table.optimize()


def _quoted(text: str) -> str:
    """Return `text` as an SQL literal, since LanceDB takes no parameters."""
    return "'" + text.replace("'", "''") + "'"


def _forget_datasets_folder() -> None:
    """Drop a folder named datasets/ from the imported modules, where LanceDB takes it for Hugging Face's.

    Python imports such a folder as an empty package when sentence-transformers looks for that library.
    """
    module = sys.modules.get("datasets")
    if (
        module
        and not getattr(module, "__file__", None)
        and all(name.startswith("__") for name in vars(module))
    ):
        sys.modules.pop("datasets", None)
