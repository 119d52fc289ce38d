"""Where a star is: from its coordinates, or from the HEALPix index that begins its source id."""

from functools import cache

import numpy as np
from astropy import units as u
from astropy.coordinates import Angle, SkyCoord
from astropy.table import Table
from numpy.typing import ArrayLike

from ..exceptions import InputError
from .columns import column_values
from .names import column_names
from .schema import POSITION_NAMES

Position = tuple[np.ndarray, np.ndarray]

#: Numbers outside this range do not hold a position, or are no real ids.
_FIRST_ID, _LAST_ID = 2**40, 12 * 2**59
#: A source id holds a pixel of level 12, 0.9 arcmin wide. Checks use level 6, 0.9 degrees wide.
_ID_LEVEL, _CHECK_LEVEL = 12, 6
#: A position contradicts an id if it is over this many degrees from that pixel's centre.
TOLERANCE = 2.5
#: Another unit is believed only if it brings the stars within this many degrees of their ids.
_NEAR = 20.0
#: Two sets of coordinates agree if they differ by less than this many degrees.
_AGREED = 0.02
#: The rotation from ICRS that defines galactic coordinates (ESA 1997, section 1.5.3).
_TO_GALACTIC = np.array(
    [
        [-0.0548755604, -0.8734370902, -0.4838350155],
        [0.4941094279, -0.4448296300, 0.7469822445],
        [-0.8676661490, -0.1980763734, 0.4559837762],
    ],
    np.float32,
)


def as_points(coordinates: SkyCoord | ArrayLike, dec: ArrayLike | None = None) -> np.ndarray:
    """ICRS (positions, 2) in degrees, with NaN where a position is masked."""
    if isinstance(coordinates, SkyCoord):
        icrs = coordinates.icrs.spherical
        coordinates, dec = icrs.lon, icrs.lat
    elif dec is None:
        raise InputError("positions must be a SkyCoord, or right ascensions and declinations")
    ra, dec = (np.atleast_1d(degrees(a, name)) for a, name in ((coordinates, "ra"), (dec, "dec")))
    if ra.ndim != 1 or ra.shape != dec.shape:
        raise InputError(f"ra and dec must be equally long lists, not {ra.shape} and {dec.shape}")
    if (beyond := np.abs(dec) > 90).any():
        raise InputError(f"dec must be between -90 and 90 degrees, not {dec[beyond][0]}")
    return np.column_stack([ra % 360, dec])


def degrees(angles: ArrayLike, name: str) -> np.ndarray:
    """Numbers in degrees or their own unit, or sexagesimal text, which for RA is in hours."""
    if isinstance(angles, list | tuple) or np.asarray(angles).dtype.kind not in "SUO":
        return column_values(angles, name, u.deg)
    cells = angles.to_numpy(object, na_value="") if hasattr(angles, "to_numpy") else angles
    text = np.char.strip(np.atleast_1d(np.ma.filled(np.ma.asarray(cells).astype(str), "")))
    parted = (np.char.count(text, " ") + np.char.count(text, ":") + np.char.count(text, "m")) > 0
    values = column_values(np.where(parted, "", text), name)
    try:
        values[parted] = Angle(text[parted], u.hourangle if name == "ra" else u.deg).deg
    except ValueError as error:
        raise InputError(f"{name} must hold angles: {error}") from error
    return values


def position_columns(table: Table) -> list[str]:
    """A table's SkyCoord column, or its right ascension and declination; or nothing."""
    own = {name.strip().lower(): name for name in column_names(table)}
    choices = [[name] for name in column_names(table) if isinstance(table[name], SkyCoord)]
    choices += [[own[ra], own[dec]] for ra, dec in POSITION_NAMES if {ra, dec} <= own.keys()]
    return choices[0] if choices else []


def table_points(table: Table) -> np.ndarray:
    """`as_points` of a table's `position_columns`."""
    return as_points(*(table[name] for name in position_columns(table)))


def galactic(ra: np.ndarray, dec: np.ndarray) -> Position:
    """Galactic longitude and latitude from ICRS coordinates, all in degrees."""
    ra, dec = np.radians(ra, dtype=np.float32), np.radians(dec, dtype=np.float32)  # 0.1 arcsec
    across = np.cos(dec)
    x, y, z = _TO_GALACTIC @ np.array([across * np.cos(ra), across * np.sin(ra), np.sin(dec)])
    longitude = np.degrees(np.arctan2(y, x), dtype=float)
    latitude = np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)), dtype=float)
    return np.where(longitude < 0, longitude + 360, longitude), latitude


def position_of_ids(ids: np.ndarray) -> Position:
    """RA and Dec in degrees, good to about an arcminute; NaN where the id holds no position."""
    pixels = _pixels(ids, _ID_LEVEL)
    ra, dec = _centres(np.maximum(pixels, 0), _ID_LEVEL)
    return np.where(pixels < 0, np.nan, ra), np.where(pixels < 0, np.nan, dec)


