"""Commit 7e158c2 wrote these folders, one up to a kill, and `opened.json` is what it read from them."""

import json
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest

import memobench as mb
from tests.evaluation.doubles import CALLS, evaluate, reader

FOLDERS = Path(__file__).parent / "7e158c2/evaluations"
OPENED = json.loads((FOLDERS / "opened.json").read_text(encoding="utf-8"))


def assert_whole(folder, name):
    for function in (mb.load, mb.explain):
        expected = pd.DataFrame(**OPENED[name][function.__name__])
        opened = pd.DataFrame(
            **json.loads(function(folder).to_json(orient="split", date_format="iso", index=False))
        )
        pd.testing.assert_frame_equal(opened[expected.columns], expected)


@pytest.mark.parametrize("name", OPENED)
def test_a_released_folder_opens_whole(name):
    assert_whole(FOLDERS / name, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", OPENED)
def test_a_released_folder_gets_a_report(name, tmp_path):
    page = mb.report(FOLDERS / name, tmp_path, texts=True).read_text(encoding="utf-8")
    assert {"finished": "Which pet?", "killed": "it has 3 of 8 results"}[name] in page


@pytest.mark.parametrize("name", OPENED)
def test_a_run_in_a_released_folder_says_first_that_it_pays_again_and_deletes_nothing(name, tmp_path):
    folder = shutil.copytree(FOLDERS / name, tmp_path / name)
    with (
        pytest.raises(mb.MemobenchWarning, match="cannot be reused"),
        warnings.catch_warnings(action="error"),
    ):
        evaluate(reader=reader, out=folder)
    assert not CALLS
    assert_whole(folder, name)
    with pytest.warns(mb.MemobenchWarning, match="cannot be reused"):
        evaluate(reader=reader, out=folder)
    assert_whole(folder / "version-1", name)
    assert (folder / "journal.jsonl").read_bytes().startswith((FOLDERS / name / "journal.jsonl").read_bytes())
    with warnings.catch_warnings(action="error"):
        evaluate(reader=reader, out=folder)
    assert not CALLS
