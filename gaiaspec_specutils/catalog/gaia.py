"""Gaia's columns, out of a table with the archive's names or VizieR's."""

import re
from collections.abc import Iterable
from typing import Any

import astropy.units as u
import erfa
import numpy as np
from astropy.table import Table
from astropy.utils.masked import get_data_and_mask

from ..exceptions import InputError
from .units import LOGG, MAX_LOGG, convert

Columns = dict[str, np.ndarray]

#: Archive name: its VizieR spellings in I/355/gaiadr3, where case and punctuation matter.
VIZIER_NAMES = {
    "ra": ("RA_ICRS", "RAdeg"),
    "dec": ("DE_ICRS", "DEdeg"),
    "l": ("GLON",),
    "b": ("GLAT",),
    "parallax": ("Plx",),
    "parallax_error": ("e_Plx",),
    "pm": ("PM",),
    "pmra": ("pmRA",),
    "pmdec": ("pmDE",),
    "ruwe": ("RUWE",),
    "ipd_frac_multi_peak": ("IPDfmp",),
    "ipd_frac_odd_win": ("IPDfow",),
    "phot_g_mean_mag": ("Gmag",),
    "bp_rp": ("BP-RP",),
    "bp_g": ("BP-G",),
    "g_rp": ("G-RP",),
    "teff_gspphot": ("Teff",),
    "teff_gspphot_lower": ("b_Teff", "b_Teff_x"),
    "teff_gspphot_upper": ("B_Teff", "B_Teff_xa"),
    "logg_gspphot": ("logg",),
    "logg_gspphot_lower": ("b_logg", "b_logg_x"),
    "logg_gspphot_upper": ("B_logg", "B_logg_xa"),
    "mh_gspphot": ("[Fe/H]", "__Fe_H_"),
    "mh_gspphot_lower": ("b_[Fe/H]", "b__Fe_H_", "b_[Fe/H]_x"),
    "mh_gspphot_upper": ("B_[Fe/H]", "B__Fe_H_", "B_[Fe/H]_xa"),
    "azero_gspphot": ("A0",),
    "c_star": (),
    "phot_bp_rp_excess_factor": ("E(BP/RP)", "E_BP_RP_"),
    "phot_bp_mean_mag": ("BPmag",),
    "phot_rp_mean_mag": ("RPmag",),
    "ag_gspphot": ("AG",),
    "ebpminrp_gspphot": ("E(BP-RP)", "E_BP-RP_"),
}

#: The inputs of Avdeeva et al. (2024), in their order.
PAPER_COLUMNS = tuple(VIZIER_NAMES)[:27]

#: Surveys use these spellings too. They count as Gaia's only in a table from VizieR.
SHARED_NAMES = {name for name in VIZIER_NAMES if "_gspphot" in name or name.startswith("pm")}
#: What VizieR lists beside GSP-Phot's Teff, which has bounds and no e_Teff.
_GSPPHOT_COMPANIONS = {"A0"}.union(
    *(VIZIER_NAMES[name] for name in VIZIER_NAMES if name.endswith(("_lower", "_upper")))
)

# Prefix of a name: its unit, and the range outside which a value is a placeholder such as -999.
_KINDS: dict[str, tuple[Any, float, float]] = {
    "source_id": (None, 2**40, 12 * 2**59),
    "teff": (u.K, 1000, 60000),
    "logg": (LOGG, -2, MAX_LOGG),
    "mh": (None, -6, 2),
    "parallax_error": (u.mas, 0, 90),
    "parallax": (u.mas, -90, 900),
    "pm": (u.mas / u.yr, -9000, 11000),
    "ra": (u.deg, -360, 360),
    "dec": (u.deg, -90, 90),
    "bp_": (None, -9, 15),
    "g_rp": (None, -9, 15),
    "c_star": (None, -9, 900),
    "l": (u.deg, -360, 360),
    "b": (u.deg, -90, 90),
    "phot_bp_rp": (None, 0, 900),
    "phot": (None, 0.1, 30),
    "ipd": (None, 0, 100),
    "ruwe": (None, 0, 900),
    "": (None, 0, 20),
}


def corrected_excess(excess: np.ndarray, bp_rp: np.ndarray) -> np.ndarray:
    """C*, the BP and RP flux excess less its trend with colour (Riello et al. 2021)."""
    x = bp_rp
    trend = 1.162004 + x * (0.011464 + x * (0.049255 - 0.005879 * x))
    trend = np.where(x < 0.5, 1.154360 + x * (0.033772 + 0.032277 * x), trend)
    return excess - np.where(x >= 4, 1.057572 + 0.140537 * x, trend)


