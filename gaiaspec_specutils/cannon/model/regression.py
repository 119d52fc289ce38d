"""The Cannon's training step: a weighted polynomial regression in every pixel."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from .polynomial import polynomial

#: Keeps a pixel solvable where too few stars have data. Relative to the diagonal.
_RIDGE = 1e-12
#: Elements of normal matrices that are laid out at once.
_BLOCK_VALUES = 200_000
_SCATTER_STEPS = 3


class Regression:
    """The normal equations of all pixels, summed over any number of batches of stars.

    An element of a normal matrix is the weighted sum of one monomial of twice the degree, so only
    those sums are kept.
    """

    def __init__(self, labels: int, degree: int, pixels: int) -> None:
        self.terms, self._monomials = polynomial(labels, degree), polynomial(labels, 2 * degree)
        self._degree = degree
        place = {term: i for i, term in enumerate(self._monomials.terms)}
        terms = self.terms.terms
        self._layout = np.array([[place[tuple(sorted(a + b))] for a in terms] for b in terms])
        self._moments = np.zeros((len(self._monomials), pixels))
        self._projections = np.zeros((len(terms), pixels))

    def add(self, coordinates: np.ndarray, flux: np.ndarray, weight: np.ndarray) -> None:
        """Include stars. The flux must be finite even where the weight is zero."""
        monomials = self._monomials(coordinates).T
        weight = weight.astype(float)
        self._moments += monomials @ weight
        weight *= flux
        self._projections += monomials[: len(self.terms)] @ weight

    def solve(self) -> np.ndarray:
        """The coefficients, (terms, pixels)."""
        parts = [
            np.linalg.solve(matrices, self._projections.T[pixels, :, None])[..., 0]
            for pixels, matrices in self._matrices()
        ]
        return np.concatenate(parts).T.copy()

    def binned(self, mean: Callable[[np.ndarray], np.ndarray]) -> "Regression":
        """The regression in which the pixels of a bin share their coefficients."""
        result = Regression(self.terms.variables, self._degree, 0)
        result._moments, result._projections = mean(self._moments), mean(self._projections)
        return result

    def downdates(
        self, coordinates: np.ndarray, pull: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """What the coefficients would lose without each star: (stars, terms, pixels).

        ``pull`` is the star's weight times its residual. This is the Sherman-Morrison formula.
        """
        design = self.terms(coordinates)
        lever = (design @ self._inverse).reshape(len(design), len(self.terms), -1)
        leverage = (design[:, None] @ lever)[:, 0] * weight
        lever *= (pull / np.maximum(1 - leverage, 1e-6))[:, None]
        return lever

    @cached_property
    def _inverse(self) -> np.ndarray:
        """Of the normal matrices, as (terms, terms * pixels)."""
        inverse = np.empty((*self._layout.shape, self._moments.shape[1]))
        for pixels, matrices in self._matrices():
            inverse[..., pixels] = np.linalg.inv(matrices).transpose(1, 2, 0)
        return inverse.reshape(len(inverse), -1)

    def _matrices(self) -> Iterator[tuple[slice, np.ndarray]]:
        size = max(1, _BLOCK_VALUES // self._layout.size)
        for start in range(0, self._moments.shape[1], size):
            pixels = slice(start, start + size)
            matrices = np.take(self._moments[:, pixels].T, self._layout, axis=1)
            diagonal = np.einsum("pii->pi", matrices)
            diagonal += _RIDGE * diagonal + 1e-30
            yield pixels, matrices


def excess_variance(residual: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's variance beyond the noise, by maximum likelihood, and the error of that.

    The arguments are (stars, pixels), with infinite variance at bad pixels. The estimate is
    negative where the residuals are smaller than the noise.
    """
    surplus = np.where(np.isfinite(variance), residual**2 - variance, 0)
    excess = np.maximum(surplus.mean(axis=0), 0)
    for _ in range(_SCATTER_STEPS):
        weight = np.square(1 / (variance + np.maximum(excess, 1e-9)))
        total = np.maximum(weight.sum(axis=0), 1e-6)
        excess = np.einsum("np,np->p", weight, surplus) / total
    return excess, np.sqrt(2 / total)
