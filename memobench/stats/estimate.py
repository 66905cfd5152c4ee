"""What every interval and test here returns."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.integer]


class Estimate(NamedTuple):
    """A value, its confidence interval, and the two-sided p-value for the true value being 0."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan
