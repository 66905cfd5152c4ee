import pytest

import memobench as mb
from memobench.analysis.baselines import load_either
from tests.storage.tool_files import write
from tests.support import simulate


def test_a_folder_s_runs_come_oldest_first_whatever_their_names(tmp_path):
    mb.save(simulate({"mine": 1}, seed=1), tmp_path / "before.parquet")
    mb.save(simulate({"mine": 2}, seed=2), tmp_path / "after.parquet")
    samples = mb.load(tmp_path)
    assert samples.attrs["files"] == {"run-1": "before.parquet", "run-2": "after.parquet"}
    assert samples["run"].unique().tolist() == ["run-1", "run-2"]
    assert mb.compare(samples)["verdict"].tolist() == ["worse"]


@pytest.mark.parametrize("content", ["", "\n", {"machine_info": {}, "benchmarks": []}, {"results": []}])
def test_one_empty_file_is_left_out_with_a_warning(tmp_path, content):
    write(tmp_path, "pyperf.json")
    write(tmp_path, "empty.json", content)
    with pytest.warns(mb.MemobenchWarning, match=r"left out empty\.json"):
        assert len(mb.load(tmp_path)) == 22


def test_a_folder_of_summaries_is_a_summary_of_runs_named_by_their_files(tmp_path):
    write(tmp_path, "asv.json")
    write(tmp_path, "pytest-benchmark.json")
    assert load_either(tmp_path)["run"].unique().tolist() == ["asv.json", "pytest-benchmark.json"]
    with pytest.raises(mb.MemobenchError, match="only summaries"):
        mb.load(tmp_path)


def test_text_files_count_only_where_there_is_nothing_else(tmp_path):
    write(tmp_path, "go.txt")
    assert mb.load(tmp_path)["case"][0] == "Benchmark_fast-8"
    write(tmp_path, "pyperf.json")
    assert set(mb.load(tmp_path)["case"]) == {"fast", "slow"}


def test_the_columns_of_an_evaluation_survive_every_format(tmp_path):
    samples = simulate({"a": 1}, blocks=1, cluster="7", hits='["1", "2"]', headline=False, control=True)
    for name in ("a.parquet", "a.csv", "a.json"):
        row = mb.load(mb.save(samples, tmp_path / name)).iloc[0]
        assert row[["cluster", "hits", "headline", "control"]].tolist() == ["7", '["1", "2"]', False, True]
        assert "cluster" in mb.load(mb.save(samples.assign(cluster=None), tmp_path / name))
