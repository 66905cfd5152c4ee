import contextlib
import itertools
import os

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import memobench as mb
from memobench import schema
from memobench.measure import rounds
from memobench.measure.timing import cpu


def test_the_frame_is_plain_and_has_the_tables_columns_and_exact_times(clock):
    samples = mb.run({"old": clock.taking(2), "new": clock.taking(1)}, clock=clock)
    assert type(samples) is pd.DataFrame
    assert samples.dtypes.astype(str).to_dict() == dict(schema.DTYPES)
    assert samples.groupby("candidate", observed=True)["duration_ms"].agg(set).to_dict() == {
        "old": {2},
        "new": {1},
    }
    assert samples["iteration"].tolist() == [*range(200)] * 2
    assert {*samples["case"], *samples["phase"], *samples["stopping"]} == {"benchmark", "measure", "count"}
    assert samples.memory_usage(deep=True).sum() / len(samples) <= 100


def turns(samples):
    return samples.sort_values("start_ms").drop_duplicates(["block", "candidate"])


def test_candidates_take_turns_in_an_order_drawn_from_the_seed(clock):
    def order(seed):
        taken = turns(mb.run({"a": clock.taking(1), "b": clock.taking(1)}, clock=clock, seed=seed))
        assert taken["block"].tolist() == sorted([*range(20)] * 2)
        return "".join(taken["candidate"])

    assert order(1) == order(1) != order(2)
    assert set(order(1)[::2]) == {"a", "b"}


@pytest.mark.parametrize(("ms", "warmup", "unrecorded"), [(1, 20, 20 + 2 * 20), (11, 20, 20), (1, 0, 0)])
def test_each_block_settles_first_unless_calls_are_slow_or_warmup_is_off(clock, ms, warmup, unrecorded):
    flags = []
    mb.run(lambda ctx: (flags.append(ctx.warmup), clock.advance(ms)), clock=clock, warmup=warmup)
    assert (flags.count(True), flags.count(False)) == (unrecorded, 200)


def test_warmup_rows_are_kept_only_on_request(clock):
    samples = mb.run(clock.taking(1), clock=clock, iterations=20, warmup=5, keep_warmup=True)
    assert samples.query("phase == 'warmup'")["iteration"].tolist() == [*range(5 + 2 * 20)]
    assert (samples["phase"] == "measure").sum() == 20


def test_what_a_case_states_wins(clock):
    samples = mb.run([mb.Case("a", dict, iterations=7), mb.Case("b", dict)], iterations=3, clock=clock)
    assert samples["case"].value_counts().to_dict() == {"a": 7, "b": 3}


def test_items_go_round_in_whole_passes_and_each_round_has_the_same_inputs(clock):
    items = {f"q{n}": n for n in range(1, 8)}
    cases = [mb.Case("s", lambda ctx: clock.advance(ctx.item), candidate=name, items=items) for name in "ab"]
    samples = mb.run(cases, clock=clock, iterations=30)
    assert set(samples["item"].value_counts()) == {2 * 5}
    assert (samples["item"].map(items).astype(float) == samples["duration_ms"]).all()
    asked = (
        samples.astype({"item": str}).groupby(["block", "candidate"], observed=True)["item"].sum().unstack()
    )
    assert (asked["a"] == asked["b"]).all()


@given(calls=st.integers(1, 5000), concurrency=st.integers(1, 64))
def test_blocks_add_up_and_keep_every_caller_busy(calls, concurrency):
    case = mb.Case("c", dict, iterations=calls, concurrency=concurrency)
    count = rounds.count_rounds([case], rounds.TimingOptions())
    sizes = [rounds.block_size(case, calls, count, round_) for round_ in range(count)]
    assert sum(sizes) == calls
    assert min(sizes) >= min(calls, concurrency)
    assert not any(size % concurrency for size in sizes[:-1])


def test_a_duration_bounds_each_candidate_and_ends_on_a_whole_pass(clock):
    items = dict.fromkeys("abc")
    cases = [mb.Case("s", clock.taking(ms), candidate=str(ms), duration=2, items=items) for ms in (1, 400)]
    samples = mb.run(cases, clock=clock, warmup=0)
    assert samples["candidate"].value_counts().to_dict() == {"1": 2001, "400": 6}
    assert set(samples["stopping"]) == {"duration"}
    assert samples.query("candidate == '1'")["iteration"].tolist() == [*range(2001)]


def test_cold_calls_each_follow_a_fresh_setup(clock):
    def run(ctx):
        clock.advance(1 if ctx.state else 9)
        ctx.state.append("warm")

    samples = mb.run(mb.Case("c", run, setup=list, cold=3), clock=clock)
    assert samples.query("phase == 'cold'")["duration_ms"].tolist() == [9, 9, 9]
    assert mb.summarize(samples).set_index("phase")["median_ms"].to_dict() == {"cold": 9, "measure": 1}


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_both_sides_start_on_one_core_and_keep_them_all(monkeypatch):
    moves, allowed = [], {2, 5, 7}
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed)
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cores: moves.append(cores))
    mb.run({"a": dict, "b": dict}, warmup=0)
    assert moves == [{2}, allowed] * 40


def test_the_probe_is_timed_beside_every_block_and_its_work_never_changes():
    samples = mb.run(dict, iterations=40)
    assert (samples["probe_ms"] > 0).all()
    assert (samples.groupby("block")["probe_ms"].nunique() == 1).all()
    assert cpu._probe_work() == 32432


@pytest.mark.parametrize("stop", [None, 600])
def test_a_long_block_keeps_every_call_in_its_place(clock, stop):
    numbers = itertools.count()

    def call():
        number = next(numbers) - 5  # after the warm-up, and the two calls that settle the first block
        if number == stop:
            raise KeyboardInterrupt
        clock.advance(0.001 * (number + 10))
        assert number != 300

    with pytest.warns(mb.MemobenchWarning, match="interrupted") if stop else contextlib.nullcontext():
        samples = mb.run(call, iterations=20 * 700, warmup=3, clock=clock)
    block = samples[samples["block"] == 0]
    assert (block["duration_ms"] * 1000).round().tolist() == [*range(10, (stop or 700) + 10)]
    assert block.loc[~block["ok"], "iteration"].tolist() == [300]
    assert len(samples) == (stop or 14_000)
