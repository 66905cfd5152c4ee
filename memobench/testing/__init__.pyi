from .conformance import check_adapter as check_adapter
from .fakes import FakeEmbedder as FakeEmbedder
from .fakes import FakeMemoryStore as FakeMemoryStore
from .fakes import FakeRecallStore as FakeRecallStore
from .fakes import FakeReranker as FakeReranker
from .recording import record as record
from .replaying import replay as replay
