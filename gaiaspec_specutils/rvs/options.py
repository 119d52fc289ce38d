"""Checks of the options that several of the functions take."""

import numpy as np

from ..exceptions import InputError


def checked_resolving_power(value: float | None) -> float | None:
    """A resolving power that lines can be seen at."""
    if value is None:
        return None
    if not (np.ndim(value) == 0 and not isinstance(value, str) and 1000 <= value < np.inf):
        raise InputError(f"resolving_power must be a number of 1000 or more, not {value!r}")
    return float(value)
