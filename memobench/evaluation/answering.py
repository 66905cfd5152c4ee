"""The steps that ask a model: the reader answers, and the judge labels the answer."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from ..corpora.corpus import Query
from ..models.bills import total
from ..models.client import ModelClient, ModelReply
from ..models.failures import ModelFailure
from .prompts import Prompts, read_label


class Refusal(NamedTuple):
    """A failure that would recur. It ends the row, and the question is dropped for every candidate."""

    why: str


class Judgement(NamedTuple):
    score: float
    cost_usd: float | None


@dataclass(eq=False)
class ModelStep:
    """A reader or a judge in one evaluation. With `pay` false it only looks up what was answered before."""

    client: ModelClient
    prompts: Prompts
    generation: str = ""
    outages: Counter[str] = field(default_factory=Counter)  # the failures that the next call tries again

    def answer(self, question: Query, context: str, repeat: int, *, pay: bool) -> ModelReply | Refusal | None:
        return self._reply(self.prompts.reader(question, context), repeat, pay)

    def judge(self, question: Query, answer: str, repeat: int, *, pay: bool) -> Judgement | Refusal | None:
        """Return the label, or the mean of the scores of the rubric's items."""
        scores, costs = [], []
        for prompt in self.prompts.judge(question, answer):
            reply = self._reply(prompt, repeat, pay)
            if reply is None or isinstance(reply, Refusal):
                return reply
            if reply.truncated:
                return Refusal("the reply was cut off; raise the judge's max_tokens")
            if (score := read_label(reply.text, halves=bool(question.rubric))) is None:
                return Refusal(f"the reply does not end in a line with only its label: {reply.text[-80:]!r}")
            scores.append(score)
            costs.append(reply.cost_usd)
        return Judgement(fmean(scores), total(costs))

    def outage_text(self) -> str:
        first, role = next(iter(self.outages)), self.client.role
        return f"{self.outages.total():,} of the {role}'s calls failed, and are nobody's score ({first})"

    def _reply(self, prompt: str, repeat: int, pay: bool) -> ModelReply | Refusal | None:
        key = [repeat, self.generation] if self.generation else repeat
        try:
            reply = self.client.ask(prompt, key) if pay else self.client.cached(prompt, key)
        except ModelFailure as failure:
            reply = failure
        if not isinstance(reply, ModelFailure):
            return reply
        if reply.recurs:
            return Refusal(str(reply))
        self.outages[str(reply)] += 1
        return None
