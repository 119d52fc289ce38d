"""What the flags of a fit mean for its labels, whichever spectrum they came from."""

from collections.abc import Iterable, Mapping

import numpy as np

#: Flags that mask the labels, and flags that keep them. Either kind clears ``reliable``.
MASKING = ("no_data", "poor_fit", "outside_model")
DOUBTING = (
    *("low_snr", "at_bound", "maybe_hotter", "prior_conflict", "binary_candidate"),
    *("renormalised", "filled_lines", "flux_offset", "smoothed", "errors_too_small"),
    *("no_spectrum", "rvs_xp_conflict", "colour_conflict"),
)
#: A star is ``evolved`` if its log g is below this by more than its error.
EVOLVED_LOGG = 4.0


def any_of(flags: Mapping[str, np.ndarray], names: Iterable[str]) -> np.ndarray:
    """The stars that have any of the named flags."""
    return np.any([flags[name] for name in names if name in flags], axis=0)


def reliable(flags: Mapping[str, np.ndarray]) -> np.ndarray:
    """The stars whose labels and errors can be quoted."""
    return ~any_of(flags, MASKING + DOUBTING)
