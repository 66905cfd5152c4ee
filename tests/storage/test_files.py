"""Saving and loading our own formats."""

import json
import pickle
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memobench as mb
from memobench.files import text
from memobench.storage import parquet
from memobench.storage.versions import Format
from tests.support import simulate

VERSIONS = Path(__file__).parents[1] / "storage/versions"

names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=8)
names = (names | st.sampled_from(["NA", "10", "true", "a,b", 'a"b', "a\nb", "1,5", "Total"])).filter(
    lambda name: name == name.rstrip()
)
calls = st.fixed_dictionaries(
    {
        "case": names,
        "candidate": names,
        "duration_ms": st.floats(0, 1e9),
        "ok": st.booleans(),
        "error_message": st.none() | names,
        "param_size": st.none() | st.integers(2, 10**9) | st.floats(0.01, 0.99) | names,
        "ndcg@10": st.floats(0, 1),
    }
)


def rows(frame, columns):
    cells = frame.reindex(columns=columns).astype(object)
    values = cells.where(cells.notna(), None).values.tolist()
    return sorted([repr(float(v) if type(v) is int else v) for v in row] for row in values)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv", "json"])
@settings(max_examples=25)
@given(st.lists(calls, min_size=1, max_size=3))
def test_any_samples_come_back(suffix, records):
    samples = pd.DataFrame(records)
    with tempfile.TemporaryDirectory() as folder:
        loaded = mb.load(mb.save(samples, Path(folder) / f"run.{suffix}"))
    assert rows(loaded, list(samples)) == rows(samples, list(samples))


def test_parquet_keeps_types_categories_stamps_and_mixed_parameters(tmp_path):
    samples = simulate({"old": 1, "new": 2}, blocks=1, calls=2).assign(
        param_mixed=pd.Series([1, "1", True, (1, 2)], dtype=object),
        param_labels=pd.Categorical([10, "auto", None, 2.5]),
        param_rows=pd.Categorical([10, 1, None, 1], categories=[10, 7, 1], ordered=True),
    )
    samples.attrs["runs"] = {"run-0": {"cpu_count": 2}}
    for frame in (samples, samples[samples["candidate"] == "new"]):
        loaded = mb.load(mb.save(frame, tmp_path / "new" / "run"))
        pd.testing.assert_frame_equal(loaded, frame)
        assert [*map(type, loaded["param_mixed"])] == [*map(type, frame["param_mixed"])]
        assert loaded.attrs == samples.attrs


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_text_formats_give_the_same_statistics_and_verdicts(tmp_path, suffix):
    samples = simulate({"old": 1, "new": 1.2}, processes=2, blocks=5, param_rows=100)
    samples.loc[::17, "ok"] = False
    loaded = mb.load(mb.save(samples, tmp_path / f"run.{suffix}"))
    for analyse in (mb.summarize, mb.compare):
        pd.testing.assert_frame_equal(analyse(loaded), analyse(samples))


def test_the_kind_is_told_from_the_content_not_the_name(tmp_path):
    samples = simulate({"a": 1})
    path = mb.save(samples, tmp_path / "run.parquet").rename(tmp_path / "run.csv")
    pd.testing.assert_frame_equal(mb.load(path), samples)


def test_a_folder_loads_each_run_once_and_names_what_it_left_out(tmp_path):
    first, second = simulate({"a": 1}, seed=1), simulate({"a": 1}, seed=2)
    paths = [mb.save(first, tmp_path / "1.parquet"), mb.save(second, tmp_path / "2.parquet")]
    mb.save(first, tmp_path / "3.csv")
    (tmp_path / "limits.json").write_text('{"default": {}}')
    with pytest.warns(mb.MemobenchWarning) as caught:
        loaded = mb.load(tmp_path)
    assert [("limits.json" in str(w.message), "3.csv" in str(w.message)) for w in caught] == [(1, 0), (0, 1)]
    assert loaded["run"].value_counts().to_dict() == {"run-1": 200, "run-2": 200}
    pd.testing.assert_frame_equal(mb.load(paths), loaded)


