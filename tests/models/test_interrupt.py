import signal
import threading

import pytest

from memobench.models.session import ModelSession

pytestmark = pytest.mark.backend


def test_a_reply_that_is_on_its_way_at_ctrl_c_is_not_paid_for_again(api, tmp_path, monkeypatch):
    stopped = threading.Event()

    def interrupt(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        stopped.wait(60)

    api.respond = interrupt
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with ModelSession(tmp_path) as session:
            monkeypatch.setattr("memobench.models.client.GRACE_S", 60)
            monkeypatch.setattr(session.budget, "stop", stopped.set)
            with pytest.raises(KeyboardInterrupt):
                session.client("reader", api.chat()).ask("Where?")
    finally:
        signal.signal(signal.SIGINT, previous)
    with ModelSession(tmp_path) as session:
        assert session.client("reader", api.chat()).ask("Where?").replayed
    assert len(api.requests) == 1
