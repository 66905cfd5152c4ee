import pytest
from hypothesis import HealthCheck, settings

from tests.fake_provider import FakeProvider
from tests.support import FakeClock, Repository

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def api():
    """An imitation of a hosted provider, on loopback."""
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """An empty git repository, which is the working folder."""
    made = Repository(tmp_path / "project")
    monkeypatch.chdir(made.root)
    return made
