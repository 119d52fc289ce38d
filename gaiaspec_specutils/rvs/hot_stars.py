"""Stars too hot for the model, which it would otherwise take for metal-poor F stars.

Both kinds show hydrogen lines and little else. What tells them apart is calcium.
"""

import numpy as np

from ..cannon.fit.estimates import Estimates, standard_errors
from ..cannon.fit.single import GridFitter, Observations
from ..constraints.isochrone_prior import with_prior
from .thresholds import Thresholds

#: A star may be too hot if it comes within this many errors of the limits. Its cores count as
#: filled if they are by this many.
_ERRORS = 2.0


def too_hot(
    grid: GridFitter, seen: Observations, found: Estimates, best: Estimates
) -> tuple[np.ndarray, np.ndarray]:
    """The stars that are taken for hotter than the model reaches, and those that may be.

    ``found`` is the first fit, and ``best`` the second.
    """
    limits, model = Thresholds.of(grid.model), grid.model
    if limits.hot_min_teff == np.inf:
        return np.zeros(len(found), bool), np.zeros(len(found), bool)
    teff, logg, fe_h = map(model.scaling.names.index, ("teff", "logg", "fe_h"))
    point, covariance = best.coordinates, best.covariance[:, :-1, :-1]
    if model.population is not None:  # Else every noisy halo star might have no metals.
        low = model.scaling.labels(point - _ERRORS * standard_errors(covariance))
        poor = low[:, fe_h] < limits.hot_max_fe_h
        point, covariance, *_ = with_prior(model.population, point, covariance, covariance, poor)
    sigma = standard_errors(covariance)
    supergiant = model.scaling.labels(point)[:, logg] < limits.supergiant_logg

    def within(errors: float) -> np.ndarray:
        low, high = (model.scaling.labels(point + side * errors * sigma) for side in (-1, 1))
        poorest, hottest = low[:, fe_h], high[:, teff]
        hot = (poorest < limits.metal_free_fe_h) & (hottest > limits.metal_free_teff)
        hot |= supergiant & (hottest > limits.supergiant_teff)
        rows = np.flatnonzero((poorest < limits.hot_max_fe_h) & (hottest > limits.hot_min_teff))
        if len(rows):
            hot[rows] |= _least_filling(grid, seen[rows], found[rows]) > limits.hot_core_filling
        return hot

    surely = within(limits.hot_masking_errors) | (point[:, fe_h] <= model.domain.lower[fe_h])
    return surely, within(_ERRORS) & ~surely


def _least_filling(grid: GridFitter, seen: Observations, found: Estimates) -> np.ndarray:
    """How far the calcium cores lie above the model's, at the least."""
    weight = np.isinf(seen.scatter) / seen.variance
    total = weight.sum(axis=1) + 1e-6
    return np.sum(weight * grid.residuals(seen, found), axis=1) / total - _ERRORS / np.sqrt(total)
