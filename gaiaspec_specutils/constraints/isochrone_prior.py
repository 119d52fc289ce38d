"""The isochrone prior: most stars lie where stellar evolution puts them.

The prior is a mixture of Gaussians, so its product with a fit's Gaussian is another mixture, whose
mean and covariance are exact. One of its kernels is very broad. That one takes over wherever the
spectrum rules the isochrones out, and the labels then stay as the spectrum gave them.
"""

import numpy as np

from ..cannon.fit.solver.kernels import inner, kernel
from ..cannon.model.density import Density

#: Kernels further than this from a star, in chi-square along one coordinate, are passed over.
_FAR = 30.0
_Three = tuple[np.ndarray, np.ndarray, np.ndarray]


def with_prior(
    population: Density,
    coordinates: np.ndarray,
    covariance: np.ndarray,
    noise: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Weigh fitted labels by the density of stars.

    Parameters
    ----------
    population
        A density over the leading coordinates, whose last kernel is the broad one.
    coordinates : (stars, labels)
    covariance, noise : (stars, labels, labels)
        The total covariance, and the part of it that is noise.
    wanted : (stars,) bool
        The other stars are left as they are.

    Returns
    -------
    coordinates, covariance, noise
        Those of the posterior.
    unusual : (stars,) bool
        Whether the broad kernel holds most of the posterior.
    """
    point, total, own = (np.array(a, float, order="C") for a in (coordinates, covariance, noise))
    unusual, size, labels = np.zeros(len(point), bool), population.means.shape[1], point.shape[1]
    room = np.empty((3, size)), np.empty((2, size, size)), np.empty((2, labels, labels))
    mixture = population.weights, population.means, population.covariances
    _update(mixture, point, total, own, np.flatnonzero(wanted), unusual, room)
    return point, total, own, unusual


@kernel
def _update(
    mixture: _Three,
    coordinates: np.ndarray,
    covariance: np.ndarray,
    noise: np.ndarray,
    stars: np.ndarray,
    unusual: np.ndarray,
    room: _Three,
) -> None:
    """Tweedie's formula, in place: with g and H the gradient and Hessian of the logarithm of the
    prior convolved with the fit's covariance C, the mean moves by C g and C becomes C + C H C.
    """
    weights, means, spreads = mixture
    size, labels = means.shape[1], coordinates.shape[1]
    offset, pull, gradient = room[0][0], room[0][1], room[0][2]
    precision, hessian, response, product = room[1][0], room[1][1], room[2][0], room[2][1]
    for star in stars:
        point, own, total, evidence = coordinates[star], covariance[star], 0.0, 0.0
        gradient[:], hessian[:] = 0.0, 0.0
        for part in range(len(weights)):
            near = True
            for i in range(size):
                offset[i] = means[part, i] - point[i]
                near &= offset[i] ** 2 < _FAR * (spreads[part, i, i] + own[i, i])
            if not near and part < len(weights) - 1:
                continue
            for i in range(size):
                for j in range(size):
                    precision[i, j] = spreads[part, i, j] + own[i, j]
            determinant, chi2 = _invert(precision), 0.0
            for i in range(size):
                pull[i] = 0.0
                for j in range(size):
                    pull[i] += precision[i, j] * offset[j]
                chi2 += pull[i] * offset[i]
            evidence = weights[part] * np.exp(-chi2 / 2) / np.sqrt(determinant)
            total += evidence
            for i in range(size):
                gradient[i] += evidence * pull[i]
                for j in range(size):
                    hessian[i, j] += evidence * (pull[i] * pull[j] - precision[i, j])
        if not total > 0:
            continue
        unusual[star] = evidence > total / 2

        # The response, 1 + C H, is the derivative of the new mean by the old.
        for i in range(labels):
            for j in range(labels):
                response[i, j] = i == j
            for k in range(size):
                point[i] += own[i, k] * gradient[k] / total
                for j in range(size):
                    curvature = (hessian[k, j] - gradient[k] * gradient[j] / total) / total
                    response[i, j] += own[i, k] * curvature
        _multiply(response, own, product)
        for i in range(labels):
            for j in range(labels):
                own[i, j] = (product[i, j] + product[j, i]) / 2
        _multiply(response, noise[star], product)
        _multiply(response, product, noise[star])


@inner
def _invert(matrix: np.ndarray) -> float:
    """Invert a small positive matrix in place, and return its determinant."""
    determinant = 1.0
    for k in range(len(matrix)):
        determinant *= matrix[k, k]
        scale, matrix[k, k] = 1 / matrix[k, k], 1.0
        for j in range(len(matrix)):
            matrix[k, j] *= scale
        for i in range(len(matrix)):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[k, j]
    return determinant


@inner
def _multiply(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    """One small matrix times the transpose of another."""
    for i in range(len(left)):
        for j in range(len(left)):
            total = 0.0
            for k in range(len(left)):
                total += left[i, k] * right[j, k]
            result[i, j] = total
