import json
import pickle
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobench.adapters.memories.sqlite_memory import SqliteMemory
from memobench.errors import MemobenchError
from memobench.protocols import AgentMemory, Document, hit_ids
from tests.support import shared

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def holding(texts, **settings):
    memory = SqliteMemory(**settings)
    memory.add([Document(id, text) for id, text in texts.items()])
    return memory


def test_it_is_an_agent_memory():
    assert isinstance(SqliteMemory(), AgentMemory)


def test_search_gives_the_reference_ranking_on_scifact():
    folder = shared("retrieval/scifact")
    corpus, queries = (
        [json.loads(line) for line in (folder / name).read_text("utf-8").splitlines()]
        for name in ("corpus.jsonl", "queries.jsonl")
    )
    memory = holding({entry["_id"]: f"{entry['title']} {entry['text']}" for entry in corpus})
    expected = {}
    for query, _, document, *_ in map(str.split, (folder / "fts5-porter.run").read_text().splitlines()):
        expected.setdefault(query, []).append(document)
    texts = {query["_id"]: query["text"] for query in queries}
    for query in list(expected)[::5]:
        assert hit_ids(memory.search(texts[query], 10)) == expected[query]


def test_the_tokenizer_decides_whether_words_are_stemmed():
    texts = {"a": "deploying today"}
    assert hit_ids(holding(texts).search("deploys", 5)) == ["a"]
    assert holding(texts, tokenizer="unicode61").search("deploys", 5) == []


@pytest.mark.parametrize(
    ("asked", "wanted", "other"),
    [
        ("谁会弹钢琴", "我姐姐每天晚上弹钢琴", "明天上午要开会"),
        ("狗", "邻居的狗很吵", "邻居的车很新"),
        ("python", "我用Python写程序", "我用筷子吃饭"),
        ("好きなラーメンは", "昨日ﾗｰﾒﾝを食べました", "明日は雨でしょう"),
        ("แมวชื่ออะไร", "ฉันมีแมวสองตัว", "พรุ่งนี้ฝนจะตก"),
        ("고양이", "우리 고양이는 검은색이다", "내일 회의가 있다"),
        ("किताब", "मेरी किताब मेज़ पर है", "कुतुब मीनार दिल्ली में है"),
        ("مدرسة", "ذَهَبْتُ إِلَى الْمَدْرَسَةِ", "الجو حار اليوم"),
        ("שלום", "שָׁלוֹם לכולם", "בוקר טוב"),
        ("re\u0301sume\u0301", "my résumé", "my sume"),
    ],
)
def test_words_are_found_in_any_script(asked, wanted, other):
    memory = holding({"other": other, "wanted": wanted, "third": "tea", "fourth": "coffee"})
    assert hit_ids(memory.search(asked, 1)) == ["wanted"]
    memory.add([Document("wanted", "water")])
    assert "wanted" not in hit_ids(memory.search(asked, 5))


def test_a_file_of_the_first_layout_is_indexed_again(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "memory.db")) as connection:
        connection.executescript("""
            CREATE TABLE memobench_namespaces (number INTEGER PRIMARY KEY, name UNIQUE, tokenizer, version);
            INSERT INTO memobench_namespaces VALUES (1, 'default', 'porter unicode61', 1);
            CREATE TABLE memobench_memories_1
                (row INTEGER PRIMARY KEY, id UNIQUE, uses, used_at, text, metadata, embedding);
            INSERT INTO memobench_memories_1 VALUES (1, 'a', 0, 0, '我喜欢绿茶 tea', NULL, NULL);
            CREATE VIRTUAL TABLE memobench_index_1 USING fts5
                (text, content=memobench_memories_1, content_rowid=row, tokenize='porter unicode61');
            INSERT INTO memobench_index_1 (memobench_index_1) VALUES ('rebuild');
        """)
    memory = SqliteMemory(path)
    assert [hit_ids(memory.search(word, 5)) for word in ("绿茶", "tea")] == [["a"], ["a"]]
    memory.add([Document("a", "coffee")])
    assert memory.search("绿茶 tea", 5) == []


@pytest.mark.parametrize("tokenizer", ["portr", "porter'); SELECT 1; --"])
def test_an_unknown_tokenizer_is_refused_at_once(tokenizer):
    with pytest.raises(MemobenchError, match="choose one such as"):
        SqliteMemory(tokenizer=tokenizer)


@given(st.text() | st.sampled_from(['NOT "x', "a NEAR(b", "text:*", "_", "-", "' OR 1=1"]))
def test_any_text_is_searched_for_and_never_obeyed(text):
    memory = holding({"a": "marker", "b": text})
    assert "a" in hit_ids(memory.search(f"{text} marker", 5))


def test_a_known_id_is_replaced_in_the_index_too():
    memory = holding({"a": "tea", "b": "water"})
    memory.add([Document("a", "juice"), Document("a", "coffee")])
    assert (len(memory), memory.search("tea juice", 5)) == (2, [])
    assert hit_ids(memory.search("coffee", 5)) == ["a"]


