"""Values of a frame as plain JSON data, and back."""

import json
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd


def plain(value: object) -> Any:
    """Return `value` as strict JSON data: what is missing or infinite is None, what is unknown is text."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return value.isoformat() if isinstance(value, datetime) else str(value)


def hashable(value: object) -> Any:
    """Return JSON data in a form that can group rows: a list as a tuple, an object as its text."""
    if isinstance(value, list):
        return tuple(hashable(inner) for inner in value)
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value
