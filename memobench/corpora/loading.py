"""Loading a corpus: telling its format, and handing it to that reader."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from .. import schema
from ..errors import MemobenchError, suggest
from ..files.text import File
from .corpus import Corpus
from .formats import beir, hdf5
from .formats.documents import Contents, read_contents
from .formats.fields import ColumnNames, is_list, is_nested, named
from .formats.judged import from_tables
from .formats.published import LEVELS, as_corpus
from .formats.records import Records, open_records
from .sources import Table, as_path, beam_files, is_folder, name_of, opened, published_kind, unzipped

SAMPLE = "agent-memories"


def load(
    source: Table | None = None,
    *,
    documents: Table | None = None,
    queries: Table | None = None,
    qrels: Table | None = None,
    split: str | None = None,
    level: Literal["session", "turn"] | None = None,
    columns: Mapping[str, str] | None = None,
    min_grade: int = 1,
    drop_own_id: bool = False,
) -> Corpus:
    """Return the corpus at `source`: a public data set's file or folder, your notes, or your chat logs.

    Your own tables go in as `documents` (id, text), `queries` (text, and perhaps id, relevant and answer) and
    `qrels` (query_id, doc_id, grade), each a DataFrame, a dict or a file; beside a BEIR `source`, each
    replaces that part of it. `columns` maps your names to these. `split` picks BEIR's judgements (default
    "test"); `level` says what a LongMemEval document is (default "session"). `min_grade` is the least grade
    that counts as relevant, and `drop_own_id` leaves a hit with its query's own id unscored, as BEIR does.

    >>> import pandas as pd
    >>> load(documents=pd.DataFrame({"id": ["a", "b"], "text": ["likes tea", "owns a bike"]}),
    ...      queries=pd.DataFrame({"id": ["q"], "text": ["favourite drink"]}),
    ...      qrels=pd.DataFrame({"query_id": ["q"], "doc_id": ["a"], "grade": [2]}))
    Corpus('corpus', 2 documents, 1 queries)
    """
    if level is not None and level not in LEVELS:
        raise MemobenchError(f'unknown level "{level}"; {suggest(level, LEVELS)}')
    path, documents, queries, qrels = map(as_path, (source, documents, queries, qrels))
    if path is None and documents is None and queries is None and qrels is None:
        raise MemobenchError("nothing to load; pass a path, or documents=, queries= and qrels=")
    names = ColumnNames(columns)
    with unzipped(path) as first, unzipped(documents) as documents:
        if is_folder(first) and (root := beir.find_root(first)):
            _refuse(first, level=level)
            corpus = _from_beir(name_of(path, ""), root, documents, queries, qrels, split, names)
        elif first is not None and documents is not None:
            raise MemobenchError("the documents are given twice; pass them first or as documents=, not both")
        elif isinstance(first, File) and queries is None and qrels is None:
            _refuse(first, split=split)
            corpus = _from_one_path(name_of(path, ""), first, level, names)
        else:
            _refuse("your own tables", split=split, level=level)
            documents = documents if first is None else first
            contents = (
                None if documents is None else read_contents(documents, names, besides=(queries, qrels))
            )
            name = name_of(path, "corpus") if is_folder(first) else "corpus"
            corpus = from_tables(name, contents, queries, qrels, names)
    names.check_used()
    if (min_grade, drop_own_id) == (1, False):
        return corpus
    return replace(corpus, min_grade=min_grade, drop_own_id=drop_own_id)


def sample() -> Corpus:
    """Return the corpus that comes with memobench: an agent's memories, with model-labelled questions.

    >>> sample().documents[0].id
    'm001'
    """
    here = Path(__file__).parent
    folder = here / SAMPLE if (here / SAMPLE).is_dir() else here.parents[1] / "datasets" / SAMPLE
    return replace(load(folder), labels=schema.MODEL_LABELLED)


def _refuse(where: object, **settings: object) -> None:
    for setting, value in settings.items():
        if value is not None:
            owner = "the BEIR layout" if setting == "split" else "LongMemEval"
            raise MemobenchError(f"{where}: {setting} is a setting for {owner}; leave it out")


def _from_beir(
    name: str, root: File, documents: Any, queries: Any, qrels: Any, split: str | None, names: ColumnNames
) -> Corpus:
    documents = beir.find_table(root, "corpus") if documents is None else documents
    asked = beir.find_table(root, "queries") if queries is None else queries
    if qrels is None and (queries is None or split or beir.has_qrels(root)):
        qrels = beir.find_qrels(root, split)
    corpus = from_tables(name, read_contents(documents, names), asked, qrels, names)
    # The rest of BEIR's own queries belong to other splits.
    return replace(corpus, unjudged=()) if queries is None else corpus


def _from_one_path(name: str, path: File, level: str | None, names: ColumnNames) -> Corpus:
    if isinstance(path, Path) and path.suffix.lower() in hdf5.SUFFIXES:
        _refuse(path, level=level)
        return hdf5.read_hdf5(path)
    if data := beam_files(name, path):
        _refuse(path, level=level)
        asked = [
            {"id": q.id, "text": q.text, "conversation": q.conversation, "category": q.category}
            | {"relevant": q.evidence, "answer": q.answer}
            for q in data.questions
            if q.evidence
        ]
        return from_tables(name, Contents(str(path), chats=data.conversations), asked, None, names)
    part = path.name.lower().startswith(("corpus.", "queries."))
    if part and isinstance(path, Path) and beir.has_qrels(path.parent):
        raise MemobenchError(
            f"{path}: this is one part of a corpus; pass its folder, or also queries= and qrels="
        )
    source = opened(path, names.judgements, names.documents, names.messages)
    if kind := published_kind(source):
        return as_corpus(name, kind, source.values(), source.where, level)
    _refuse(path, level=level)
    if isinstance(source, Records) and source.is_dict and (parts := _parts(source)):
        documents, queries, qrels = parts
        return from_tables(name, read_contents(documents, names), queries, qrels, names)
    if isinstance(source, Records) and _holds_judgements(source, names):
        return from_tables(name, None, None, source, names)
    return from_tables(name, read_contents(source, names), None, None, names)


def _parts(source: Records) -> list[Records | None] | None:
    """Return the three tables of a file that holds them all, as LlamaIndex saves a data set."""
    keys = {"documents": ("corpus",), "queries": ("questions",), "qrels": ("relevantdocs",)}
    found = {what: named(source.first, (what, *others)) for what, others in keys.items()}
    if found["documents"] is None or found["queries"] is None:
        return None
    return [
        None if part is None else open_records(part, where=f"{source.where}, {what}")
        for what, part in found.items()
    ]


def _holds_judgements(source: Records, names: ColumnNames) -> bool:
    if not source.is_dict:
        return isinstance(source.first, dict) and names.judgements.fits(source.first)
    judged = next(filter(None, source.first.values()), None)
    if isinstance(judged, dict):
        return not any(map(is_nested, judged.values())) and not names.documents.fits(["id", *judged])
    return is_list(judged) and all(isinstance(id, str | int) for id in judged or ())
