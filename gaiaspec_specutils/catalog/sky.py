"""Where a star is: from its coordinates, or from the HEALPix index that begins its source id."""

from functools import cache

import numpy as np

from ..exceptions import InputError

Position = tuple[np.ndarray, np.ndarray]

#: Numbers outside this range do not hold a position, or are no real ids.
_FIRST_ID, _LAST_ID = 2**40, 12 * 2**59
#: A source id holds a pixel of level 12, 0.9 arcmin wide. Checks use level 6, 0.9 degrees wide.
_ID_LEVEL, _CHECK_LEVEL = 12, 6
#: A position contradicts an id if it is over this many degrees from that pixel's centre.
TOLERANCE = 2.5
#: Another unit is believed only if it brings the stars within this many degrees of their ids.
_NEAR = 20.0
#: The rotation from ICRS that defines galactic coordinates (ESA 1997, section 1.5.3).
_TO_GALACTIC = np.array(
    [
        [-0.0548755604, -0.8734370902, -0.4838350155],
        [0.4941094279, -0.4448296300, 0.7469822445],
        [-0.8676661490, -0.1980763734, 0.4559837762],
    ],
    np.float32,
)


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
    readings = [(ra, dec)]
    if not (np.abs(ra) > 24).any():
        readings += [(15 * ra, dec), (np.degrees(ra), np.degrees(dec))]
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


def _pixels(ids: np.ndarray, level: int) -> np.ndarray:
    """Each id's nested pixel, or -1."""
    return np.where((ids >= _FIRST_ID) & (ids < _LAST_ID), ids >> (59 - 2 * level), -1)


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
