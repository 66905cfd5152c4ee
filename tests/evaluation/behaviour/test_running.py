"""Scenarios go through the same journal, cap and executors as questions, and are read by the same calls."""

import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from click.testing import CliRunner

import memobench as mb
from memobench.candidates.timeouts import CallTimeoutError
from memobench.cli import main
from memobench.errors import MemobenchError, MemobenchWarning
from memobench.reports import Report
from memobench.reports.sections.behaviours import behaviours
from tests.evaluation.behaviour import stores

FEW = mb.corpora.scenarios(["update", "forget", "isolation"], n=10)


class NoUsers(stores.Sound):
    for_user = None


class Paid(stores.Sound):
    """Each chat costs a cent, and each user's system, like each reopened one, counts for itself."""

    cents = 0

    def remember(self, chat):
        self.cents += 1
        super().remember(chat)

    def usage(self):
        return {"cost_usd": self.cents / 100}


def evaluate(systems, scenarios=FEW, **options):
    return mb.evaluate(systems, scenarios, **{"controls": (), "progress": False, **options})


def stated(samples):
    return next(iter(samples.attrs["runs"].values()))["evaluation"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("behaviour")
    systems = {"leaky": stores.OneUserSeesAnother, "single": NoUsers, "sound": stores.Sound}
    evaluate(systems, out=out, controls=None)
    return out


@pytest.fixture
def samples(folder):
    return mb.load(folder)


def test_there_is_a_row_for_each_check_and_a_cluster_for_each_store(samples):
    assert set(samples["case"]) == {"evaluate/behaviour"}
    assert samples["candidate"].unique().tolist() == ["leaky", "single", "sound", "bm25"]
    assert set(samples.groupby(["candidate", "cluster"], observed=True).size()) == {5}
    assert samples["ok"].all()
    assert "MEMOBENCH_STORE" not in os.environ


def test_the_table_has_intervals_and_says_what_is_not_offered(samples):
    lines = str(mb.table(samples)).splitlines()
    row = next(line for line in lines if line.startswith("isolation "))
    assert " ".join(row.split()) == "isolation 0% (0–31%) not offered 100% (69–100%) 100% (69–100%)"
    assert lines[0].startswith("leaky fails checks of isolation. single does not offer isolation")
    texts = [text.get_text() for text in mb.plot.behaviours(samples).texts]
    assert (texts.count("not offered"), texts.count("0–31%")) == (1, 1)


@pytest.mark.slow
def test_a_report_draws_the_table(samples):
    shown = list(behaviours(Report(samples)._data))
    assert any("not offered" in output.data.get("image/svg+xml", "") for output in shown)


@pytest.mark.parametrize(("name", "passes"), [("sound", True), ("leaky", False), ("single", False)])
def test_a_limit_needs_the_behaviour_offered_and_every_check_passed(samples, name, passes):
    assert mb.check(samples[samples["candidate"] == name], at_least={"isolation": 1}).ok == passes


def test_a_limit_on_a_behaviour_that_was_not_run_fails(samples):
    assert not mb.check(samples[samples["candidate"] == "sound"], at_least={"restart": 1})


def test_the_command_line_gates_by_a_file_or_an_option(folder, tmp_path):
    (file := tmp_path / "thresholds.toml").write_text("[default.at_least]\nisolation = 1\n")
    for limit, status in ((["--thresholds", str(file)], 1), (["--at-least", "forget=1"], 0)):
        assert CliRunner().invoke(main, ["check", str(folder), *limit]).exit_code == status


def test_each_behaviour_is_compared_where_both_offer_it(samples):
    verdicts = mb.compare(samples, "sound", metric="isolation").set_index("candidate")["verdict"]
    assert (verdicts["leaky"], "single" in verdicts) == ("worse", False)


def test_offering_less_does_not_win_a_choice(samples):
    rivals = samples[samples["candidate"].isin(["single", "sound"])].copy()
    rivals.loc[rivals["item"] == "isolation-1", "passed"] *= 0
    assert mb.choose(rivals).query("chosen")["candidate"].tolist() == ["sound"]


def test_a_limit_rules_out_what_fails_a_behaviour_or_lacks_it(samples):
    chosen = mb.choose(samples, at_least={"isolation": 1}).query("chosen")
    assert chosen["candidate"].tolist() == ["sound"]


def test_a_failed_check_is_explained_in_a_few_lines(folder):
    wrong = mb.explain(folder).query("wrong and candidate == 'leaky'")
    lines = wrong["steps"].iloc[0].splitlines()
    leaked = lines[-1].split('"')[1]
    assert lines[-1] == f'Failed: "{leaked}" came back, and must not.'
    assert [line.strip()[0] == "#" for line in lines[:-1] if leaked in line] == [False, False, True]
    assert wrong["steps"].str.len().max() < 2000


def test_work_is_reused_until_the_terms_change(tmp_path):
    def made(**options):
        return stated(evaluate(stores.Sound, out=tmp_path, **options))["made"]["retrieve"]

    assert [made(), made(), made(context_tokens=500)] == [30, 0, 30]


def test_a_dry_run_gives_the_size_and_runs_nothing(tmp_path):
    calls = evaluate(stores.Sound, out=tmp_path / "out", dry_run=True).set_index("stage")["calls"]
    chats, questions = (sum(len(getattr(one, name)) for one in FEW.stores) for name in ("chats", "questions"))
    assert calls.to_dict() == {"ingest": chats, "retrieve": questions, "check": 30}
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_cap_stops_a_run_and_the_next_call_finishes_it(tmp_path):
    with pytest.warns(MemobenchWarning, match="max_cost_usd"):
        stopped = evaluate(Paid, out=tmp_path, max_cost_usd=0.16)
    assert stated(stopped)["spend_usd"]["systems"] <= 0.16 + 1e-9
    assert 0 < stopped["pending"].sum() == stopped["passed"].isna().sum() < len(stopped)
    assert not mb.check(stopped, at_least={"update": 1})
    finished = evaluate(Paid, out=tmp_path)
    assert stated(finished)["made"]["retrieve"] == stopped["pending"].sum()
    assert finished["cost_usd"].sum() == pytest.approx(sum(len(one.chats) for one in FEW.stores) / 100)


@pytest.mark.slow
def test_stores_side_by_side_keep_their_files_apart():
    with ThreadPoolExecutor(3) as pool:
        for options in ({"concurrency": 3}, {"executor": pool}):
            assert evaluate(stores.Sound, **options)["passed"].eq(1).all()


@pytest.mark.slow
def test_a_system_that_hangs_in_one_behaviour_is_still_tested_in_the_others():
    class Hanging(stores.Sound):
        def forget(self, chat_id):
            raise CallTimeoutError("the call took longer than its timeout")

    with pytest.warns(MemobenchWarning, match="failed on 11 of 22 checks"):
        samples = evaluate(Hanging, mb.corpora.scenarios(["forget", "restart"], n=11))
    assert samples.groupby("category", observed=True)["passed"].mean().tolist() == [0, 1]


def test_growth_keeps_the_time_at_both_sizes():
    samples = evaluate({}, mb.corpora.scenarios("growth", n=2), controls=["bm25"])
    assert (samples[["small_store_ms", "duration_ms"]] > 0).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reader": str}, "no reader or judge"),
        ({"context_tokens": [500, 2000]}, "one budget"),
        ({"controls": ["gold evidence"]}, "no memory system"),
    ],
)
def test_what_scenarios_cannot_use_is_refused(options, message):
    with pytest.raises(MemobenchError, match=message):
        evaluate(stores.Sound, **options)


def test_the_command_line_takes_scenarios_as_its_data(tmp_path):
    options = ["--behaviour", "erase", "--behaviour", "restart", "--checks", "2", "--no-report"]
    result = CliRunner().invoke(main, ["evaluate", "scenarios", *options, "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    assert "bm25 does not offer erase, and passes every other check." in result.output
    assert pd.read_parquet(tmp_path / "samples.parquet")["passed"].count() == 2
