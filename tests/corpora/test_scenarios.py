import re
import subprocess
import sys
from collections import Counter

import pytest
from nltk.stem import PorterStemmer

import memobench as mb
from memobench.corpora.behaviours import wording
from memobench.corpora.behaviours.steps import Ask, Remember
from memobench.errors import MemobenchError
from memobench.schema import BEHAVIOURS


@pytest.fixture(scope="module")
def scenarios():
    return mb.corpora.scenarios()


def said(store):
    return [turn.text for chat in store.chats for turn in chat.turns]


def values(store):
    return {value for step in store.steps if isinstance(step, Ask) for value in (*step.present, *step.absent)}


@pytest.mark.parametrize("n", [1, 7])
def test_there_are_n_checks_of_each_behaviour(n):
    stores = mb.corpora.scenarios(n=n).stores
    assert Counter(store.behaviour for store in stores for _ in store.checks) == dict.fromkeys(BEHAVIOURS, n)


def test_the_seed_alone_decides_the_text(scenarios):
    code = "import memobench as mb; print(mb.corpora.scenarios().sha256)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == scenarios.sha256
    first, other = scenarios.stores[0], mb.corpora.scenarios("update", seed=1).stores[0]
    assert not values(first) & values(other)


def test_a_smaller_selection_is_part_of_a_larger_one(scenarios):
    assert set(mb.corpora.scenarios(["restart", "dates"], n=10).stores) < set(scenarios.stores)


def test_a_value_is_said_but_never_asked_and_is_part_of_no_other_word(scenarios):
    stem = PorterStemmer(PorterStemmer.ORIGINAL_ALGORITHM).stem
    for store in scenarios.stores:
        words = set(re.findall("[a-z]+", " ".join(said(store)).lower()))
        for value in map(str.lower, values(store)):
            assert [word for word in words if value[-8:] in word] == [value] == [stem(value)]
            assert not any(value in question.text.lower() for question in store.questions)


def test_chats_have_distinct_ids_and_come_in_time_order_before_their_questions(scenarios):
    for store in scenarios.stores:
        ids = [each.id for chat in store.chats for each in (chat, *chat.turns)]
        assert len(set(ids)) == len(ids)
        times = []
        for step in store.steps:
            if isinstance(step, Remember):
                times += [chat.time for chat in step.chats]
            elif isinstance(step, Ask):
                assert step.question.time > times[-1]
        assert times == sorted(times)


def test_no_two_topics_share_a_word():
    things = [*wording.SEVERAL, *(thing for kind in wording.KINDS for thing in kind.things)]
    assert max(Counter(" ".join(things).split()).values()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"behaviours": ["forgett"]}, 'did you mean "forget"'),
        ({"behaviours": []}, "a list of names"),
        ({"behaviours": 5}, "a list of names"),
        ({"n": 0}, "1 or more"),
        ({"n": 2.5}, "1 or more"),
        ({"seed": None}, "whole number"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(MemobenchError, match=message):
        mb.corpora.scenarios(**arguments)
