"""The model as it would be had each star in turn been left out of training."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from ..model.density import Density
from ..model.templates import Block
from .estimates import Estimates
from .problem import SingleStar
from .single import GridFitter, Observations

#: Other starts lie this many standard deviations of the training stars from their centre.
_RESTART = 1.5


def density_without(
    density: Density, points: np.ndarray, left_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A kernel estimate's base-10 logarithm and its gradient, each point lacking one kernel.

    ``left_out`` is the index of that kernel, or -1 for none.
    """
    whiten = np.linalg.cholesky(np.linalg.inv(density.covariances[0]))
    kernels, places = density.means @ whiten, points @ whiten
    shares = (places @ kernels.T - np.sum(kernels**2, axis=1) / 2).astype(np.float32)
    lacking = left_out >= 0
    shares[lacking, left_out[lacking]] = -np.inf
    peak = shares.max(axis=1, keepdims=True)
    np.exp(np.maximum(shares - peak, -60.0), out=shares)
    total = shares.sum(axis=1, keepdims=True)
    height = density.weights.sum() / (len(kernels) - lacking) * np.linalg.det(whiten)
    spread = np.sum(places**2, axis=1) + points.shape[1] * np.log(2 * np.pi)
    logarithm = (peak + np.log(total))[:, 0] + np.log(height) - spread / 2
    gradient = (shares @ kernels.astype(np.float32) / total - places) @ whiten.T
    return logarithm / np.log(10), gradient / np.log(10)


class LeftOut:
    """A forward model in which each row of the data has its own basis and its own density.

    Parameters
    ----------
    downdates : (stars, components, bins) float32
        What the basis loses without each star. It is noise for the most part, and is not shifted.
    kernel : (stars,)
        Each star's own kernel in the density, or -1.
    """

    def __init__(self, whole: SingleStar, downdates: np.ndarray, kernel: np.ndarray) -> None:
        self._whole, self._downdates, self._kernel = whole, downdates, kernel
        self._rows = np.arange(len(kernel))

    def __call__(self, parameters: np.ndarray, rows: np.ndarray) -> Iterable[Block]:
        self._rows = rows  # A `Problem` asks next for the densities of the same rows.
        weights = self._whole.surface(parameters[:, :-1])
        for stars, spectra, derivatives in self._whole.templates.blocks(weights, parameters[:, -1]):
            lost = weights[stars] @ self._downdates[rows[stars]]
            spectra -= lost[:, 0]
            derivatives[:-1] -= lost[:, 1:].transpose(1, 0, 2)
            yield stars, spectra, derivatives

    def densities(self, parameters: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        domain, kernel = self._whole.domain, self._kernel[self._rows]
        log_density, gradient = density_without(domain.density, parameters[:, :-1], kernel)
        return [(domain.density_limit - log_density, np.pad(-gradient, ((0, 0), (0, 1))))]


def refit(grid: GridFitter, seen: Observations, found: Estimates, forward: LeftOut) -> Estimates:
    """Move fits by the whole model to the best minimum of each star's own model.

    A star's own noise draws the whole model's fit toward its training labels, so that fit is not
    the only start. Rival minima lie along the directions that the spectra constrain least.
    """
    spread = np.linalg.cholesky(np.atleast_2d(np.cov(grid.model.domain.anchors.T)))
    whiten = np.linalg.inv(spread)
    typical = np.median(found.covariance[:, :-1, :-1], axis=0)
    loosest = np.linalg.eigh(whiten @ typical @ whiten.T)[1].T[-2:]
    problem, rows = grid.problem(seen, forward), np.arange(len(seen))

    def attempt(shift: np.ndarray) -> tuple[Estimates, np.ndarray]:
        start = replace(found, coordinates=found.coordinates + shift @ spread.T)
        there = grid.solve(seen, start.parameters, forward)[0]
        return there, problem(there.parameters, rows)[0][:, -1, -1]

    best, lowest = attempt(np.zeros(len(spread)))
    for direction, side in product(loosest, (-_RESTART, _RESTART)):
        place = found.coordinates @ (direction @ whiten)
        there, objective = attempt(np.outer(side - place, direction))
        better = there.converged & (objective < lowest)
        best[better], lowest[better] = there[better], objective[better]
    return best
