"""Ready-made suites. Each takes one adapter, or a dict of candidate name to adapter or factory."""

# Imported eagerly: a lazy function would be shadowed by the module of its name when a worker unpickles.

__all__: list[str] = []
