import asyncio
import sqlite3

import pytest

import memobench as mb
from memobench.workloads.calls import finished

CORPUS = mb.corpora.Corpus(
    "notes",
    [mb.Document(word, word) for word in ("tea", "bike", "cat")],
    [mb.corpora.Query(word, word, grades={word: 1}) for word in ("tea", "cat")],
)


class Plain:
    """It has no clear(), and shows it if a document is added twice."""

    def __init__(self):
        self.ids, self.closed = [], False

    def add(self, documents):
        assert not self.closed
        assert not {document.id for document in documents} & {*self.ids}, "added twice"
        self.ids += [document.id for document in documents]

    def search(self, text, top_k):
        assert not self.closed
        return [id for id in self.ids if id == text]

    def close(self):
        self.closed = True


class Clearable(Plain):
    def clear(self):
        self.ids = []


class Remote:
    def __init__(self):
        self.inner = Clearable()

    async def add(self, documents):
        await asyncio.sleep(0)
        self.inner.add(documents)

    async def search(self, text, top_k):
        for id in self.inner.search(text, top_k):
            yield id

    async def clear(self):
        self.inner.clear()

    async def settings(self):
        return {"region": "north", "api_key": "not-for-the-stamp"}


def suite(candidates, **settings):
    return mb.workloads.retrieval(candidates, CORPUS, **{"iterations": 4, "warmup": 1, **settings})


def run(what, **settings):
    return mb.run(what, progress=False, **settings)


def assert_perfect(samples):
    assert samples["ok"].all(), samples["error_message"].dropna().tolist()
    assert samples["ndcg@10"].mean() == 1


def errors(samples, candidate):
    return " ".join(samples.loc[samples["candidate"] == candidate, "error_message"].dropna().unique())


async def make_remote():
    return Remote()


@pytest.mark.parametrize(
    "make", [Clearable, Remote, lambda: Plain, lambda: lambda: Plain(), lambda: make_remote]
)
def test_a_suite_runs_twice_cold_with_a_memory_pass_and_in_any_order(make):
    cases = suite(make(), cold=2)

    assert_perfect(run(cases))
    assert_perfect(run(cases, track=["memory"]))
    assert_perfect(run(cases.cases[::-1]))
    assert_perfect(run(cases.cases[1]))


def test_an_instance_is_emptied_but_left_open_and_a_factorys_is_closed():
    mine, made = Clearable(), []
    mine.ids = ["tea"]

    assert_perfect(run(suite({"mine": mine, "made": lambda: made.append(Plain()) or made[-1]})))

    assert (mine.ids, mine.closed) == ([], False)
    assert [adapter.closed for adapter in made] == [True, True]


@pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")
def test_an_instance_without_clear_serves_once_and_then_asks_for_a_factory():
    assert_perfect(run(suite(Plain()).cases[1]))
    cases = suite({"mine": Plain()})
    assert_perfect(run(cases))

    again = run(cases)

    assert 'pass a factory that makes a new one each time, as in {"mine": lambda: Plain(...)}' in errors(
        again, "mine"
    )
    assert_perfect(again[again["case"] == "retrieval/search"])


@pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")
def test_an_instance_without_clear_is_not_given_a_second_corpus():
    mine = Plain()
    run(suite(mine))

    samples = run(mb.workloads.retrieval(mine, mb.corpora.sample()))

    assert not samples["ok"].any()
    assert "still holds documents" in errors(samples, "default")


@pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")
def test_two_candidates_cannot_share_one_store():
    store = Clearable()
    with pytest.raises(mb.MemobenchError, match=r'"b" is the same object as "a".*factory'):
        suite({"a": store, "b": store})

    samples = run(suite({"a": store}) + suite({"b": lambda: store}))

    assert "is the same object as" in errors(samples, "a") + errors(samples, "b")


@pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")
def test_a_misfit_or_a_failing_factory_is_named_and_the_others_go_on():
    def unreachable():
        raise ConnectionError("cannot reach postgresql://ann:hunter2@db.example")

    with pytest.warns(mb.MemobenchWarning, match='"wrong" .object. lacks'):
        cases = suite({"good": Plain, "wrong": object(), "empty": lambda: None, "down": unreachable})

    samples = run(cases)

    assert_perfect(samples[samples["candidate"] == "good"])
    assert 'candidate "wrong" (object) lacks add() and search()' in errors(samples, "wrong")
    assert 'candidate "empty" (its factory returned NoneType)' in errors(samples, "empty")
    assert "ann:***@" in errors(samples, "down")
    assert samples.loc[samples["candidate"] == "down", "ndcg@10"].max() == 0


@pytest.mark.parametrize(
    ("candidates", "settings", "message"),
    [
        (object(), {}, "lacks add"),
        (lambda text: [], {}, "lacks add"),
        ({}, {}, "no candidates"),
        ([Plain()], {}, "need names"),
        (Plain, {"iteration": 5}, 'did you mean "iterations"'),
        (Plain, {"iterations": 0}, "whole number"),
        (Plain, {"top_k": 0}, "top_k must be"),
    ],
)
def test_what_can_be_known_is_refused_before_any_work(candidates, settings, message):
    with pytest.raises(mb.MemobenchError, match=message):
        suite(candidates, **settings)


class Copied(Plain):
    def fresh(self):
        return Copied()


class Remembering:
    def __init__(self):
        self.turns = []

    def remember(self, chat):
        self.turns += chat.turns

    def retrieve(self, question, top_k):
        return [mb.Memory(turn.text, [turn.id]) for turn in self.turns if turn.text == question.text]


def test_a_workload_takes_what_an_evaluation_takes():
    mine = Copied()
    for _ in range(2):
        assert_perfect(run(suite({"copied": mine, "system": Remembering})))
    assert (mine.ids, mine.closed) == ([], False)


def test_settings_reach_the_stamp_without_secrets():
    (stamp,) = run(suite(Remote())).attrs["runs"].values()
    assert stamp["cases"][0]["settings"] == {"adapter": "Remote", "region": "north", "api_key": "***"}


def test_a_stub_gets_no_scores_even_from_a_factory():
    class Fake(Clearable):
        stub = True

    samples = run(suite({"instance": Fake(), "factory": lambda: Fake(), "real": Plain}))

    stubs = samples[samples["candidate"] != "real"]
    assert set(stubs["backend"]) == {"stub"}
    assert stubs["ndcg@10"].isna().all()
    assert_perfect(samples[samples["candidate"] == "real"])


def test_a_sync_adapter_stays_on_its_thread_inside_a_running_loop():
    class Bound(Clearable):
        connection = sqlite3.connect(":memory:")

        def add(self, documents):
            self.connection.execute("SELECT 1")
            super().add(documents)

    async def cell():
        return run(suite(Bound()))

    assert_perfect(asyncio.run(cell()))
    Bound.connection.close()


@pytest.mark.parametrize("awaited", [False, True])
def test_a_lazy_answer_does_not_escape_the_timing(clock, awaited):
    def hits(text):
        clock.advance(7)
        yield text

    async def later(text):
        return hits(text)

    lazy = Clearable()
    lazy.search = lambda text, top_k: later(text) if awaited else hits(text)

    samples = run(suite(lazy).cases[1], clock=clock)

    assert set(samples["duration_ms"]) == {7}
    assert_perfect(samples)


def test_a_ready_answer_is_not_copied():
    for answer in (["a"], ("a",), "text", None):
        assert finished(answer) is answer


def test_a_background_load_gets_the_adapter():
    seen = set()
    load = mb.Case("peek", lambda ctx: seen.add(type(ctx.state)))

    assert run(suite(Clearable(), background=load, iterations=40))["ok"].all()
    assert seen == {Clearable}


@pytest.mark.slow
def test_instances_and_factories_go_to_workers():
    stores = {"instance": mb.adapters.SqliteMemory(), "factory": mb.adapters.SqliteMemory}
    assert_perfect(run(suite(stores), processes=1))
