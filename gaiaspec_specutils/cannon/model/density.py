"""The density of training labels, which says where a model interpolates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .polynomial import polynomial

#: A kernel estimate keeps at most this many of its points, evenly spread through the list.
MAX_KERNELS = 2000


@dataclass(frozen=True)
class Density:
    """A mixture of Gaussians over the model's coordinates.

    Attributes
    ----------
    weights : (kernels,)
    means : (kernels, labels)
    covariances : (kernels, labels, labels), or (1, labels, labels) if shared
    """

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def from_points(cls, points: np.ndarray, volume: float = 1.0) -> "Density":
        """A Gaussian kernel estimate with Scott's bandwidth.

        ``volume`` is that of a unit cube of coordinates in label units, so that the density
        comes out per unit of the labels themselves.
        """
        kept = points[:: -(-len(points) // MAX_KERNELS)]
        bandwidth = len(kept) ** (-1 / (kept.shape[1] + 4))
        covariance = np.atleast_2d(np.cov(kept.T)) * bandwidth**2
        return cls(np.full(len(kept), 1 / (len(kept) * volume)), kept, covariance[None])

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base-10 logarithm of the density at each point, and its gradient."""
        quadratic = polynomial(points.shape[1], 2)
        exponents, slopes = self._quadratics
        terms = quadratic(points)
        shares = (terms @ exponents).astype(np.float32)
        peak = shares.max(axis=1, keepdims=True)
        shares -= peak
        np.exp(np.maximum(shares, -60.0, out=shares), out=shares)
        total = shares.sum(axis=1, keepdims=True)
        linear = (shares @ slopes / total).reshape(-1, 1 + points.shape[1], points.shape[1])
        gradient = np.einsum("nt,ntl->nl", terms[:, : linear.shape[1]], linear)
        return (peak + np.log(total))[:, 0] / np.log(10), gradient / np.log(10)

    @property
    def exponents(self) -> np.ndarray:
        """Each kernel's natural logarithm as a quadratic: (terms, kernels)."""
        return self._quadratics[0]

    @cached_property
    def _quadratics(self) -> tuple[np.ndarray, np.ndarray]:
        """Each kernel's logarithm as a polynomial, and that polynomial's gradient."""
        kernels, labels = self.means.shape
        quadratic = polynomial(labels, 2)
        precision = np.broadcast_to(np.linalg.inv(self.covariances), (kernels, labels, labels))
        pull = np.einsum("kij,kj->ki", precision, self.means)
        normalisation = np.linalg.slogdet(2 * np.pi * self.covariances)[1]
        constant = np.log(self.weights) - (normalisation + np.sum(pull * self.means, axis=1)) / 2
        i, j = np.array(quadratic.terms[1 + labels :]).T
        exponents = np.column_stack([constant, pull, -precision[:, i, j] / (1 + (i == j))]).T
        slopes = quadratic.derivatives(exponents)[: 1 + labels].reshape(-1, kernels).T
        return exponents, slopes.astype(np.float32)
