"""A corpus from documents, queries, and the judgements that join them."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import MemobenchError
from ...protocols import Chat, Document
from ..corpus import Corpus, Query
from .documents import Contents, by_conversation, conversations_of, distinct
from .fields import ColumnNames, TableKind, as_grade, as_id, is_blank
from .problems import warn
from .queries import EvidenceIndex, read_queries
from .records import of_rows, open_records, read_rows

Grades = dict[str, dict[str, int]]


def from_tables(
    name: str, contents: Contents | None, queries: Any, qrels: Any, columns: ColumnNames
) -> Corpus:
    """Return the corpus of the parts that are given. Queries that `qrels` leaves out are `unjudged`."""
    contents = contents or Contents("documents")
    if queries is None and contents.questions:
        queries = of_rows(contents.where, contents.questions)
    if contents.chats:
        index, stated = EvidenceIndex.of_chats(contents.chats), set(contents.chats)
    else:
        stated = set(filter(None, conversations_of([document for _, document in contents.documents])))
        index = EvidenceIndex({"": (document.id for _, document in contents.documents)})
    asked: dict[str, Query] = {}
    where, labels = "queries", None
    if queries is not None:
        table = read_queries(queries, columns.queries, index, stated, judged=qrels is None)
        asked, where, labels = table.queries, table.where, table.labels
        _warn_of_blanks(asked.values(), "queries", where)
    judged_in = where
    if qrels is not None:
        records = open_records(qrels, columns.judgements)
        grades, judged_in = read_grades(records, columns.judgements), records.where
        if queries is None:
            asked = {id: Query(id, "") for id in grades}
        _check_known(grades, asked, judged_in, "queries", "they are left out", index)
        asked = {id: replace(query, grades=grades.get(id, {})) for id, query in asked.items()}
    documents, placed = _joined(contents, list(asked.values()), index, stated, where)
    _warn_of_blanks(documents, "documents", contents.where)
    _check_grades(placed, documents, judged_in)
    if qrels is None:
        return Corpus(name, documents, placed, labels=labels)
    unjudged = [query for query in placed if not query.grades]
    return Corpus(name, documents, [q for q in placed if q.grades], labels=labels, unjudged=unjudged)


def read_grades(source: Any, spec: TableKind) -> Grades:
    """Return query id to document id to grade. A table without a grade lists relevant pairs."""
    records = open_records(source, spec)
    grades: Grades = {}
    for place, row in read_rows(records, spec):
        query_id, document_id = as_id(row["query_id"], place), as_id(row["doc_id"], place)
        if "grade" not in row and len(row) > len(spec.required):
            raise MemobenchError(
                f'{place}: no field is named "grade"; name the one that holds it with columns=, or keep only '
                "the two ids if every pair is relevant"
            )
        grade = as_grade(row.get("grade", 1), place)
        if grades.setdefault(query_id, {}).setdefault(document_id, grade) != grade:
            raise MemobenchError(
                f'{place}: document "{document_id}" has two grades for query "{query_id}"; keep one'
            )
    if not grades:
        raise MemobenchError(f"{records.where}: has no judgements; check the file or the selection")
    return grades


def _joined(
    contents: Contents, queries: list[Query], index: EvidenceIndex, stated: set[str], where: str
) -> tuple[list[Document], list[Query]]:
    """Return the documents, and the queries with grades under the documents' ids."""
    if contents.chats:
        return _by_conversation(by_conversation(contents), contents.chats, queries, index, where)
    asked_apart = any(query.conversation for query in queries)
    if stated and asked_apart:
        parts = by_conversation(contents)
        index = EvidenceIndex({name: [one.id for one in part] for name, part in parts.items()})
        return _by_conversation(parts, {}, queries, index, where)
    if len(stated) > 1 and queries:
        warn(
            f'{where}: the queries have no "conversation", so all {len(stated):,} conversations are searched '
            "together; add that column to search each alone"
        )
    elif asked_apart and contents.documents:
        warn(f'{contents.where}: the documents have no "conversation", so that of the queries is ignored')
    return distinct(contents.documents), [
        replace(q, conversation=None, grades={index.find(id, "") or id: g for id, g in q.grades.items()})
        for q in queries
    ]


