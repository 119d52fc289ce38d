"""Values in a catalogue of labels that stand for no value."""

import re

import numpy as np

from .ids import name_key

#: Surveys write this or less where they have no value.
_NO_VALUE = -999.0
#: Labels by the pattern of their `name_key`, and the values that no star reaches.
_LIMITS = {
    "teff": (100.0, 1e6),
    "logg": (-2.0, 9.9),
    "v(broad|sini|mic|mac|micro|macro)": (-9.0, 990.0),
    "(alpha|[a-z]{1,2})(fe|h)|(alpha|c|n)m|alpha": (-8.0, 9.9),
}
#: A gross outlier lies this many times the range of the other values beyond them.
OUTLIER_GAP = 5.0
#: At most this many distinct values at each end, and a tenth of all, can be outliers.
_MAX_OUTLIERS = 3


def possible_values(name: str, values: np.ndarray) -> np.ndarray:
    """A label's values, with NaN for those that no star can have, such as -9.99 dex or 0 K."""
    known = (limits for key, limits in _LIMITS.items() if re.fullmatch(key, name_key(name)))
    low, high = next(known, (_NO_VALUE, np.inf))
    return np.where((values > low) & (values < high), values, np.nan)


def trainable_values(name: str, values: np.ndarray) -> np.ndarray:
    """`possible_values`, also without the gross outliers that would bend a polynomial.

    A placeholder counts as one value, however many stars have it.
    """
    values = possible_values(name, values)
    distinct = np.unique(values[np.isfinite(values)])
    ends = min(_MAX_OUTLIERS, len(distinct) // 10)
    if not ends:
        return values
    low, high = distinct[ends], distinct[-1 - ends]
    for below, above in zip(distinct[:ends][::-1], distinct[-ends:], strict=True):
        reach = OUTLIER_GAP * (high - low)
        low, high = below if low - below < reach else low, above if above - high < reach else high
    return np.where((values >= low) & (values <= high), values, np.nan)
