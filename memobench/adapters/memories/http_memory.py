"""A memory system behind the HTTP interface of the Agent Memory Leaderboard, in any language."""

import copy
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any, Self
from urllib.parse import urlsplit

import requests
import tenacity

from ...errors import MemobenchError, StartError, WrongAnswerError
from ...files.redaction import redact
from ...protocols import Chat, Memory, Question, Turn
from ...turns import dated, turn_text
from ..lifecycle import Adapter, scratch_name
from .pieces import pieces

_MOST_MESSAGES, _MOST_WORDS = 20, 2_000  # in one add, as the leaderboard sends them
_MOST_ATTEMPTS, _LONGEST_WAIT_S = 32, 60
_SEARCH_RETRIED = frozenset({408, 425, 429, 500, 502, 503, 504})
_ADD_RETRIED = _SEARCH_RETRIED | {409, 524}
_KEY_HEADERS = {
    "bearer": ("Authorization", "Bearer "),
    "token": ("Authorization", "Token "),
    "x-api-key": ("X-Api-Key", ""),
}
_REMEDIES = {
    202: "a write must be searchable when the server answers, with status 200",
    401: "check api_key and auth",
    403: "check api_key and auth",
    404: "check the address and the paths",
}


class ServerError(Exception):
    """The server of an `HttpMemory` gave no answer, or an error. `wait_s` is how long it asked us to wait."""

    def __init__(self, message: str, status: int | None = None, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait_s = status, wait_s


@dataclass(frozen=True)
class _Visit:
    """One build's connections and user. The interface cannot delete, so each build is someone new."""

    session: requests.Session
    user_id: str = field(default_factory=scratch_name)
    days: set[date] = field(default_factory=set)  # of the chats that were sent


@dataclass(frozen=True, eq=False, repr=False)
class HttpMemory(Adapter[_Visit]):
    """A MemorySystem on a server that answers `POST /add`, `POST /search` and `GET /health`.

    `auth` says how `api_key` is sent: as "bearer", "token" or "x-api-key". A request may take `timeout`
    seconds, and after a temporary error it is sent again for up to `retry_for` seconds. What the server
    spends is unknown, and what it is sent stays there.

    >>> HttpMemory("http://127.0.0.1:8000", "hunter2", add_path="/v1/memory/add").settings()["api_key"]
    '***'
    """

    metered = False
    url: str
    api_key: str | None = None
    _: KW_ONLY
    auth: str = "bearer"
    add_path: str = "/add"
    search_path: str = "/search"
    health_path: str | None = "/health"
    timeout: float = 600
    retry_for: float = 120
    _user: str = field(default="", init=False)

    def __post_init__(self) -> None:
        self._check_choice("auth", tuple(_KEY_HEADERS))
        try:
            address = urlsplit(self.url)
            is_address = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except (ValueError, TypeError, AttributeError):
            is_address = False
        if not is_address:
            raise MemobenchError('HttpMemory: url is an address such as "http://127.0.0.1:8000"')
        if self.api_key is not None:
            object.__setattr__(
                self, "api_key", str(self.api_key).strip()
            )  # read from a file, it ends in a newline
            if not (self.api_key.isascii() and self.api_key.isprintable()):
                raise MemobenchError(
                    "HttpMemory: api_key has a character that a header cannot hold; copy it again"
                )

    def _open(self, cleanup: ExitStack) -> _Visit:
        session = cleanup.enter_context(requests.Session())
        if self.health_path is not None:
            try:
                self._send(session, self.health_path, None)
            except ServerError as error:
                raise StartError(f"{error}. A server without that route takes health_path=None") from None
        return _Visit(session)

    def remember(self, chat: Chat) -> None:
        """Send a chat, in writes of at most 20 messages or 2,000 words."""
        visit, stamp = self._live, {}
        if chat.time:
            time = chat.time.astimezone(UTC) if chat.time.tzinfo else chat.time.replace(tzinfo=UTC)
            stamp["timestamp"] = round(time.timestamp() * 1000)
            visit.days.add(time.date())
        for turns in _writes(chat):
            ids = {
                "request_id": uuid.uuid4().hex,
                "user_id": visit.user_id + self._user,
                "session_id": chat.id,
            }
            messages = [{"role": turn.role, "content": turn_text(turn, chat.time), **stamp} for turn in turns]
            reply = self._post(self.add_path, {**ids, "messages": messages}, _ADD_RETRIED)
            if reply.get("success") is not True or any(reply.get(name) != ids[name] for name in ids):
                raise WrongAnswerError(f'{self.add_path} must answer with "success": true and its ids')

    def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        """Return at most `top_k` memories, in the server's order. It does not tell their sources."""
        if top_k < 1 or not question.text.strip():
            return []
        visit = self._live
        query = {"query": question.text, "user_id": visit.user_id + self._user, "top_k": int(top_k)}
        found = self._post(self.search_path, query, _SEARCH_RETRIED).get("data")
        if not isinstance(found, list) or not all(map(_is_item, found)):
            raise WrongAnswerError(
                f'{self.search_path} must answer with "data", a list of items with "id" and "content"'
            )
        return [Memory(_with_date(item, visit.days)) for item in found[:top_k]]

    def fresh(self) -> Self:
        """Return a memory for a new user of the same server."""
        return replace(self)

    def for_user(self, name: str) -> Self:
        """Return this memory as another user sees it. The same name gives the same user."""
        other = copy.copy(self)
        object.__setattr__(other, "_user", f"_{uuid.uuid5(uuid.NAMESPACE_OID, ascii(name)).hex[:12]}")
        return other

    def _post(self, path: str, body: dict[str, Any], retried: frozenset[int]) -> dict[str, Any]:
        def is_temporary(error: BaseException) -> bool:
            return isinstance(error, ServerError) and (error.status is None or error.status in retried)

        def delay(state: tenacity.RetryCallState) -> float:
            advised = getattr(state.outcome and state.outcome.exception(), "wait_s", None)
            return float(min(0.25 * 2 ** (state.attempt_number - 1), 16) if advised is None else advised)

        reply = tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_temporary),
            wait=delay,
            stop=tenacity.stop_after_attempt(_MOST_ATTEMPTS) | tenacity.stop_before_delay(self.retry_for),
            reraise=True,
        )(self._send, self._live.session, path, body)
        with suppress(ValueError):
            if isinstance(answer := reply.json(), dict):
                return answer
        raise WrongAnswerError(f"{path} must answer with a JSON object")

    def _send(self, session: requests.Session, path: str, body: dict[str, Any] | None) -> requests.Response:
        base = urlsplit(self.url)
        url = base._replace(path=f"{base.path.rstrip('/')}/{path.lstrip('/')}").geturl()
        where = f"HttpMemory: {path} at {base.netloc.rpartition('@')[2]}"
        try:
            reply = session.request(
                "GET" if body is None else "POST",
                url,
                json=body,
                auth=self._sign if self.api_key and body else None,
                timeout=min(self.timeout, 30) if body is None else self.timeout,
                allow_redirects=False,  # which could take the key and the chats elsewhere
            )
        except requests.RequestException as error:  # its text has the whole address
            remedy = "check the address, and that the server is up"
            raise ServerError(f"{where} gave no answer ({type(error).__name__}); {remedy}") from None
        status = reply.status_code
        if status == 200 or (body is None and 200 <= status < 300):
            return reply
        said = " ".join(redact(reply.text[:2000], self.api_key, base.password).split())[:200]
        remedy = f"; {_REMEDIES[status]}" if status in _REMEDIES else ""
        raise ServerError(f"{where} answered {status} ({said}){remedy}", status, _advised_wait(reply))

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        header, prefix = _KEY_HEADERS[self.auth]
        request.headers[header] = f"{prefix}{self.api_key}"
        return request


