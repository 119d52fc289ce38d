"""Extinction in G for training stars, from their labels and their G - Ks colour.

No survey measures it directly, so these values are derived, and only as good as the relation.
"""

import numpy as np

from ...cannon.model.polynomial import polynomial

#: A_G / E(G - Ks) is the first, plus the second times the observed colour: a fit to MIST.
_PER_EXCESS = (1.131, 0.0128)


def colour_terms(labels: np.ndarray) -> np.ndarray:
    """The terms of the intrinsic G - Ks: a quartic in 5040 K / Teff, log g and [Fe/H]."""
    teff, logg, fe_h = labels.T[:3]
    variables = [5040 / teff.clip(3000, 12000) - 1, (logg - 2.7) / 5, np.nan_to_num(fe_h) / 5]
    return polynomial(3, 4)(np.column_stack(variables))


def per_excess(colour: np.ndarray) -> np.ndarray:
    """A_G / E(G - Ks) at an observed G - Ks."""
    return _PER_EXCESS[0] + _PER_EXCESS[1] * colour


def extinction_from_colour(
    labels: np.ndarray, colour: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """A_G from the excess of the observed G - Ks over that of the labels."""
    return per_excess(colour) * (colour - colour_terms(labels) @ coefficients)
