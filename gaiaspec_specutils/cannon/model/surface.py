"""The Cannon's function of the labels: blended polynomials, giving weights of basis spectra."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .polynomial import Polynomial, polynomial
from .regimes import Regimes


@dataclass(frozen=True)
class Surface:
    """One polynomial per regime, each written about its own centre.

    Attributes
    ----------
    centre : (regimes, labels)
    coefficients : (regimes, terms, components)
    """

    degree: int
    regimes: Regimes
    centre: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def plain(cls, labels: int, degree: int) -> "Surface":
        """The classic Cannon: the basis spectra are the coefficients of one polynomial."""
        identity = np.eye(len(polynomial(labels, degree)))
        return cls(degree, Regimes.single(), np.zeros((1, labels)), identity[None])

    @property
    def polynomial(self) -> Polynomial:
        """The terms that every regime uses."""
        return polynomial(self.centre.shape[1], self.degree)

    def __call__(self, coordinates: np.ndarray) -> np.ndarray:
        """The weights and their derivatives by each label: (points, 1 + labels, components)."""
        count, labels = coordinates.shape
        weights = self.regimes.weights(coordinates).T
        regime, point = np.nonzero(weights)
        places = coordinates[point]
        terms = self.polynomial((places - self.centre[regime]).astype(np.float32))
        terms *= weights[regime, point, None].astype(np.float32)
        slopes = self.regimes.log_slopes(places, regime).astype(np.float32)

        result = np.zeros((count, 1 + labels, self.coefficients.shape[2]), np.float32)
        lower, highest = self._matrices
        ends = np.searchsorted(regime, np.arange(len(self.regimes) + 1))
        for index in np.flatnonzero(np.diff(ends)):
            members = slice(ends[index], ends[index + 1])
            part = (terms[members, : lower.shape[1]] @ lower[index]).reshape(-1, *result.shape[1:])
            part[:, 0] += terms[members, lower.shape[1] :] @ highest[index]
            for axis in self._seam_axes[index]:
                part[:, 1 + axis] += slopes[members, axis, None] * part[:, 0]
            result[point[members]] += part
        return result

    @cached_property
    def _matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """From the lower terms to values and derivatives, and from the highest to values alone."""
        values = self.coefficients.transpose(1, 0, 2).astype(np.float32)
        split = sum(len(term) < self.degree for term in self.polynomial.terms)
        both = np.concatenate([values[:, None], self.polynomial.derivatives(values)], axis=1)
        lower = both[:split].transpose(2, 0, 1, 3).reshape(len(self.regimes), split, -1)
        return lower, np.ascontiguousarray(values[split:].transpose(1, 0, 2))

    @cached_property
    def _seam_axes(self) -> list[list[int]]:
        """For each regime, the coordinates on which its weight depends."""
        return [np.unique(self.regimes.axis[side != 0]).tolist() for side in self.regimes.side]
