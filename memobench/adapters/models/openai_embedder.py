"""Embeddings from OpenAI, or from any server with its `/embeddings` route."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...models.bills import EMBEDDING, Bill, read_bill
from ...models.calls import call
from ...models.endpoints import Answer, Request, byte_count
from ...models.failures import Cause, ModelFailure
from ...models.replies import raise_error_in
from ...protocols import as_vectors
from .hosted import HostedEndpoint, OpenAIModel
from .prompts import check_prompts, with_prompts

_MAX_REQUEST_TOKENS, _MAX_REQUEST_TEXTS = 300_000, 2048
_SPECIAL_TOKENS = 4  # that a tokenizer may put round a text


@dataclass(frozen=True, eq=False, repr=False)
class OpenAIEmbedder(OpenAIModel):
    """An Embedder that sends up to `batch_size` texts a request. Under `mb.run` a 429 is a failed call.

    A blank text, which the API refuses, gets the zero vector. The prompts go in front of each text.
    `price` is in US dollars per million tokens; by default genai-prices looks it up.

    >>> OpenAIEmbedder("nomic-embed-text", base_url="http://localhost:8080/v1").settings()["model"]
    'nomic-embed-text'
    """

    model: str = "text-embedding-3-small"
    _: KW_ONLY
    dimensions: int | None = None
    batch_size: int = 256
    query_prompt: str | None = None
    document_prompt: str | None = None
    price: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts("dimensions", "batch_size")
        self._check_price(self.price, "million tokens")
        check_prompts(self)

    def _given(self) -> dict[str, Any]:
        # The settings name the vectors that `mb.corpora.embed` keeps, and a price does not change those.
        given = {name: value for name, value in super()._given().items() if name != "price"}
        return with_prompts(given, self.query_prompt, self.document_prompt)

    def cost(self, input_tokens: int) -> float | None:
        """Return the cost in US dollars, or None if the model has no known price at this server."""
        if self.price is not None:
            return input_tokens * self.price / 1e6
        per_thousand = self._listed_price(Bill(EMBEDDING, 1000))  # one look-up, since calls may be timed
        return None if per_thousand is None else input_tokens * per_thousand / 1000

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(texts, self.document_prompt or "")

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(texts, self.query_prompt or "")

    def _embed(self, texts: Sequence[str], prompt: str) -> NDArray[np.float32]:
        filled = [place for place, text in enumerate(texts) if text.strip()]
        if not filled:
            width = self.dimensions or (len(self._request(["."])[0]) if len(texts) else 0)
            return np.zeros((len(texts), width), np.float32)
        batches = _batches([prompt + texts[place] for place in filled], self.batch_size)
        answers = [vector for batch in batches for vector in self._request(batch)]
        vectors = np.zeros((len(texts), len(answers[0])), np.float32)
        vectors[filled] = answers
        return vectors

    def _request(self, batch: list[str]) -> Any:
        return call(self._endpoint, {"input": batch}).body

    def _open(self, cleanup: ExitStack) -> Any:
        self.cost(0)  # reads the prices now, so that no timed call does
        return self._connect(cleanup)

    @property
    def _endpoint(self) -> "EmbeddingEndpoint":
        return EmbeddingEndpoint(self)


class EmbeddingEndpoint(HostedEndpoint):
    kind = EMBEDDING
    price_remedy = "give OpenAIEmbedder a price or use --embedder-price, with 0 for a server of your own"
    model: OpenAIEmbedder

    def prepare(self, request: Request) -> Request:
        width = {"dimensions": self.model.dimensions} if self.model.dimensions else {}
        return {"model": self.model.model, "input": request["input"], **width}

    def send(self, request: Request) -> Answer:
        embedder, texts = self.model, [*map(str, request["input"])]  # the gateway may pass lists of tokens
        connection = embedder._live
        try:
            with embedder._translating_errors():
                body = connection.post("/embeddings", {**request, "encoding_format": "base64"})
                raise_error_in(body)
        except Exception as error:
            if (failure := self.diagnose(error)).cause is not Cause.TOO_LONG:
                raise
            longest = max(texts, key=byte_count)
            raise ModelFailure(
                f"a text is too long for {embedder.model}: the longest sent has {len(longest):,} characters "
                f"and starts {longest[:60]!r}; split or shorten it ({failure})",
                Cause.TOO_LONG,
            ) from None
        if not isinstance(body, dict) or not isinstance(body.get("data"), list):
            raise embedder._not_understood("embeddings")
        bills = (self.billed(read_bill(EMBEDDING, body)),)
        try:
            return Answer(self._vectors(body["data"], len(texts)), bills)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelFailure(str(error), Cause.UNAVAILABLE, bills=bills) from error

    def most_usd(self, request: Request) -> float | None:
        return self.model.cost(sum(byte_count(str(text)) + _SPECIAL_TOKENS for text in request["input"]))

    def price(self, bill: Bill) -> float | None:
        if self.model.price is None and bill.charged_usd is not None:
            return bill.charged_usd
        if bill.input_tokens is None:
            return 0.0 if self.model.price == 0 else None
        return self.model.cost(bill.input_tokens)

    def diagnose(self, error: BaseException) -> ModelFailure:
        failure = super().diagnose(error)
        if failure.cause is Cause.REJECTED:  # we word these requests, so no system is to blame
            failure.cause = Cause.UNKNOWN
        return failure

    def _vectors(self, answers: list[Any], count: int) -> NDArray[np.float32]:
        if len(answers) != count:
            raise ValueError(f"the server gave {len(answers)} vectors for {count} texts")
        # Some servers leave out an index of 0, and some every index; the sort is stable.
        given = (each["embedding"] for each in sorted(answers, key=lambda each: each.get("index") or 0))
        vectors = as_vectors(
            [
                np.frombuffer(base64.b64decode(each), "<f4") if isinstance(each, str) else each
                for each in given
            ],
            count,
        )
        if (wanted := self.model.dimensions) and vectors.shape[1] != wanted:
            raise ValueError(
                f"the server ignored dimensions={wanted} and gave {vectors.shape[1]}; leave it out"
            )
        return vectors


def _batches(texts: list[str], size: int) -> Iterator[list[str]]:
    batch: list[str] = []
    tokens = 0
    for text in texts:
        most_tokens = byte_count(text)
        if batch and (
            len(batch) == min(size, _MAX_REQUEST_TEXTS) or tokens + most_tokens > _MAX_REQUEST_TOKENS
        ):
            yield batch
            batch, tokens = [], 0
        batch.append(text)
        tokens += most_tokens
    yield batch
