"""Loading conversations for an evaluation: a public data set, a user's own data, or the sample."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import schema
from ..errors import MemobenchError
from ..protocols import Chat
from . import corpus as corpora
from .chats import Conversations
from .corpus import Corpus, Query
from .formats import beir
from .formats.chat_logs import ONLY_CONVERSATION
from .formats.documents import as_chats, by_conversation, read_contents
from .formats.fields import ColumnNames
from .formats.problems import warn_of_evidence
from .formats.published import as_conversations, with_errata
from .formats.queries import EvidenceIndex, read_queries
from .formats.records import of_rows, open_records
from .loading import load
from .sources import (
    Table,
    as_path,
    beam_files,
    beam_rows,
    is_folder,
    name_of,
    opened,
    published_kind,
    unzipped,
)


def conversations(
    source: Table | Corpus | Conversations,
    *,
    questions: Table | None = None,
    errata: Table | None = None,
    columns: Mapping[str, str] | None = None,
) -> Conversations:
    """Return the conversations in LoCoMo, LongMemEval or BEAM, or in your own chats, notes or corpus.

    `questions` is a table with `question`, and any of `id`, `answer`, `evidence`, `conversation`, `category`,
    `time` and `answerable`; it replaces the source's own. `errata` lists the questions whose answers are in
    doubt. `columns` maps your names to ours.

    >>> messages = [{"role": "user", "content": "I moved to Graz."}]
    >>> conversations(messages, questions=[{"question": "Where do I live?", "answer": "Graz"}])
    Conversations('chats', 1 conversations, 1 questions)
    """
    source, questions, errata = map(as_path, (source, questions, errata))
    names = ColumnNames(columns)
    if isinstance(source, Conversations):
        data = source
    elif isinstance(source, Corpus):
        data = _from_corpus(source)
    else:
        data, own = _from_source(source, names, besides=(questions, errata))
        questions = own if questions is None else questions
    if questions is not None:
        data = with_questions(data, questions, names)
    if errata is not None:
        records = open_records(errata, names.queries, where="errata")
        data = with_errata(data, records.values(), records.where)
    names.check_used()
    return data


def sample_conversations() -> Conversations:
    """Return the conversations that come with memobench: fictional, with model-labelled questions.

    >>> sample_conversations()
    Conversations('sample-conversations', 8 conversations, 96 questions, model-labelled)
    """
    data = conversations(Path(__file__).with_name("sample-conversations.json"))
    return replace(data, labels=schema.MODEL_LABELLED)


def with_questions(data: Conversations, questions: Any, names: ColumnNames) -> Conversations:
    """Return `data` with the questions of a table in place of its own."""
    index = EvidenceIndex.of_chats(data.conversations)
    table = read_queries(questions, names.queries, index, data.conversations)
    for question in table.queries.values():
        if not question.text.strip():
            raise MemobenchError(
                f'{table.where}: question "{question.id}" has no text; fill it in or drop it'
            )
    placed = _placed(table.queries.values(), index, table.where)
    return Conversations(data.name, data.conversations, placed, labels=table.labels)


def _from_source(source: Any, names: ColumnNames, besides: Sequence[Any]) -> tuple[Conversations, Any]:
    """Return the conversations, and the table of questions that is still to be read, if there is one."""
    name = name_of(source, "chats")
    with unzipped(source) as unpacked:
        if is_folder(unpacked) and beir.find_root(unpacked):
            return _from_corpus(load(source)), None
        if data := beam_files(name, unpacked):
            return data, None
        found = opened(unpacked, names.messages, names.documents)
        if data := beam_rows(name, found):
            return data, None
        if kind := published_kind(found):
            return as_conversations(name, kind, found.values(), found.where), None
        contents = read_contents(found, names, prefer_chats=True, besides=besides)
    chats: Mapping[str, Sequence[Chat]] = contents.chats or as_chats(
        by_conversation(contents), contents.where
    )
    own = of_rows(contents.where, contents.questions) if contents.questions else None
    return Conversations(name, chats, ()), own


def _from_corpus(corpus: Corpus) -> Conversations:
    parts = {name or ONLY_CONVERSATION: part for name, part in corpora.conversations(corpus).items()}
    ids = {one.id: f"D{at}" for at, one in enumerate(corpus.documents, 1) if "id" in corpus.hidden}
    if ids:
        parts = {name: [replace(one, id=ids[one.id]) for one in part] for name, part in parts.items()}
    chats = as_chats(parts, corpus.name)
    questions = (
        replace(
            query, grades={ids.get(id, id): 1 for id, at in query.grades.items() if at >= corpus.min_grade}
        )
        for query in (*corpus.queries, *corpus.unjudged)
    )
    placed = _placed(questions, EvidenceIndex.of_chats(chats), corpus.name)
    return Conversations(corpus.name, chats, placed, labels=corpus.labels)


def _placed(questions: Iterable[Query], index: EvidenceIndex, where: object) -> list[Query]:
    """Return the questions with their conversations, and with the evidence that is found there."""
    placed, unknown = [], []
    for question in (index.placed(one, where) for one in questions):
        name = str(question.conversation)
        found = {cited: index.find(cited, name) for cited in question.evidence}
        unknown += [(question.id, cited) for cited, id in found.items() if id is None]
        ids = (one for id in found.values() if id for one in index.with_later_days(id, name))
        placed.append(replace(question, grades=dict.fromkeys(ids, 1)))
    warn_of_evidence(where, unknown)
    return placed
