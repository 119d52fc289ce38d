"""A temperature from colour, parallax and dust, which owes nothing to GSP-Phot.

A colour-temperature relation gives a first value of ln Teff. One set of trees corrects it, and a
second gives its error. Stored models depend on these features: a change needs a new format.
"""

from dataclasses import dataclass

import numpy as np

from ..catalog.gaia import Columns
from ..stellar import dust
from .forest import Forest, encode

#: The columns that the thermometer uses. Only G and BP-RP must be known.
COLUMNS = (
    *("phot_g_mean_mag", "bp_rp", "parallax", "parallax_error", "l", "b"),
    *("ruwe", "c_star", "extinction_g", "extinction_g_error"),
)

#: Feature: the range that the trees resolve.
FEATURES = {
    "log_unreddened": (-0.7, 1.6),
    "log_colour": (-0.7, 2.0),
    "root_dust": (0.0, 1.8),
    "log_dust_error": (-5.0, 0.8),
    "dust_share": (0.0, 1.0),
    "colour_pull": (-1.0, 1.0),
    "wesenheit": (-10.0, 8.0),
    "dwarf_offset": (-4.0, 8.0),
    "giant_offset": (-1.5, 1.0),
    "root_distance_error": (0.0, 1.0),
    "magnitude": (6.0, 20.0),
    "root_height": (0.0, 2.5),
}

#: Added to DR3's parallaxes, in mas.
PARALLAX_ZERO_POINT = 0.02
G_PER_REDDENING = 1.86
#: The mean and spread of unreddened BP-RP, which decide where the dust is poorly known.
_USUAL_COLOUR, _COLOUR_SPREAD = 1.1, 0.5
#: The error in ln Teff for each unit of C* beyond its usual scatter: light from a neighbour.
_BLENDING_ERROR = 0.5


class Curve:
    """A piecewise-linear function with evenly spaced knots, flat beyond them."""

    def __init__(self, low: float, high: float, values: list[float] | np.ndarray) -> None:
        self.low, self.scale = low, (len(values) - 1) / (high - low)
        self.values = np.array(values, np.float32)
        self.slopes = np.diff(self.values, append=self.values[-1])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        position = np.clip((x - self.low) * self.scale, 0, len(self.values) - 1)
        floor = np.floor(position)
        knot = floor.astype(np.intp)
        return self.values.take(knot) + self.slopes.take(knot) * (position - floor)


# Rough relations, for the trees to start from. The first two are of unreddened BP-RP.
_LOG_TEFF = Curve(-0.4, 3.6, np.log([
    30000, 14500, 9700, 8000, 7100, 6400, 5750, 5200, 4730, 4380, 4150,
    3950, 3780, 3660, 3560, 3480, 3400, 3330, 3270, 3220, 3180,
]))  # fmt: skip
_DWARF_G = Curve(-0.4, 3.6, [
    -3.0, -0.4, 1.1, 1.9, 2.5, 3.4, 4.6, 5.5, 6.2, 6.8, 7.4,
    7.9, 8.5, 9.1, 9.7, 10.3, 10.9, 11.5, 12.1, 12.7, 13.3,
])  # fmt: skip
_GIANT_COLOUR = Curve(-8.0, 2.0, [2.9, 2.5, 2.15, 1.85, 1.6, 1.4, 1.25, 1.17, 1.1, 1.0, 0.85])


def usual_parallax_error(magnitude: np.ndarray) -> np.ndarray:
    """DR3's typical ``parallax_error`` at this G, in mas."""
    return np.maximum(0.02, 0.07 * np.exp(0.6 * (magnitude - 17)))


def _distance(stars: Columns) -> tuple[np.ndarray, np.ndarray]:
    """In kpc, with the error of its logarithm. With no parallax, the usual one at that G."""
    magnitude, parallax, error = (stars[n] for n in ("phot_g_mean_mag", *COLUMNS[2:4]))
    error = np.where(np.isnan(error), usual_parallax_error(magnitude), error)
    error = error * np.fmax(stars["ruwe"] / 1.4, 1)
    distance, log_error = dust.rough_distance(parallax + PARALLAX_ZERO_POINT, error)
    return np.where(np.isnan(parallax), np.exp(0.25 * (magnitude - 14.6)), distance), log_error


