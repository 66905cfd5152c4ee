"""Reports: parameterised notebooks, run by papermill. `Report` is all that a template needs."""

import lazy_loader

# Copying a template needs neither pandas nor matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
