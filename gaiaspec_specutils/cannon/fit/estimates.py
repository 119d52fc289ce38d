"""What a fit found, with its errors."""

from dataclasses import dataclass

import numpy as np

from ..rows import Rows


@dataclass
class Estimates(Rows):
    """Best-fitting parameters, in the model's coordinates.

    Attributes
    ----------
    continuum : (stars, terms)
    coordinates : (stars, labels)
    velocity : (stars,)
    covariance : (stars, labels + 1, labels + 1)
        Of the coordinates and the velocity, from noise, the model's per-pixel scatter and any
        rival minimum.
    covariance_stat
        The same, from noise alone.
    chi2, dof : (stars,)
    gain_outside : (stars,)
        The chi-square that the fit would gain if it could leave the model's domain.
    converged : (stars,) bool
    model : (stars, bins) float32
        The best-fitting flux, with its continuum, in every bin whether fitted or not.
    worst : (stars,)
        The largest miss of any bin, in units of its error.
    """

    continuum: np.ndarray
    coordinates: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray
    covariance_stat: np.ndarray
    chi2: np.ndarray
    dof: np.ndarray
    gain_outside: np.ndarray
    converged: np.ndarray
    model: np.ndarray
    worst: np.ndarray

    @property
    def chi2_ceiling(self) -> np.ndarray:
        """The most chi-square that noise explains: four standard deviations above its mean."""
        return self.dof + 4 * np.sqrt(2 * self.dof)

    @property
    def parameters(self) -> np.ndarray:
        """The parameters in the order of a single star's `Problem`."""
        return np.column_stack([self.continuum, self.coordinates, self.velocity])


def standard_errors(covariance: np.ndarray) -> np.ndarray:
    """The square roots of the diagonals of a stack of covariances."""
    return np.sqrt(np.einsum("nii->ni", covariance))
