"""The first version of the request cache. A change to its keys would make users pay again."""

import shutil
from pathlib import Path

import pytest

from memobench.adapters import OpenAIChat, OpenAIEmbedder
from memobench.models.session import ModelSession

URL = "http://127.0.0.1:9/v1"


def test_the_readers_and_a_systems_calls_are_replayed(tmp_path):
    shutil.copy(Path(__file__).parent / "replies-v1" / "replies.sqlite", tmp_path)
    model = OpenAIChat("m", base_url=URL, price=(1, 10))
    with ModelSession(tmp_path, read_only=True) as session, session.meter(0).active() as meter:
        assert session.client("reader", model).ask("Where?").text == model("Who?") == "Paris"
        assert OpenAIEmbedder("e", base_url=URL, dimensions=2, price=1).embed(["green tea"]).shape == (1, 2)
    assert meter.take()["cost_usd"] == pytest.approx(0.002002)
