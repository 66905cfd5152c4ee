"""Question files and their journals, as the release 7e158c2 wrote them."""

import runpy
import shutil
from pathlib import Path

import pytest

import memobench as mb

STORED = Path(__file__).parent / "7e158c2" / "questions"


@pytest.mark.filterwarnings("error::memobench.MemobenchWarning")
@pytest.mark.parametrize(
    ("name", "n", "answer", "paid"),
    [
        ("whole.jsonl", 4, "a locker", 0),
        ("whole.jsonl", 6, "a locker", 2),
        ("corrected.csv", 4, "in a locker", 0),
        ("stopped.jsonl", 4, "a locker", 1),
    ],
)
def test_the_same_model_pays_only_for_what_is_new(tmp_path, name, n, answer, paid):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    writer = runpy.run_path(str(tmp_path / "writer.py"))

    corpus = mb.corpora.generate_questions(writer["NOTES"], writer["model"], n, save_to=tmp_path / name)

    assert ([query.answer for query in corpus.queries], len(writer["PROMPTS"])) == ([answer] * n, paid)
    assert (tmp_path / f"{name}.journal").read_bytes().startswith((STORED / f"{name}.journal").read_bytes())
