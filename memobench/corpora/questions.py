"""Having a model write questions, answers and evidence for data that has no labels."""

from __future__ import annotations

import itertools
import os
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, overload

from .. import schema
from ..candidates.identity import outline
from ..errors import MemobenchError
from ..files.atomic import write_text
from ..files.journal import Journal
from ..files.text import read_bytes
from ..models.client import ModelClient
from ..models.failures import ModelFailure
from ..models.session import ModelSession
from ..progress import Progress
from . import question_file, question_prompts
from .chat_loading import with_questions
from .chats import Conversations
from .corpus import Corpus, Query, check_count, conversations, shuffled
from .embeddings import digest
from .formats.documents import Contents, stated_conversation
from .formats.fields import ColumnNames
from .formats.judged import from_tables
from .formats.problems import warn
from .loading import load
from .question_journal import QuestionJournal, file_hash, v1_identity
from .sources import Table

Model = Callable[[str], Any]
SaveTo = str | os.PathLike[str] | None

_PASSAGE_LETTERS = 1500
_FEWEST_LETTERS = 12  # "Thanks!" holds nothing to ask about
_QUESTIONS_A_PASSAGE = 3
_TRIES_A_QUESTION = 3


@dataclass(frozen=True, slots=True)
class _Passage:
    source: str  # the id of its document or turn
    conversation: str | None
    text: str


@overload
def generate_questions(
    data: Conversations,
    model: Model,
    n: int,
    *,
    seed: int = 0,
    save_to: SaveTo = None,
    progress: bool | None = None,
) -> Conversations: ...
@overload
def generate_questions(
    data: Corpus | Table,
    model: Model,
    n: int,
    *,
    seed: int = 0,
    save_to: SaveTo = None,
    progress: bool | None = None,
) -> Corpus: ...
def generate_questions(
    data: Any, model: Model, n: int, *, seed: int = 0, save_to: SaveTo = None, progress: bool | None = None
) -> Corpus | Conversations:
    """Return `data` with `n` model-labelled questions in place of its own, each with its answer and evidence.

    `data` is a corpus, conversations, or anything that `load` takes. `model` is a callable from a prompt to a
    reply. The questions are saved to `save_to`, by default "<name>-questions.jsonl". Correct that file, and
    the same call returns your version. Replies are kept beside it, so none is paid for twice.

    >>> def model(prompt):
    ...     return "Question: What does Ann drink?\\nAnswer: green tea"
    >>> generate_questions({"m1": "Ann prefers green tea."}, model, 1)
    Corpus('corpus', 1 documents, 1 queries, model-labelled)
    """
    check_count(n, "n")
    if not callable(model):
        raise MemobenchError(
            f"model is a {type(model).__name__}; pass a callable from a prompt to a reply, such as "
            'mb.adapters.OpenAIChat("gpt-4o-mini")'
        )
    data = data if isinstance(data, Corpus | Conversations) else load(data)
    path = Path(save_to or f"{Path(data.name).name}-questions.jsonl").expanduser()
    question_file.check_name(path)
    _update_file(path, _passages(data, seed), model, int(n), progress)
    return replace(_with_file(data, path), labels=schema.MODEL_LABELLED)


def _update_file(path: Path, passages: list[_Passage], model: Model, n: int, progress: bool | None) -> None:
    """Write the questions, unless the file has them already, as they were written or as corrected."""
    texts, v1_model = [(one.source, one.text) for one in passages], v1_identity(model)
    request, v1_request = ("r" + digest([identity, n, texts])[:12] for identity in (outline(model), v1_model))
    journal_path = path.with_name(f"{path.name}.journal")
    is_this_calls = path.exists() and question_file.came_from(path, {request, v1_request})
    written = file_hash(read_bytes(path)) if path.exists() else None
    known = QuestionJournal(Journal(journal_path))
    if is_this_calls and not known.writers.get(written):
        return
    if written and written not in known.writers:
        raise MemobenchError(
            f"{path}: holds other questions, with changes that this call would lose; load it with "
            "queries= or questions=, pass another save_to, or delete it"
        )
    with Journal(journal_path) as journal, ModelSession(f"{path}.replies", timeout=None) as session:
        client = session.client("model", model)
        if is_this_calls and known.writers[written] == client.identity:
            return
        has_changed = is_this_calls  # in a way that the first version's hash cannot see
        replies = _Replies(client, {} if has_changed else known.v1_replies, v1_model)
        if known.v1_replies and not any(known.writers.values()) and not replies.has_v1_reply(passages):
            warn(
                f"{journal_path}: the replies that an earlier release kept are for another model or other "
                "texts, so the model is asked anew; they stay in that file"
            )
        text = question_file.as_text(_write(passages, replies, n, progress), request, path.suffix.lower())
        QuestionJournal(journal).note_file(text.encode(), client.identity)
        write_text(path, text)


def _with_file(data: Corpus | Conversations, path: Path) -> Corpus | Conversations:
    if isinstance(data, Conversations):
        return with_questions(data, path, ColumnNames())
    homes = _conversation_of(data)
    documents = [
        replace(one, metadata={**one.metadata, "conversation": homes[one.id]}) if homes else one
        for one in data.documents
        if not homes or one.id in homes
    ]
    contents = Contents(data.name, [(data.name, document) for document in documents])
    return replace(from_tables(data.name, contents, path, None, ColumnNames()), hidden=data.hidden)


