"""Benchmark memory for AI agents: a verdict that can be trusted, on speed and quality together."""

import lazy_loader

from .version import __version__ as __version__

# The public names are listed in __init__.pyi. They load on first use, since pandas costs seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
