"""Each behaviour's checks fail the stores that break it, and no others."""

import os
import warnings
from pathlib import Path

import pytest

import memobench as mb
from memobench.schema import BEHAVIOURS
from tests.evaluation.behaviour import stores


def rates(system, behaviours=None, n=2, seed=0, **options):
    """Return the share of each behaviour's checks that passed, or None where it is not offered."""
    scenarios = mb.corpora.scenarios(behaviours, n, seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* checks, which score 0")
        samples = mb.evaluate({"it": system}, scenarios, controls=(), progress=False, **options)
    shares = samples.groupby("category", observed=True)["passed"].mean()
    return {name: None if share != share else share for name, share in shares.items()}


def failed(shares):
    return {name for name, share in shares.items() if share != 1}


def test_a_sound_store_passes_all():
    assert rates(stores.Sound) == dict.fromkeys(BEHAVIOURS, 1)


def test_a_store_that_returns_nothing_passes_none():
    assert rates(stores.Empty) == dict.fromkeys(BEHAVIOURS, 0)


def test_every_behaviour_has_a_store_that_breaks_it():
    assert set().union(*stores.BROKEN.values()) == set(BEHAVIOURS)


QUICK = {next(store for store, broken in stores.BROKEN.items() if name in broken) for name in BEHAVIOURS}


@pytest.mark.parametrize(
    "store",
    [pytest.param(store, marks=[] if store in QUICK else pytest.mark.slow) for store in stores.BROKEN],
    ids=lambda store: store.__name__,
)
def test_a_broken_store_fails_its_behaviour(store):
    shares = rates(store, stores.BROKEN[store])
    assert all(share < 1 for share in shares.values()), shares


@pytest.mark.slow
@pytest.mark.parametrize("store", stores.BROKEN, ids=lambda store: store.__name__)
def test_a_broken_store_passes_the_other_behaviours(store):
    assert not failed(rates(store, set(BEHAVIOURS) - stores.BROKEN[store], seed=1))


@pytest.mark.slow
@pytest.mark.parametrize("store", [stores.Async, stores.Rewording, stores.OneText, stores.Compressed])
def test_sound_stores_of_other_kinds_pass_all(store):
    assert not failed(rates(store))


@pytest.mark.slow
@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_store_that_is_bound_to_a_thread_fails_nothing(concurrency):
    shares = rates(stores.ThreadBound, concurrency=concurrency)
    assert shares == dict.fromkeys(BEHAVIOURS, 1) | {"concurrent": None}


@pytest.mark.slow
def test_an_instance_is_cleared_between_stores_and_followed_across_reopening(tmp_path, monkeypatch):
    class Closing(stores.Sound):
        def clear(self):
            self.rows[:] = [row for row in self.rows if row["user"] != self.user]
            self.flush()

        def reopen(self):
            self.rows = None
            return super().reopen()

    monkeypatch.setenv("MEMOBENCH_STORE", str(tmp_path))
    assert not failed(rates(Closing(), ["forget", "erase", "isolation", "restart"], n=7))
    assert Closing().rows == []


@pytest.mark.slow
def test_what_an_earlier_run_left_in_the_folder_decides_nothing(tmp_path, monkeypatch):
    class Keeping(stores.KeepsAHistory):
        def clear(self):
            self.rows.clear()

    monkeypatch.setenv("MEMOBENCH_STORE", str(tmp_path))
    assert [rates(Keeping(), "erase") for _ in range(2)] == [{"erase": 0}, {"erase": None}]


def test_a_method_that_is_missing_or_not_implemented_is_not_offered():
    class Plain(stores.Sound):
        for_user = reopen = None

        def forget(self, chat_id):
            raise NotImplementedError

    wanted = ["forget", "erase", "isolation", "restart"]
    assert rates(Plain, wanted) == dict.fromkeys(wanted)


def test_sqlite_memory_is_a_sound_reference():
    wanted = ["coexist", "dates", "languages", "growth", "concurrent", "forget", "isolation", "restart"]
    shares = rates(mb.adapters.SqliteMemory(), [*wanted, "erase"], n=5)
    assert shares == dict.fromkeys(wanted, 1) | {"erase": None}


def test_sqlite_memory_in_a_file_erases():
    def in_a_file():
        return mb.adapters.SqliteMemory(Path(os.environ["MEMOBENCH_STORE"], "memory.db"))

    assert rates(in_a_file, ["erase", "forget"], n=5) == {"erase": 1, "forget": 1}


@pytest.mark.slow
def test_an_isolated_system_is_killed_before_it_is_reopened():
    wanted = ["concurrent", "erase", "isolation", "restart"]
    assert not failed(rates(mb.adapters.Isolated(stores.Sound), wanted))
    assert rates(stores.SavesOnlyWhenReopened, "restart") == {"restart": 1}
    assert rates(mb.adapters.Isolated(stores.SavesOnlyWhenReopened), "restart") == {"restart": 0}


@pytest.mark.slow
def test_calls_to_an_isolated_system_overlap():
    assert rates(mb.adapters.Isolated(stores.LosesUpdates), "concurrent") == {"concurrent": 0}
    assert rates(mb.adapters.Isolated(stores.ThreadBound), "concurrent") == {"concurrent": None}
