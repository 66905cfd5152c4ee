"""`until="verdict"`: the waves in which conversations are run, and which candidates go on after each."""

import random
from collections.abc import Iterable, Sequence
from typing import Any, Final

import pandas as pd

from .. import schema
from ..analysis.choice.elimination import contention
from ..stats.significance import next_look

# With less than this, a test has too little to go on, and a look would only use up some of the error rate.
FEWEST_CONVERSATIONS: Final = 3
FEWEST_QUESTIONS: Final = 20


class EarlyStopping:
    """Takes conversations in a seeded order, and looks each time that their number has grown by half.

    It holds no state that the scores do not give again, so a resumed run comes to the same decisions.
    `questions` is the number that each conversation has, and a conversation is known by its position there.
    Without `questions`, there is one wave and no look.
    """

    def __init__(self, questions: Sequence[int], candidates: Iterable[str], seed: int) -> None:
        order = random.Random(seed).sample(range(len(questions)), len(questions))
        size, self._ends = FEWEST_CONVERSATIONS, []
        while size < len(order) and sum(questions[position] for position in order[:size]) < FEWEST_QUESTIONS:
            size += 1
        while size < len(order):
            self._ends.append(size)
            size = next_look(size)
        self._wave = {
            position: sum(end <= place for end in self._ends) for place, position in enumerate(order)
        }
        self._running = set(candidates)
        self._stopped_at: dict[str, int] = {}  # the look
        self.looks = 0  # so far
        self.has_tested = False  # some look had two rivals, and a score that can decide

    @property
    def has_looks_left(self) -> bool:
        return bool(self._running) and self.looks < len(self._ends)

    def is_due(self, candidate: str, conversation: int) -> bool:
        """Tell whether a build must be finished before the next look or, after the last, before the end."""
        return self._wave.get(conversation, 0) <= self.looks and self.is_wanted(candidate, conversation)

    def is_wanted(self, candidate: str, conversation: int) -> bool:
        """Tell whether a build is part of the run, as far as is known yet."""
        return candidate not in self._stopped_at or self._wave[conversation] < self._stopped_at[candidate]

    def look(self, samples: pd.DataFrame) -> None:
        """Stop those that the samples of all due builds show to be worse; or everyone, if one is left."""
        self.looks += 1
        rivals = contention(samples, self._running, self.looks)
        self.has_tested |= len(rivals) > 1
        beaten = {name for name, is_in in rivals.items() if not is_in}
        stopping = set(self._running) if beaten and len(rivals) - len(beaten) == 1 else beaten
        self._running -= stopping
        self._stopped_at |= dict.fromkeys(stopping, self.looks)

    def marked(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Return a finished run's samples with what `compare` needs in order to allow for the looks."""
        if not self.has_tested:
            return samples
        stopped_at = samples[schema.CANDIDATE].astype(object).map(self._stopped_at)
        stopping = stopped_at.notna().map({True: schema.BY_VERDICT, False: schema.BY_COUNT})
        looks = stopped_at.fillna(self.looks + 1).astype("int32")
        marks: dict[str, Any] = {schema.STOPPING: stopping.astype("category"), schema.LOOKS: looks}
        return samples.assign(**marks)
