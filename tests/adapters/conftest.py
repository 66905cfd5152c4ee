import os

import pytest


@pytest.fixture
def served():
    """Return what scripts/test-backends says of a server. A missing one is a failure, not a skip."""

    def setting(name):
        return os.environ.get(f"MEMOBENCH_{name}") or pytest.fail(
            f"MEMOBENCH_{name} is not set; run these tests with `make test-backends`"
        )

    return setting
