"""Fitted stars to first order in their parameters, for questions asked after the fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .solver.descent import ROUNDING
from .solver.problem import Problem


@dataclass(frozen=True)
class Linearised:
    """A `Problem` around its solution, in units of the stars' mean flux.

    Attributes
    ----------
    spectra, level : (stars, bins)
        The normalised model, and the continuum that multiplies it.
    root_weight : (stars, bins)
        One over each bin's error.
    jacobian : (stars, parameters, bins)
    steps : (stars, parameters, parameters)
        Each row is the change of the parameters that moves the model along one direction.
    """

    spectra: np.ndarray
    level: np.ndarray
    root_weight: np.ndarray
    jacobian: np.ndarray
    steps: np.ndarray

    @classmethod
    def at(
        cls, problem: Problem, parameters: np.ndarray, rows: np.ndarray, width: np.ndarray
    ) -> "Linearised":
        """Linearise some rows, with a Gaussian prior of this ``width`` on each parameter."""
        spectra, level, jacobian, gram, _ = problem(parameters, rows, jacobian=True)
        root_weight = 1 / np.sqrt(problem.data.variance[rows] + problem.data.scatter[rows])
        curvature = gram[:, :-1, :-1]
        diagonal = np.einsum("nii->ni", curvature)
        diagonal += 10 * ROUNDING * diagonal + np.maximum(width, 1e-9) ** -2.0
        steps = np.linalg.inv(np.linalg.cholesky(curvature)).astype(np.float32)
        return cls(spectra, level, root_weight, jacobian, steps)

    @cached_property
    def directions(self) -> np.ndarray:
        """The orthonormal directions that the fit absorbs: (stars, parameters, weighted bins)."""
        directions = self.steps @ self.jacobian
        directions *= self.root_weight[:, None]
        return directions
