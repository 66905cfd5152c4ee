"""Asking a model of the run's own, such as the reader or the judge."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from ..candidates.identity import name_of, settings_of
from ..candidates.timeouts import TimeLimit
from ..errors import MemobenchError
from ..protocols import ChatModel
from .bills import CHAT
from .cache import digest
from .calls import as_reply
from .dispatch import Dispatch, stored
from .endpoints import Answer, Endpoint, FunctionEndpoint, Request, endpoint_of, prompt_request
from .failures import Cause, ModelFailure
from .meter import Meter
from .remote import WorkLostError
from .replies import is_blank

if TYPE_CHECKING:
    from .session import ModelSession

GRACE_S: Final = 5  # for the calls in flight after Ctrl-C, which are paid for either way


@dataclass(frozen=True, slots=True)
class ModelReply:
    """A finished reply without its thinking. A count or a cost that is not known is None."""

    text: str
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    truncated: bool
    replayed: bool


class ModelClient:
    """A model in a `role`, which names it in messages and pays for it. A session makes these."""

    def __init__(self, session: ModelSession, role: str, model: ChatModel) -> None:
        if inspect.isclass(model) or not callable(model):
            example = f'mb.adapters.OpenAIChat("{model}")' if isinstance(model, str) else "an instance"
            raise MemobenchError(
                f"the {role} must be a function from a prompt to a reply, not {model!r:.60}; pass {example}"
            )
        self.role, self.model, self._session = role, model, session
        endpoint = endpoint_of(model)
        self._endpoint = endpoint if endpoint.kind == CHAT else FunctionEndpoint(model)
        self._packed = session.remote.pack(model, f"the {role}") if session.remote else b""
        self.settings = settings_of(model, f"the {role}")
        self.name = str(self.settings.get("model") or name_of(model))
        self.max_tokens: int | None = getattr(model, "max_tokens", None)
        self.stub = getattr(model, "stub", False) is True
        session.check_price(self._endpoint, f'the {role} "{self.name}"')
        self._state = session.state_of(self._endpoint, keep=True)
        self.identity = digest(self._state.identity, self._endpoint.prepare(prompt_request("")))

    def cost(self, input_tokens: float, output_tokens: float | None) -> float | None:
        written = None if output_tokens is None else int(output_tokens)
        return FunctionEndpoint(self.model).cost(int(input_tokens), written)

    def check_ready(self) -> None:
        """Load or connect one of our models without a call, so that a missing key or extra is named."""
        if hasattr(self.model, "_link"):
            self.model.clear()  # type: ignore[attr-defined]

    def for_stamp(self) -> dict[str, Any]:
        return {"name": self.name, "settings": self.settings}

    def ask(self, prompt: str, repeat: Any = 0) -> ModelReply:
        """Return the reply, from the cache if it is there. Raise ModelFailure or RunStopped without one."""
        is_hosted = not isinstance(self._endpoint, FunctionEndpoint)
        if is_hosted and threading.current_thread() is threading.main_thread():
            return _past_interrupt(partial(self._ask, prompt, repeat), self._session.budget.stop)
        return self._ask(prompt, repeat)

    def _ask(self, prompt: str, repeat: Any) -> ModelReply:
        request = self._endpoint.prepare(prompt_request(prompt))
        meter = Meter(self._session, repeat, self.role)
        for key in self._keys(prompt, repeat):
            answer = Dispatch(meter, self._endpoint, request, send=self._send).answer(key)
            if not is_blank(answer.body):
                break
        return self._reply(answer)

    def cached(self, prompt: str, repeat: Any = 0) -> ModelReply | ModelFailure | None:
        """Return what `ask` would return or raise without a call, or None if it would make one."""
        for key in self._keys(prompt, repeat):
            found = stored(self._session, self._endpoint, key)
            if not isinstance(found, Answer):
                return found
            self._state.answered = True
            if not is_blank(found.body):
                break
        try:
            return self._reply(found)  # type: ignore[arg-type]
        except ModelFailure as failure:
            return failure

    def _keys(self, prompt: str, repeat: Any) -> tuple[str, str]:
        """Return a key for each try: an empty reply is asked for once more."""
        key = digest(self.identity, prompt, repeat)
        return key, f"{key}+"

    def _reply(self, answer: Answer) -> ModelReply:
        reply = as_reply(answer, self.name)
        return ModelReply(
            str(reply),
            reply.input_tokens,
            reply.output_tokens,
            reply.cost_usd,
            reply.truncated,
            answer.replayed,
        )

    def _send(self, request: Request) -> Answer:
        remote, timeout = self._session.remote, self._session.timeout
        try:
            if remote:
                outcome = remote.call(_attempt_elsewhere, self._packed, request, timeout, keep=True)
            else:
                outcome = _attempt(self._endpoint, request, timeout)
        except WorkLostError as error:
            raise ModelFailure(f"the executor lost the call ({error})", bills=None) from error
        if isinstance(outcome, Answer):
            return outcome
        if outcome.cause is Cause.REJECTED and not self._state.answered:
            outcome.cause = Cause.UNAVAILABLE  # our requests are plain, so the model's settings are wrong
        raise outcome


def _past_interrupt(ask: Callable[[], ModelReply], stop: Callable[[], None]) -> ModelReply:
    """Ask on another thread, so that a reply which is on its way at Ctrl-C still reaches the cache."""
    reply: Future[ModelReply] = Future()

    def settle() -> None:
        try:
            reply.set_result(ask())
        except BaseException as error:
            reply.set_exception(error)

    try:
        threading.Thread(target=copy_context().run, args=[settle], daemon=True).start()
        return reply.result()
    except KeyboardInterrupt:
        stop()
        wait([reply], GRACE_S)
        raise


def _attempt(endpoint: Endpoint, request: Request, timeout: float | None) -> Answer | ModelFailure:
    """Return even a failure, which can then come back from another machine."""
    with TimeLimit(timeout) as limit:
        try:
            if isinstance(endpoint, FunctionEndpoint):  # the limit awaits it, and so can cancel it
                return endpoint.read(limit(endpoint.model, request["messages"][0]["content"]))
            return limit(endpoint.send, request)  # type: ignore[no-any-return]
        except Exception as error:
            return endpoint.diagnose(error)


def _attempt_elsewhere(model: ChatModel, request: Request, timeout: float | None) -> Answer | ModelFailure:
    endpoint = endpoint_of(model)
    return _attempt(endpoint if endpoint.kind == CHAT else FunctionEndpoint(model), request, timeout)
