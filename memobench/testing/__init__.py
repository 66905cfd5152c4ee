"""Fakes, conformance checks and recorded responses, for testing adapters and benchmarks."""

import lazy_loader

# Lazy, because the pytest plugin lives here and must add no numpy or pandas to pytest's start-up.
_from_here, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [*__all__, "check_judge"]
__dir__ = __all__.copy


def __getattr__(name: str) -> object:
    if name != "check_judge":
        return _from_here(name)
    from ..evaluation.judge_check import check_judge  # a stub cannot name what lies outside its folder

    return check_judge
