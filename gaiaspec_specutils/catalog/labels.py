"""The registry of stellar labels: names, spellings, units, possible values and symbols."""

import re
from dataclasses import dataclass
from functools import lru_cache

import astropy.units as u
import numpy as np

from .names import name_key

KM_S = u.km / u.s
STANDARD_LABELS = ("teff", "logg", "fe_h", "alpha_fe", "vbroad")
#: A gross outlier lies this many times the range of the other values beyond them.
OUTLIER_GAP = 5.0
#: At most this many distinct values at each end, and a tenth of all, can be outliers.
_MAX_OUTLIERS = 3


@dataclass(frozen=True)
class Label:
    """A quantity that a model fits.

    Attributes
    ----------
    name
        In result tables.
    symbol
        In figures, as Matplotlib's mathtext.
    limits
        No star reaches these. Surveys write such values where they have none.
    aliases
        Other spellings, as `name_key` gives them.
    """

    name: str
    text: str
    unit: u.UnitBase | None = None
    symbol: str = ""
    limits: tuple[float, float] = (-999.0, np.inf)
    aliases: tuple[str, ...] = ()


_ABUNDANCE, _SPEED = (-8.0, 9.9), (-9.0, 990.0)
_LABELS = (
    Label("teff", "Effective temperature", u.K, r"$T_\mathrm{eff}$", (100.0, 1e6)),
    Label("logg", "Logarithm of the surface gravity in cm/s2", u.dex, r"$\log g$", (-2.0, 9.9)),
    Label("fe_h", "Iron abundance, [Fe/H]", u.dex, "[Fe/H]", _ABUNDANCE),
    Label("m_h", "Metallicity, [M/H]", u.dex, "[M/H]", _ABUNDANCE),
    Label(
        "alpha_fe",
        "Alpha-element enhancement, [alpha/Fe]",
        u.dex,
        r"[$\alpha$/Fe]",
        _ABUNDANCE,
        ("alpha",),
    ),
    Label("alpha_m", "Alpha-element enhancement, [alpha/M]", u.dex, r"[$\alpha$/M]", _ABUNDANCE),
    Label(
        "vbroad",
        "Broadening by rotation and macroturbulence",
        KM_S,
        r"$v_\mathrm{broad}$",
        _SPEED,
    ),
    Label("vsini", "Projected rotation speed", KM_S, r"$v \sin i$", _SPEED),
    Label("vmic", "Microturbulence", KM_S, r"$v_\mathrm{mic}$", _SPEED, ("vmicro",)),
    Label("vmac", "Macroturbulence", KM_S, r"$v_\mathrm{mac}$", _SPEED, ("vmacro",)),
    Label("extinction_g", "Extinction in Gaia's G band", u.mag, "$A_G$", (-1.0, 30.0)),
)
_BY_KEY = {key: label for label in _LABELS for key in (name_key(label.name), *label.aliases)}
#: Labels that are told by the form of their names: other abundances, then ages and masses.
_OTHER_ABUNDANCE = re.compile(r"\[?([a-z]{1,2}[_/](fe|h)|[cn][_/]m)\]?")
_AGE_OR_MASS = re.compile(r"(log_?)?(age|mass)")


@lru_cache(maxsize=1024)
def find_label(name: str) -> Label | None:
    """The stellar label that a name stands for, in any spelling; or None."""
    plain = name.strip().lower()
    if _OTHER_ABUNDANCE.fullmatch(plain) and name_key(name) not in _BY_KEY:
        own = plain.strip("[]").replace("/", "_")
        return Label(own, f"The abundance {own}", u.dex, limits=_ABUNDANCE)
    if _AGE_OR_MASS.fullmatch(plain):
        return Label(plain, f"The model's label {plain}")
    return _BY_KEY.get(name_key(name))


def label_of(name: str) -> Label:
    """`find_label`, or else a label of that name about which nothing is known."""
    return find_label(name) or Label(name, f"The model's label {name}")


def possible_values(name: str, values: np.ndarray) -> np.ndarray:
    """A label's values, with NaN for those that no star can have, such as -9.99 dex or 0 K."""
    low, high = label_of(name).limits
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