def _longitude(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    return np.degrees(erfa.icrs2g(np.radians(ra), np.radians(dec))[0])


def _latitude(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    return np.degrees(erfa.icrs2g(np.radians(ra), np.radians(dec))[1])


def _latitude_of_id(ids: np.ndarray) -> np.ndarray:
    """Galactic latitude, to 0.3 degrees, from the nested HEALPix index that starts a source id."""
    side = 256
    face, pixel = np.divmod((np.nan_to_num(ids) / 2**43).astype(np.int32), side**2)
    x, y = (sum(((pixel >> (2 * bit + odd)) & 1) << bit for bit in range(8)) for odd in (0, 1))
    above_equator = x + y + 1 - (face // 4) * side
    ring_size = np.minimum(2 * side - np.abs(above_equator), side)
    polar = np.sign(above_equator) * (1 - ring_size**2 / (3 * side**2))
    sine = np.where(ring_size < side, polar, 2 * above_equator / (3 * side))
    ra = 45 * (2 * (face % 4) + (face // 4 != 1) + (x - y) / ring_size)
    return np.where(np.isnan(ids), np.nan, _latitude(ra, np.degrees(np.arcsin(sine))))


def _checked_latitude(ids: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The table's own, more precise, latitude where the id bears it out, and else the id's."""
    rough = _latitude_of_id(ids)
    return np.where(np.abs(own - rough) < 0.5, own, rough)


#: Ways to work a column out, best first, as (inputs, function). Columns named l and b often hold
#: something else, so the table's own come last.
_DERIVATIONS: dict[str, list[tuple[tuple[str, ...], Any]]] = {
    "l": [(("ra", "dec"), _longitude), (("own_l",), np.asarray)],
    "b": [
        (("ra", "dec"), _latitude),
        (("source_id", "own_b"), _checked_latitude),
        (("source_id",), _latitude_of_id),
        (("own_b",), np.asarray),
    ],
    "pm": [(("pmra", "pmdec"), np.hypot)],
    "bp_rp": [
        (("phot_bp_mean_mag", "phot_rp_mean_mag"), np.subtract),
        (("bp_g", "g_rp"), np.add),
    ],
    "bp_g": [
        (("phot_bp_mean_mag", "phot_g_mean_mag"), np.subtract),
        (("bp_rp", "g_rp"), np.subtract),
    ],
    "g_rp": [
        (("phot_g_mean_mag", "phot_rp_mean_mag"), np.subtract),
        (("bp_rp", "bp_g"), np.subtract),
    ],
    "c_star": [(("phot_bp_rp_excess_factor", "bp_rp"), corrected_excess)],
}


def column_names(table: Any) -> list[str]:
    """The names in a Table or DataFrame."""
    if isinstance(table, Table):
        return table.colnames
    if not hasattr(table, "iloc"):
        raise InputError(
            f"table must be an astropy Table or a pandas DataFrame, not {type(table).__name__}"
        )
    return [name for name in table.columns if isinstance(name, str)]


def find_columns(table: Any) -> dict[str, str]:
    """Archive name: the table's own name, for each Gaia column that the table holds."""
    names = column_names(table)
    exact = {name.strip(): name for name in names}
    folded = {name.lower(): own for name, own in exact.items()} | exact
    if not {"L", "B"} <= exact.keys():  # alone, these are a luminosity and a magnitude
        folded = {key: own for key, own in folded.items() if own.strip() not in ("L", "B")}
    from_vizier = "teff_gspphot" not in folded and not {"Gmag", "Plx"}.isdisjoint(exact)
    from_survey = "e_teff" in folded and _GSPPHOT_COMPANIONS.isdisjoint(exact)
    found = {}
    for name, spellings in VIZIER_NAMES.items():
        matches = [folded[name]] if name in folded else []
        if name not in SHARED_NAMES or (from_vizier and not (from_survey and "gspphot" in name)):
            matches += [exact[spelling] for spelling in spellings if spelling in exact]
        if matches:
            found[name] = matches[0]
    ids = folded.get("source_id", exact.get("Source"))
    if ids is not None and table[ids].dtype.kind in "iu":
        found["source_id"] = ids
    return found


def check_release(table: Any) -> None:
    """Refuse a table from another Gaia release, whose temperatures and ids are not DR3's."""
    names = {name.strip().lower(): name for name in column_names(table)}
    if "teff_gspphot" not in names and "dr3name" not in names:
        marks = names.keys() & {"teff_val", "dr2name", "priam_flags", "fpriam"}
        if marks or ({"rad", "lum", "gmag"} <= names.keys() and "a0" not in names):
            raise InputError(
                "this is a Gaia DR2 table, which has no teff_gspphot and other source ids than "
                "DR3. Find the stars in DR3 through gaiadr3.dr2_neighbourhood"
            )
    if "designation" in names and len(table):
        release = re.search(r"Gaia (DR[124-9])", str(list(table[names["designation"]][:1])))
        if release and (release[1] > "DR3" or "teff_gspphot" not in names):
            raise InputError(f"this is a Gaia {release[1]} table, and the flag is for DR3")


def float_values(table: Any, name: str, unit: Any = None, logarithms: bool = False) -> np.ndarray:
    """A column as a new float64 array, in ``unit`` if it has a unit, with NaN in its gaps.

    A logarithmic unit is converted with ``logarithms``, and otherwise refused.
    """
    column = table[name]
    if column.ndim != 1:
        raise InputError(f"column {name!r} must hold one value a row, not shape {column.shape}")
    if isinstance(table, Table):
        data, mask = get_data_and_mask(column)
        values = np.asarray(data)
    else:
        values, mask = column.to_numpy(), None
        if values.dtype.kind == "O":
            mask = column.isna().to_numpy()
    if values.dtype.kind not in "fiub":
        values = np.char.strip(values.astype(str))
        blank = np.isin(np.char.lower(values), ("", "null", "none", "--"))
        values = np.where(blank if mask is None else blank | mask, "nan", values)
    try:
        values = values.astype(np.float64)
    except ValueError as error:
        row = next(row for row, cell in enumerate(values) if not _is_number(cell))
        raise InputError(
            f"column {name!r} must hold numbers, not {str(values[row])!r} in row {row + 1}"
        ) from error
    if mask is not None:
        values[mask] = np.nan
    if unit is None or not isinstance(table, Table):
        return values
    try:
        return convert(values, getattr(column, "unit", None), unit, logarithms)
    except ValueError as error:
        raise InputError(f"column {name!r} must hold numbers in {unit}: {error}") from error


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def gaia_columns(table: Any, names: Iterable[str] = VIZIER_NAMES) -> Columns:
    """Gaia's quantities as float arrays under the archive's names, in the archive's units.

    Parameters
    ----------
    table : `~astropy.table.Table` or `pandas.DataFrame`
        With the archive's names in any letter case, or VizieR's.
    names : iterable of str, optional
        The quantities wanted. By default, all that are known here.

    Returns
    -------
    dict
        The quantities that the table holds or that follow from it: ``l``, ``b``, ``pm``, the
        colours and ``c_star``. ``l`` and ``b`` come from the position, else ``b`` from an integer
        source id, and only else from the table. Others are left out. Gaps, and placeholders such
        as -999, are NaN.
    """
    found = find_columns(table)
    found |= {f"own_{name}": found.pop(name) for name in ("l", "b") if name in found}
    read: Columns = {}

    def resolve(name: str, path: tuple[str, ...]) -> np.ndarray | None:
        if name in found and name not in read:
            read[name] = _read(table, found[name], name.removeprefix("own_"))
        values = read.get(name)
        for inputs, function in _DERIVATIONS.get(name, ()):
            gaps: Any = slice(None) if values is None else np.flatnonzero(np.isnan(values))
            if (values is not None and not gaps.size) or set(inputs) & set(path):
                continue
            arrays = [resolve(other, (*path, name)) for other in inputs]
            known = [array[gaps] for array in arrays if array is not None]
            if len(known) == len(inputs):
                values = np.empty(len(table)) if values is None else values
                with np.errstate(invalid="ignore"):
                    values[gaps] = function(*known)
        return values

    resolved = {name: resolve(name, ()) for name in names}
    return {name: values for name, values in resolved.items() if values is not None}


def _read(table: Any, own_name: str, name: str) -> np.ndarray:
    unit, low, high = next(kind for prefix, kind in _KINDS.items() if name.startswith(prefix))
    values = float_values(table, own_name, unit, logarithms=True)
    values[(values < low) | (values > high)] = np.nan
    return values
