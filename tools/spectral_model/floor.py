"""The systematic floor of the error bars, from the misses of stars that a model never saw."""

from dataclasses import replace

import numpy as np

from gaiaspec_specutils.cannon.model.core import SpectralModel

from .correction import Fits
from .synthetic.emulator import SCALING, SUN

#: The least floor, in ln Teff, log g, [Fe/H] and [alpha/Fe]: about how well the references' own
#: scales are known. [alpha/Fe] has no references, so its floor is always this.
LEAST = np.array([0.009, 0.08, 0.04, 0.05]) / SCALING.scale[:4]
#: A regime borrows as much from all other dwarfs, or giants, as this many of its own stars weigh.
BORROWED_STARS = 8.0
#: Assumed, not measured: the floor is this much higher in regimes with under three stars,
UNTESTED = 1.5
#: and that of broadening is what a change of 5% in the profile's width would cause, in km/s.
VBROAD_FLOOR = 7.0
#: The misses are taken to follow Student's distribution, scaled to have 68% within one error.
_TAILS, _SCALE = 5.0, 0.81
_DWARF = SCALING.coordinates([5000, 3.3, 0, 0, 0])[1]


def with_floor(core: SpectralModel, left_out: Fits | None = None) -> SpectralModel:
    """The model with the floor that these fits, made with the least floor, need in each regime."""
    floor = np.tile(LEAST, (len(core.surface.regimes), 1))
    if left_out is not None:
        floor[:, :3] = _likeliest(core, left_out)
    still, broadened = SCALING.coordinates([[*SUN[:4], v] for v in (0, VBROAD_FLOOR)])[:, 4]
    return replace(core, floor=np.column_stack([floor, np.full(len(floor), broadened - still)]))


def _likeliest(core: SpectralModel, fits: Fits) -> np.ndarray:
    # The libraries' broadening is mostly the instrument's, so each star counts at every speed.
    best, regimes = fits.best_labels(core), core.surface.regimes
    speeds = SCALING.coordinates([[*SUN[:4], v] for v in (0, 40, 150)])[:, 4]
    shares = sum(regimes.weights(np.insert(best, 4, speed, axis=1)) for speed in speeds).T

    candidates = LEAST[:3] * np.geomspace(1, 6, 60)[:, None, None]
    variance = np.einsum("nii->ni", fits.covariance)[:, :3] + fits.reference_error[:, :3] ** 2
    variance = variance + candidates**2 - LEAST[:3] ** 2
    squares = (fits.coordinates[:, :3] - fits.reference[:, :3]) ** 2
    deviance = (_TAILS + 1) * np.log1p(squares / (_TAILS * _SCALE * variance)) + np.log(variance)
    alike = np.equal.outer(core.surface.centre[:, 1] > _DWARF, best[:, 1] > _DWARF)
    borrowed = alike * BORROWED_STARS / alike.sum(axis=1, keepdims=True)
    chosen = ((shares + borrowed) @ deviance).argmin(axis=0)
    floor = candidates[chosen, 0, np.arange(3)]
    return floor * np.where(shares.sum(axis=1, keepdims=True) < 3, UNTESTED, 1.0)
