"""The readers of users' data: what ten times the input costs, and how soon too much is refused.

python benchmarks/readers.py [--rows 1000] [--rounds 3] [--only beam]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import at_most, finish, in_turns

import memobench as mb

TEXT = "Planted garlic along the south fence, and will harvest it when the lower leaves turn brown"


def saved(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def chat_log(folder, rows):
    messages = (
        {"conversation": n // 100, "time": 1.7e9 + 900 * n, "role": "user", "content": f"{TEXT} {n}"}
        for n in range(rows)
    )
    return partial(mb.corpora.conversations, saved(folder / "chats.jsonl", json_lines(messages)))


def chatgpt_export(folder, rows):
    message = {"author": {"role": "user"}, "content": {"parts": [TEXT]}}
    mapping = {str(n): {"parent": str(n - 1), "message": message} for n in range(rows)}
    return partial(mb.corpora.load, saved(folder / "export.json", json.dumps([{"mapping": mapping}])))


def claude_export(folder, rows):
    parts = [{"type": "thinking", "thinking": TEXT}, {"type": "text", "text": f"<think>{TEXT}"}]
    messages = [
        {"uuid": str(n), "parent_message_uuid": str(n - 1), "sender": ("human", "assistant")[n % 2]}
        | {"created_at": 1.7e9 + 900 * n, "text": TEXT, "content": parts[::-1]}
        for n in range(rows)
    ]
    chats = [{"uuid": "c", "chat_messages": messages}]
    return partial(mb.corpora.conversations, saved(folder / "export.json", json.dumps(chats)))


def langchain_log_of_many_users(folder, rows):
    messages = [{"type": kind, "data": {"content": TEXT}} for kind in ("human", "tool", "ai", "human", "ai")]
    chats = ({"conversation_id": n % 3, "user_id": n // 3, "messages": messages} for n in range(rows // 5))
    return partial(mb.corpora.conversations, saved(folder / "chats.jsonl", json_lines(chats)))


def one_long_reply(folder, rows):
    text = "<think> ``` \ue200 【 ` <details" + f"<thinking>{TEXT} \ue200cite\ue202turn0\ue201 【" * rows
    return partial(mb.corpora.conversations, [{"role": "assistant", "content": f"So {text}"}])


def mixed_zip(folder, rows):
    with zipfile.ZipFile(folder / "export.zip", "w") as archive:
        for n in range(rows // 20):
            archive.writestr(f"{n}/note.md", TEXT)
            archive.writestr(f"{n}/chat.jsonl", json_lines([{"role": "user", "content": TEXT}] * 2))
            archive.writestr(f"{n}/photo.png", "")
    return partial(mb.corpora.conversations, folder / "export.zip")


def one_long_note(folder, rows):
    saved(folder / "book.md", f"{TEXT}.\n" * rows * 10)
    return partial(mb.corpora.conversations, folder)


def sheet_in_windows_1251(folder, rows):
    text = "question;answer\n" + "".join(f"Где растёт чеснок {n}?;вдоль забора\n" for n in range(rows))
    (folder / "sheet.csv").write_bytes(text.encode("cp1251"))
    return partial(mb.corpora.load, {"m": TEXT}, queries=folder / "sheet.csv")


def langsmith_sheet(folder, rows):
    examples = (
        {"inputs": {"question": f"What is {n}?"}, "outputs": {"answer": [TEXT, n]}} for n in range(rows)
    )
    return partial(mb.corpora.load, {"m": TEXT}, queries=saved(folder / "sheet.jsonl", json_lines(examples)))


def locomo(folder, rows):
    fields = {f"session_{n}_date_time": "1:56 pm on 8 May, 2023" for n in range(rows // 20)} | {
        f"session_{n}": [{"speaker": "Ann", "dia_id": f"D{n}:{at}", "text": TEXT} for at in range(20)]
        for n in range(rows // 20)
    }
    asked = [{"question": "What?", "evidence": [f"D{n // 4}:1"], "category": 4} for n in range(rows // 5)]
    text = json.dumps([{"conversation": fields, "qa": asked}])
    return partial(mb.corpora.conversations, saved(folder / "locomo.json", text))


def longmemeval(folder, rows):
    ids = [f"s{n}" for n in range(rows // 10)]
    entry = {
        "question_id": "q",
        "question": "What?",
        "answer_session_ids": ["s0"],
        "haystack_session_ids": ids,
    }
    entry["haystack_dates"] = ["2023/05/25 (Thu) 20:21"] * len(ids)
    entry["haystack_sessions"] = [[{"role": "user", "content": TEXT}] * 10] * len(ids)
    return partial(mb.corpora.conversations, saved(folder / "longmemeval.json", json.dumps([entry])))


def beam_parts(messages, text):
    """Return batches of 100 messages, and the questions."""
    batches = [
        [
            {"role": ("user", "assistant")[n % 2], "id": n, "content": f"{n} {text} ->-> 1,2"}
            | {"time_anchor": None if n % 100 else "March-12-2024"}
            for n in range(first, first + 100)
        ]
        for first in range(0, messages, 100)
    ]
    question = {
        "question": "What was planted?",
        "answer": "garlic",
        "rubric": ["garlic"],
        "source_chat_ids": [0],
    }
    return batches, {"information_extraction": [question] * 20}


def beam_folder(folder, rows, text=TEXT):
    batches, questions = beam_parts(rows, text)
    (folder / "probing_questions").mkdir()
    saved(folder / "probing_questions/probing_questions.json", json.dumps(questions))
    plans = [{"plan-1": [{"turns": [batch]} for batch in batches]}]
    return partial(
        mb.corpora.conversations, saved(folder / "chat.json", json.dumps(plans, ensure_ascii=False))
    )


def beam_parquet(folder, rows, text=TEXT):
    batches, questions = beam_parts(rows, text)
    row = {"conversation_id": "1", "chat": batches, "probing_questions": repr(questions)}
    pq.write_table(pa.Table.from_pylist([row]), folder / "beam.parquet")
    return partial(mb.corpora.conversations, folder / "beam.parquet")


def conversation_column(folder, rows):
    documents = "id,conversation,text\n" + "".join(f'{n % 10},{n // 10},"{TEXT}"\n' for n in range(rows))
    queries = [{"question": "What?", "conversation": n, "relevant": [1]} for n in range(rows // 10)]
    return partial(mb.corpora.load, saved(folder / "memories.csv", documents), queries=queries)


def notes(folder, rows):
    for n in range(rows // 5):
        saved(folder / f"{n}.md", f"{TEXT} {n}\n" * 5)
    return partial(mb.corpora.load, folder)


def golden_set(folder, rows):
    text = "question,relevant,answer\n" + "".join(f"What is {n}?,m{n}; m0,garlic\n" for n in range(rows))
    documents = {f"m{n}": TEXT for n in range(rows)}
    return partial(mb.corpora.load, documents, queries=saved(folder / "golden.csv", text))


def judgements_by_id(folder, rows):
    grades = {f"q{n}": {f"m{n}": 2, "m0": 1} for n in range(rows)}
    return partial(mb.corpora.load, qrels=saved(folder / "qrels.json", json.dumps(grades, indent=1)))


def trec_topics(folder, rows):
    text = "".join(f"<top>\n<num> Number: {n}\n<title> garlic\n<desc> {TEXT}\n</top>\n" for n in range(rows))
    return partial(mb.corpora.load, queries=saved(folder / "topics.txt", text))


def hdf5(folder, rows):
    with h5py.File(folder / "vectors.hdf5", "w") as file:
        file.attrs["distance"] = "angular"
        file.update(train=np.ones((rows * 5, 32)), test=np.ones((rows // 10, 32)))
        file["neighbors"] = np.zeros((rows // 10, 100), int)
    return partial(mb.corpora.load, folder / "vectors.hdf5")


READERS = (
    chat_log,
    chatgpt_export,
    claude_export,
    langchain_log_of_many_users,
    one_long_reply,
    mixed_zip,
    one_long_note,
    sheet_in_windows_1251,
    langsmith_sheet,
    locomo,
    longmemeval,
    beam_folder,
    beam_parquet,
    conversation_column,
    notes,
    golden_set,
    judgements_by_id,
    trec_topics,
    hdf5,
)


def cpu_seconds(read, times=1):
    started = time.process_time()
    kept = [read() for _ in range(times)]
    return (time.process_time() - started) / len(kept)


def peak_bytes(read):
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def too_large(folder):
    """Yield inputs past a limit. The files are sparse, so they take no disk."""
    (folder / "notes").mkdir()
    for name in ("chats.jsonl", "notes/note.md"):
        with (folder / name).open("wb") as file:
            file.truncate(5 * 2**30)
    with h5py.File(folder / "vectors.hdf5", "w") as file:
        file.attrs["distance"] = "angular"
        file.create_dataset("train", (10**7, 1000), "f4")
    yield "a file of 5 GB", folder / "chats.jsonl"
    yield "notes of 5 GB", folder / "notes"
    yield "40 GB of vectors", folder / "vectors.hdf5"
    yield "JSON nested a million deep", saved(folder / "deep.json", "[" * 10**6)


def seconds_to_refuse(path):
    started = time.perf_counter()
    try:
        mb.corpora.load(path)
    except mb.MemobenchError as error:
        if "limit" in str(error) or "too deeply" in str(error):
            return time.perf_counter() - started
    return float("inf")


def peak_gb_of_10m_tokens(reader):
    """Return the peak memory of a process that reads 50 million letters. An emoji makes each take 4 bytes."""
    script = (
        "import sys, memobench as mb; mb.corpora.conversations(sys.argv[1]);"
        "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = reader(Path(folder), 20_000, f"{TEXT}. " * 27 + "🧄").args[0]
        return int(subprocess.check_output([sys.executable, "-c", script, path])) / 2**20


def figures(rows, rounds, only):
    warnings.filterwarnings("ignore", ".*left out", mb.MemobenchWarning)
    readers = [reader for reader in READERS if only in reader.__name__]
    for reader in readers:
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
            small, large = reader(Path(one), rows), reader(Path(ten), 10 * rows)
            small()
            name = reader.__name__.replace("_", " ")
            # Ten small reads, all kept, give the garbage collector as much to do as one large read.
            ratio, slow, _ = in_turns(partial(cpu_seconds, large), partial(cpu_seconds, small, 10), rounds)
            yield at_most(f"{name}: CPU time of 10 × the input", ratio, 13, detail=f"{slow:.2f} s")
            # Tracing is slow, so it is repeated only for a miss, which may be the 2 MB that Python
            # sometimes takes to rebuild its table of interned strings.
            ratio = peak_bytes(large) / peak_bytes(small)
            if ratio > 13:
                ratio, *_ = in_turns(partial(peak_bytes, large), partial(peak_bytes, small), rounds)
            yield at_most(f"{name}: memory of 10 × the input", ratio, 13)
    for reader in (beam_folder, beam_parquet) if sys.platform == "linux" else ():
        if reader in readers:
            name = reader.__name__.replace("_", " ")
            yield at_most(f"{name}: peak memory at 10M tokens", peak_gb_of_10m_tokens(reader), 2, " GB")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in too_large(Path(folder)):
            yield at_most(f"refusing {name}", seconds_to_refuse(path), 1, " s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the readers whose names hold this")
    finish(figures(**vars(parser.parse_args())))