def test_a_batch_that_fails_stores_nothing():
    memory = SqliteMemory()
    with pytest.raises(sqlite3.IntegrityError):
        memory.add([Document("a", "tea"), Document("b", None)])
    assert (len(memory), memory.search("tea", 5)) == (0, [])


def test_recall_favours_what_was_used_and_search_does_not():
    memory = holding({"a": "green tea", "b": "black tea"}, clock=lambda: 0)
    memory.recall("black", 1)
    assert hit_ids(memory.recall("tea", 2)) == ["b", "a"]
    assert hit_ids(memory.search("tea", 2)) == ["a", "b"]


def test_recall_favours_the_recent():
    times = iter([0, 1e7, 1e7])
    memory = holding({"old": "green tea"}, clock=lambda: next(times))
    memory.add([Document("new", "black tea")])
    assert hit_ids(memory.recall("tea", 2)) == ["new", "old"]


def test_hybrid_recall_fuses_words_and_vectors():
    memory = SqliteMemory()
    assert memory.recall("tea", 3, embedding=[1, 0]) == []
    memory.add(
        [Document("words", "tea"), Document("vector", "oolong", [5, 0]), Document("far", "x", [-1, 0])]
    )
    memory.add([Document("both", "tea time", [1, 0.2])])
    found = hit_ids(memory.recall("tea", 3, embedding=[1, 0]))
    assert (found[0], set(found)) == ("both", {"both", "words", "vector"})
    with pytest.raises(MemobenchError, match="3 dimensions"):
        memory.recall("tea", 3, embedding=[1, 0, 0])


def test_a_walk_survives_cycles_and_stops_at_its_depth():
    memory = SqliteMemory()
    for source, target in ["ab", "bc", "ca", "cd", "bb"]:
        memory.link(source, target, "led_to", NOON)
    assert [hit_ids(memory.neighbours("a", depth)) for depth in (0, 1, 2, 10**9)] == [
        [],
        ["b"],
        ["b", "c"],
        ["b", "c", "d"],
    ]


def test_a_timeline_is_in_order_of_time_across_zones():
    memory = SqliteMemory()
    memory.link("a", "noon", "led_to", NOON.replace(tzinfo=None))
    memory.link("a", "morning", "led_to", datetime(2026, 1, 1, 18, tzinfo=timezone(timedelta(hours=9))))
    assert [(link.target, link.valid_from.hour) for link in memory.timeline("a")] == [
        ("morning", 9),
        ("noon", 12),
    ]


def test_namespaces_see_nothing_of_each_other():
    work = holding({"a": "tea"})
    home = work.within('home"; --')
    home.add([Document("a", "coffee")])
    home.link("a", "b", "led_to", NOON)
    assert (work.search("coffee", 5), work.timeline("a")) == ([], [])
    home.clear()
    assert (len(home), home.timeline("a"), home.search("coffee", 5), len(work)) == (0, [], [], 1)


def test_a_used_memory_pickles_and_the_copy_starts_empty():
    copy = pickle.loads(pickle.dumps(holding({"a": "tea"}, tokenizer="trigram")))
    assert (len(copy), copy.settings()["tokenizer"]) == (0, "trigram")


def test_threads_share_one_memory():
    memory = SqliteMemory()

    def add_and_find(number):
        memory.add([Document(str(number), f"word{number}")])
        return hit_ids(memory.recall(f"word{number}", 1))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_find, range(100))) == [[str(number)] for number in range(100)]


def test_reopening_keeps_the_memories_and_closing_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    memory = holding({"a": "tea"})
    for _ in range(2):
        memory.reopen()
        assert hit_ids(memory.recall("tea", 1)) == ["a"]
    memory.close()
    assert (list(tmp_path.iterdir()), len(memory)) == ([], 0)


def test_forgetting_a_chat_removes_its_memories_and_links_for_one_user():
    memory = SqliteMemory()
    for one in (memory, memory.for_user("ann")):
        one.add([Document(id, "tea", metadata={"chat": chat}) for id, chat in (("a", "c1"), ("b", "c10"))])
        one.link("b", "a", "led_to", NOON)
    memory.forget("c1")
    memory = memory.reopen()
    assert (hit_ids(memory.search("tea", 5)), memory.timeline("b")) == (["b"], [])
    assert len(memory.for_user("bob").for_user("ann")) == 2


def test_a_file_is_made_on_first_use_and_outlives_closing(tmp_path):
    path = tmp_path / "memory.db"
    memory = SqliteMemory(path)
    assert not path.exists()
    memory.add([Document("a", "tea")])
    memory.close()
    assert hit_ids(SqliteMemory(path).search("tea", 1)) == ["a"]
    with pytest.raises(MemobenchError, match="indexed with the tokenizer"):
        SqliteMemory(path, tokenizer="trigram").search("tea", 1)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE memobench_namespaces SET version = version + 1")
    with pytest.raises(MemobenchError, match="newer memobench"):
        memory.search("tea", 1)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (path := tmp_path / "notes.txt").write_text("not a database " * 20)
    with pytest.raises(MemobenchError, match=r"notes\.txt: cannot open"):
        SqliteMemory(path).search("tea", 1)
