"""Interstellar extinction from the map of Schlegel, Finkbeiner & Davis (1998), on plain arrays.

The map gives the whole column at a resolution of one degree. An exponential layer spreads it
along the line of sight. Layer and errors were fitted to the colour excesses of stars with
spectroscopic temperatures and to the extinctions of open clusters. Angles are Galactic, in degrees;
extinctions are A_V in mag. Arguments are arrays of one shape, in which NaN means unknown.

Stored temperature models depend on these values: a change needs a new format for them.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

MAP_PATH = Path(__file__).parents[1] / "data" / "dust_map.npz"
MAP_VERSION = 1
#: The map's nodes in one degree. They run from 0 to 360 in longitude, and -90 to 90 in latitude.
NODES_PER_DEGREE = 2

_AV_PER_EBV, _SATURATION = 2.99, 0.068  # the map overstates the thickest columns
#: In kpc: the layer's scale height, and the radii at which the dust and its nearest clouds set in.
_SCALE_HEIGHT, _BUBBLE_RADIUS, _CLOUD_RADIUS = 0.118, 0.22, 0.09
#: Relative errors: of a mapped column, of one guessed from latitude, and of one with no position.
_MAPPED_ERROR, _LATITUDE_ERROR, _BLIND_ERROR = 0.24, 0.8, 1.2
#: The relative error that clouds add, for a star in front of nearly all of the column.
_CLOUD_ERROR = 0.85
_USUAL_LATITUDE = 12.0
_USUAL_PARALLAX, _MAX_LOG_ERROR = 0.8, 0.9


class Extinction(NamedTuple):
    """A_V to a star, its 68% error, and A_V through the whole Galaxy in that direction."""

    value: np.ndarray
    error: np.ndarray
    column: np.ndarray


@cache
def _log_map() -> np.ndarray:
    with np.load(MAP_PATH) as stored:
        return (stored["zero"] + stored["step"] * stored["codes"]).astype(np.float32)


def _mapped_reddening(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The map's E(B-V), interpolated in the logarithm."""
    grid = _log_map()
    rows, width = grid.shape
    x = (longitude - 360 * np.floor(longitude / 360)) * NODES_PER_DEGREE
    y = (latitude + 90) * NODES_PER_DEGREE
    left = np.floor(np.fmin(np.fmax(x, 0), width - 2))  # fmax turns NaN into a valid node
    below = np.floor(np.fmin(np.fmax(y, 0), rows - 2))
    node = (below * width + left).astype(np.intp)
    x, y = x - left, y - below
    lower = grid.take(node) * (1 - x) + grid.take(node + 1) * x
    upper = grid.take(node + width) * (1 - x) + grid.take(node + width + 1) * x
    return np.exp(lower + (upper - lower) * y)


def _sine(latitude: np.ndarray) -> np.ndarray:
    known = np.where(np.isnan(latitude), _USUAL_LATITUDE, latitude)
    return np.abs(np.sin(known * (np.pi / 180)))


def whole_column(longitude: np.ndarray, latitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A_V through the whole Galaxy, and its error.

    Without a longitude it is the usual value at that latitude, and without a latitude the usual
    one for a Gaia source. The error grows to match.
    """
    reddening = _mapped_reddening(longitude, latitude)
    relative = np.full_like(reddening, _MAPPED_ERROR)
    unmapped = np.isnan(reddening)
    if unmapped.any():
        reddening = np.where(unmapped, 0.04 / (_sine(latitude) + 0.02), reddening)
        relative[unmapped] = _LATITUDE_ERROR
        relative[np.isnan(latitude)] = _BLIND_ERROR
    column = _AV_PER_EBV * reddening / (1 + _SATURATION * reddening)
    return column, relative * column


def rough_distance(
    parallax: np.ndarray, parallax_error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A distance in kpc for any parallax in mas, and the error of its natural logarithm.

    It is the inverse of a good parallax, and stays finite for a poor, negative or missing one.
    A missing error is taken as 0.1 mas.
    """
    error = np.where(np.isnan(parallax_error), 0.1, parallax_error)
    positive = 0.5 * (parallax + np.sqrt(parallax**2 + 2 * np.minimum(error, 0.6) ** 2))
    positive = np.maximum(positive, np.clip(0.5 * error, 0.02, 0.3))
    log_error = np.fmin(error / positive, _MAX_LOG_ERROR)
    return 1 / np.where(np.isnan(positive), _USUAL_PARALLAX, positive), log_error


def extinction_at(
    longitude: np.ndarray,
    latitude: np.ndarray,
    distance: np.ndarray,
    log_distance_error: np.ndarray | float = 0.0,
) -> Extinction:
    """The extinction to a distance in kpc, whose natural logarithm has the given error.

    Examples
    --------
    The Pleiades, from their parallax:

    >>> distance, error = rough_distance(np.array([7.36]), np.array([0.03]))
    >>> dust = extinction_at(np.array([166.6]), np.array([-23.5]), distance, error)
    >>> print(f"{dust.value[0]:.1f} +- {dust.error[0]:.1f}")
    0.1 +- 0.1
    """
    column, column_error = whole_column(longitude, latitude)
    inward = np.nan_to_num(np.cos(longitude * (np.pi / 180)))
    thinning = _sine(latitude) / _SCALE_HEIGHT + np.exp(-2.13 - 1.41 * inward)  # per kpc

    def share(reach: np.ndarray, radius: float = _BUBBLE_RADIUS) -> np.ndarray:
        return 1 - np.exp(-thinning * reach / (1 + (radius / (reach + 1e-6)) ** 2))

    step = np.exp(log_distance_error)
    near, far = share(distance / step), share(distance * step)
    mean = 0.5 * (near + far)
    exposed = share(distance, _CLOUD_RADIUS)
    clouds = _CLOUD_ERROR * exposed * (1 - exposed)
    variance = (column_error**2 + 0.02**2) * exposed**2
    variance += column**2 * (clouds**2 + 0.25 * (far - near) ** 2)
    return Extinction(column * mean, np.sqrt(variance), column)


def band_ratios(
    intrinsic_colour: np.ndarray, extinction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A_G / A_V and E(BP-RP) / A_V, for a star of this unreddened BP-RP behind this A_V.

    These are fits to MIST's bolometric corrections, good to 0.005 up to A_V = 6.
    """
    c, a = np.clip(intrinsic_colour, -0.3, 2.2), np.clip(extinction, 0, 10)
    in_g = 0.9937 + c * (0.01307 * c - 0.1578) + a * (0.00098 * a + 0.00813 * c - 0.0351)
    in_colour = 0.5009 + c * (0.02665 * c - 0.1178) + a * (0.00059 * a + 0.00479 * c - 0.01366)
    return in_g, in_colour


def observed_band_ratios(
    bp_rp: np.ndarray, extinction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`band_ratios` for a star whose observed, reddened BP-RP is known."""
    _, in_colour = band_ratios(bp_rp - 0.39 * extinction, extinction)
    return band_ratios(bp_rp - in_colour * extinction, extinction)
