"""How often real runs at default settings raise a false alarm, and how often they see a real slowdown."""

import argparse
import statistics
import time

import numpy as np
from harness import Figure, finish, rate
from query import database, query, stretched

import memobench as mb


def matrix():
    return np.random.default_rng(0).standard_normal((1000, 384), dtype=np.float32)


def product(vectors):
    return vectors @ vectors[0]


def owning(setup, work, factor):
    return [
        mb.Case("query", lambda ctx, by=by: stretched(work, ctx.state, by), candidate=name, setup=setup)
        for name, by in (("old", 1), ("new", factor))
    ]


def bare_callables(factor, seed):
    shared = database()
    sides = {"old": lambda: stretched(query, shared, 1), "new": lambda: stretched(query, shared, factor)}
    return mb.compare(mb.run(sides, seed=seed, progress=False))


def own_matrices(factor, seed):
    return mb.compare(mb.run(owning(matrix, product, factor), seed=seed, progress=False))


def six_processes(factor, seed):
    return mb.compare(mb.run(owning(database, query, factor), processes=6, seed=seed, progress=False))


def separate_runs(factors, seed):
    def run(by):
        case = mb.Case("query", lambda ctx: stretched(query, ctx.state, by), setup=database)
        return mb.run(case, seed=seed, progress=False)

    earlier = [run(1) for _ in factors]
    time.sleep(0.5)  # long enough for the background load to change
    later = [*map(run, factors)]
    return [*map(mb.compare, later, earlier)]


def each(trial):
    return lambda factors, seed: [trial(factor, seed) for factor in factors]


# The design, the most false alarms in %, the slowdown, and the least % of the time that it must be seen.
DESIGNS = {
    "interleaved, bare callables on the same data": (each(bare_callables), 5, 1.05, 75),
    "interleaved, each with its own numpy matrix": (each(own_matrices), 5, 1.30, 75),
    "`processes=6`, each with its own data": (each(six_processes), 5, 1.05, 90),
    "separate runs": (separate_runs, 10, 2.0, 85),
}


def figures(trials):
    yield Figure("the query", f"{statistics.median(bare_callables(1, 0)['value']) * 1e3:.0f} µs")
    for name, (trial, most_false, slowdown, least_seen) in DESIGNS.items():
        verdicts = [[one["verdict"][0] for one in trial((1, slowdown), seed)] for seed in range(trials)]
        unchanged, slowed = zip(*verdicts, strict=True)
        alarms = [verdict in ("better", "worse") for verdict in unchanged]
        yield rate(f"{name}: unchanged code called better or worse", alarms, most=most_false)
        seen = [verdict == "worse" for verdict in slowed]
        yield rate(f"{name}: +{slowdown - 1:.0%} seen", seen, least=least_seen)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    finish(figures(parser.parse_args().trials))
