"""BEAM: long chats with an assistant, each with 20 questions that are scored by a rubric."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import MemobenchError
from ...files.text import File, parse_json, read_text
from ...protocols import Chat, Turn
from .. import formats
from ..chats import Conversations
from ..corpus import Query
from .dates import DateReader
from .fields import is_blank, is_list
from .notes import walk
from .problems import warn, warn_of_evidence
from .published import not_in_format, text_of
from .records import parquet_columns, parquet_rows

Entry = tuple[
    str, str, Mapping[str, Any]
]  # its place, its size such as "100K", and a row as Hugging Face has it

_QUESTIONS = "probing_questions"
_COLUMNS = ("conversation_id", "chat", _QUESTIONS)
_CHAT_FILES = ("chat_trunecated.json", "chat.json")  # spelt so; the authors' runs prefer the first
_REFERENCES = ("answer", "ideal_answer", "ideal_response", "ideal_summary", "expected_compliance")
_LEFT_OVER = re.compile(r"->->.*")  # the generator's place in its plan


def is_row(first: object) -> bool:
    return isinstance(first, Mapping) and "chat" in first and _QUESTIONS in first


def files_of(source: object) -> list[File]:
    """Return BEAM's files of chats at `source`: in the repository or any folder of it, or as Parquet."""
    if not isinstance(source, File):
        return []
    if not source.is_dir():
        beside = source.name in _CHAT_FILES and (_folder_of(source) / _QUESTIONS).is_dir()
        return [source] if beside or _is_parquet(source) else []
    names = {name: file for name, file in walk(source) if name.endswith((".json", ".parquet"))}
    ending = f"{_QUESTIONS}/{_QUESTIONS}.json"
    found = [name for name in names if name.endswith(".parquet") and _is_parquet(names[name])]
    for folder in (name.removesuffix(ending) for name in names if name.endswith(ending)):
        found += [folder + one for one in _CHAT_FILES if folder + one in names][:1]
    return [names[name] for name in sorted(found, key=lambda name: re.sub(r"\d+", _padded, name))]


def _folder_of(file: File) -> Any:
    return file.absolute().parent if isinstance(file, Path) else file.parent


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(9)


def _is_parquet(file: File) -> bool:
    return is_row(dict.fromkeys(parquet_columns(file)))


def entries_in(files: Iterable[File]) -> Iterator[Entry]:
    for file in files:
        if file.name not in _CHAT_FILES:
            size = file.name.partition("-")[0]
            yield from ((place, size, row) for place, row in parquet_rows(file, _COLUMNS))
            continue
        folder = _folder_of(file)
        parts = {"chat": file, _QUESTIONS: folder / _QUESTIONS / f"{_QUESTIONS}.json"}
        if not parts[_QUESTIONS].is_file():
            raise MemobenchError(f"{parts[_QUESTIONS]}: no such file; download it again")
        row = {
            key: parse_json(read_text(one, formats.MAX_BYTES), one, strict=False)
            for key, one in parts.items()
        }
        yield str(file), folder.parent.name, {"conversation_id": folder.name, **row}


def as_conversations(name: str, entries: Iterable[Entry], where: object) -> Conversations:
    dates, read = DateReader(), []
    for number, (place, size, row) in enumerate(entries, 1):
        try:
            id = str(row.get("conversation_id", number))
            read.append((place, size, id, _chats(row["chat"], dates, place), list(_asked(row[_QUESTIONS]))))
        except (KeyError, TypeError, ValueError, AttributeError, SyntaxError, RecursionError) as error:
            raise not_in_format(place, "BEAM", error) from error
    several_sizes = len({size for _, size, *_ in read}) > 1  # each numbers its chats from 1
    conversations, questions, unknown = {}, [], []
    for place, size, number_in_size, chats, asked in read:
        id = f"{size}-{number_in_size}" if several_sizes else number_in_size
        if id in conversations:
            raise MemobenchError(f'{place}: the conversation "{id}" appears twice; pass one copy of BEAM')
        conversations[id] = chats
        known = {turn.id for chat in chats for turn in chat.turns}
        for key, text, cited, fields in asked:
            unknown += [(f"{id}/{key}", one) for one in cited if one not in known]
            grades = {one: 1 for one in cited if one in known}
            questions.append(Query(f"{id}/{key}", text, grades=grades, conversation=id, **fields))
    dates.report(where)
    warn_of_evidence(where, unknown)
    return Conversations(name, conversations, questions, rules="beam")


def _chats(given: Any, dates: DateReader, place: str) -> list[Chat]:
    """Return a chat for each batch, in the order of the file, about which some questions ask."""
    chats: list[Chat] = []
    uses: Counter[str] = Counter()
    for batch in _batches(given):
        messages = list(_flat(batch["turns"] if isinstance(batch, Mapping) else batch))
        dated = [*messages, batch] if isinstance(batch, Mapping) else messages
        anchor = next(filter(None, (one.get("time_anchor") for one in dated)), None)
        turns = []
        for message in messages:
            id, role = str(int(message["id"])), str(message["role"])
            uses[id] += 1
            text = _LEFT_OVER.sub("", text_of(message, "content")).strip()
            turns.append(Turn(id if uses[id] == 1 else f"{id}.{uses[id]}", role, role, text))
        chats.append(Chat(f"B{len(chats) + 1}", dates.read(anchor), tuple(turns)))
    if not uses:
        raise ValueError("it has no messages")
    if repeated := [id for id, count in uses.items() if count > 1]:
        warn(
            f"{place}: {len(repeated):,} ids of messages repeat; evidence is taken to name the first of each"
        )
    return chats


def _batches(given: Any) -> Iterator[Any]:
    for entry in given:
        if isinstance(entry, Mapping) and "turns" not in entry:  # at 10M, the batches lie under "plan-N"
            yield from (batch for plan in entry.values() if not is_blank(plan) for batch in plan)
        else:
            yield entry


def _flat(value: Any) -> Iterator[Any]:
    if is_list(value):
        for part in value:
            yield from _flat(part)
    elif value is not None:
        yield value


def _asked(given: Any) -> Iterator[tuple[str, str, list[str], dict[str, Any]]]:
    """Yield each question's key, text, cited ids and other fields. The rest would give the answer away."""
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError:
            given = ast.literal_eval(given)  # as Hugging Face has it; this runs no code
    for ability, questions in given.items():
        for number, question in enumerate(questions):
            cited = question.get("source_chat_ids")
            ids = _flat(list(cited.values()) if isinstance(cited, Mapping) else cited)
            if not (rubric := tuple(str(item).strip() for item in _flat(question["rubric"]))):
                raise ValueError(f'a question under "{ability}" has an empty rubric')
            reference = next(
                (question[key] for key in _REFERENCES if not is_blank(question.get(key))), rubric
            )
            fields = {"category": ability, "rubric": rubric, "answerable": ability != "abstention"}
            answer = "\n".join(map(str, _flat(reference)))
            yield (
                f"{ability}/{number}",
                text_of(question, "question"),
                [*map(str, ids)],
                fields | {"answer": answer},
            )
