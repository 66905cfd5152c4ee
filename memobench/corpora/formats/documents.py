"""What a user has to search or remember: a table of documents, a folder of notes, or chats."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import MemobenchError
from ...files.text import File, parse_json, read_text
from ...protocols import Chat, Document, Turn
from . import notes
from .chat_logs import ONLY_CONVERSATION, ChatLog, holds_chats, shares_users
from .dates import DateReader, in_time_order
from .fields import (
    CONVERSATION,
    DOCUMENTS,
    TIME,
    USER_ID,
    ColumnNames,
    TableKind,
    as_embedding,
    as_id,
    as_text,
    fold,
    from_json_cell,
    is_blank,
    is_nested,
    listed,
    named,
    optional_id,
)
from .problems import warn, warn_of_lookalikes
from .records import Records, Row, open_records, read_rows

_NOTES = "notes"
_MOST_NAMED = 20
_ABOUT_THE_FOLDER = ("readme", "license", "licence")


@dataclass(frozen=True)
class Contents:
    """One source's documents with their places, or its chats, and any questions that it holds.

    Notes that lie among chats are both: whole as documents, and in passages as chats.
    """

    where: str
    documents: Sequence[tuple[str, Document]] = ()
    chats: Mapping[str, Sequence[Chat]] = field(default_factory=dict)
    questions: Sequence[Row] = ()


def read_contents(
    source: Any, columns: ColumnNames, *, prefer_chats: bool = False, besides: Iterable[Any] = ()
) -> Contents:
    """Return what `source` holds. A table of messages with ids is documents too, unless `prefer_chats`.

    `besides` are the call's other inputs, which may lie in the same folder.
    """
    if isinstance(source, File) and source.is_dir():
        return _from_folder(source, columns, {path.resolve() for path in besides if isinstance(path, Path)})
    records = open_records(source, columns.documents, columns.messages)
    first = records.first
    has_ids = isinstance(first, dict) and not records.is_dict and columns.documents.fits(first)
    chats = holds_chats(records, columns.messages)
    if records.is_dict and chats:  # BEIR's dict by id may name a document's author
        chats = not any(isinstance(one, Mapping) and columns.messages.fits(one) for one in first.values())
    unsigned = isinstance(first, dict) and not records.is_dict and columns.messages.fits(first)
    if (chats and (prefer_chats or not has_ids)) or (prefer_chats and unsigned and not has_ids):
        log = ChatLog(columns.messages)
        log.add(records)
        return Contents(records.where, chats=log.conversations(records.where), questions=log.questions)
    documents = [(place, _document(row, place)) for place, row in read_rows(records, columns.documents)]
    if not documents:
        raise MemobenchError(
            f"{records.where}: has no documents or other rows; check the file or the selection"
        )
    return Contents(records.where, documents)


def _from_folder(folder: File, columns: ColumnNames, besides: set[Path]) -> Contents:
    """Return all the notes and chats in a folder, and warn of the files that gave neither."""
    files, log = notes.files_in(folder, besides), ChatLog(columns.messages)
    found: dict[str, Document] = {}
    left_out: dict[str, MemobenchError | None] = {}
    has_chats = False
    has_notes = any(
        n.endswith(notes.SUFFIXES) and not n.startswith(_ABOUT_THE_FOLDER) for n in map(str.lower, files)
    )
    for name, file in files.items():
        try:
            if name.lower().endswith(notes.SUFFIXES):
                found[name] = notes.read_note(name, file)
            elif records := _as_log(name, file, columns.messages, has_notes):
                log.add(records, name.removesuffix(".gz").rpartition(".")[0], _account(name, files))
                has_chats = True
            else:
                left_out[name] = None
        except MemobenchError as error:
            left_out[name] = error
    if not found and not has_chats:
        cause = next(filter(None, left_out.values()), None)
        raise MemobenchError(
            f"{folder}: has no corpus.jsonl, no notes (.md, .txt) and no chat logs (.json, .jsonl, .csv)"
            + (f" that can be read. {cause}" if cause else "; check the path")
        )
    for name in [name for name in found if has_chats and name.lower().startswith(_ABOUT_THE_FOLDER)]:
        left_out[found.pop(name).id] = None
    _warn_of_left_out(folder, left_out)
    if not has_chats:
        return Contents(str(folder), list(found.items()))
    chats = log.conversations(folder)
    if found:
        home = next(iter(chats)) if len(chats) == 1 else _NOTES
        if len(chats) > 1:
            warn(
                f"{folder}: it is not known whose the notes are ({_some(list(found))}), so they form the "
                f'conversation "{home}", apart from the chats'
            )
        chats[home] = in_time_order(
            [*as_chats({home: list(found.values())}, folder)[home], *chats.get(home, ())]
        )
    return Contents(str(folder), list(found.items()), chats, log.questions)


def _as_log(name: str, file: File, spec: TableKind, among_notes: bool) -> Records | None:
    if not name.lower().endswith(notes.LOG_SUFFIXES):
        return None
    records = open_records(file, spec)
    # A list of settings or of books has names and authors too, so there these do not make a chat.
    if among_notes and isinstance(records.first, dict):
        records.first = {k: v for k, v in records.first.items() if fold(k) not in ("name", "author")}
    return records if holds_chats(records, spec) else None


def _account(name: str, files: Mapping[str, File]) -> str | None:
    """Return whose export of ChatGPT a file belongs to, which only the user.json beside it tells."""
    folder, slash, own = name.rpartition("/")
    if own.startswith("conversations") and (file := files.get(f"{folder}{slash}user.json")):
        with suppress(MemobenchError, AttributeError):
            return optional_id(parse_json(read_text(file), file).get("id"), name)
    return None


def _warn_of_left_out(folder: File, left_out: Mapping[str, MemobenchError | None]) -> None:
    if unread := {name: error for name, error in left_out.items() if error}:
        warn(f"{folder}: left out {_some(list(unread))}, which cannot be read. {next(iter(unread.values()))}")
    if others := [name for name in left_out if name not in unread]:
        # One of each type comes first, so that a thousand pictures do not hide a PDF.
        kinds = {name.rpartition(".")[2].lower(): name for name in reversed(others)}
        named_first = list(dict.fromkeys([*sorted(kinds.values()), *others]))
        warn(f"{folder}: left out {_some(named_first)}, as only notes and chat logs are read")


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed(names[:_MOST_NAMED], ", ") + (f" and {more:,} more files" if more > 0 else "")


def _document(row: dict[Any, Any], place: str) -> Document:
    text = " ".join(filter(None, (as_text(row.get("title"), place), as_text(row["text"], place))))
    others = {str(name): value for name, value in row.items() if name not in DOCUMENTS.names and name != ""}
    metadata = {name: value for name, value in others.items() if not is_blank(value)}
    metadata.update(from_json_cell(row.get("metadata"), dict, "metadata", place) or {})
    return Document(as_id(row["id"], place), text, as_embedding(row.get("embedding"), place), metadata)


def distinct(documents: Iterable[tuple[str, Document]]) -> list[Document]:
    """Return the documents without exact repeats. One id with two texts is refused."""
    found: dict[str, Document] = {}
    for place, document in documents:
        if found.setdefault(document.id, document).text != document.text:
            raise MemobenchError(
                f'{place}: the id "{document.id}" already has another text; give each its own id'
            )
    return list(found.values())


def stated_conversation(document: Document) -> str | None:
    value = named(document.metadata, CONVERSATION) if document.metadata else None
    return None if value is None or isinstance(value, list | dict) else as_id(value, document.id)


def conversations_of(documents: Sequence[Document]) -> list[str | None]:
    """Return each document's conversation. If two users would share one, each user is one."""
    users = (named(one.metadata, USER_ID[:2]) if one.metadata else None for one in documents)
    pairs = [
        (stated_conversation(one), None if is_nested(user) else optional_id(user, one.id))
        for one, user in zip(documents, users, strict=True)
    ]
    by_user = shares_users(pairs)
    return [user if by_user and user else conversation for conversation, user in pairs]


