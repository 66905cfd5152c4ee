"""Set-up for the tests and the doctests alike."""

import os
import signal

import pytest

# Before pytest collects the modules of this package, which would shadow the functions of their names.
import memobench.workloads  # noqa: F401

os.environ.setdefault("MPLBACKEND", "agg")
os.environ["MEMOBENCH_SHARED_CI"] = "0"  # or results would read differently on CI
# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would never see it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def doctests_run_in_an_empty_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


@pytest.fixture(autouse=True, scope="session")
def replies_stay_out_of_the_users_cache(tmp_path_factory):
    os.environ.setdefault("MEMOBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
