"""What a process of its own adds to a system's retrieve, and how much of that is counted against it."""

import argparse
import functools
import statistics
import warnings

from harness import Ratio, at_most, finish, seconds

import memobench as mb

TOP_K = 10


class Ready:
    """Has its answer ready, so that all the time is the passage's."""

    def __init__(self):
        self.memories = [mb.Memory("I moved to Oslo in May. " * 8, [f"t{n}"]) for n in range(TOP_K)]

    def remember(self, chat):
        pass

    def retrieve(self, question, top_k):
        return self.memories[:top_k]


def median_ms(system, calls):
    retrieve = functools.partial(system.retrieve, mb.Question("Where did I move?"), TOP_K)
    return 1e3 * statistics.median(seconds(retrieve) for _ in range(calls))


def figures(calls, rounds):
    with mb.adapters.Isolated(Ready) as isolated:
        isolated.clear()
        added = Ratio(median_ms(isolated, calls) - median_ms(Ready(), calls) for _ in range(rounds))
    yield at_most(f"time that Isolated adds to a retrieve of {TOP_K} memories", added, 1, " ms")

    candidates = {"here": Ready, "isolated": mb.adapters.Isolated(Ready)}
    chats = mb.corpora.sample_conversations().select(conversations=4)
    warnings.simplefilter("ignore", mb.MemobenchWarning)  # these memories have no quality
    samples = mb.evaluate(candidates, chats, top_k=TOP_K, controls=(), progress=False)
    medians = samples[samples["case"] == "evaluate/question"].groupby("candidate")["duration_ms"].median()
    yield at_most(
        "of that, time in an evaluation's samples", medians["isolated"] - medians["here"], 0.1, " ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=7)
    finish(figures(**vars(parser.parse_args())))
