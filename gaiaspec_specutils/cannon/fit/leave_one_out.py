"""The model as it would be had each star in turn been left out of training."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..model.density import Density
from .estimates import Estimates
from .grid import Grid, Observations
from .solver.forward import LeftOut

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


def refit(grid: Grid, seen: Observations, found: Estimates, left_out: LeftOut) -> Estimates:
    """Move fits by the whole model to the best minimum of each star's own model.

    A star's own noise draws the whole model's fit toward its training labels, so that fit is not
    the only start. Rival minima lie along the directions that the spectra constrain least.
    """
    spread = np.linalg.cholesky(np.atleast_2d(np.cov(grid.model.domain.anchors.T)))
    whiten = np.linalg.inv(spread)
    typical = np.median(found.covariance[:, :-1, :-1], axis=0)
    loosest = np.linalg.eigh(whiten @ typical @ whiten.T)[1].T[-2:]
    problem = grid.problem(seen, left_out)

    def attempt(shift: np.ndarray) -> tuple[Estimates, np.ndarray]:
        start = replace(found, coordinates=found.coordinates + shift @ spread.T)
        there = grid.solve(seen, start.parameters, left_out)
        return there, problem(there.parameters).objective

    best, lowest = attempt(np.zeros(len(spread)))
    for direction, side in product(loosest, (-_RESTART, _RESTART)):
        place = found.coordinates @ (direction @ whiten)
        there, objective = attempt(np.outer(side - place, direction))
        better = there.converged & (objective < lowest)
        best[better], lowest[better] = there[better], objective[better]
    return best
