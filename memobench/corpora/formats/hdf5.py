"""ann-benchmarks' HDF5 files: vectors, queries, their exact neighbours, and the distance that ranks them."""

import math
from pathlib import Path
from typing import Any, Literal

from ...errors import MemobenchError
from ...files.text import too_large
from ...protocols import Document
from ..corpus import Corpus, Query
from .problems import warn

SUFFIXES = (".hdf5", ".h5")
MAX_VECTORS = 20_000_000
MAX_VECTOR_BYTES = 8 * 2**30  # above the largest file, GIST's, and above DBpedia's million of 1,536

_METRICS: dict[str, Literal["cosine", "l2", "ip"]] = {
    "angular": "cosine",
    "cosine": "cosine",
    "euclidean": "l2",
    "l2": "l2",
    "dot": "ip",
    "ip": "ip",
}


def read_hdf5(path: Path) -> Corpus:
    try:
        import h5py
    except ImportError as error:
        raise MemobenchError(f'{path}: reading HDF5 needs h5py; pip install "memobench[hdf5]"') from error
    try:
        with h5py.File(path, "r") as file:
            metric = _metric(file.attrs.get("distance"), path)
            train, test = (_matrix(file, name, "float32", path) for name in ("train", "test"))
            nearest = _matrix(file, "neighbors", "int64", path) if "neighbors" in file else None
    except OSError as error:
        raise MemobenchError(f"{path}: not HDF5, or cut off ({error}); download it again") from error
    if train.shape[1] != test.shape[1]:
        raise MemobenchError(
            f'{path}: "train" has {train.shape[1]} dimensions and "test" {test.shape[1]}; make them alike'
        )
    if nearest is not None and (len(nearest) != len(test) or nearest.max() >= len(train)):
        raise MemobenchError(
            f'{path}: "neighbors" must hold, for each row of "test", row numbers of "train"; compute them '
            "again, or delete them to have exact search find them"
        )
    documents = [Document(str(row), "", vector) for row, vector in enumerate(train)]
    queries = []
    has_direction = test.any(axis=1) | (metric != "cosine")
    if not has_direction.all():
        zeros = (~has_direction).sum()
        warn(f"{path}: {zeros:,} of the queries are zero vectors, which have no cosine; left out")
    for row in has_direction.nonzero()[0].tolist():
        found = [] if nearest is None else nearest[row].tolist()
        # FAISS pads a short list with -1.
        ids = tuple(documents[at].id for at in found if at >= 0)
        queries.append(Query(f"q{row}", "", embedding=test[row], neighbours=ids))
    return Corpus(path.stem, documents, queries, metric=metric)


def _metric(distance: object, path: Path) -> Literal["cosine", "l2", "ip"]:
    name = distance.decode(errors="replace") if isinstance(distance, bytes) else str(distance)
    if name.lower() not in _METRICS:
        problem = 'lacks the attribute "distance"' if distance is None else f'has the distance "{name}"'
        raise MemobenchError(
            f'{path}: {problem}; use a file whose distance is "angular", "euclidean" or "dot"'
        )
    return _METRICS[name.lower()]


def _matrix(file: Any, name: str, dtype: str, path: Path) -> Any:
    import numpy as np

    data = file.get(name)
    shape: Any = getattr(data, "shape", None) or ()
    if len(shape) != 2 or 0 in shape or data.dtype.kind not in "fiu":
        raise MemobenchError(f'{path}: has no matrix of numbers named "{name}"; pass an ann-benchmarks file')
    if math.prod(shape) * np.dtype(dtype).itemsize > MAX_VECTOR_BYTES:
        raise too_large(path, MAX_VECTOR_BYTES)
    if shape[0] > MAX_VECTORS:
        raise MemobenchError(f"{path}: more than the limit of {MAX_VECTORS:,} vectors; use a part of it")
    matrix = data.astype(dtype)[:]
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        raise MemobenchError(f'{path}: "{name}" holds NaN or infinity; write the file again')
    return matrix
