"""FAISS: flat, HNSW, or any index of its factory. It knows only numbered vectors, so we keep the ids."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import MemobenchError
from ...protocols import Hit
from .base import Batch, Collection, IndexedStore, Tags, Vectors, warn_untrained
from .rows import ReadersWriter, RowIndex, RowNumbers

# The settings that apply to each part of a factory string.
_FACTORY_PARTS = {
    r"(^|,)HNSW": ("ef_construction", "ef_search"),
    r"IVF|IMI": ("nprobe",),
    r"RFlat|Refine": ("refine_factor",),
}
_Found = tuple[list[float], list[int]]  # scores and rows; a short answer is padded with row -1
_PARAMETER_NAMES = {"ef_search": "efSearch", "nprobe": "nprobe", "refine_factor": "k_factor_rf"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FaissStore(IndexedStore):
    """A RecallStore on FAISS. `index` is "flat" (exact), "hnsw", or a factory string such as "IVF256,PQ32".

    An index that needs training is trained by `flush()`, and searches are exact until then.

    >>> FaissStore(index="hnsw", ef_search=32)
    FaissStore(index='hnsw', m=16, ef_construction=100, ef_search=32)
    >>> FaissStore(index="IVF256,SQ8", nprobe=8)
    FaissStore(index='IVF256,SQ8', nprobe=8)
    """

    _libraries = ("faiss-cpu",)
    index: str = "flat"
    nprobe: int | None = None
    refine_factor: int | None = None

    def _applying(self) -> tuple[str, ...]:
        if not self._is_factory_string():
            return super()._applying()
        parts = (names for part, names in _FACTORY_PARTS.items() if re.search(part, self.index))
        return tuple(name for names in parts for name in names)

    def _is_factory_string(self) -> bool:
        return isinstance(self.index, str) and self.index != self.index.lower()

    def _connect(self, cleanup: ExitStack) -> Collection:
        faiss, settings = self._require("faiss", "faiss"), self._index_settings()
        if self._is_factory_string():
            return _FactoryIndex(faiss, self.index, self.metric, settings)
        return _FullIndex(faiss, "Flat" if self.index == "flat" else f"HNSW{self.m}", self.metric, settings)


class _FaissIndex(Collection):
    """What all kinds share: making and tuning an index, and searching among some of its rows."""

    index: Any = None

    def __init__(self, faiss: Any, factory: str, metric: str, settings: dict[str, Any]) -> None:
        self.faiss, self.factory, self.l2, self.settings = faiss, factory, metric == "l2", settings
        self.rows = RowIndex()
        self.lock = ReadersWriter()
        self.last_selector: tuple[Any, ...] = (None,)

    def tune(self, settings: Mapping[str, Any]) -> None:
        with self.lock.writing():
            if self.index is not None:
                self._apply(self.index, settings)
            self.settings.update(settings)

    def squared_length(self, vector: Vectors) -> Any:
        return self.faiss.fvec_norm_L2sqr(self.faiss.swig_ptr(vector), len(vector))

    def query(self, vector: Vectors, top_k: int, tags: Tags) -> list[Hit]:
        with self.lock:
            scores, rows = self._find(vector, top_k, tags)
            if self.l2:
                scores = [-(abs(square) ** 0.5) for square in scores]
            ids = self.rows.ids
            # A graph search is so quick that Hit's own constructor, which is Python code, would show.
            return [tuple.__new__(Hit, (ids[row], scores[at])) for at, row in enumerate(rows) if row >= 0]

    def sizes(self) -> dict[str, int]:
        parts: list[int] = []

        def count(part: bytes) -> int:
            parts.append(len(part))
            return len(part)

        with self.lock:
            self.faiss.write_index(self.index, self.faiss.PyCallbackIOWriter(count))
        return {"index": sum(parts)}

    def _find(self, vector: Vectors, top_k: int, tags: Tags) -> _Found:
        raise NotImplementedError

    def _make(self, dimensions: int, factory: str) -> Any:
        metric = self.faiss.METRIC_L2 if self.l2 else self.faiss.METRIC_INNER_PRODUCT
        try:
            return self.faiss.index_factory(dimensions, factory, metric)
        except RuntimeError as error:
            raise MemobenchError(
                f'FaissStore cannot make index "{factory}" for {dimensions} dimensions ({_reason(error)}); '
                'give "flat", "hnsw" or a factory string such as "IVF256,PQ16"'
            ) from None

    def _apply(self, index: Any, settings: Mapping[str, Any]) -> None:
        core, lists = self._core(index), self.faiss.try_extract_index_ivf(index)
        if lists is not None and (settings.get("nprobe") or 0) > lists.nlist:
            raise MemobenchError(
                f'FaissStore: "{self.factory}" has {lists.nlist} lists; lower nprobe to that'
            )
        for name, value in settings.items():
            if name == "ef_construction":
                core.hnsw.efConstruction = value
            elif name in _PARAMETER_NAMES and value is not None:
                self.faiss.ParameterSpace().set_index_parameter(index, _PARAMETER_NAMES[name], value)

    def _core(self, index: Any) -> Any:
        """Return the index that does the search, inside any transform or refinement."""
        while isinstance(index, self.faiss.IndexPreTransform | self.faiss.IndexRefine):
            index = self.faiss.downcast_index(getattr(index, "base_index", None) or index.index)
        return index

    def _search(self, index: Any, vector: Vectors, top_k: int, params: Any = None) -> _Found:
        """Do what `index.search` does, without checking the vector a second time."""
        scores, rows, pointer = np.empty(top_k, np.float32), np.empty(top_k, np.int64), self.faiss.swig_ptr
        index.search_c(1, pointer(vector), top_k, pointer(scores), pointer(rows), params)
        return scores.tolist(), rows.tolist()

    def _selector(self, allowed: RowNumbers) -> tuple[Any, ...]:
        """Return the rows, a selector of them, their mask, and the bits that FAISS has a bare pointer to."""
        kept = self.last_selector
        if kept[0] is not allowed:
            mask = np.zeros(len(self.rows.ids), bool)
            mask[allowed] = True
            bits = np.packbits(mask, bitorder="little")
            kept = self.last_selector = allowed, self.faiss.IDSelectorBitmap(bits), mask, bits
        return kept


class _FullIndex(_FaissIndex):
    """Flat or HNSW. Both keep the vectors whole, so they can be scanned, and built again."""

    def create(self, dimensions: int) -> None:
        self.index = self._make(dimensions, self.factory)
        self._apply(self.index, self.settings)
        self.is_graph = "ef_search" in self.settings
        self.flat = self.faiss.downcast_index(self.index.storage) if self.is_graph else self.index

    def upsert(self, batch: Batch) -> None:
        with self.lock.writing():
            # A graph cannot move a vector, so there the old row is masked and a new one is added.
            named = zip(batch.ids, batch.tags, strict=True)
            places = np.array([self.rows.place(*row, reuse=not self.is_graph) for row in named])
            if (old := places < self.index.ntotal).any():
                self._stored()[places[old]] = batch.vectors[old]
            if not old.all():
                self.index.add(batch.vectors[~old])
            self._compact()

    def delete(self, ids: list[str]) -> None:
        with self.lock.writing():
            for id in ids:
                self.rows.remove(id)
            self._compact()

    def _find(self, vector: Vectors, top_k: int, tags: Tags) -> _Found:
        allowed, faiss = self.rows.matching(tags), self.faiss
        if allowed is None:
            if self.is_graph and top_k > self.settings["ef_search"]:  # FAISS alone would stop too soon
                return self._search(self.index, vector, top_k, faiss.SearchParametersHNSW(efSearch=top_k))
            return self._search(self.index, vector, top_k)
        if not len(allowed):
            return [], []
        kept, top_k = self._selector(allowed), min(top_k, len(allowed))
        if self.is_graph:
            # The graph is walked without regard to the filter, so it must be walked that much further.
            breadth = max(self.settings["ef_search"], top_k) * self.index.ntotal // len(allowed)
            if breadth < len(allowed):
                walk = faiss.SearchParametersHNSW(sel=kept[1], efSearch=breadth)
                scores, rows = self._search(self.index, vector, top_k, walk)
                if rows[-1] >= 0:
                    return scores, rows
        return self._search(self.flat, vector, top_k, faiss.SearchParameters(sel=kept[1]))

    def _stored(self) -> Any:
        size, dimensions = self.flat.ntotal, self.flat.d
        return self.faiss.rev_swig_ptr(self.flat.get_xb(), size * dimensions).reshape(size, dimensions)

    def _compact(self) -> None:
        if self.rows.mostly_dead:
            self.rows, kept = self.rows.compact()
            vectors = self._stored()[kept]
            self.create(self.index.d)
            self.index.add(vectors)


class _FactoryIndex(_FaissIndex):
    """Any index of the factory. Until it is trained, its vectors wait in a flat one."""

    def create(self, dimensions: int) -> None:
        index = self._make(dimensions, self.factory)
        if isinstance(index, self.faiss.IndexIDMap):
            raise MemobenchError(f'FaissStore keeps the ids itself; leave IDMap out of "{self.factory}"')
        self._apply(index, self.settings)
        self.index, self.core = index, self._core(index)
        self.waiting = None if index.is_trained else self._make(dimensions, "Flat")
        self.is_refined = "Refine" in self.factory or "RFlat" in self.factory
        # Inverted lists can drop a vector. In the others it is masked.
        self.removes = isinstance(self.core, self.faiss.IndexIVF) and not self.is_refined

    def upsert(self, batch: Batch) -> None:
        with self.lock.writing():
            self._remove(batch.ids)
            places = [self.rows.place(*row, reuse=False) for row in zip(batch.ids, batch.tags, strict=True)]
            self._add(batch.vectors, places)

    def delete(self, ids: list[str]) -> None:
        with self.lock.writing():
            self._remove(ids)

    def flush(self) -> None:
        with self.lock.writing():
            if self.waiting is None:
                return
            rows, kept = self.rows.compact()
            # k-means needs a vector for each centroid.
            quantizer = getattr(self.core, "pq", None)
            needed = max(getattr(self.core, "nlist", 1), quantizer.ksub if quantizer else 1)
            if len(kept) < needed:
                warn_untrained("FaissStore", self.factory, needed, len(kept))
                return
            vectors = self.waiting.reconstruct_batch(kept)
            try:
                self.index.train(vectors)
            except RuntimeError as error:
                raise MemobenchError(
                    f'FaissStore cannot train "{self.factory}" ({_reason(error)}); choose a smaller index'
                ) from None
            self.rows, self.waiting = rows, None
            self._add(vectors, list(range(len(kept))))

    def sizes(self) -> dict[str, int]:
        return super().sizes() if self.waiting is None else {}

    def in_effect(self) -> dict[str, Any]:
        if self.index is None:
            return {}
        probes = {"nprobe": self.core.nprobe} if isinstance(self.core, self.faiss.IndexIVF) else {}
        return {**probes, "indexed_vectors": self.index.ntotal}

    def _add(self, vectors: Vectors, places: list[int]) -> None:
        if self.waiting is not None:
            self.waiting.add(vectors)
        elif self.removes:
            self.index.add_with_ids(vectors, np.array(places, np.int64))
        else:
            self.index.add(vectors)

    def _remove(self, ids: list[str]) -> None:
        rows = [row for id in ids if (row := self.rows.remove(id)) is not None]
        if rows and self.removes and self.waiting is None:
            self.index.remove_ids(np.array(rows, np.int64))

    def _find(self, vector: Vectors, top_k: int, tags: Tags) -> _Found:
        faiss, is_trained = self.faiss, self.waiting is None
        allowed = None if is_trained and self.removes and not tags else self.rows.matching(tags)
        if allowed is not None and not len(allowed):
            return [], []
        kept = (None, None, None) if allowed is None else self._selector(allowed)
        if not is_trained:
            return self._search(self.waiting, vector, top_k, faiss.SearchParameters(sel=kept[1]))
        if isinstance(self.core, faiss.IndexHNSW) and not self.is_refined:
            breadth = max(self.core.hnsw.efSearch, top_k)
            if allowed is not None:  # wider by the share that is left out, as in _FullIndex
                breadth = breadth * self.index.ntotal // len(allowed)
            walk = faiss.SearchParametersHNSW(sel=kept[1], efSearch=min(breadth, self.index.ntotal))
            return self._search(self.index, vector, top_k, walk)
        if allowed is None:
            return self._search(self.index, vector, top_k)
        if self.removes:
            return self._search(
                self.index, vector, top_k, faiss.SearchParametersIVF(sel=kept[1], nprobe=self.core.nprobe)
            )
        # The rest take no selector, so ask for more hits until enough of them pass.
        total = self.index.ntotal
        wanted = top_k * total // len(allowed)
        while True:
            wanted = min(2 * wanted, total)
            scores, rows = self._search(self.index, vector, wanted)
            passing = [at for at, row in enumerate(rows) if row >= 0 and kept[2][row]][:top_k]
            if len(passing) == top_k or wanted == total or rows[-1] < 0:
                return [scores[at] for at in passing], [rows[at] for at in passing]


def _reason(error: RuntimeError) -> str:
    """Return a FAISS error without the C++ signature and path that it starts with."""
    return re.split(r"\.(?:cpp|h):\d+: ", str(error))[-1].strip()
