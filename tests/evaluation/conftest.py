import pytest

from memobench.models import retries


@pytest.fixture(autouse=True)
def scratch_cache_and_quick_retries(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMOBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(retries, "_FIRST_DELAY_S", 0)
