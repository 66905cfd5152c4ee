import math

from memobench.analysis.notes import Code, Note, codes, join_codes
from memobench.display import notes


def test_codes_and_words_come_back_in_step_whatever_the_users_text_holds():
    found = [Note(Code.ALL_FAILED, error=" (a; b {c})"), Note(Code.NO_PROBE)]
    row = {"note": notes.join(found), "note_codes": join_codes(found)}
    assert codes(row) == [Code.ALL_FAILED, Code.NO_PROBE]
    assert notes.sentences(row) == ["every call failed (a, b {c})", notes.say(found[1])]


def test_a_row_without_notes_has_no_codes_after_a_trip_through_csv():
    row = {"note": math.nan, "note_codes": math.nan}
    assert (codes(row), notes.sentences(row)) == ([], [])


def test_every_code_has_words():
    assert set(notes.WORDS) == set(Code)
