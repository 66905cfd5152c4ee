"""The published run: seven vector stores on the same vectors, with and without a filter.

scripts/with-servers .venv/bin/python benchmarks/vector_stores.py
"""

import argparse
import os
import sys
from pathlib import Path

import memobench as mb
from memobench import adapters

TOP_K, ENOUGH_RECALL = 10, 0.95
FILTER = {"kind": "preference"}  # one document in ten
EF_SEARCH = (10, 32, 128)
QUERY_CASES = ("unfiltered/query", "filtered/query")


class BuiltOnce:
    """Lets the filtered and the unfiltered case query one graph, which is slow to build."""

    def __init__(self, store):
        self.store, self.query, self.settings, self.stored = store, store.query, store.settings, set()

    def upsert(self, documents):
        self.store.upsert([document for document in documents if document.id not in self.stored])
        self.stored.update(document.id for document in documents)


def exact_stores():
    return {
        "numpy": adapters.NumpyStore(),
        "faiss flat": adapters.FaissStore(),
        "sqlite-vec": adapters.SqliteVecStore(),
        "qdrant local": adapters.QdrantStore(),
        "lancedb": adapters.LanceStore(),
    }


def graph_stores(dsn, **settings):
    return {
        "faiss hnsw": adapters.FaissStore(index="hnsw", **settings),
        "chroma": adapters.ChromaStore(**settings),
        "pgvector": adapters.PgvectorStore(dsn, **settings),
    }


def suite(corpus, dsn):
    def cases(stores, *wanted):
        both = mb.workloads.recall(stores, corpus.documents, corpus.queries, TOP_K, name="unfiltered")
        both += mb.workloads.recall(stores, corpus.documents, corpus.queries, TOP_K, FILTER, name="filtered")
        return [case for case in both if case.name in wanted]

    # Each setting is a candidate, and not a point of a sweep, so that all of them take turns.
    graphs = {
        f"{name}, ef_search={ef_search}": BuiltOnce(store)
        for ef_search in EF_SEARCH
        for name, store in graph_stores(dsn, ef_search=ef_search).items()
    }
    # Neither the filter nor ef_search changes an upsert, so that is timed once.
    upserts = cases(exact_stores() | graph_stores(dsn), "unfiltered/upsert")
    return mb.Suite("vector stores", [*cases(exact_stores() | graphs, *QUERY_CASES), *upserts])


def by_store(samples):
    """Return the samples with `ef_search` as a parameter, so that the chart joins each store's points."""
    parts = samples["candidate"].str.extract(r"([^,]+)(?:, ef_search=(\d+))?")
    return samples.assign(candidate=parts[0], param_ef_search=parts[1].astype(float))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parent.parent, help="by default, the project"
    )
    options = parser.parse_args()
    dsn = os.environ.get("MEMOBENCH_POSTGRES_DSN") or sys.exit("run this through scripts/with-servers")

    samples = mb.run(suite(mb.corpora.synthetic(options.size, 384, 0), dsn), seed=0)
    mb.save(samples, options.out / "datasets/vector-stores/samples.parquet")
    chart = mb.plot.frontier(by_store(samples), quality=f"knn_recall@{TOP_K}", at_least=ENOUGH_RECALL)
    mb.plot.save(chart, options.out / "docs/images/vector-stores.svg")

    points = mb.frontier(samples).sort_values("case", ascending=False, kind="stable")
    print(points.to_markdown(index=False, floatfmt=".3g"))
    if not samples["ok"].all():
        sys.exit(f"some calls failed: {samples['error_message'].dropna().iloc[0]}")


if __name__ == "__main__":
    main()
