"""Fakes, conformance checks and recorded responses, for testing adapters and benchmarks."""

import lazy_loader

# Lazy, because the pytest plugin lives here and must add no numpy or pandas to pytest's start-up.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