def _conversation_of(corpus: Corpus) -> dict[str, str]:
    """Return each document's conversation, or nothing if all of them are searched together."""
    parts = conversations(corpus)
    if None not in parts:
        return {document.id: str(name) for name, part in parts.items() for document in part}
    stated = {one.id: name for one in corpus.documents if (name := stated_conversation(one))}
    apart = len(stated) == len(corpus.documents) and len(set(stated.values())) > 1
    return stated if apart else {}


def _passages(data: Corpus | Conversations, seed: int) -> list[_Passage]:
    """Return the passages in a seeded order, in which every text has its first before any has a second."""
    texts = (text for text in _texts(data) if len(text.text.strip()) >= _FEWEST_LETTERS)
    split = [shuffled(_split(text), seed + at) for at, text in enumerate(shuffled(texts, seed))]
    if not split:
        raise MemobenchError(f"{data.name}: has no text to ask about; pass documents or chats")
    ranked = [(rank, passage) for parts in split for rank, passage in enumerate(parts)]
    return [passage for _, passage in sorted(ranked, key=lambda pair: pair[0])]


def _texts(data: Corpus | Conversations) -> Iterator[_Passage]:
    if isinstance(data, Corpus):
        homes = _conversation_of(data)
        documents = (one for one in data.documents if not homes or one.id in homes)
        yield from (_Passage(one.id, homes.get(one.id), one.text) for one in documents)
        return
    for name, chats in data.conversations.items():
        for chat in chats:
            date = f"({chat.time:%Y-%m-%d}) " if chat.time else ""
            for turn in (turn for turn in chat.turns if len(turn.text) >= _FEWEST_LETTERS):
                speaker = f"{turn.speaker}: " if turn.speaker else ""
                yield _Passage(turn.id, name, f"{date}{speaker}{turn.text}")


def _split(whole: _Passage) -> list[_Passage]:
    if len(whole.text) <= _PASSAGE_LETTERS:
        return [whole]
    width = len(whole.text) // -(-len(whole.text) // _PASSAGE_LETTERS) + 50  # even parts, with no stub
    return [replace(whole, text=part) for part in textwrap.wrap(whole.text, width, replace_whitespace=False)]


def _write(passages: list[_Passage], replies: _Replies, n: int, progress: bool | None) -> list[Query]:
    questions: dict[tuple[str | None, str], Query] = {}
    earlier: dict[_Passage, list[str]] = {}
    dropped: Counter[str] = Counter()
    tries = itertools.islice(itertools.chain(*[passages] * _QUESTIONS_A_PASSAGE), n * _TRIES_A_QUESTION)
    with closing(Progress(n, wanted=progress)) as bar:
        bar.describe("questions")
        for passage in tries:
            text, answer, flaw = _ask(passage.text, earlier.setdefault(passage, []), replies)
            key = (passage.conversation, question_prompts.words(text))
            if flaw or key in questions:
                dropped[flaw or "repeated another"] += 1
                continue
            id, grades = f"g{len(questions) + 1}", {passage.source: 1}
            questions[key] = Query(id, text, grades=grades, conversation=passage.conversation, answer=answer)
            bar.advance(1)
            if len(questions) == n:
                return list(questions.values())
    why = ", ".join(f"{count} {flaw}" for flaw, count in dropped.most_common()) or "there is too little text"
    if not questions:
        raise MemobenchError(
            f"the model wrote no usable question ({why}; its last reply was {replies.last[:200]!r}); "
            "use a larger model"
        )
    warn(f"only {len(questions)} of {n} questions were written ({why}); add text, or use a larger model")
    return list(questions.values())


def _ask(passage: str, earlier: list[str], replies: _Replies) -> tuple[str, str | None, str | None]:
    """Return a question about `passage`, its answer, and why it is of no use if it is not."""
    question, answer = question_prompts.parse(replies.get(question_prompts.question_prompt(passage, earlier)))
    if not question:
        return "", None, "held no question"
    earlier += [] if question in earlier else [question]
    if flaw := question_prompts.flaw(question, passage):
        return question, None, flaw
    if not answer:
        answer = question_prompts.parse_answer(replies.get(question_prompts.answer_prompt(passage, question)))
    if not answer or not question_prompts.words(answer):
        return question, None, "had no answer"
    given_away = f" {question_prompts.words(answer)} " in f" {question_prompts.words(question)} "
    return question, answer, "gave the answer away" if given_away else None


@dataclass
class _Replies:
    """The model's replies, with those that the journal's first version holds for it."""

    client: ModelClient
    v1_replies: Mapping[str, str]
    v1_model: str
    last: str = ""

    def has_v1_reply(self, passages: list[_Passage]) -> bool:
        prompts = (question_prompts.question_prompt(passage.text, []) for passage in passages)
        return any(digest([self.v1_model, prompt]) in self.v1_replies for prompt in prompts)

    def get(self, prompt: str) -> str:
        kept = self.v1_replies.get(digest([self.v1_model, prompt]))
        try:
            self.last = self._ask(prompt) if kept is None else kept
        except ModelFailure as failure:
            if not failure.recurs:
                raise MemobenchError(
                    f"the model failed ({failure}); its replies so far are kept, so the same call goes on "
                    "from here"
                ) from None
            self.last = str(failure)
            return ""
        return self.last

    def _ask(self, prompt: str) -> str:
        reply = self.client.ask(prompt)
        # The last line of a reply that reached its length limit is not whole.
        text = reply.text.rpartition("\n")[0] if reply.truncated else reply.text
        return text.encode(errors="replace").decode()
