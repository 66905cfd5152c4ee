import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.display.gate import record_baseline
from memobench.storage.baseline_file import platform_file
from tests.support import simulate


@pytest.fixture
def path(tmp_path):
    return tmp_path / "baseline.json"


@pytest.mark.parametrize("calls", [10, 1000])
@pytest.mark.parametrize(("factor", "verdict"), [(1, "same"), (1.5, "worse")])
def test_a_baseline_gives_the_verdicts_of_the_whole_run(path, calls, factor, verdict):
    earlier = simulate({"a": 1}, calls=calls, background=0.02, seed=1)
    later = simulate({"a": factor}, calls=calls, background=0.02, seed=2)
    kept, whole = (
        mb.compare(later, baseline=baseline, metric=["median", "p95"])
        for baseline in (mb.load(record_baseline(earlier, path)), earlier)
    )
    assert kept["verdict"].tolist() == whole["verdict"].tolist() == [verdict] * 2
    bounds = ["ratio", "ratio_low", "ratio_high"]
    assert kept[bounds].to_numpy() == pytest.approx(whole[bounds].to_numpy(), rel=0.01)


def test_the_probe_in_a_baseline_excuses_a_slower_machine(path):
    baseline = mb.load(record_baseline(simulate({"a": 1}, seed=1), path))
    later = simulate({"a": 1.5}, seed=2)
    assert mb.compare(later, baseline=baseline)["verdict"].tolist() == ["worse"]
    later["probe_ms"] *= 1.5
    assert mb.compare(later, baseline=baseline)["verdict"].tolist() == ["inconclusive"]


def test_a_million_calls_make_a_small_file_with_the_same_statistics(path):
    samples = simulate({"a": 1}, processes=2, calls=25_000, noise=0.5, own_state=True)
    samples.loc[::50, "ok"] = False
    kept = mb.load(record_baseline(samples, path, allow_failures=True))
    assert path.stat().st_size < 40_000
    assert kept.groupby(["process", "block"]).ngroups == 40
    assert kept["own_state"].all()
    [series] = json.loads(path.read_text())["series"]
    assert (series["calls"], series["failures"], series["kept"]) == (1_000_000, 20_000, 2000)
    figures, good = mb.summarize(kept).iloc[0], samples.loc[samples["ok"], "duration_ms"]
    assert figures["error_rate"] == pytest.approx(0.02, abs=0.002)
    assert figures[["median_ms", "p95_ms"]].tolist() == pytest.approx(
        good.quantile([0.5, 0.95]).tolist(), rel=0.01
    )
    assert figures["throughput_per_s"] == pytest.approx(
        1000 * len(good) / samples["duration_ms"].sum(), rel=0.001
    )


@pytest.mark.parametrize("items", [300, 3000])
def test_downsampling_keeps_every_item_s_mean_score(path, items):
    samples = simulate({"a": 1}, calls=300, item=np.arange(6000) % items, peak_mb=3.0)
    samples["item"] = samples["item"].cat.rename_categories(str)
    samples["ndcg@10"] = np.random.default_rng(0).random(6000)
    kept = mb.load(record_baseline(samples, path))
    means = [frame.groupby("item", observed=True)["ndcg@10"].mean().to_dict() for frame in (kept, samples)]
    assert len(kept) <= max(items, 2000)
    assert means[0] == pytest.approx(means[1])
    assert set(kept["peak_mb"]) == {3}


def test_an_update_replaces_its_own_cases_and_leaves_the_others_lines_alone(path):
    record_baseline(
        pd.concat([simulate({"a": 1}, case=case, param_rows=10) for case in ("get", "put")]), path
    )
    before = path.read_text()
    record_baseline(simulate({"a": 5}, case="put", param_rows=10.0, seed=1), path)
    assert mb.load(path).groupby("case", observed=True)["duration_ms"].median().round().tolist() == [1, 5]
    assert path.read_text().partition('"put"')[0] == before.partition('"put"')[0]


def test_a_folder_gets_a_file_for_the_platform_that_took_the_samples(tmp_path):
    folder = tmp_path / "baselines"
    mac, linux = simulate({"a": 1}, machine="Darwin arm64, 8 × M"), simulate({"a": 1})
    assert [record_baseline(run, folder).name for run in (mac, linux)] == [
        "macos-arm64.json",
        "linux-x86_64.json",
    ]
    assert record_baseline(linux.drop(columns="machine"), folder) == platform_file(folder)
    with pytest.raises(mb.MemobenchError, match="one platform at a time"):
        record_baseline(pd.concat([mac, linux]), folder)


def test_error_messages_stay_out_of_git(path):
    samples = simulate({"a": 1}, ok=[True, False] * 100, error_type="OSError", error_message="private note")
    record_baseline(samples, path, allow_failures=True)
    assert "private" not in path.read_text()
    assert set(mb.load(path)["error_type"]) == {"OSError"}


def test_another_kind_of_file_is_never_overwritten(path):
    path.write_text('{"results": []}')
    with pytest.raises(mb.MemobenchError, match="left as it is"):
        record_baseline(simulate({"a": 1}), path)
    assert path.read_text() == '{"results": []}'


def test_a_block_lost_in_a_merge_is_noticed(path):
    lines = record_baseline(simulate({"a": 1}), path).read_text().splitlines()
    path.write_text("\n".join(line for line in lines if '"block":3,' not in line))
    with pytest.raises(mb.MemobenchError, match="190 of its 200 calls"):
        mb.load(path)


def test_what_verdicts_need_is_kept_and_the_hits_are_not(path):
    needed = {"cluster": ["a", "b"] * 100, "headline": [True, False] * 100, "control": True}
    kept = mb.load(record_baseline(simulate({"a": 1}, hits='["note-1"]', **needed), path))
    assert kept[[*needed]].to_dict("list") == needed | {"control": [True] * 200}
    assert "note-1" not in path.read_text()


def test_updates_at_the_same_time_all_land(path):
    runs = [simulate({"a": 1}, case=f"case-{number}") for number in range(6)]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run: record_baseline(run, path), runs))
    assert mb.load(path)["case"].nunique() == len(runs)


def test_downsampling_keeps_how_the_builds_differ(path):
    samples = simulate({"a": 1}, processes=3, calls=100, item=[f"q{n % 100}" for n in range(6000)])
    kept = mb.load(record_baseline(samples.assign(f1=0.5 + samples["process"] / 10), path))
    assert kept.groupby("process")["f1"].mean().tolist() == pytest.approx([0.5, 0.6, 0.7])
