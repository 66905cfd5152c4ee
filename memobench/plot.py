"""Charts. Each takes a frame and `ax=`, and returns the matplotlib Axes (of the first panel, if several)."""

from .plots.comparison import comparison
from .plots.cumulative import cdf, tail
from .plots.distribution import distribution
from .plots.figures import save
from .plots.percentiles import percentiles
from .plots.timeline import timeline

__all__ = ["cdf", "comparison", "distribution", "percentiles", "save", "tail", "timeline"]
