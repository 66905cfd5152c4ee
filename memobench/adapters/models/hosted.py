"""What the adapters for hosted models share: the key, prices, and errors that do not give the key away."""

import json
import math
import numbers
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar

from ...errors import MemobenchError
from ...files.redaction import redact
from ...models.bills import Bill, listed_price
from ...models.cache import digest
from ...models.endpoints import Endpoint
from ...models.failures import Cause, ModelFailure, diagnose
from ..lifecycle import Model

OPENAI_URL = "https://api.openai.com/v1"
_NO_KEY = "unused"  # the SDKs insist on a key, which a local server does not need
_hashed = lru_cache(maxsize=64)(digest)


@dataclass(frozen=True, eq=False, repr=False)
class HostedModel(Model[Any]):
    _key_variable: ClassVar[str]
    _url_variable: ClassVar[str]
    model: str
    _: KW_ONLY
    base_url: str | None = None
    api_key: str | None = None
    timeout: float = 60

    def __post_init__(self) -> None:
        object.__setattr__(self, "base_url", self.base_url or os.environ.get(self._url_variable))

    @property
    def _secret(self) -> str | None:
        return self.api_key or os.environ.get(self._key_variable)

    def _key(self) -> str:
        if not self._secret and not self.base_url:
            raise MemobenchError(
                f"{type(self).__name__} needs a key; set {self._key_variable}, or pass api_key="
            )
        return self._secret or _NO_KEY

    def _check_price(self, price: Any, unit: str) -> None:
        if price is not None and not is_amount(price):
            raise MemobenchError(f"{type(self).__name__}: price is in US dollars per {unit}, not {price!r}")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Let the SDK's errors through, since their types tell a 429 from a 500, unless they hold the key."""
        try:
            yield
        except ModelFailure as failure:
            failure.args = (redact(str(failure), self._secret),)
            raise
        except Exception as error:
            if "Timeout" in type(error).__name__:
                raise TimeoutError(f"{type(self).__name__} had no answer within {self.timeout:g} s") from None
            if any(kind.__name__ == "TransportError" for kind in type(error).__mro__):
                raise self._unreachable(self.base_url or "its API", error, self._secret) from None
            if self._secret and self._secret in str(error):
                raise MemobenchError(redact(f"{type(error).__name__}: {error}", self._secret)) from None
            raise


@dataclass(frozen=True, eq=False, repr=False)
class OpenAIModel(HostedModel):
    _libraries: ClassVar[tuple[str, ...]] = ("openai",)
    _key_variable, _url_variable = "OPENAI_API_KEY", "OPENAI_BASE_URL"

    def _connect(self, cleanup: ExitStack) -> "OpenAIConnection":
        openai = self._require("openai", "openai")
        key, http = self._key(), cleanup.enter_context(openai.DefaultHttpxClient(timeout=self.timeout))
        return OpenAIConnection(openai.OpenAI(api_key=key, base_url=self.base_url, http_client=http), http)

    def _listed_price(self, bill: Bill) -> float | None:
        self._require("genai_prices", "openai")
        return listed_price(self.model, self.base_url or OPENAI_URL, bill)

    def _not_understood(self, expected: str) -> ModelFailure:
        return ModelFailure(
            f"{type(self).__name__}: {redact(self.base_url or OPENAI_URL)} answered, but not with "
            f'{expected}; check base_url, which usually ends in "/v1"',
            Cause.UNAVAILABLE,
        )


class HostedEndpoint(Endpoint):
    """A hosted model is known by its server and its name alone. All else that matters is in the request."""

    @property
    def address(self) -> str:
        return _hashed(self.kind, (self.model.base_url or "").rstrip("/"), self.model.model)[:16]

    def billed(self, bill: Bill) -> Bill:
        return bill._replace(cost_usd=self.price(bill), address=self.address)

    def diagnose(self, error: BaseException) -> ModelFailure:
        return diagnose(error, self.model._secret)


class OpenAIConnection:
    """Posts with the SDK's address, headers and errors, but not through its own way of making a request.

    That would retry unseen, read only OpenAI's own replies, and take a third of the gateway's time.
    """

    def __init__(self, sdk: Any, http: Any) -> None:
        self._sdk, self._http = sdk, http
        headers = {**sdk.default_headers, **sdk.auth_headers}
        self._headers = {name: value for name, value in headers.items() if isinstance(value, str)}
        base = sdk.base_url
        self._url_of = cache(lambda path: base.copy_with(path=base.path.rstrip("/") + path))

    def post(self, path: str, body: Mapping[str, Any]) -> Any:
        """Return the JSON that the server answers, or None if that is something else."""
        response = self._http.post(self._url_of(path), content=json.dumps(body), headers=self._headers)
        if not response.is_success:
            raise self._sdk._make_status_error_from_response(response)
        try:
            return json.loads(response.content)
        except ValueError:
            if response.content.lstrip()[:1] in (b"", b"{", b"["):
                raise ModelFailure("the server's answer broke off", Cause.TRANSIENT, bills=None) from None
            return None


def is_amount(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
