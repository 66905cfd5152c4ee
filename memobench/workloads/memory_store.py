"""Writing a text under a path, and reading it back."""

from collections.abc import Mapping
from typing import Any

from ..awaiting import Steps, sync_or_async
from ..cases.case import Case, Suite
from ..corpora.corpus import checksum
from ..errors import MemobenchError
from ..protocols import Document, MemoryStore
from .calls import finished, wrong_answer
from .inputs import check_settings
from .store_handle import StoreHandle, as_handles


def memory_store(
    candidates: object, path: str, payload: str, *, name: str = "memory_store", **settings: Any
) -> Suite:
    """Return the cases `memory_store/write` and `memory_store/read` for each MemoryStore.

    Each write is read back, untimed, and a read that differs from the write is a failed row. The store is
    never cleared: only `path` is overwritten.

    >>> import memobench as mb
    >>> memory_store(mb.testing.FakeMemoryStore(), "notes/today.md", "Ship it.").cases
    (Case('memory_store/write', candidate='default'), Case('memory_store/read', candidate='default'))
    """
    check_settings(settings)
    if not isinstance(path, str) or not path:
        raise MemobenchError(f'path must be text such as "notes/today.md", not {path!r}')
    if not isinstance(payload, str):
        raise MemobenchError(
            f"payload must be text, not {type(payload).__name__}; decode it, or use json.dumps"
        )
    shared = {
        "description": f"{len(payload):,} characters",
        "dataset": checksum([Document(path, payload)]),
        **settings,
    }
    pairs = [_cases(one, name, path, payload, shared) for one in as_handles(candidates, MemoryStore)]
    return Suite(name, [case for kind in zip(*pairs, strict=True) for case in kind])


def _cases(
    handle: StoreHandle, name: str, path: str, payload: str, settings: Mapping[str, Any]
) -> tuple[Case, Case]:
    def check_text(text: object) -> None:
        if not isinstance(text, str):
            raise wrong_answer(handle.name, f"read() returned {type(text).__name__}, not text")
        if text != payload:
            pairs = enumerate(zip(text, payload, strict=False))
            first = next(
                (at for at, (read, written) in pairs if read != written), min(len(text), len(payload))
            )
            raise wrong_answer(
                handle.name,
                f"read {len(text):,} characters after writing {len(payload):,}, "
                f"and they differ from position {first}",
            )

    @sync_or_async
    def read_back(_: object, ctx: Any) -> Steps[None]:
        check_text((yield ctx.state.read(path)))

    def write_once(store: StoreHandle) -> Steps[None]:
        yield finished(store.adapter.write(path, payload))

    return (
        handle.case(
            f"{name}/write",
            lambda ctx: finished(ctx.state.write(path, payload)),
            validate=read_back,
            **settings,
        ),
        handle.case(
            f"{name}/read",
            lambda ctx: ctx.state.read(path),
            prepare=write_once,
            validate=check_text,
            **settings,
        ),
    )
