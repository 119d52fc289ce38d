"""Molecular bands that the line list lacks, learned from a real M dwarf.

They do not make the labels of M stars right. They let the fit recognise such stars, which can
otherwise pass for metal-poor giants once they are noisy, so that their labels are masked.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.cannon.model.profile import LIGHT_SPEED, convolve, frequencies

from ..instrument import STARTING_PROFILE, near_calcium
from ..real_stars import RealStar, fit_stars
from .grid import Grid

#: The bands are at half strength at this temperature, and fade over this many kelvin.
ONSET, FADE = 3400.0, 110.0
#: Undoing the instrument's smoothing amplifies no detail by more than 1 / (2 sqrt of this).
_DAMPING = 0.05


@dataclass(frozen=True)
class Bands:
    """Observed over synthetic flux in an M dwarf, minus one, on the grid's wavelengths."""

    residual: np.ndarray

    def added_to(self, grid: Grid) -> Grid:
        """The grid with the bands in its coolest stars."""
        strength = expit((ONSET - grid.labels[:, :1]) / FADE)
        return replace(grid, flux=(grid.flux * (1 + strength * self.residual)).astype(np.float32))


def missing_bands(core: SpectralModel, stars: list[RealStar]) -> Bands:
    """What a model's best fit misses in the M dwarf that has no reference labels."""
    settings = replace(core.settings, clip=None)
    model = replace(core, profile=STARTING_PROFILE, scatter=core.scatter + 0.02, settings=settings)
    (fit,) = fit_stars(model, [star for star in stars if star.sets_bands])
    good = np.isfinite(fit.seen.variance[0])
    miss = fit.grid.residuals(fit.seen, fit.found)[0, good]
    rest = fit.grid.bins.wavelength[good] / (1 + fit.found.velocity / LIGHT_SPEED)
    residual = np.interp(core.wavelength, rest, miss / (fit.seen.flux[0, good] - miss), 0, 0)
    residual *= 1 - near_calcium(core.wavelength, 0.25)  # The star is active.
    transfer = STARTING_PROFILE.transfer(frequencies(core.wavelength))
    return Bands(convolve(residual, (1 + _DAMPING) * transfer / (transfer**2 + _DAMPING)))