@pytest.mark.parametrize("damage", [lambda data: data[:-50], lambda data: data[:1500] + b"??" + data[1502:]])
def test_a_damaged_file_gets_one_message(tmp_path, damage):
    path = mb.save(simulate({"a": 1})[["duration_ms", "case"]], tmp_path / "run.parquet")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(mb.MemobenchError, match=r"run\.parquet: .*damaged or cut off"):
        mb.load(path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "SAMPLES", Format("samples", 2))
        paths = [mb.save(simulate({"a": 1}), tmp_path / "run.parquet")]
    for name in ("report-1.json", "baseline-1.json", "history-1.jsonl"):
        paths.append(tmp_path / name)
        paths[-1].write_text((VERSIONS / name).read_text().replace('"version": 1', '"version": 2'))
    for path in paths:
        with pytest.raises(mb.MemobenchError, match=r"version 2 .* upgrade memobench"):
            mb.load_baseline(path)


def test_a_pickle_is_never_unpickled(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "run.parquet").write_bytes(pickle.dumps(Marker()))
    with pytest.raises(mb.MemobenchError, match="not a results file"):
        mb.load(tmp_path / "run.parquet")
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(table, file, **settings):
        file.write(b"PAR1")
        raise OSError(28, "No space left on device")

    path = mb.save(simulate({"a": 1}), tmp_path / "run.parquet")
    monkeypatch.setattr(pq, "write_table", full_disk)
    with pytest.raises(mb.MemobenchError, match="No space left"):
        mb.save(simulate({"b": 1}), path)
    assert list(tmp_path.iterdir()) == [path]
    assert set(mb.load(path)["candidate"]) == {"a"}


@pytest.mark.parametrize(
    ("name", "message"), [("absent.csv", "cannot read"), (".", "no file in this folder")]
)
def test_a_wrong_path_is_named(tmp_path, name, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.load(tmp_path / name)


@pytest.mark.parametrize("name", ["samples-1.parquet", "samples-1.csv", "report-1.json", "baseline-1.json"])
def test_every_released_version_of_the_samples_opens_whole(name):
    samples = mb.load(VERSIONS / name).sort_values(["candidate", "block"], key=lambda c: c.astype(str))
    expected = json.loads((VERSIONS / "contents-1.json").read_text(encoding="utf-8"))
    left_out = {"start_ms", "iteration", "error_message"} if name.startswith("baseline") else set()
    samples["started_at"] = samples["started_at"].astype(str)
    for column in expected.keys() - left_out:
        assert [None if pd.isna(v) else v for v in samples[column]] == expected[column], column
    if name.endswith((".parquet", "report-1.json")):
        assert samples.attrs["runs"] == {"run-0": {"cpu_count": 2}}


def test_every_released_version_of_the_history_opens_whole():
    history = mb.history(VERSIONS / "history-1.jsonl")
    figures = ["candidate", "param_rows", "count", "failures", "median_ms", "ndcg@10", "peak_mb"]
    assert history[figures].values.tolist() == [
        ["old", 100, 4, 0, 3.5, 0.5, 8],
        ["new", 100, 4, 1, 4, 0.5, 8],
    ]
    assert history["captured_at"][0] == pd.Timestamp("2026-01-01T00:00Z")
    assert history.loc[0, ["commit", "machine", "run"]].tolist() == [
        "abc123",
        "Linux x86_64, 2 × Simulated CPU",
        "run-0",
    ]


def test_toml_is_read_as_windows_saves_it_and_its_errors_name_the_line(tmp_path):
    path = tmp_path / "limits.toml"
    path.write_text("[default]\r\nlimit = 5\r\n", encoding="utf-16", newline="")
    assert text.read_toml(path) == {"default": {"limit": 5}}
    path.write_text("[default]\nlimit 5\n")
    with pytest.raises(mb.MemobenchError, match=r"limits\.toml.*line 2"):
        text.read_toml(path)


def test_samples_that_a_run_failed_to_save_pass_a_gate_once_they_are_saved(tmp_path):
    samples = simulate({"a": 1})
    samples.attrs["runs"] = {"run-0": {"save_error": "the disk is full"}}
    assert mb.check(mb.load(mb.save(samples, tmp_path / "run.parquet")), mb.Thresholds(max_p95_ms=9)).ok
    assert not mb.check(samples, mb.Thresholds(max_p95_ms=9)).ok
