"""Adapters for real back ends. Each imports its library, and connects, on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
