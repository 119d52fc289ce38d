"""What a fit found, with its errors."""

from dataclasses import dataclass

import numpy as np

from ..rows import Rows
from .solver import ROUNDING, Box, Minimum, predicted_gain, stiffened, sweep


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
    pressure : (stars,)
        The chi-square that the fit would gain if it could leave the model's domain.
    converged : (stars,) bool
    """

    continuum: np.ndarray
    coordinates: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray
    covariance_stat: np.ndarray
    chi2: np.ndarray
    dof: np.ndarray
    pressure: np.ndarray
    converged: np.ndarray

    @classmethod
    def at(cls, found: Minimum, box: Box, bins: np.ndarray, inflation: np.ndarray) -> "Estimates":
        """Summarise the minimum of a `Problem` that was given its ``noise_share``.

        ``inflation`` (stars, labels + 1) is the factor by which correlation between bins raises
        each variance.
        """
        gram, noise = found.state[1:3]
        terms = gram.shape[1] - 1 - inflation.shape[1]
        # The width of the box keeps finite the error of a label that the data do not constrain.
        width = np.maximum(box.upper - box.lower, 1e-6)
        rounding = ROUNDING * np.einsum("nii->ni", gram)[:, :-1]
        swept = sweep(stiffened(gram, width**-2 + rounding))
        inverse = np.ascontiguousarray(-swept[terms:-1, :-1].transpose(2, 0, 1))
        root = np.sqrt(inflation)
        factor = root[:, :, None] * root[:, None, :]
        chi2 = np.maximum(gram[:, -1, -1] - predicted_gain(gram, found.last_step), 0.0)
        return cls(
            continuum=found.parameters[:, :terms],
            coordinates=found.parameters[:, terms:-1],
            velocity=found.parameters[:, -1],
            covariance=inverse[:, :, terms:] * factor,
            covariance_stat=inverse @ noise[:, :-1, :-1].astype(float) @ inverse.mT * factor,
            chi2=chi2,
            dof=(bins - np.count_nonzero(box.upper > box.lower)).astype(float),
            pressure=np.maximum(chi2 - swept[-1, -1], 0.0),
            converged=found.converged,
        )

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
