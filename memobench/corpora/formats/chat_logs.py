"""A user's own chats: messages, flat or nested, put in order and into conversations and dated chats."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from ...errors import MemobenchError
from ...protocols import Chat, Turn
from .dates import DateReader
from .fields import TableKind, fold, is_blank, is_list, is_nested, listed, named, optional_id
from .messages import (
    ASSISTANT,
    UNSEEN,
    USER,
    chatgpt_messages,
    claude_messages,
    is_hidden,
    label_of,
    role_of,
    seen_text,
    unwrapped,
)
from .problems import warn, warn_of_lookalikes
from .records import Records, Row

ONLY_CONVERSATION = "main"

_MAX_DEPTH = 8
_ROWS_TO_TELL = 10
_LINKED = "in order"  # marks a chat whose messages name their parents, which says more than their times
_CLOCK_SKEW = timedelta(seconds=1)
_CLOCK = re.compile(r"\d\d?:\d\d(:[\d.]+)?\s*([ap]m)?", re.IGNORECASE)
_LATER_DAY = re.compile(r"(.+)@\d{4}-\d\d-\d\d\+*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Scope:
    """What a message inherits from the entries around it."""

    conversation: str | None = None
    chat: str | None = None
    time: str | None = None
    user: str | None = None  # whose chat it is
    linked: bool = False


@dataclass(slots=True)
class _LoggedMessage:
    place: str
    scope: _Scope
    id: str | None
    speaker: str
    role: str | None  # None where the log's word for it is not a usual one
    text: str  # empty if nobody saw it
    user: str | None
    doubtful: bool  # it is unseen in a log of a user and a model, and speech in any other
    number: int = 0
    time: datetime | None = None  # by its writer's clock
    instant: datetime = datetime.min  # by which it is ordered


@dataclass
class ChatLog:
    """Collects the messages of one or more sources, and the questions that stand among them."""

    spec: TableKind
    questions: list[Row] = field(default_factory=list)
    _messages: list[_LoggedMessage] = field(default_factory=list)
    _named: set[tuple[str | None, str | None]] = field(default_factory=set)
    _unnamed: Counter[str | None] = field(default_factory=Counter)
    _other_roles: dict[str, None] = field(default_factory=dict)

    def add(self, records: Records, chat: str | None = None, user: str | None = None) -> None:
        """Take in all of `records`, or none. Messages that name no chat or user belong to these."""
        messages, questions = len(self._messages), len(self.questions)
        try:
            for place, row in records.rows:
                self._visit(row, place, _Scope(chat=chat, user=user), 0)
            if not any(message.text for message in self._messages[messages:]):
                raise MemobenchError(f"{records.where}: has no messages with text; check the file")
        except MemobenchError:
            del self._messages[messages:], self.questions[questions:]
            raise

    def conversations(self, where: object) -> dict[str, list[Chat]]:
        """Return each conversation's chats in time order."""
        if any(message.role == USER for message in self._messages):
            for message in self._messages:
                message.text = "" if message.doubtful else message.text
            if self._other_roles:
                warn(
                    f"{where}: the role of {listed(list(self._other_roles)[:5], ', ')} counts as a person; "
                    'write "assistant" for a model, and "tool" or "system" for what nobody saw'
                )
        times = dict.fromkeys(message.scope.time for message in self._messages if message.text)
        dates = DateReader(times)
        read = {text: dates.read_with_zone(text) for text in times}
        dates.report(where)
        threads: dict[str, list[tuple[datetime, Chat]]] = {}
        for name, its in _threads(self._messages, where).items():
            said = {chat: _in_order(one, read) for chat, one in its.items() if any(m.text for m in one)}
            if said:
                threads[name] = list(_chats(name, said))
        if not threads:
            raise MemobenchError(f"{where}: has no messages with text; check the file")
        warn_of_lookalikes(where, threads)
        return {
            name: [chat for _, chat in sorted(its, key=lambda one: one[0])] for name, its in threads.items()
        }

    def _visit(self, node: Any, place: str, scope: _Scope, depth: int) -> str | None:
        """Take in a message or a group of them. Return a message's time."""
        if depth > _MAX_DEPTH:
            raise MemobenchError(
                f"{place}: nested too deeply for a chat log; check that it is the right file"
            )
        node = {"messages": node} if is_list(node) else _as_plain(node)
        if not isinstance(node, Mapping):
            raise MemobenchError(f'{place}: expected a message with "role" and "content"; correct it')
        fields = _fields(node, self.spec)
        scope = _Scope(
            optional_id(fields.get("conversation"), place) or scope.conversation,
            optional_id(fields.get("chat"), place) or scope.chat,
            scope.time if is_blank(fields.get("time")) else str(fields["time"]),
            scope.user,
            scope.linked or _LINKED in fields,
        )
        if is_nested(fields.get("messages")):
            self._visit_group(fields, place, replace(scope, user=_user(fields) or scope.user), depth)
        elif fields.keys() & {"text", "tool_calls", "function_call"} or UNSEEN in _roles(fields):
            self._add_message(fields, place, scope, "name" in node and "name" not in fields)
            return scope.time
        elif _is_by_id(node):
            for key, child in node.items():
                level: dict[str, Any] = {"chat" if scope.conversation else "conversation": str(key)}
                for item in child if is_list(child) else [child]:
                    self._visit(item, f'{place}, "{key}"', replace(scope, **level), depth + 1)
        else:
            raise MemobenchError(
                f'{place}: no "content" or "messages" among {listed(list(node)[:12], ", ")}; '
                "add that field or name it with columns="
            )
        return None

    def _visit_group(self, fields: dict[Any, Any], place: str, scope: _Scope, depth: int) -> None:
        """Visit a chat, which holds messages, or a conversation or a file, which hold chats."""
        id, children = optional_id(fields.get("id"), place), fields["messages"]
        if isinstance(children, Mapping):
            scope = replace(scope, conversation=scope.conversation or id)
            self._visit(children, place, scope, depth + 1)
        else:
            if not any(is_message(child, self.spec) for child in children):
                scope = replace(scope, conversation=scope.conversation or id)
            elif is_blank(fields.get("chat")):
                scope = replace(scope, chat=id or self._unused_chat(scope))
            for number, child in enumerate(children, 1):
                # A message without a time follows the one before it, not the start of the chat.
                if time := self._visit(child, f"{place}, item {number}", scope, depth + 1):
                    scope = replace(scope, time=time)
        if is_list(fields.get("questions")):
            own = {k: v for k, v in {"conversation": scope.conversation, "user_id": scope.user}.items() if v}
            for number, row in enumerate(fields["questions"], 1):
                given = row if isinstance(row, dict) else {"text": row}
                self.questions.append((f"{place}, question {number}", {**own, **given}))

    def _unused_chat(self, scope: _Scope) -> str:
        """Return a name for a chat that has none: that of its file or key, or else a number."""
        if scope.chat and (scope.conversation, scope.chat) not in self._named:
            return scope.chat
        self._unnamed[scope.conversation] += 1
        return f"chat-{self._unnamed[scope.conversation]}"

    def _add_message(self, fields: dict[Any, Any], place: str, scope: _Scope, under_name: bool) -> None:
        given, speaker = label_of(fields.get("role")), label_of(fields.get("speaker"))
        by_role, by_type = _roles(fields)
        role = by_role or by_type or (None if given else role_of(speaker, is_name=True))
        is_job = fold(given) == "developer" and bool(speaker)
        if given and not role:
            self._other_roles[given] = None
        doubtful = (by_type == UNSEEN and not by_role) or (is_job and under_name)
        if is_job or doubtful:
            role = None
        unseen = is_hidden(fields) or role == UNSEEN or (by_type == UNSEEN and not doubtful)
        text = "" if unseen else seen_text(fields, role or USER)
        # Where people talk with each other, an id says who spoke, and not whose chat it is.
        owns = role or not (given or speaker or is_blank(fields.get("user_id")))
        user = scope.user or (_user(fields) if owns else None)
        if not speaker or role_of(speaker, is_name=True) in (USER, ASSISTANT):
            speaker = role_of(speaker, is_name=True) or role or given
        id = optional_id(fields.get("id"), place)
        self._messages.append(_LoggedMessage(place, scope, id, speaker, role, text, user, doubtful))
        self._named.add((scope.conversation, scope.chat))