def by_conversation(contents: Contents) -> dict[str, list[Document]]:
    """Return each conversation's documents. Ids are distinct inside a conversation."""
    if contents.chats:
        whole = dict(contents.documents)
        return {name: list(_turns_as_documents(chats, whole)) for name, chats in contents.chats.items()}
    parts: dict[str, list[tuple[str, Document]]] = {}
    names = conversations_of([document for _, document in contents.documents])
    for name, placed in zip(names, contents.documents, strict=True):
        parts.setdefault(name or ONLY_CONVERSATION, []).append(placed)
    warn_of_lookalikes(contents.where, parts)
    return {name: distinct(part) for name, part in parts.items()}


def _turns_as_documents(chats: Iterable[Chat], whole: Mapping[str, Document]) -> Iterable[Document]:
    for chat in chats:
        if chat.id in whole:
            yield whole[chat.id]
            continue
        date = {"date": chat.time.isoformat(" ")} if chat.time else {}
        for turn in chat.turns:
            text = f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text
            yield Document(turn.id, text, metadata={"speaker": turn.speaker, "session": chat.id, **date})


def as_chats(parts: Mapping[str, Sequence[Document]], where: object) -> dict[str, list[Chat]]:
    """Return a chat for each document, at the time that its metadata gives. Its passages are the turns."""
    times = {name: [named(one.metadata, TIME) for one in part] for name, part in parts.items()}
    dates = DateReader(time for part in times.values() for time in part)
    chats = {
        name: in_time_order(
            Chat(one.id, dates.read(time), _passages_as_turns(one))
            for one, time in zip(part, times[name], strict=True)
        )
        for name, part in parts.items()
    }
    dates.report(where)
    return chats


def _passages_as_turns(document: Document) -> tuple[Turn, ...]:
    parts = notes.passages(document.text)
    ids = [document.id] if len(parts) == 1 else [f"{document.id}#{at + 1}" for at in range(len(parts))]
    return tuple(Turn(id, "", "user", part) for id, part in zip(ids, parts, strict=True))
