"""The README's example, kept as a published run with its chart."""

from pathlib import Path

import memobench as mb

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "datasets/tokenizers/samples.parquet"
CHART = ROOT / "docs/images/tokenizers.svg"


def draw(path):
    return mb.plot.save(mb.plot.comparison(mb.load(SAMPLES), "porter", metric=["median", "ndcg@10"]), path)


if __name__ == "__main__":
    stores = {name: mb.adapters.SqliteMemory(tokenizer=name) for name in ("porter", "unicode61", "trigram")}
    mb.run(mb.workloads.retrieval(stores, mb.corpora.sample()), processes=6, save_to=SAMPLES)
    draw(CHART)
