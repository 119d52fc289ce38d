"""One distribution from the thermometer's, the catalogue's and the XP temperature."""

from typing import NamedTuple

import numpy as np

from ..catalog.gaia import Columns

#: No error in ln Teff without an XP spectrum is below this.
_LEAST_WIDTH = 0.008
#: The correlation between the errors of the XP temperature and of the one without it.
_XP_CORRELATION = 0.4
#: The share of the widening for a conflict between the two that stays in the combined error.
_CONFLICT_ERROR = 0.35


class Distribution(NamedTuple):
    """The centre and the 68% half-width of ln(true Teff / ``teff_gspphot``)."""

    shift: np.ndarray
    width: np.ndarray


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 at ``start`` and for NaN, rising to 1 at ``end``."""
    return np.fmax(np.minimum((values - start) / (end - start), 1), 0)


def allowances(stars: Columns, weight: np.ndarray) -> dict[str, np.ndarray]:
    """Errors in ln Teff that held-out training stars do not show, under their names for people.

    Surveys disagree on metal-poor, hot and M stars, and no reference is fainter than G = 18.
    """
    lift, theta = stars["dwarf_offset"], stars["colour_theta"]
    precise = ramp(stars["root_distance_error"], 0.6, 0.3)
    clear = ramp(stars["dust"], 0.5, 0.2)
    shared_dust = np.minimum(0.2 * np.exp(stars["log_dust_error"]), 0.5 * stars["colour_width"])
    signs_of_low_metallicity = [
        ramp(stars["mh_gspphot"], -0.8, -1.6),
        ramp(lift, -0.1, -0.7) * precise,
        ramp(stars["giant_offset"], -0.1, -0.2) * ramp(lift, 1.2, 2.5) * clear,
        ramp(4.74 * stars["pm"] * stars["distance"], 80, 150) * precise,  # km/s: the halo's speeds
        ramp(stars["root_height"], 1.2, 1.7),
    ]
    return {
        "a new population": weight * np.sqrt(0.009**2 + shared_dust**2),
        "low metallicity": 0.025 * np.max(signs_of_low_metallicity, axis=0),
        "the scale of M dwarfs": 0.02 * ramp(theta, 1.2, 1.35) * ramp(lift, 3, 2),
        "the scale of hot stars": 0.05 * ramp(theta, 0.7, 0.55),
        "a faint magnitude": 0.02 * ramp(stars["magnitude"], 17, 19),
        "an extreme colour": 0.15 * ramp(stars["bp_rp"] - stars["dust"], 4.5, 6),
        "blended light": stars["blending_error"],
        "lying below the main sequence": 0.06 * ramp(lift, -1.3, -2.3) * precise,
    }


def blend(stars: Columns, catalogue: Distribution, weight: np.ndarray) -> Distribution:
    """The catalogue's distribution at this weight and the thermometer's, with the allowances."""
    move = catalogue.shift - stars["prior_shift"]
    variance = weight * catalogue.width**2 + (1 - weight) * stars["colour_width"] ** 2
    variance += weight * (1 - weight) * move**2
    for allowance in allowances(stars, weight).values():
        variance += allowance**2
    return Distribution(
        stars["prior_shift"] + weight * move, np.sqrt(variance.clip(_LEAST_WIDTH**2))
    )


def with_xp(stars: Columns, prior: Distribution) -> tuple[Distribution, np.ndarray]:
    """The best linear mean of a distribution and the XP temperature, and the latter's weight."""
    if "teff_xp" not in stars:
        return prior, np.zeros_like(prior.shift)
    move = np.log(stars["teff_xp"] / stars["teff_gspphot"]) - prior.shift
    known, move = np.isfinite(move), np.nan_to_num(move)
    theirs = np.where(known, stars["teff_xp_error"] / stars["teff_xp"], 1)
    # A conflict mostly means that the dust is not as mapped, which does not mislead XP.
    own = np.maximum(prior.width, np.abs(move) / 2)
    shared = _XP_CORRELATION * own * theirs
    spread = own**2 + theirs**2 - 2 * shared
    weight = known * np.clip((own**2 - shared) / spread, 0, 1)
    variance = own**2 - 2 * weight * (own**2 - shared) + weight**2 * spread
    variance += (_CONFLICT_ERROR * (own - prior.width)) ** 2
    return Distribution(prior.shift + weight * move, np.sqrt(variance)), weight
