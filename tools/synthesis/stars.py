"""A star's four labels, and what is assumed to follow smoothly from them."""

from typing import NamedTuple

import numpy as np
from pysme.abund import Abund, elements_dict
from scipy.special import expit

ALPHA_ELEMENTS = ("O", "Ne", "Mg", "Si", "S", "Ar", "Ca", "Ti")


class Star(NamedTuple):
    """Teff (K), log g (cgs), [Fe/H] and [alpha/Fe]."""

    teff: float
    logg: float
    fe_h: float
    alpha_fe: float

    @property
    def microturbulence(self) -> float:
        """Microturbulence in km/s: 1.0 in the Sun, 0.7 in K dwarfs, 1.4 in the red clump."""
        warmth = 2.0 * expit((self.teff - 6700) / 520)
        below_dwarfs = 4.44 - self.logg
        return float(0.71 + warmth + below_dwarfs * (0.29 - 0.04 * self.fe_h))

    @property
    def atmosphere_metallicity(self) -> float:
        """[M/H] of the scaled-solar atmosphere that mimics the alpha enhancement."""
        return self.fe_h + float(np.log10(0.694 * 10**self.alpha_fe + 0.306))

    @property
    def abundances(self) -> Abund:
        """Grevesse (2007) abundances, scaled, with the first dredge-up applied to giants."""
        pattern = Abund(self.fe_h, "grevesse2007")("H=12", raw=True)
        pattern[[elements_dict[element] for element in ALPHA_ELEMENTS]] += self.alpha_fe
        dredge_up = expit((3.2 - self.logg) / 0.35)
        # Carbon partly follows oxygen, as in the disc; else alpha-poor stars near C/O = 1.
        pattern[elements_dict["C"]] += 0.6 * self.alpha_fe - 0.15 * dredge_up
        pattern[elements_dict["N"]] += 0.35 * dredge_up
        return Abund(0, pattern, type="H=12")


SUN = Star(5772.0, 4.438, 0.0, 0.0)
