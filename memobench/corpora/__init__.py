"""Documents and judged queries: loaded from a public data set or your own tables, or generated."""

from .corpus import Corpus, Query
from .embeddings import embed
from .generated import synthetic
from .loading import load, sample

__all__ = ["Corpus", "Query", "embed", "load", "sample", "synthetic"]
