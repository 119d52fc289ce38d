"""Luminosity from parallax and photometry, for stars of given temperature and [Fe/H]."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..stellar import relations
from ..stellar.isochrones import gravity
from ..stellar.observables import REDDENING_LAW_ERROR, Star
from .photometry import Stars

#: A colour further than this many errors from its prediction conflicts with it.
MAX_COLOUR_SIGMAS = 3.5
_ITERATIONS = 5


class _Dereddened(NamedTuple):
    """What the colour makes of a star whose atmosphere is exactly known."""

    log_luminosity: np.ndarray
    variance: np.ndarray
    residual: np.ndarray
    residual_variance: np.ndarray


@dataclass
class Luminosity:
    """The log luminosity of each star.

    Attributes
    ----------
    slopes : (stars, 2)
        Its derivatives by ln Teff and [Fe/H].
    variance
        What does not come from those two.
    colour_conflict
        Whether temperature and dust fail to explain the colour.
    """

    value: np.ndarray
    slopes: np.ndarray
    variance: np.ndarray
    colour_conflict: np.ndarray


def luminosity(
    teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray, errors: np.ndarray, stars: Stars
) -> Luminosity:
    """The colour measures the extinction, and leaves the temperature as it is given.

    ``errors`` are those of ln Teff and [Fe/H], as (stars, 2). Where ``logg`` is NaN, it follows
    from the luminosity.
    """
    steps = np.clip(errors.T, [[0.005], [0.05]], [[0.03], [0.3]])
    signs = np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])[:, :, None]
    nudged_teff, nudged_fe_h = teff * np.exp(signs[0] * steps[0]), fe_h + signs[1] * steps[1]
    found = _dereddened(nudged_teff, logg, nudged_fe_h, stars)
    slopes, colour_slopes = (
        ((values[1::2] - values[2::2]) / (2 * steps)).T
        for values in (found.log_luminosity, found.residual)
    )
    residual = found.residual[0]
    expected = found.residual_variance[0] + np.sum((colour_slopes * errors) ** 2, axis=1)
    conflict = residual**2 > MAX_COLOUR_SIGMAS**2 * expected
    # All of an unexplained colour could be dust, which dims G twice as much as it reddens.
    unexplained = np.where(conflict, 2 * residual, 0.0)
    variance = found.variance[0] + stars.g_error**2 + stars.modulus_error**2 + unexplained**2
    return Luminosity(found.log_luminosity[0], slopes, 0.16 * variance, conflict)


def _dereddened(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray, stars: Stars) -> _Dereddened:
    """Share the colour's residual between the extinction and the star's own colour offset.

    Variances are in mag squared.
    """
    star = Star(teff, np.nan_to_num(logg, nan=4.0), fe_h, stars.extinction, np.zeros_like(teff))
    magnitude, dust = stars.g - stars.modulus, stars.extinction_error**2
    lowest = np.where(stars.extinction_given == 1, -np.inf, 0.0)
    for _ in range(_ITERATIONS):
        log_luminosity = star.log_luminosity(magnitude)
        found = gravity(relations.log_mass(teff, log_luminosity, fe_h), teff, log_luminosity)
        star = star._replace(logg=np.where(np.isnan(logg), found, logg))
        intrinsic, ratio = star.colour_terms()
        excess = stars.colour - (intrinsic - star.colour_offset)
        residual = excess - ratio * stars.extinction
        own = relations.colour_scatter(teff, star.logg, fe_h) ** 2
        noise = stars.colour_error**2 + (REDDENING_LAW_ERROR * ratio * star.extinction_g) ** 2
        total = np.where(np.isnan(residual), np.inf, ratio**2 * dust + own + noise)
        extinction = stars.extinction + ratio * dust * np.nan_to_num(residual) / total
        extinction = np.maximum(extinction, lowest)
        offset = np.nan_to_num((excess - ratio * extinction) * own / (own + noise))
        star = star._replace(extinction_g=extinction, colour_offset=offset)
    per_colour = relations.correction_per_colour(teff)
    variance = dust + per_colour**2 * own - (ratio * dust - per_colour * own) ** 2 / total
    variance += relations.correction_scatter(teff) ** 2
    return _Dereddened(star.log_luminosity(magnitude), variance, residual, total)
