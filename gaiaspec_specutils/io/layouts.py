"""Which columns of a file make a spectrum, and on which wavelengths."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

import astropy.units as u
import numpy as np

from ..catalog.ids import id_column
from ..catalog.names import list_names, name_key
from ..exceptions import InputError
from . import limits
from .arrow import parse_unit
from .grids import describe_grid

XP_UNIT = u.W / u.m**2 / u.nm

#: The band of each product, in nm.
BANDS = {"rvs": (846.0, 870.0), "xp": (336.0, 1020.0)}

#: The archive leaves the wavelengths out of files with one row a star. The length tells the grid.
_PRODUCT_OF_LENGTH = {2401: "rvs", 961: "rvs", 343: "xp"}

#: Role: the names of its column, best first, as `name_key` gives them.
_ROLES = {
    "wavelength": ("wavelength", "lambda", "wave", "wavelengths", "wl", "lam", "spectralaxis"),
    "flux": ("flux", "normalizedflux", "normalisedflux", "normflux", "fluxnorm"),
    "error": (
        *("fluxerror", "eflux", "fluxerr", "fluxuncertainty", "fluxunc", "fluxsigma"),
        *("error", "err", "uncertainty", "sigma"),
    ),
    "ivar": ("ivar", "fluxivar", "inversevariance"),
    "variance": ("variance", "var", "fluxvar", "fluxvariance"),
    "mask": ("mask", "fluxmask"),
    "index": ("spectrumindex",),
    "coefficients": ("bpcoefficients",),
}
_UNIT_IN_NAME = re.compile(
    r"(.+?)(?:\s*[(\[](.*)[)\]]|[\s_/](nm|aa?|ang|angstroms?|um|microns?))", re.IGNORECASE
)
_WAVELENGTH_UNITS = {
    **dict.fromkeys(("a", "aa", "ang", "angstrom", "angstroms", "å", "ångström"), u.AA),
    **dict.fromkeys(("nm", "nanometer", "nanometers", "nanometre", "nanometres"), u.nm),
    **dict.fromkeys(("um", "micron", "microns"), u.um),
}


class NotSpectrumError(InputError):
    """A sound file that holds something other than the spectra asked for, such as a catalogue."""


@dataclass
class Rows:
    """Consecutive rows of a file, as arrays by role, with NaN in their gaps.

    With one row a pixel the arrays are 1-D, and with one row a star the flux is 2-D.
    The file is cut off if its last pixel is more than ``slack`` nm short of the end of the band.
    """

    arrays: dict[str, np.ndarray]
    units: dict[str, str] = field(default_factory=dict)
    slack: float = np.inf


@lru_cache(maxsize=64)
def find_roles(names: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
    """The column that plays each role, and any unit that its name spells out."""
    keyed: dict[str, list[tuple[str, str]]] = {}
    for name in names:
        match = _UNIT_IN_NAME.fullmatch(name.strip())
        stem, unit = (match[1], match[2] or match[3] or "") if match else (name, "")
        keyed.setdefault(name_key(stem), []).append((name, unit))
    roles, units = {}, {}
    for role, keys in _ROLES.items():
        found = next((keyed[key] for key in keys if key in keyed), [])
        if len(found) > 1:
            raise InputError(f"either of {list_names(n for n, _ in found)} could be the {role}")
        if found:
            roles[role], units[role] = found[0]
    if id_name := id_column(names):
        roles["id"] = id_name
    return roles, units


def not_a_spectrum(names: Iterable[str], missing: str) -> NotSpectrumError:
    """The error for a table that lacks a column that every spectrum has."""
    return NotSpectrumError(
        f"this is not a spectrum: it has no {missing} column, only {list_names(names)}"
    )


def implied_grid(pixels: int) -> np.ndarray:
    """The wavelengths of an archive spectrum that comes without them."""
    if pixels not in _PRODUCT_OF_LENGTH:
        raise InputError(
            f"its spectra have {pixels} pixels and no wavelength column. Gaia's known grids have "
            "2401 or 961 pixels (RVS) and 343 (XP); any other needs its wavelengths"
        )
    return np.linspace(*BANDS[_PRODUCT_OF_LENGTH[pixels]], pixels).round(9)


def in_nanometres(values: np.ndarray, unit_text: str | None) -> np.ndarray:
    """A spectral axis in nm. Without a unit: nm, Angstrom, micron or m, whichever meets RVS."""
    if values.size > limits.MAX_PIXELS:
        raise InputError(f"a spectrum has more than the limit of {limits.MAX_PIXELS:,} pixels")
    if values.size < 2:
        raise InputError(
            "a spectrum has fewer than two pixels: the file is cut off, or one row has no source "
            "id or one of its own, as a row of totals may"
        )
    if not (np.isfinite(values).all() and values.min() > 0):
        raise InputError("some wavelengths are missing or not positive")
    exact = values.astype(np.float64)
    if values.dtype == np.float32 and (exact.round(3).astype(np.float32) == values).all():
        decimals = 2 if (exact.round(2).astype(np.float32) == values).all() else 3
        exact = exact.round(decimals)  # undo the rounding of 846.01 to single precision
    if unit_text and unit_text.strip():
        unit = _WAVELENGTH_UNITS.get(unit_text.strip().lower()) or parse_unit(unit_text)
        if unit is None or not unit.is_equivalent(u.nm, u.spectral()):
            raise InputError(f"the wavelengths are in {unit_text!r}, which is not a spectral unit")
        return unit.to(u.nm, exact, u.spectral()).round(9)
    low, high = BANDS["rvs"]
    scales = [s for s in (1, 0.1, 1e3, 1e9) if exact.min() * s < high and exact.max() * s > low]
    if len(scales) > 1:
        raise InputError("the wavelengths have no unit, and might be in nm or in Angstrom")
    return (exact * (scales or [1])[0]).round(9)


def is_xp_grid(wavelength: np.ndarray) -> bool:
    """Whether an ascending grid is as coarse as XP's, and within its range."""
    step = (wavelength[-1] - wavelength[0]) / (wavelength.size - 1)
    return bool(step > 0.4 and wavelength[0] > 320 and wavelength[-1] < 1060)


def check_product(wavelength: np.ndarray, product: str) -> None:
    """Refuse an ascending grid that cannot be the product's."""
    low, high = BANDS["rvs"]
    meets_rvs = wavelength[0] < high and wavelength[-1] > low
    if product == "xp" and not is_xp_grid(wavelength):
        raise NotSpectrumError(f"this is not an XP spectrum: it has {describe_grid(wavelength)}")
    if product == "rvs" and is_xp_grid(wavelength) and meets_rvs:
        raise NotSpectrumError(
            f"this is a low-resolution XP spectrum, not an RVS one: it has "
            f"{describe_grid(wavelength)}"
        )
    if product == "rvs" and not meets_rvs:
        raise InputError(
            f"its wavelengths miss the RVS band of {low:g}-{high:g} nm: it has "
            f"{describe_grid(wavelength)}"
        )