def checked_position(ra: np.ndarray, dec: np.ndarray, ids: np.ndarray) -> Position:
    """Coordinates in degrees, converted from hours or radians if the ids show that they were.

    A position that still contradicts its id is refused if the ids are real. Those are multiples
    of 128; others, as in simulations, need not hold their star's place.
    """
    if not _contradicted(ra, dec, ids).any():
        return ra, dec
    readings = _readings(ra, dec)
    misses = [typical_miss("ra", a, ids) + typical_miss("dec", d, ids) for a, d in readings]
    if min(misses) < _NEAR:
        ra, dec = readings[np.argmin(misses)]
    wrong = _contradicted(ra, dec, ids)
    if not wrong.any() or np.mean(ids % 128 == 0) <= 0.5:
        return ra, dec
    row = wrong.argmax()
    true_ra, true_dec = position_of_ids(ids[row : row + 1])
    raise InputError(
        f"the position contradicts the source id in {wrong.sum()} of {len(ids)} rows. Source "
        f"{ids[row]} is at RA {true_ra[0]:.2f}, Dec {true_dec[0]:.2f} degrees, not at "
        f"{ra[row]:.2f}, {dec[row]:.2f}: correct or remove the coordinates, or the ids"
    )


def position_without_ids(ra: np.ndarray, dec: np.ndarray, own: Position | None) -> Position:
    """Coordinates in degrees, with only the table's ``own`` galactic ones, if any, as a check."""
    known = np.isfinite(ra + dec)
    if not known.any() or (np.abs(ra) > 24).any():
        return ra, dec
    if own is not None:
        for reading in _readings(ra, dec):
            miss = np.abs(np.array(galactic(*reading)) - own)[:, known]
            if np.median(np.minimum(miss, 360 - miss)) < _AGREED:
                return reading
    ra_known, dec_known = ra[known], dec[known]
    radians = np.abs(ra_known).max() <= 2 * np.pi and np.abs(dec_known).max() <= np.pi / 2
    if len(np.unique(ra_known)) >= 10 and (radians or np.ptp(dec_known) > 60):
        raise InputError(
            f"the coordinates look as if they were in {'radians' if radians else 'hours'}: "
            "convert them to degrees, or add source ids or units to show what they are"
        )
    return ra, dec


def _readings(ra: np.ndarray, dec: np.ndarray) -> list[Position]:
    """What coordinates without a unit could mean: degrees or, if small, hours or radians."""
    if (np.abs(ra) > 24).any():
        return [(ra, dec)]
    return [(ra, dec), (15 * ra, dec), (np.degrees(ra), np.degrees(dec))]


def typical_miss(axis: str, values: np.ndarray, ids: np.ndarray) -> float:
    """The median distance in degrees of "ra" or "dec" from that of the ids; 0 if none is known."""
    pixels = _pixels(ids, _CHECK_LEVEL)
    known = (pixels >= 0) & np.isfinite(values)
    miss = values[known] - _check_grid()[axis == "dec"][pixels[known]]
    return float(np.median(np.abs((miss + 180) % 360 - 180))) if known.any() else 0.0


def _contradicted(ra: np.ndarray, dec: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The rows whose coordinates, in degrees, are not where their ids say that they are."""
    pixels = _pixels(ids, _CHECK_LEVEL)
    centre_ra, centre_dec, reach = _check_grid()
    along, across = np.abs(ra - centre_ra[pixels]), np.abs(dec - centre_dec[pixels])
    along = np.minimum(along, np.abs(360 - along))
    return ((along > reach[pixels]) | (across > TOLERANCE)) & (pixels >= 0)


def holds_position(ids: np.ndarray) -> np.ndarray:
    """The ids that are in the range of real ones."""
    return (ids >= _FIRST_ID) & (ids < _LAST_ID)


def _pixels(ids: np.ndarray, level: int) -> np.ndarray:
    """Each id's nested pixel, or -1."""
    return np.where(holds_position(ids), ids >> (59 - 2 * level), -1)


def _centres(pixels: np.ndarray, level: int) -> Position:
    from astropy_healpix import healpix_to_lonlat

    ra, dec = healpix_to_lonlat(pixels, 2**level, order="nested")
    return ra.deg, dec.deg


@cache
def _check_grid() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each coarse pixel's centre, and the difference in RA that the tolerance allows there."""
    ra, dec = _centres(np.arange(12 * 4**_CHECK_LEVEL), _CHECK_LEVEL)
    nearest_pole = np.radians(np.minimum(np.abs(dec) + TOLERANCE, 90))
    return ra, dec, TOLERANCE / np.cos(nearest_pole)