def _extinction(stars: Columns, distance: np.ndarray, log_error: np.ndarray) -> dust.Extinction:
    """The user's extinction where there is one, as A_V, and elsewhere the map's."""
    mapped = dust.extinction_at(stars["l"], stars["b"], distance, log_error)
    given = np.flatnonzero(np.isfinite(stars["extinction_g"]))
    if len(given):
        in_g = np.maximum(stars["extinction_g"][given], 0)
        ratio = np.full_like(in_g, 0.75)
        for _ in range(3):
            ratio, _ = dust.observed_band_ratios(stars["bp_rp"][given], in_g / ratio)
        error = stars["extinction_g_error"][given]
        error = np.where(np.isnan(error), 0.03 + 0.1 * in_g, error)
        mapped.value[given] = mapped.column[given] = in_g / ratio
        mapped.error[given] = np.hypot(error, 0.05 * in_g) / ratio  # the extinction law varies
    return mapped


def photometric_features(stars: Columns) -> Columns:
    """The features, with the distance (kpc), ``dust`` as E(BP-RP), and the trees' baselines."""
    magnitude, colour = stars["phot_g_mean_mag"], stars["bp_rp"]
    distance, log_error = _distance(stars)
    extinction = _extinction(stars, distance, log_error)
    _, ratio = dust.observed_band_ratios(colour, extinction.value)
    reddening, error = ratio * extinction.value, ratio * extinction.error
    plain = colour - reddening
    share = error**2 / (error**2 + _COLOUR_SPREAD**2)
    unreddened = np.minimum(plain + share * (_USUAL_COLOUR - plain), colour)
    wesenheit = magnitude - 5 * np.log10(distance) - 10 - G_PER_REDDENING * colour
    sine = np.abs(np.sin(stars["b"] * (np.pi / 180)))
    return {
        "log_unreddened": np.log(np.maximum(unreddened + 1, 0.1)),
        "log_colour": np.log(np.maximum(colour + 1, 0.1)),
        "root_dust": np.sqrt(reddening),
        "log_dust_error": np.log(error + 0.005),
        "dust_share": extinction.value / (extinction.column + 1e-3),
        "colour_pull": unreddened - plain,
        "wesenheit": wesenheit,
        "dwarf_offset": _DWARF_G(unreddened) - G_PER_REDDENING * unreddened - wesenheit,
        "giant_offset": unreddened - _GIANT_COLOUR(wesenheit),
        "root_distance_error": np.sqrt(log_error),
        "magnitude": magnitude,
        "root_height": np.sqrt(distance * np.where(np.isnan(sine), 0.2, sine)),
        "distance": distance,
        "dust": reddening,
        "first_log_teff": _LOG_TEFF(unreddened),
        "first_width": np.sqrt(0.02**2 + 0.3**2 * _COLOUR_SPREAD**2 * share),
    }


def _blending_error(stars: Columns) -> np.ndarray:
    """The error in ln Teff of a colour whose flux excess is abnormal."""
    usual = 0.02 + 0.02 * np.maximum(stars["bp_rp"] - 1.5, 0)
    return _BLENDING_ERROR * np.fmax(np.minimum(np.abs(stars["c_star"]) - usual, 0.6), 0)


@dataclass(frozen=True)
class Thermometer:
    """Trees for ln Teff, in units of the first width, and for the logarithm of its error.

    ``width_factors`` calibrate the error, for stars with a parallax and for those without.
    """

    centre_trees: Forest
    width_trees: Forest
    width_factors: list[float]

    def measure(self, stars: Columns) -> Columns:
        """The features, ``colour_log_teff``, its error ``colour_width``, and one for blends."""
        features = photometric_features(stars)
        codes, unit = encode(features, FEATURES), features["first_width"]
        centre = features["first_log_teff"] + unit * self.centre_trees.predict(codes)
        factor = np.array(self.width_factors, unit.dtype).take(np.isnan(stars["parallax"]))
        width = factor * unit * np.exp(self.width_trees.predict(codes))
        blending = _blending_error(stars)
        return features | {
            "colour_log_teff": centre,
            "colour_width": width,
            "blending_error": blending,
        }
