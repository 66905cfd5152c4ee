import gzip

import pytest

import memobench as mb
from memobench.files.text import array_entries, read_text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_usual_encodings_read_alike(tmp_path, encoding, pack):
    (tmp_path / "a").write_bytes(pack("café – 5 €\n".encode(encoding)))
    assert read_text(tmp_path / "a") == "café – 5 €\n"


def test_the_limit_counts_unpacked_bytes(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(b"x" * 1001))
    assert len(read_text(tmp_path / "a", 1001)) == 1001
    with pytest.raises(mb.MemobenchError, match="larger than the limit"):
        read_text(tmp_path / "a", 1000)


def test_only_a_sound_array_is_read_entry_by_entry():
    assert list(array_entries('[{"a": "é"}, 2]'.encode("cp1252"), "t")) == [{"a": "é"}, 2]
    assert [array_entries(data, "t") for data in (b'{"a": 1}', b"[1, 2", b"[" * 100_000)] == [None] * 3


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "naïve"),
        ("cp1252", "Perché è così"),
        ("cp1250", "Mieszkam w Łodzi, w żółtym domu koło dworca"),
        ("cp1251", "Борис работает в Самаре"),
        ("gbk", "我住在杭州。我喜欢喝茶"),
        ("cp932", "私は東京に住んでいます"),
    ],
)
@pytest.mark.parametrize("english_rows", [0, 50])
def test_a_sheet_is_read_in_the_code_page_of_its_country(tmp_path, encoding, text, english_rows):
    sheet = "id;text\n" + "0;We went to the coast in the summer\n" * english_rows + f"1;{text}\n"
    (tmp_path / "a").write_bytes(sheet.encode(encoding))
    assert read_text(tmp_path / "a") == sheet
