"""Each journal in 7e158c2/journals is what that commit left when `measure` was cut short.

`opened.json` is what that commit read from them.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import memobench as mb
from memobench.measure import stamp

JOURNALS = Path(__file__).parent / "7e158c2" / "journals"
SETTINGS = {"killed": {}, "killed-in-workers": {"processes": 2}, "interrupted": {"keep_warmup": True}}


def measure(name, before_each=list):
    def search(candidate):
        return mb.Case(
            "search",
            lambda ctx: 1 / ctx.item,
            candidate=candidate,
            params={"size": 10},
            items={"tea": 1, "fails": 0},
            categories={"tea": "drink"},
            score=lambda _: {"ndcg@10": 0.5, "hits": ["note"]},
            failure_scores={"ndcg@10": 0},
        )

    cases = [search("old"), search("new"), mb.Case("add", dict, before_each=before_each)]
    return mb.run(cases, iterations=4, warmup=1, save_to=f"{name}.parquet", resume=True, **SETTINGS[name])


@pytest.fixture(autouse=True)
def where_they_were_written(tmp_path, monkeypatch):
    shutil.copytree(JOURNALS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMOBENCH_MACHINE", "a machine")
    monkeypatch.setattr(stamp, "__version__", "0.1.0")
    monkeypatch.setattr(stamp, "_git_state", lambda: (None, False))


@pytest.mark.parametrize("name", SETTINGS)
def test_a_released_journal_opens_whole(name):
    released = json.loads((JOURNALS / "opened.json").read_text(encoding="utf-8"))[name]
    frame = mb.load(f"{name}.parquet")
    expected = pd.DataFrame(**released["frame"])
    opened = pd.DataFrame(**json.loads(frame.to_json(orient="split", date_format="iso", index=False)))
    pd.testing.assert_frame_equal(opened[expected.columns], expected)
    assert frame.attrs["runs"] == released["stamps"]
    assert not mb.check(frame).ok


@pytest.mark.parametrize("name", SETTINGS)
def test_a_released_journal_resumes_and_keeps_what_was_finished(name):
    before, resumed = mb.load(f"{name}.parquet"), measure(name)
    kept = resumed[resumed["session"] == 0]
    finished = before[(before["case"] == "search") | (before["process"] < before["process"].max())]
    assert kept["duration_ms"].tolist() == finished["duration_ms"].tolist()
    timed = resumed[resumed["phase"] == "measure"]
    assert timed.groupby(["case", "candidate", "process"], observed=True).size().tolist() == [4] * 3 * (
        SETTINGS[name].get("processes", 1)
    )
    assert set(resumed["stopping"]) == {"count"}
    assert not Path(f"{name}.parquet.journal").exists()