def is_message(node: object, spec: TableKind) -> bool:
    node = _as_plain(node)
    fields = _fields(node, spec) if isinstance(node, Mapping) else {}
    return "text" in fields and not is_nested(fields.get("messages"))


def is_chat_log(node: object, spec: TableKind, depth: int = 0) -> bool:
    """Tell whether a file's first record is, or holds, a message that says who spoke."""
    if depth > _MAX_DEPTH:
        return False
    node = _as_plain(node)
    children: Any = node if is_list(node) else ()
    if isinstance(node, Mapping):
        fields = _fields(node, spec)
        if is_nested(fields.get("messages")):
            return True
        if "text" in fields:
            return "role" in fields or "speaker" in fields or _is_with_a_model(fields)
        children = node.values() if _is_by_id(node) else ()
    return any(is_chat_log(child, spec, depth + 1) for child in itertools.islice(children, 3))


def holds_chats(records: Records, spec: TableKind) -> bool:
    """Tell the same of a table, whose first rows may be a system prompt or tool calls."""
    rows = (_as_plain(row) for row in records.head(_ROWS_TO_TELL))
    return is_chat_log(records.first, spec) or any(
        _is_with_a_model(spec.fields(row)) for row in rows if isinstance(row, Mapping)
    )


def _is_with_a_model(fields: Mapping[Any, Any]) -> bool:
    # A table of memories may have the types "user", "agent" or "system" too.
    kind = fold(fields.get("type")).removesuffix("message")
    return "text" in fields and (_roles(fields)[0] == ASSISTANT or kind in ("human", "ai", "assistant"))


