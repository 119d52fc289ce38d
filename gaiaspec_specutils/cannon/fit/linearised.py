"""Fitted stars to first order in their parameters, for questions asked after the fit."""

from dataclasses import dataclass

import numpy as np

from .problem import Problem
from .solver import ROUNDING


@dataclass(frozen=True)
class Linearised:
    """A `Problem` around its solution, in units of the stars' mean flux.

    Attributes
    ----------
    spectra, level : (stars, bins)
        The normalised model, and the continuum that multiplies it.
    jacobian : (stars, parameters, bins)
    directions : (stars, parameters, bins)
        Orthonormal directions, in the weighted bins, that the fit absorbs.
    steps : (stars, parameters, parameters)
        Each row is the change of the parameters that moves the model along one direction.
    """

    spectra: np.ndarray
    level: np.ndarray
    jacobian: np.ndarray
    directions: np.ndarray
    steps: np.ndarray

    @classmethod
    def at(
        cls, problem: Problem, parameters: np.ndarray, rows: np.ndarray, leeway: np.ndarray
    ) -> "Linearised":
        """Linearise some rows. Each parameter is held to within about its ``leeway``."""
        continuum, terms = problem.continuum, len(problem.continuum)
        level = parameters[:, :terms].astype(np.float32) @ continuum + np.float32(terms == 0)
        spectra = np.empty_like(level)
        jacobian = np.empty((*parameters.shape, level.shape[1]), np.float32)
        for stars, values, slopes in problem.forward(parameters[:, terms:], rows):
            spectra[stars] = values
            jacobian[stars, terms:] = (slopes * level[stars]).transpose(1, 0, 2)
        np.multiply(spectra[:, None], continuum, out=jacobian[:, :terms])

        weighted = jacobian * problem.root_weight[rows, None]
        curvature = (weighted @ weighted.mT).astype(float)
        diagonal = np.einsum("nii->ni", curvature)
        diagonal += 10 * ROUNDING * diagonal + np.maximum(leeway, 1e-9) ** -2.0
        steps = np.linalg.inv(np.linalg.cholesky(curvature)).astype(np.float32)
        return cls(spectra, level, jacobian, steps @ weighted, steps)
