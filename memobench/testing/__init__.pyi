import typing

from .conformance.api import check_adapter as check_adapter
from .fakes import FakeEmbedder as FakeEmbedder
from .fakes import FakeMemoryStore as FakeMemoryStore
from .fakes import FakeRecallStore as FakeRecallStore
from .fakes import FakeReranker as FakeReranker
from .recording.record import record as record
from .recording.replay import replay as replay

check_judge: typing.Callable[..., typing.Any]
