"""One run's use of models: its budget, its cache, and what it has learnt of each model."""

from __future__ import annotations

import os
import platform
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .. import schema
from ..candidates.identity import IdentityLog
from ..errors import MemobenchError
from ..files.cache import cache_folder
from ..protocols import ChatModel
from .bills import CHAT, EMBEDDING, Bill, total
from .budget import Budget
from .cache import FILE_NAME, RequestCache, digest
from .client import ModelClient
from .dispatch import ModelState
from .endpoints import Endpoint, endpoint_of, prompt_request
from .failures import ModelFailure
from .meter import Meter
from .remote import RemoteCalls

_SMALLEST_REQUEST = {**prompt_request("?"), "input": ["?"], "query": "?", "documents": ["?"]}


class ModelSession:
    """Keeps replies in `folder`, or else in the user's cache folder. If `read_only`, it writes nothing.

    >>> with ModelSession("run") as session:
    ...     reader = session.client("reader", str.upper)
    ...     reader.ask("graz").text, reader.ask("graz").replayed
    ('GRAZ', True)
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None,
        *,
        max_cost_usd: float | None = None,
        timeout: float | None = 600,
        remote: RemoteCalls | None = None,
        read_only: bool = False,
        file_name: str = FILE_NAME,
    ) -> None:
        self.folder = (cache_folder() / "requests" if folder is None else Path(folder)).absolute()
        self.budget, self.timeout, self.remote = Budget(max_cost_usd), timeout, remote
        self.read_only = read_only
        self.cache = RequestCache(self.folder / file_name, read_only=read_only)
        self.identities = IdentityLog(self.folder, read_only=read_only)
        self.unkept_failures: dict[str, ModelFailure] = {}
        self.replayed: Counter[str] = Counter()  # the calls and tokens that came from the cache
        self._states: dict[object, tuple[ModelState, object]] = {}
        self._turns: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        self._lock = threading.RLock()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.callback(self.cache.close)
        self._cleanup.enter_context(self.identities)
        return self

    def __exit__(self, *raised: Any) -> None:
        self._cleanup.__exit__(*raised)

    def client(self, role: str, model: ChatModel) -> ModelClient:
        """Return the way to ask `model`. Raise if it is no model, or if the cap cannot hold for it."""
        return ModelClient(self, role, model)

    def meter(self, repeat: Any) -> Meter:
        """Return an account for one build. Builds with the same `repeat` share their replies."""
        return Meter(self, repeat)

    def check(self, models: Iterable[Any], who: str = "a system") -> None:
        """Take note of a system's models before it runs. Raise if the cap cannot hold for one of them."""
        for endpoint in map(endpoint_of, models):
            self.check_price(endpoint, f'"{endpoint.name}", which {who} uses,')
            self.state_of(endpoint, keep=getattr(endpoint.model, "stub", False) is not True)

    def cost(self, bills: Iterable[Sequence[Any]], models: Iterable[Any]) -> float | None:
        """Return the cost of stored bills, at the prices that `models` have today."""
        hosted = {endpoint.address: endpoint for endpoint in map(endpoint_of, models) if endpoint.address}
        read = [Bill(*each) for each in bills]
        cost: float | None = total(
            hosted[bill.address].price(bill) if bill.address in hosted else bill.cost_usd for bill in read
        )
        return cost

    def for_worker(self, allowance_usd: float | None) -> WorkerSession:
        return WorkerSession(self.folder, platform.node(), allowance_usd, self.timeout)

    def check_price(self, endpoint: Endpoint, who: str) -> None:
        if self.budget.cap_usd is not None and endpoint.most_usd(endpoint.prepare(_SMALLEST_REQUEST)) is None:
            raise MemobenchError(self.no_price(endpoint, who))

    @staticmethod
    def no_price(endpoint: Endpoint, who: str | None = None) -> str:
        return (
            f"max_cost_usd cannot be enforced, since the price of {who or endpoint.name} is not known; "
            f"{endpoint.price_remedy}, or leave the cap out"
        )

    def state_of(self, endpoint: Endpoint, *, keep: bool = False) -> ModelState:
        """Return what is known of a model. Code that runs here for free is cached only if told to `keep`.

        A factory may load such a model for each build, and to know them all would be to hold them all.
        """
        known_as = endpoint.address or id(endpoint.model)
        with self._lock:
            if known_as not in self._states:
                if not (keep or endpoint.address) and endpoint.most_usd(_SMALLEST_REQUEST) == 0:
                    return ModelState(None)
                identity = endpoint.address or self.identities.key(endpoint.model)
                self._states[known_as] = ModelState(identity), endpoint.model  # so that its id stays its own
            return self._states[known_as][0]

    def turn(self, key: str) -> Any:
        """Return the lock that equal requests share while any of them is in flight."""
        with self._lock:
            return self._turns.setdefault(key, threading.Lock())

    def note_replayed(self, bills: Iterable[Bill]) -> None:
        with self._lock:
            for bill in bills:
                self.replayed.update(_counts(bill))


def _counts(bill: Bill) -> Mapping[str, int]:
    given, written = bill.input_tokens or 0, bill.output_tokens or 0
    if bill.kind == CHAT:
        return {schema.LLM_CALLS: 1, schema.INPUT_TOKENS: given, schema.OUTPUT_TOKENS: written}
    return {schema.EMBEDDING_TOKENS: given} if bill.kind == EMBEDDING else {}


@dataclass(frozen=True)
class WorkerSession:
    """What an executor's worker needs to open a session of its own."""

    folder: Path
    host: str
    allowance_usd: float | None
    timeout: float | None

    def open(self) -> ModelSession:
        # SQLite's log cannot be shared between machines, so each other one has a file of its own.
        here = platform.node()
        name = FILE_NAME if here == self.host else f"replies-{digest(here)[:12]}.sqlite"
        folder = self.folder
        if here != self.host and not folder.is_dir():
            folder = cache_folder() / "requests" / digest(self.host, folder)[:12]
        return ModelSession(folder, max_cost_usd=self.allowance_usd, timeout=self.timeout, file_name=name)
