import itertools
import math
import random

import pytest

import memobench as mb
from memobench.experiment import stopping
from tests.support import simulate


def noisy(clock, ms, noise):
    chance = random.Random(ms)
    return lambda: clock.advance(ms * chance.lognormvariate(0, noise))


def test_a_clear_difference_stops_at_the_first_look(clock):
    samples = mb.run({"a": noisy(clock, 1, 0.05), "b": noisy(clock, 2, 0.05)}, clock=clock, until="verdict")
    assert (len(samples), *{*samples["stopping"]}, *{*samples["looks"]}) == (400, "verdict", 1)


def test_rounds_are_added_until_the_verdict_which_a_saved_run_gives_too(clock, tmp_path):
    cases = {"a": noisy(clock, 1, 0.5), "b": noisy(clock, 1.06, 0.5)}
    samples = mb.run(cases, clock=clock, until="verdict", max_time=600, save_to=tmp_path / "run.parquet")
    assert samples["looks"][0] > 1
    assert samples["block"].nunique() == len(samples) / 20 > 20
    assert mb.compare(mb.load(tmp_path / "run.parquet"))["verdict"].tolist() == ["worse"]


def test_processes_are_added_too(tmp_path):
    now, tally = [0], tmp_path / "tally"

    def pace():  # two replicates that disagree, and then steady ones
        with tally.open("a") as file:
            file.write("x")
            return {1: 1800, 2: 2200}.get(file.tell(), 2000)

    def call(ctx):
        now[0] += ctx.state

    cases = [
        mb.Case("c", call, candidate=name, setup=setup) for name, setup in (("a", lambda: 1000), ("b", pace))
    ]
    samples = mb.run(cases, clock=lambda: now[0], until="verdict", processes=2)
    assert mb.compare(samples)[["design", "verdict"]].values.tolist() == [["processes", "worse"]]
    assert (samples["process"].nunique(), samples["looks"][0], samples["stopping"][0]) == (3, 2, "verdict")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ns", "noise", "until", "rounds"),
    [(1e4, 1.0, "verdict", 200), (1e4, 0.01, "verdict", 20), (1e8, 0.5, "verdict", 20), (1e4, 0.5, None, 20)],
)
def test_a_replicate_repeats_its_rounds_only_if_they_are_noisy_and_short(ns, noise, until, rounds):
    now = [0]

    def taking(ns):
        chance = random.Random(ns)
        return lambda: now.append(now.pop() + round(ns * chance.lognormvariate(0, noise)))

    samples = mb.run({"a": taking(ns), "b": taking(2 * ns)}, clock=lambda: now[0], until=until, processes=2)
    assert samples.groupby("process")["block"].nunique().tolist() == [rounds, rounds]


def test_time_runs_out(clock, monkeypatch):
    seconds = itertools.count()
    monkeypatch.setattr(stopping.real_time, "monotonic", lambda: next(seconds))
    cases = [mb.Case("c", clock.taking(ms), candidate=str(ms), setup=dict) for ms in (1, 1.05)]
    samples = mb.run(cases, clock=clock, until="verdict", max_time=8, progress=False)
    assert set(samples["stopping"]) == {"duration"}
    assert len(samples) > 400


def test_later_looks_widen_the_interval_and_raise_the_p_value():
    samples = simulate({"a": 1, "b": 1.03}, processes=6)
    once, third = (mb.compare(frame).iloc[0] for frame in (samples, samples.assign(looks=3)))
    assert third["p_value"] == pytest.approx(12 * once["p_value"])
    assert third["ratio_low"] < once["ratio_low"] < once["ratio_high"] < third["ratio_high"]


def raises_a_false_alarm(seed, most=27):
    """Feed the stopping rule replicates of two equal candidates, with no tolerance to hide behind."""
    everything, taken = simulate({"a": 1, "b": 1}, processes=most, blocks=2, calls=2, seed=seed), 0

    def so_far(columns):
        return everything[everything["process"] < taken].assign(**columns)

    rule = stopping.StoppingRule(so_far, first=3, deadline=math.inf, tolerance=0)
    while taken <= most and rule.needs_more(taken):
        taken += 1
    return rule.columns()["stopping"] == "verdict"


@pytest.mark.slow
def test_looking_again_and_again_keeps_false_alarms_under_alpha():
    assert sum(map(raises_a_false_alarm, range(100))) <= 5


@pytest.mark.parametrize(("tolerance", "verdict"), [(None, "worse"), (0.2, "same")])
def test_the_tolerance_decides_when_to_stop_and_is_kept_for_compare(clock, tolerance, verdict):
    cases = {"a": noisy(clock, 1, 0.01), "b": noisy(clock, 1.1, 0.01)}
    samples = mb.run(cases, clock=clock, until="verdict", tolerance=tolerance)
    assert (samples["stopping"][0], mb.compare(samples)["verdict"].item()) == ("verdict", verdict)


@pytest.mark.parametrize("settings", [{"tolerance": 0.1}, {"tolerance": -1, "until": "verdict"}])
def test_a_tolerance_that_cannot_apply_is_refused(settings):
    with pytest.raises(mb.MemobenchError, match="tolerance"):
        mb.run({"a": dict, "b": dict}, **settings)


def test_a_candidate_that_never_worked_ends_the_run_at_the_first_look():
    with pytest.warns(mb.MemobenchWarning, match=r'"b" has never worked \(ZeroDivisionError'):
        samples = mb.run({"a": dict, "b": lambda: 1 / 0}, until="verdict")
    assert (len(samples), samples["looks"][0]) == (400, 1)