def _by_conversation(
    parts: Mapping[str, Sequence[Document]],
    conversations: Mapping[str, Sequence[Chat]],
    queries: list[Query],
    index: EvidenceIndex,
    where: str,
) -> tuple[list[Document], list[Query]]:
    """Return one corpus of the parts. Evidence that names a chat becomes that chat's turns."""
    ids = [document.id for part in parts.values() for document in part]
    distinct_ids = set(ids)
    repeat = len(distinct_ids) < len(ids)
    turns = {
        (name, chat.id): [turn.id for turn in chat.turns]
        for name, chats in conversations.items()
        for chat in chats
        if chat.turns and chat.turns[0].id in distinct_ids  # else it is a note, which is one document
    }

    def full_id(conversation: str, id: str) -> str:
        return f"{conversation}/{id}" if repeat else id

    def joined(query: Query) -> Query:
        name, grades = str(query.conversation), {}
        for cited, grade in query.grades.items():
            for id in index.with_later_days(index.find(cited, name) or cited, name):
                grades.update({full_id(name, one): grade for one in turns.get((name, id), [id])})
        if elsewhere := [id for id in query.evidence if id in index and not index.find(id, name)]:
            strays.append((query.id, elsewhere[0]))
        return replace(query, grades=grades, conversation=name if len(parts) > 1 else None)

    strays: list[tuple[str, str]] = []
    placed = [joined(index.placed(query, where)) for query in queries]
    if strays:
        warn(
            f"{where}: {len(strays):,} of the queries have a relevant document in another conversation "
            f'("{strays[0][1]}" for "{strays[0][0]}" is the first); it counts as missed'
        )
    documents = [
        replace(one, id=full_id(name, one.id), metadata={**one.metadata, "conversation": name})
        for name, part in parts.items()
        for one in part
    ]
    return documents, placed


def _warn_of_blanks(entries: Collection[Document] | Collection[Query], what: str, where: str) -> None:
    if blank := [entry.id for entry in entries if is_blank(entry.text) and entry.embedding is None]:
        warn(
            f'{where}: {len(blank):,} of the {what} have no text ("{blank[0]}" is the first); '
            "they are kept, and match nothing"
        )


def _check_grades(queries: Sequence[Query], documents: Sequence[Document], where: str) -> None:
    relevant = {id: None for query in queries for id in query.evidence}
    if not relevant and (judged := next((query for query in queries if query.grades), None)):
        id, grade = next(iter(judged.grades.items()))
        raise MemobenchError(
            f'{where}: no judgement is relevant: the first gives document "{id}" the grade {grade} for query '
            f'"{judged.id}". The columns are probably in another order than "query 0 document grade"; '
            'add a header that names "query_id" and "doc_id", and "grade" or no third column'
        )
    if documents:
        known = {document.id: None for document in documents}
        _check_known(relevant, known, where, "documents", "they count as missed", {q.id for q in queries})


def _check_known(
    judged: Mapping[str, object],
    known: Mapping[str, object],
    where: str,
    what: str,
    effect: str,
    others: Container[str],
) -> None:
    """Refuse judgements that name none of the `known` ids. `others` are the ids of the other kind."""
    unknown = [id for id in judged if id not in known]
    if unknown and len(unknown) == len(judged):
        if all(id in others for id in unknown):
            cause = "the query and document columns are probably swapped"
        elif " " in unknown[0] and len(unknown[0]) > 40:
            cause = "it probably holds texts where their ids belong"
        else:
            cause = "check that the files belong together, and write their ids alike"
        raise MemobenchError(
            f'{where}: none of its {what} is in the corpus: it has ids such as "{unknown[0][:60]}", and the '
            f'{what} such as "{next(iter(known))}"; {cause}'
        )
    if unknown:
        warn(
            f"{where}: {len(unknown):,} of {len(judged):,} judged {what} are not in the corpus "
            f'("{unknown[0]}" is the first); {effect}'
        )