def shares_users(pairs: Iterable[tuple[str | None, str | None]]) -> bool:
    """Tell whether, of these (conversation, user) pairs, any conversation would hold two users."""
    users = Counter(conversation for conversation, user in set(pairs) if user)
    return max(users.values(), default=0) > 1


def begun_as(chat: Chat) -> str:
    """Return the id under which a chat began. Its later days are chats of their own, named `id@date`."""
    match = _LATER_DAY.fullmatch(chat.id)
    return match[1] if match else chat.id


def _as_plain(node: Any) -> Any:
    if isinstance(node, Chat | Turn):
        return asdict(node)
    node = node.model_dump() if hasattr(node, "model_dump") else node  # a message of LangChain's or an SDK's
    return unwrapped(node) if isinstance(node, Mapping) else node


def _is_by_id(node: Mapping[Any, Any]) -> bool:
    return all(map(is_nested, node.values()))


def _fields(node: Mapping[Any, Any], spec: TableKind) -> dict[Any, Any]:
    fields = spec.fields(node)
    if isinstance(node.get("mapping"), dict):
        # In ChatGPT's export a "conversation" is one of a user's chats.
        id = node.get("id") or node.get("conversation_id")
        shown = {"id": id, "messages": chatgpt_messages(node), _LINKED: True}
        return {name: fields.get(name) for name in ("time", "user_id")} | shown
    if linked := claude_messages(node):
        return fields | {"messages": linked, _LINKED: True}
    if _CLOCK.fullmatch(str(fields.get("time")).strip()) and (day := named(fields, ["date", "day"])):
        fields["time"] = f"{str(day).removesuffix(' 00:00:00')} {fields['time']}"  # a sheet's two columns
    if is_list(fields.get("conversation")):
        fields["messages"] = fields.pop("conversation")
    return fields


def _roles(fields: Mapping[Any, Any]) -> tuple[str | None, str | None]:
    return role_of(label_of(fields.get("role"))), role_of(label_of(fields.get("type")), is_name=True)


def _user(fields: Mapping[Any, Any]) -> str | None:
    metadata = fields.get("metadata")
    inside = metadata.get("user_id") if isinstance(metadata, Mapping) else None
    user = next(
        (one for one in (fields.get("user_id"), fields.get("user"), inside) if not is_blank(one)), None
    )
    if isinstance(user, Mapping):
        user = user.get("uuid") or user.get("id")
    return None if is_nested(user) else optional_id(user, "")


