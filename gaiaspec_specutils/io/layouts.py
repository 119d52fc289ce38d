"""Which columns of a file make a spectrum, and on which wavelengths."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..catalog.ids import as_source_ids, id_column
from ..catalog.names import list_names, name_key
from ..exceptions import InputError
from .arrow import is_text, one_piece, parse_unit
from .batch import describe_grid
from .readers.blocks import try_cast, without_gaps
from .source import check_fits_in_memory

MAX_PIXELS = 1_000_000
XP_UNIT = u.W / u.m**2 / u.nm

#: The band of each product, in nm.
BANDS = {"rvs": (846.0, 870.0), "xp": (336.0, 1020.0)}

#: The archive leaves the wavelengths out of files with one row a star. The length tells the grid.
_PRODUCT_OF_LENGTH = {2401: "rvs", 961: "rvs", 343: "xp"}

#: Role: the names of its column, best first, as `name_key` gives them.
_ROLES = {
    "wavelength": (
        *("wavelength", "lambda", "wave", "wavelengths", "waveobs", "wl", "lam", "spectralaxis"),
    ),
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
#: Text that is no id, damaged id or designation.
_NAME = re.compile(r"(?!\s*gaia[\s_]*e?dr\d).*[a-df-z]", re.IGNORECASE)
_WAVELENGTH_UNITS = {
    **dict.fromkeys(("a", "aa", "ang", "angstrom", "angstroms", "å", "ångström"), u.AA),
    **dict.fromkeys(("nm", "nanometer", "nanometers", "nanometre", "nanometres"), u.nm),
    **dict.fromkeys(("um", "micron", "microns"), u.um),
}


class NotSpectrumError(InputError):
    """A sound file that holds something other than the spectra asked for, such as a catalogue."""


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
    if not 2 <= values.size <= MAX_PIXELS:
        raise InputError(f"a spectrum has {values.size:,} pixels; the limit is 2 to {MAX_PIXELS:,}")
    if not (np.isfinite(values).all() and values.min() > 0):
        raise InputError(
            "some wavelengths are missing or not positive. If they are GaiaXPy's "
            "pseudo-wavelengths, use its calibrate and not its convert"
        )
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


def star_ids(values: Any) -> np.ma.MaskedArray:
    """The ids of spectra. A star's name, such as HD 10700, gives a masked one."""
    if isinstance(values, str | int | np.int64) and str(values).isdecimal() and int(values) < 2**63:
        return np.ma.MaskedArray([int(values)], [False], np.int64)
    if getattr(values, "dtype", np.dtype(object)).kind in "USO":
        cells: np.ma.MaskedArray = np.ma.array(values, object, ndmin=1)
        names = [isinstance(cell, str) and bool(_NAME.match(cell)) for cell in cells.data.flat]
        values = np.ma.masked_where(np.reshape(names, cells.shape), cells)
    return as_source_ids(values)


def as_floats(array: np.ndarray) -> np.ndarray:
    """An array as native float32 or float64, copied only if it is neither."""
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return np.asarray(array, np.float32 if single else np.float64)


def column_floats(
    column: pa.Array | pa.ChunkedArray, name: str, before: int = 0, precision: str = "float32"
) -> np.ndarray:
    """Numbers as a 1-D array, or lists and cells such as ``"[1.0,null]"`` as a 2-D one.

    Gaps are NaN. ``before`` is the number of the file's rows above these, for messages.
    """
    array = one_piece(column)
    if is_text(array.type):
        array = _parse_cells(array, name, before, pa.type_for_alias(precision))
    if not pa.types.is_nested(array.type):
        floats = array if pa.types.is_floating(array.type) else array.cast(pa.float64(), False)
        return as_floats(floats.to_numpy(zero_copy_only=False))
    flat = column_floats(array.flatten(), name).ravel()
    if pa.types.is_fixed_size_list(array.type) and not array.null_count and len(array):
        return flat.reshape(len(array), -1)
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    width = int(lengths.max(initial=0))
    if (full := lengths == width).all():
        return flat.reshape(len(array), width)
    if lengths[~full].any():
        raise InputError(f"its arrays differ in length: {lengths[~full].max()} and {width}")
    check_fits_in_memory(8 * width * len(array))
    result = np.full((len(array), width), np.nan, flat.dtype)
    result[full] = flat.reshape(-1, width)
    return result


def _parse_cells(text: pa.Array, name: str, before: int, kind: pa.DataType) -> pa.Array:
    """Text cells as lists of numbers, whichever brackets they are in."""
    text = without_gaps(text)
    opened = pc.match_substring_regex(text, r"^[\[({]")
    if not pc.all(opened, min_count=0).as_py():
        if (numbers := try_cast(text, pa.float64())) is not None:
            return numbers
        odd = pc.invert(pc.match_substring_regex(text, r"^([\[({].*|[+-]?\d*\.?\d+([eE].?\d+)?)$"))
        row = pc.index(odd if pc.any(odd).as_py() else pc.invert(opened), True).as_py()
        raise InputError(
            f"column {name!r} must hold numbers with one kind of decimal mark and no thousands "
            f"separators, not {text[row].as_py()[:30]!r} as in data row {before + row + 1}"
        )
    inner = pc.ascii_rtrim(text, "])}")
    if pc.any(pc.equal(pc.binary_length(inner), pc.binary_length(text))).as_py():
        raise InputError(f"the file is cut off: an array in {name!r} is not closed")
    inner = without_gaps(pc.ascii_trim(inner, "[({ "))
    start = "".join(pc.utf8_slice_codeunits(inner.drop_null()[:1], 0, 100).to_pylist())
    if "float" in start:  # as NumPy prints the items of a tuple
        inner = pc.replace_substring_regex(inner, r"np\.float\d+\(|\)", "")
    lists = pc.split_pattern(inner, ",") if "," in start else pc.ascii_split_whitespace(inner)
    words = lists.flatten()
    words = pc.ascii_trim_whitespace(words) if " " in start else words
    numbers = try_cast(pc.if_else(pc.equal(words, "null"), None, words), kind)
    if numbers is None:
        numbers = without_gaps(pc.ascii_trim_whitespace(words)).cast(kind)
    return pa.ListArray.from_arrays(lists.offsets, numbers)
