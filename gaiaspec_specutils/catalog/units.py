"""A column's values in the unit wanted, where either unit may be logarithmic."""

import re
from typing import Any

import astropy.units as u
import numpy as np

LOGG = u.dex(u.cm / u.s**2)
MAX_LOGG = 8


def convert(values: np.ndarray, own: Any, wanted: Any, logarithms: bool) -> np.ndarray:
    """The values in the wanted unit, or a ValueError. With no telling unit, they stay as they are.

    A logarithmic unit is refused unless ``logarithms``: an error in dex(K) is no temperature.
    """
    own = _recognised(own)
    if own is None or own is wanted:
        return values
    if own in (wanted, u.one) or (own == u.dex and wanted == LOGG):
        return values
    if isinstance(own, u.DexUnit):
        if wanted == u.dex:  # an abundance or the error of a logarithm, whatever the zero point
            return values
        if not logarithms:
            raise ValueError(f"its unit is {own}")
    elif not isinstance(own, u.UnitBase):
        return values
    elif wanted == LOGG and own.is_equivalent(LOGG.physical_unit):
        positive = values[values > 0]
        if positive.size and np.median(positive) < MAX_LOGG:
            raise ValueError(
                f"its unit is {own}, but its values look like logarithms. "
                f"If they are, set its unit to 'dex({own})'"
            )
    with np.errstate(all="ignore"):
        return own.to(wanted, values)


def _recognised(unit: Any) -> Any:
    """The unit, with ``log(K)`` and ``[K]`` read as dex(K), or None if it is unknown."""
    if not isinstance(unit, u.UnrecognizedUnit):
        return unit
    logarithm = re.fullmatch(r"(?:log(?:10)?\(|\[)(.+)[)\]]", unit.name)
    try:
        return u.dex(u.Unit(logarithm[1])) if logarithm else None
    except ValueError:
        return None
