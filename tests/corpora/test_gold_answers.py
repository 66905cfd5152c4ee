import json

import numpy as np
import pandas as pd
import pytest

import memobench as mb

ASKED = "Where do I live?"


def read(sheet, **settings):
    return mb.corpora.conversations([{"role": "user", "content": "Graz"}], questions=sheet, **settings)


def answers(sheet, **settings):
    (question,) = read(sheet, **settings).questions
    assert (question.text, question.time) == (ASKED, None)
    return [question.answer, *question.alternatives]


@pytest.mark.parametrize("column", ["golden_answer", "Correct Answer", "ground_truths", "expected_response"])
def test_a_column_that_says_it_is_right_wins_over_a_systems_answer(column):
    rows = [{"question": "Who?", "answer": "Bob"}, {"question": ASKED, "answer": "Linz", column: "Graz"}]
    assert [question.answer for question in read(rows).questions] == [None, "Graz"]


@pytest.mark.parametrize(
    "pair",
    [("answer", "reference"), ("answer", "target"), ("Answer", "answer"), ("gold_answer", "ground_truth")],
)
def test_two_columns_that_could_be_the_gold_answer_are_both_named(pair):
    rows = [{"question": ASKED, pair[0]: "Linz", pair[1]: "Graz"}]
    with pytest.raises(mb.MemobenchError, match='"{}" and "{}" could each be'.format(*pair)):
        read(rows)
    assert answers(rows, columns={pair[0]: "answer"}) == ["Linz"]
    assert answers([{"question": ASKED, **dict.fromkeys(pair, "Graz")}]) == ["Graz"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Graz, Austria", ["Graz, Austria"]),
        ("[1, 2]", ["[1, 2]"]),
        (["Graz", "Gratz"], ["Graz", "Gratz"]),
        ('["Graz, Austria", "Graz"]', ["Graz, Austria", "Graz"]),
        (str(np.array(["Graz", "St. Peter's"])), ["Graz", "St. Peter's"]),
        ({"answer": "Graz", "why": "It says so."}, ["Graz"]),
        ("{'text': ['Graz', 'Gratz'], 'answer_start': [3, 9]}", ["Graz", "Gratz"]),
        (pd.Timestamp("2025-03-01"), ["2025-03-01"]),
        (12.0, ["12"]),
        *((gap, [None]) for gap in (float("nan"), pd.NA, "#N/A", "[]", " ")),
    ],
)
def test_a_cell_holds_an_answer_or_alternatives_or_none(cell, expected):
    assert answers([{"question": ASKED, "answer": cell}]) == expected


def test_alternatives_count_in_the_checksum_only_where_there_are_some():
    sums = [
        read([{"question": ASKED, "answer": one}]).sha256 for one in ("Graz", ["Graz"], ["Graz", "Gratz"])
    ]
    assert sums[0] == sums[1] != sums[2]
    assert mb.corpora.sample_conversations().sha256.startswith("092d88957142")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,__expected\nWhere?,not-contains:Linz\n", "is a check, not an answer"),
        (
            "id,question,answer\n1,Where?,Linz\n1,Where?,Graz\n",
            'line 3: the id "1" already has another answer',
        ),
        ("question,answer,answer\nWhere?,Linz,Graz\n", 'the column "answer" appears twice'),
        ("question,answerable\nWhere?,partly\n", 'line 2: "answerable" is "partly"'),
        (
            '{"question": "Where?", "answer": {"city": "Graz", "land": "AT"}}',
            '"city" and "land" could each be',
        ),
        ('{"inputs": {"q": "Where?"}, "outputs": {"a": "Graz", "b": "Linz"}}', '"a" and "b" could each be'),
    ],
)
def test_what_is_no_clear_answer_is_refused(tmp_path, text, message):
    (tmp_path / "sheet").write_text(text)
    with pytest.raises(mb.MemobenchError, match=message):
        read(tmp_path / "sheet")


@pytest.mark.parametrize(
    "marked", [{"answerable": "unanswerable"}, {"Answerable": " FALSCH"}, {"is_impossible": True}]
)
def test_the_usual_ways_to_say_unanswerable(marked):
    assert not read([{"question": ASKED, **marked}]).questions[0].answerable


def chat(role, text):
    return {"messages": [{"role": role, "content": text}]}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(
            {"inputs": {"question": ASKED}, "outputs": {"answer": "Graz"}, "created_at": "2026-01-01"}
        ),
        json.dumps([{"inputs": {"q": ASKED}, "outputs": {"city": "Graz"}, "metadata": {"split": ["base"]}}]),
        json.dumps([{"inputs": chat("user", ASKED), "outputs": chat("assistant", "Graz")}]),
        json.dumps([{"inputs": {"q": ASKED}, "outputs": {"a": "Linz"}, "reference_outputs": {"a": "Graz"}}]),
        json.dumps([{"input": {"question": ASKED}, "output": "Linz", "expected": "Graz"}]),
        f"input_question,output_answer\n{ASKED},Graz\n",
        f"inputs.question,outputs.answer,reference.answer\n{ASKED},Linz,Graz\n",
        pd.DataFrame({"inputs": [{"question": ASKED}], "outputs": [{"answer": "Graz"}]}).to_csv(),
        f"question,__expected\n{ASKED},icontains: Graz\n",
    ],
)
def test_sheets_of_langsmith_and_its_like(tmp_path, text):
    (tmp_path / "sheet").write_text(text)
    assert answers(tmp_path / "sheet") == ["Graz"]


def test_an_experiments_own_outputs_are_never_gold():
    assert answers([{"inputs.question": ASKED, "outputs.answer": "Linz", "execution_time": 0.2}]) == [None]


def test_columns_picks_among_langsmiths_keys():
    rows = [{"inputs": {"q": ASKED, "tone": "dry"}, "outputs": {"a": "Graz", "b": "Linz"}}]
    assert answers(rows, columns={"q": "text", "a": "answer"}) == ["Graz"]