def _writes(chat: Chat) -> Iterator[list[Turn]]:
    # A word and its space are two bytes at least, so a part of this size is never over the limit by itself.
    turns: list[Turn] = []
    words = 0
    for whole in chat.turns:
        is_long = len(turn_text(whole, chat.time).split()) > _MOST_WORDS
        alone = replace(chat, turns=[whole])
        for turn in (
            turn for piece in (pieces(alone, 2 * _MOST_WORDS) if is_long else pieces(alone)) for turn in piece
        ):
            count = len(turn_text(turn, chat.time).split())
            if turns and (len(turns) == _MOST_MESSAGES or words + count > _MOST_WORDS):
                yield turns
                turns, words = [], 0
            turns.append(turn)
            words += count
    if turns:
        yield turns


def _advised_wait(reply: requests.Response) -> float | None:
    try:
        return min(max(int(reply.headers["Retry-After"]), 0), _LONGEST_WAIT_S)
    except (KeyError, ValueError):
        return _LONGEST_WAIT_S if reply.status_code == 429 else None


def _is_item(item: object) -> bool:
    return isinstance(item, dict) and all(
        isinstance(item.get(name), str) and item[name] for name in ("id", "content")
    )


def _with_date(item: dict[str, Any], days: set[date]) -> str:
    """Put `created_at` before a text that has lost its date, if that is the day of a chat."""
    text: str = item["content"]
    with suppress(KeyError, TypeError, ValueError):
        time = datetime.fromisoformat(item["created_at"])
        if time.date() in days and str(time.year) not in text:
            return dated(text, time)
    return text
