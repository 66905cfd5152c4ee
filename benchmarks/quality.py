"""Retrieval quality through memobench, against scores that were published or computed without it.

    python benchmarks/quality.py CORPUS...     # BEIR's SciFact, LoCoMo's locomo10.json, or any other

The MiniLM row needs the sentence-transformers extra, and minutes the first time: the vectors are cached.
"""

import argparse

from harness import Figure, finish

import memobench as mb

METRIC = "ndcg@10"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SCIFACT = "7085f6f8e2715c2d6b8955687e10e06e8130a0e6c6fc897fc0b4502add2bfc52"
LOCOMO = "221ff88f65db9b3d5f61926a25cd357066f39985541608ea63630b9749f74510"
# By the corpus's checksum: the score, and how far from it ours may be. The FTS5 scores are those of plain
# SQL scored by ir_measures; MiniLM's is MTEB's.
EXPECTED = {
    SCIFACT: {"FTS5, porter": (0.6824, 0.0001), "FTS5, plain": (0.6683, 0.0001), "MiniLM": (0.645, 0.003)},
    LOCOMO: {"FTS5, porter": (0.4344, 0.0001)},
}


class Precomputed:
    """An embedder that looks its vectors up, which is fair here because no time is reported."""

    def __init__(self, corpus):
        embedded = mb.corpora.embed(corpus, mb.adapters.SentenceTransformerEmbedder(MINILM))
        self.vectors = {entry.text: entry.embedding for entry in (*embedded.documents, *embedded.queries)}

    def embed(self, texts):
        return [self.vectors[text] for text in texts]


def figures(paths, dense):
    for path in paths:
        corpus = mb.corpora.load(path)
        expected = EXPECTED.get(corpus.sha256, {})
        candidates = {
            "FTS5, porter": mb.adapters.SqliteMemory(tokenizer="porter unicode61"),
            "FTS5, plain": mb.adapters.SqliteMemory(tokenizer="unicode61"),
        }
        if dense and ("MiniLM" in expected or not expected):
            candidates["MiniLM"] = mb.adapters.DenseRetriever(Precomputed(corpus), mb.adapters.NumpyStore())
        suite = mb.workloads.retrieval(candidates, corpus, iterations=1, warmup=0)
        searches = [case for case in suite if case.name == "retrieval/search"]
        samples = mb.run(searches, capture_errors=False, progress=False)
        for name in candidates:
            score = samples.loc[samples["candidate"] == name, METRIC].mean()
            measure = f"nDCG@10 of {name} on {corpus.name} ({len(corpus.queries):,} queries)"
            if name in expected:
                target, within = expected[name]
                yield Figure(measure, f"{score:.5f}", f"{target} ± {within:g}", abs(score - target) <= within)
            else:
                yield Figure(measure, f"{score:.5f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", nargs="+", help="a folder or file that mb.corpora.load reads")
    parser.add_argument("--no-model", action="store_true", help="leave MiniLM out")
    arguments = parser.parse_args()
    finish(figures(arguments.corpus, dense=not arguments.no_model))
