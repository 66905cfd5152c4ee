import base64
import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from datetime import date

import pytest

from memobench.corpora.behaviours.steps import Ask
from memobench.evaluation.behaviour.matching import fault_in, mentions_day
from memobench.evaluation.behaviour.store_files import files_holding
from memobench.protocols import Question

DAY = date(2021, 9, 23)


@pytest.mark.parametrize(
    "text",
    [
        *("2021-09-23", "2021-09-23T11:05:00Z", "2021/9/23", "2021.09.23", "20210923", "2021年9月23日"),
        *("23/09/2021", "9/23/2021", "23.9.21", "09-23-21", "23. 9. 2021", "23-Sep-2021", "23SEP21"),
        *("[Thursday 23 September 2021, 11:05]", "the 23rd of September, 2021", "September 23, 2021"),
        *("Sept. 23rd 2021", "Thu Sep 23 11:05:00 2021", "Thu Sep 23 11:05:00 UTC 2021", "2021 Sep 23"),
        *("the twenty-third of September 2021", "23 September '21", "note_2021_09_23.md"),
    ],
)
def test_a_day_counts_in_any_usual_spelling(text):
    assert mentions_day(text, DAY)


@pytest.mark.parametrize(
    "text",
    [
        *("2021-09-24", "2022-09-23", "2021-10-23", "September 2021", "23 September", "23 September 2023"),
        *("23 September, 21:05", "September 23, 2104", "123/09/2021", "2021-09-230", "23 October 2021"),
        "She was 23 in 2021, and moved in September",
    ],
)
def test_another_day_or_a_part_of_one_does_not(text):
    assert not mentions_day(text, DAY)


@pytest.mark.parametrize(
    ("memories", "passes"),
    [
        (["It is NEWTON"], True),
        (["It is Newton", "It is Oldham"], True),
        (["It is Oldham", "It is Newton"], False),
        (["It is Oldham. It is now Newton."], False),
        (["it is oldham it is newton"], False),
        (["She moved from Oldham to Newton"], True),
        (["It is Newton (before that, Oldham)"], True),
        (["It is Oldham"], False),
        ([], False),
    ],
)
def test_the_new_value_must_come_before_the_old_or_be_said_to_replace_it(memories, passes):
    ask = Ask("update-1", Question("Where?"), ("Newton",), outdated="Oldham")
    assert (fault_in(ask, memories, memories, ()) is None) == passes


def test_a_fact_counts_only_within_the_budget_and_a_leak_anywhere():
    memories = ["Firstname", "Secondname"]
    wanted, unwanted = (
        Ask("a", Question("Who?"), **{rule: ("Secondname",)}) for rule in ("present", "absent")
    )
    codes = [fault_in(ask, memories, memories[:1], ()).code for ask in (wanted, unwanted)]
    assert codes == ["past budget", "present"]


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("history", data)
    return file.getvalue()


@pytest.mark.parametrize(
    "encode",
    [
        *(bytes, bytes.upper, gzip.compress, zlib.compress, bz2.compress, lzma.compress, zipped),
        *(lambda data, pad=pad: base64.b64encode(b" " * pad + data) for pad in range(3)),
        *(lambda data, name=name: data.decode().encode(name) for name in ("utf-16", "utf-16-be", "utf-32")),
        lambda data: data.hex().upper().encode(),
    ],
)
def test_a_value_is_found_in_a_file_however_it_is_encoded(tmp_path, encode):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/old").write_bytes(b"x\x9c header" + encode(b"My tutor is Velmandrova. " * 9) + b"end")
    assert files_holding(tmp_path, ["Velmandrova", "Corlimbathe"]) == {"Velmandrova": "logs/old"}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_name_counts_and_a_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "velmandrova.pipe")
    assert files_holding(tmp_path, ["Velmandrova"]) == {"Velmandrova": "velmandrova.pipe"}
