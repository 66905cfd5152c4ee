"""What `until="verdict"` saves on published runs, and how often it errs. No figure here is a time.

The runs' labels are third-party data, read from `shared/labels/labels.csv` beside the checkout.
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Figure, at_most, finish, rate

import memobench as mb
from memobench.evaluation.stopping import EarlyStopping

LABELS = Path(__file__).resolve().parents[2] / "shared" / "labels" / "labels.csv"
MOST_WORK = {"locomo": 0.55, "longmemeval": 0.2}
LEAST_GAP = 0.1


def as_samples(labels):
    """Return samples for a frame of `run`, `conversation`, `question` and `correct`."""
    conversation = pd.factorize(labels["conversation"])[0]
    return pd.DataFrame(
        {
            "case": pd.Categorical(["evaluate/question"] * len(labels)),
            "candidate": pd.Categorical(labels["run"]),
            "block": conversation,
            "cluster": conversation,
            "item": labels.groupby(["conversation", "question"]).ngroup().to_numpy(),
            "duration_ms": np.nan,
            "correct": labels["correct"].to_numpy(float),
        }
    )


def replay(samples, seed):
    """Return the samples that a run with `until="verdict"` would have taken, by the rule that it uses."""
    names, side, block = samples["candidate"].cat.categories, samples["candidate"].cat.codes, samples["block"]
    questions = np.bincount(block[side == 0])
    rule = EarlyStopping(questions, names, seed)

    def taken():
        due = np.array(
            [[rule.is_due(name, position) for position in range(len(questions))] for name in names]
        )
        return samples[due[side, block]]

    while rule.has_looks_left:
        rule.look(taken())
    return rule.marked(taken())


def is_first_behind(taken, names):
    """Tell whether the rule stopped with the truly better of two runs behind."""
    means = taken.groupby("candidate", observed=True)["correct"].mean()
    return bool(means[names[0]] < means[names[1]])


def published(name, labels, trials):
    scores = labels.groupby("run")["correct"].mean()
    pairs = [
        (one, other)
        for one, other in permutations(scores.index, 2)
        if scores[one] - scores[other] > LEAST_GAP
    ]
    work, wrong = [], []
    for number, pair in enumerate(pairs):
        samples = as_samples(labels[labels["run"].isin(pair)])
        for trial in range(trials):
            taken = replay(samples, seed=number * trials + trial)
            work.append(len(taken) / len(samples))
            wrong.append(is_first_behind(taken, pair))
    detail = f"{len(pairs)} pairs, in {trials} orders each"
    yield at_most(f"{name}: share of the work run", np.mean(work), MOST_WORK[name], "", detail)
    yield Figure(
        f"{name}: the wrong winner", f"{sum(wrong)} of {len(wrong)}", "under 1%", np.mean(wrong) < 0.01
    )


def five_equal(conversations, questions, seed):
    """Return five candidates of one true quality. Conversations, questions and builds all differ."""
    rng = np.random.default_rng(seed)
    shape = (5, conversations, questions)
    odds = rng.normal(0.8, 0.7, (conversations, 1)) + rng.normal(0, 1.5, shape[1:])
    odds = odds + rng.normal(0, 0.3, (*shape[:2], 1)) + rng.logistic(size=shape)
    run, conversation, question = np.indices(shape).reshape(3, -1)
    labels = {"run": np.array([*"abcde"])[run], "conversation": conversation, "question": question}
    return as_samples(pd.DataFrame(labels | {"correct": odds.ravel() > 0}))


def calls_one_worse(samples, seed):
    """Tell whether a candidate was stopped, or is called worse in the choice at the end."""
    taken = replay(samples, seed)
    return len(taken) < len(samples) or bool(mb.choose(taken)["quality_verdict"].eq("worse").any())


def figures(trials, simulations):
    if LABELS.exists():
        for name, labels in pd.read_csv(LABELS, dtype={"question": str}).groupby("benchmark"):
            yield from published(name, labels, trials)
    else:
        yield Figure("published runs", "not replayed, since their labels are not beside the checkout")
    shapes = [(10, 150), (8, 12), (200, 1)]
    outcomes = [
        calls_one_worse(five_equal(*shapes[seed % len(shapes)], seed), seed) for seed in range(simulations)
    ]
    yield rate("five equal candidates: runs that call one worse", outcomes, most=5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2, help="orders of the conversations, for each pair")
    parser.add_argument("--simulations", type=int, default=90)
    finish(figures(**vars(parser.parse_args())))
