"""What Gaia sees of a star behind dust."""

from typing import NamedTuple

import numpy as np

from . import dust, relations

#: The ratio of reddening to extinction varies by this share between lines of sight.
REDDENING_LAW_ERROR = 0.05
#: APOGEE giants are this much more reddened for their excess in G - Ks than `dust` predicts.
REDDENING_SCALE = 1.06
_USUAL_G_PER_V = 0.8


class Star(NamedTuple):
    """A star's atmosphere, and two nuisance parameters.

    Attributes
    ----------
    extinction_g
        In mag.
    colour_offset
        How much redder it is than `relations.colour`. Such a star is also fainter in G.
    """

    teff: np.ndarray
    logg: np.ndarray
    fe_h: np.ndarray
    extinction_g: np.ndarray
    colour_offset: np.ndarray

    def colour_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """BP - RP without dust, and the reddening by one magnitude of extinction in G."""
        intrinsic = relations.colour(self.teff, self.logg, self.fe_h) + self.colour_offset
        in_g, in_colour = dust.band_ratios(intrinsic, self.extinction_g / _USUAL_G_PER_V)
        return intrinsic, REDDENING_SCALE * in_colour / in_g

    def colour(self) -> np.ndarray:
        """BP - RP."""
        intrinsic, per_extinction = self.colour_terms()
        return intrinsic + per_extinction * self.extinction_g

    def log_luminosity(self, magnitude: np.ndarray) -> np.ndarray:
        """The luminosity, given G less the distance modulus."""
        correction = relations.bolometric_correction(self.teff, self.logg, self.fe_h)
        correction += relations.correction_per_colour(self.teff) * self.colour_offset
        return relations.log_luminosity(magnitude - self.extinction_g, correction)
