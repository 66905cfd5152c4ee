"""Real systems and the controls on LoCoMo's conversations, with MiniLM and a small local reader.

    python benchmarks/locomo.py locomo10.json [--chart docs/images/choice.svg]

It needs the extras mem0, sentence-transformers and transformers. mem0 stores the turns as they
are, since no model that runs here can follow its prompt for extraction. There is no judge: answers are
scored by LoCoMo's F1. So small a reader's scores are not comparable with published ones. It also shows how
well `answer_recall` agrees with the other scores.
"""

import argparse
import warnings

from harness import Figure, at_most, finish

import memobench as mb

ANSWERABLE = ["single-hop", "multi-hop", "temporal", "open-domain"]


class PlainStrings:
    """Ranks turns by the words shared with the question, and returns their words in another order."""

    def __init__(self):
        self.turns = []

    def remember(self, chat):
        self.turns += [set(mb.turn_text(turn, chat.time).lower().split()) for turn in chat.turns]

    def retrieve(self, question, top_k):
        asked = set(question.text.lower().split())
        return [
            " ".join(sorted(turn)) for turn in sorted(self.turns, key=lambda turn: -len(asked & turn))[:top_k]
        ]


def without_a_reader(path):
    data = mb.corpora.conversations(path).select(categories=ANSWERABLE)
    systems = {"plain strings": PlainStrings, "trigram": mb.adapters.SqliteMemory(tokenizer="trigram")}
    with warnings.catch_warnings(action="ignore"):  # that "plain strings" has no evidence_recall
        samples = mb.evaluate(systems, data, context_tokens=[300, 2000], progress=False)
    for budget, asked in samples[samples["case"] == "evaluate/question"].groupby("param_budget"):
        yield Figure("with no reader", f"{len(data.questions):,} questions, {budget:g} tokens of context")
        yield from ranking(asked)


def ranking(asked):
    means = asked.groupby("candidate", observed=True)[["answer_recall", "evidence_recall"]].mean()
    for name, (words, evidence) in means.iterrows():
        yield Figure(
            name,
            f"answer recall {words:.3f}, evidence {evidence:.3f}",
        )
    order = ["gold evidence", "bm25", "plain strings", "no memory"]
    ranked = means["answer_recall"][order].sort_values(ascending=False).index.tolist()
    yield Figure("the order by answer_recall", ", ".join(ranked))
    yield Figure(
        "systems without an answer_recall",
        str(means["answer_recall"].isna().sum()),
        "0",
        means["answer_recall"].notna().all(),
    )
    yield agreement(asked, "evidence_recall")


def agreement(asked, other):
    """Return the rank correlation over the rows of the systems that search, and over all systems' means."""
    both = asked.dropna(subset=["answer_recall", other])
    searching = both[~both["candidate"].isin(["no memory", "gold evidence"])]
    means = both.groupby("candidate", observed=True)[["answer_recall", other]].mean()
    by_question, by_system = (
        rows["answer_recall"].corr(rows[other], "spearman") for rows in (searching, means)
    )
    shown = f"{by_question:.2f} over {len(searching):,} rows, {by_system:.2f} over {len(means)} systems"
    return Figure(f"Spearman's correlation of answer_recall with {other}", shown)


def figures(arguments):
    yield from without_a_reader(arguments.path)
    data = mb.corpora.conversations(arguments.path).select(
        conversations=arguments.conversations, categories=ANSWERABLE, questions=arguments.questions
    )
    embedder = mb.adapters.SentenceTransformerEmbedder()
    dense = mb.adapters.DenseRetriever(embedder, mb.adapters.NumpyStore())
    samples = mb.evaluate(
        {
            "mem0": mb.adapters.Mem0Memory(embedder),
            "hybrid": mb.adapters.HybridRetriever([mb.adapters.SqliteMemory(), dense]),
        },
        data,
        reader=mb.adapters.TransformersChat(arguments.reader, max_tokens=16),
        context_tokens=arguments.context_tokens,
        out=arguments.out,
        progress=False,
    )
    asked = samples[samples["case"] == "evaluate/question"]
    yield Figure(
        "data and reader",
        f"{len(data.questions)} questions on {len(data.conversations)} conversations; "
        f"{arguments.reader}, {arguments.context_tokens} tokens of context",
    )
    for name, rows in asked.groupby("candidate", observed=True, sort=False):
        means = rows[["f1", "evidence_recall", "answer_recall"]].mean()
        yield Figure(name, "F1 {:.3f}, evidence recall {:.3f}, answer recall {:.3f}".format(*means))
    yield agreement(asked, "f1")
    yield Figure("the choice", mb.choose(samples)["reason"][0])
    if arguments.chart:
        mb.plot.tradeoff(samples).savefig(arguments.chart)
    yield at_most("failed or unanswered calls", int((~samples["ok"]).sum() + asked["f1"].isna().sum()), 0, "")
    word, shown = verdict(asked, "gold evidence", "no memory")
    yield Figure("gold evidence against no memory, on F1", shown, "better", word == "better")


def verdict(samples, candidate, baseline):
    row = mb.compare(samples, baseline=baseline, metric="f1").set_index("candidate").loc[candidate]
    interval = f"{row['difference_low']:+.3f} to {row['difference_high']:+.3f}"
    return row["verdict"], f"{row['verdict']}: {row['difference']:+.3f} ({interval})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", help="LoCoMo's locomo10.json")
    parser.add_argument("--conversations", type=int, default=4)
    parser.add_argument("--questions", type=int, default=60)
    parser.add_argument("--context-tokens", type=int, default=300)
    parser.add_argument("--reader", default="google/flan-t5-small")
    parser.add_argument("--out", help="a folder that keeps the run, for mb.explain and mb.report")
    parser.add_argument("--chart", help="where to save the picture of the choice")
    finish(figures(parser.parse_args()))