def _settle_users(messages: list[_LoggedMessage], where: object) -> None:
    """Give each message its user. A reply may bear no id, or the model's own: it is the last speaker's."""
    users = {one.user for one in messages if one.scope.user or one.role not in (ASSISTANT, UNSEEN)} - {None}
    keys = [(one.scope.conversation, one.scope.chat) for one in messages]
    last = {key: one.user for key, one in zip(keys[::-1], messages[::-1], strict=True) if one.user in users}
    left, shared = set(), None
    for key, one in zip(keys, messages, strict=True):
        if one.user in users and one.user != last.get(key):
            left.add((key, last[key]))
            shared = shared or (key[1] if (key, one.user) in left else None)
            last[key] = one.user
        elif one.role == USER and not one.user and key == (None, None):
            last[key] = None  # nothing ties this message to the one before it
        one.user = last.get(key)
    if shared:
        warn(
            f'{where}: several users take turns in the chat "{shared}", and each gets a conversation; '
            'if they talk with each other, pass columns={"user_id": "speaker"}'
        )


def _threads(
    messages: list[_LoggedMessage], where: object
) -> dict[str, dict[str | None, list[_LoggedMessage]]]:
    """Return the messages by conversation and chat. If two users would share one, each user is one."""
    _settle_users(messages, where)
    by_user = shares_users((one.scope.conversation, one.user) for one in messages)
    chats = {(one.user, one.scope.chat, one.scope.conversation) for one in messages}
    uses = Counter((user, chat) for user, chat, _ in chats)
    threads: dict[str, dict[str | None, list[_LoggedMessage]]] = {}
    for one in messages:
        name, chat = one.scope.conversation, one.scope.chat
        if by_user and one.user:
            repeats = name and chat and uses[one.user, chat] > 1
            name, chat = one.user, f"{name}/{chat}" if repeats else chat or name
        thread = threads.setdefault(name or ONLY_CONVERSATION, {}).setdefault(chat, [])
        thread.append(one)
        one.number = len(thread)
    return threads


def _in_order(logged: list[_LoggedMessage], times: Mapping[Any, datetime | None]) -> list[_LoggedMessage]:
    """Return the messages that were seen, dated, and in the order in which they were said."""
    thread = [message for message in logged if message.text]
    zoned = next(filter(None, (times[message.scope.time] for message in thread)), None)
    for message in thread:
        zoned = times[message.scope.time] or zoned
        if zoned:
            message.time = zoned.replace(tzinfo=None)
            message.instant = message.time - (zoned.utcoffset() or timedelta())
    first, last = thread[0], thread[-1]
    newest_first = (first.role, last.role) == (ASSISTANT, USER) and first.instant > last.instant
    if newest_first and not first.scope.linked:
        thread.reverse()
    for before, message in itertools.pairwise(thread):
        early = before.instant - message.instant
        is_reply = (before.role, message.role) == (USER, ASSISTANT)
        if early > timedelta() and (message.scope.linked or (is_reply and early < _CLOCK_SKEW)):
            message.time, message.instant = before.time, before.instant
    return sorted(thread, key=lambda message: message.instant)


def _chats(name: str, threads: dict[str | None, list[_LoggedMessage]]) -> Iterator[tuple[datetime, Chat]]:
    """Yield a chat for each day of each thread, since a chat has one time, with the instant that it began."""
    given = [message.id for thread in threads.values() for message in thread if message.id]
    restarts = len(set(given)) < len(given)  # such as 1, 2, 3 in every chat
    began = datetime.min  # a chat without a time stays behind the one that it followed
    for chat, thread in threads.items():
        taken: set[str] = set()
        days = itertools.groupby(thread, lambda message: message.time and message.time.date())
        for number, (day, group) in enumerate(days, 1):
            messages, turns = list(group), []
            for one in messages:
                id = one.id if one.id and not restarts else f"{chat or name}:{one.id or one.number}"
                if id in taken:
                    raise MemobenchError(
                        f'{one.place}: the id "{one.id}" appears twice in one chat; give each its own'
                    )
                taken.add(id)
                turns.append(Turn(id, one.speaker, one.role or USER, one.text))
            id = f"{name}-{number}" if not chat else chat if number == 1 else f"{chat}@{day}"
            while number > 1 and id in taken:  # a day can come twice where clocks differ
                id += "+"
            taken.add(id)
            began = messages[0].instant if day else began
            yield began, Chat(id, messages[0].time, tuple(turns))
