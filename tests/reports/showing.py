"""What the tests of sections share: running one without a kernel, and seeded samples."""

import numpy as np
import pandas as pd

from memobench import schema
from memobench.plot.figures import offscreen
from memobench.reports import Report
from memobench.reports.authoring import SECTIONS
from tests.support import simulate

CATEGORIES = ("single-hop", "temporal", "multi-hop", "adversarial")


def shown(samples, section, **settings):
    with offscreen():
        return list(SECTIONS[section](Report(samples, **settings)._data))


def markdown(samples, section, **settings):
    return "\n".join(one.data.get("text/markdown", "<chart>") for one in shown(samples, section, **settings))


def conclusion(samples, section, **settings):
    """Return the sentences that follow the title and the byline."""
    opening = shown(samples, section, **settings)[2:]
    lines = (line for one in opening for line in one.data["text/plain"].splitlines())
    return [line for line in lines if line not in ("<table>", "<chart>")]


def scored(medians_ms, scores, **columns):
    samples = simulate(medians_ms, **columns)
    query = samples["iteration"] % 50
    quality = samples["candidate"].map(scores).astype(float) + query % 5 / 100
    return samples.assign(item=query.astype(str), **{"ndcg@10": quality})


def evaluated(accuracy, *, controls=(), **stamp):
    """Return an evaluation of 8 conversations with 20 questions each, a quarter of them adversarial.

    A candidate answers its share of the other questions, the same ones in each conversation, and
    half of the adversarial ones.
    """
    number = np.arange(160)
    conversation, position = np.divmod(number, 20)
    adversarial = position >= 15
    parts = []
    for order, (name, share) in enumerate(accuracy.items(), 1):
        correct = np.where(adversarial, conversation % 2, (position + conversation % 3) % 15 < 15 * share)
        both = {"candidate": name, "control": name in controls, "doubted": False, "ok": True, "process": 0}
        questions = {
            "case": schema.EVALUATE_QUESTION,
            "item": [f"c{one // 20}/{one % 20}" for one in number],
            "cluster": [f"c{one}" for one in conversation],
            "block": conversation,
            "category": np.take(CATEGORIES, position // 5),
            "headline": ~adversarial,
            "answerable": ~adversarial,
            "duration_ms": 10 * order * np.random.default_rng(order).lognormal(0, 0.1, 160),
            "correct": correct.astype(float),
            "evidence_recall": np.where(adversarial, np.nan, correct | (position % 2)),
            "context_tokens": 500.0 * order + position,
            "cost_usd": 0.0001 * order,
            "judge_cost_usd": 0.00001,
        }
        ingests = {
            "case": schema.EVALUATE_INGEST,
            "item": [f"c{one}" for one in range(8)],
            "cluster": [f"c{one}" for one in range(8)],
            "block": range(8),
            "headline": True,
            "answerable": True,
            "duration_ms": 1000.0 * order,
            "cost_usd": 0.25 if order == 1 else np.nan,
        }
        parts += [pd.DataFrame(ingests | both), pd.DataFrame(questions | both)]
    samples = pd.concat(parts, ignore_index=True).assign(run="run-0", phase="measure")
    samples.attrs[schema.STAMPS] = {"run-0": {"evaluation": stamp}}
    return samples


def at_budgets(accuracy_by_budget):
    """Return an evaluation that tried several budgets."""
    parts = [
        evaluated(accuracy).assign(param_budget=float(size)) for size, accuracy in accuracy_by_budget.items()
    ]
    samples = pd.concat(parts, ignore_index=True)
    return samples[samples["case"].eq(schema.EVALUATE_QUESTION)]
