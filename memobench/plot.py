"""Charts. Each takes a frame and `ax=`, and returns the matplotlib Axes (of the first panel, if several)."""

from .plots.comparison import comparison
from .plots.cumulative import cdf, tail
from .plots.distribution import distribution
from .plots.figures import save
from .plots.frontier import frontier
from .plots.history import history
from .plots.load import load
from .plots.memory import memory
from .plots.percentiles import percentiles
from .plots.quality import quality
from .plots.scaling import scaling
from .plots.timeline import timeline

__all__ = [
    "cdf",
    "comparison",
    "distribution",
    "frontier",
    "history",
    "load",
    "memory",
    "percentiles",
    "quality",
    "save",
    "scaling",
    "tail",
    "timeline",
]
