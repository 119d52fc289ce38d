"""The isochrone prior: where stars lie in Teff, log g, [Fe/H] and [alpha/Fe]."""

import numpy as np
from sklearn.mixture import GaussianMixture

from gaiaspec_specutils.cannon.model.density import Density
from gaiaspec_specutils.stellar import isochrones

from ..synthesis.domain import alpha_trend
from .synthetic.emulator import SCALING

#: At these [Fe/H], stars are counted in proportion to these powers of their luminosity. A survey
#: to a fixed magnitude has 1.5, and less where its bright stars would lie beyond the disc.
LUMINOSITY_POWERS = (-1.2, -0.4), (1.0, 0.6)
#: The isochrones' own errors, in ln Teff and log g, and the scatter of [alpha/Fe] about its trend.
ISOCHRONE_ERRORS, ALPHA_SCATTER = (0.015, 0.06), 0.1
#: The parts of the mixture: their share, their kernels, how much they are widened in log g, and
#: their greatest age in years. The second is for stars a little off the isochrones, and the
#: others for young stars and supergiants. What is left is spread over the whole domain.
PARTS = (
    (0.66, 36, 0.0, np.inf),
    (0.07, 4, 0.6, np.inf),
    (0.1, 5, 0.45, 1.5e7),
    (0.04, 3, 0.3, 6e7),
)
EVERYWHERE = np.array([0.0, -0.3, -0.5, 0.1]), np.array([1.2, 1.3, 1.8, 0.5])
_DRAWS = 30_000


def population() -> Density:
    """The prior, in the model's coordinates. It favours no [Fe/H] over another."""
    rng = np.random.default_rng(0)
    weights, means, covariances = [], [], []
    for share, kernels, widening, oldest in PARTS:
        stars = SCALING.coordinates(_drawn(oldest, rng))[:, :4]
        shrunk = stars[:, :3] * [1, 1, 0.3]  # Kernels start out long in [Fe/H].
        membership = (
            GaussianMixture(kernels, tol=2e-3, random_state=0).fit(shrunk).predict_proba(shrunk)
        )
        extra = np.diag((np.array([0, widening, 0, ALPHA_SCATTER]) / SCALING.scale[:4]) ** 2)
        for member in membership.T:
            weights.append(share * member.mean())
            means.append(np.average(stars, axis=0, weights=member))
            covariances.append(np.cov(stars.T, aweights=member) + extra)
    return Density(
        np.append(weights, 1 - sum(weights)),
        np.vstack([means, EVERYWHERE[0]]),
        np.array([*covariances, np.diag(EVERYWHERE[1] ** 2)]),
    )


def _drawn(oldest: float, rng: np.random.Generator) -> np.ndarray:
    """The five labels of stars drawn from the isochrones, evenly in [Fe/H]."""
    grid = isochrones.population()
    power = np.interp(grid.fe_h, *LUMINOSITY_POWERS)
    weight = grid.weight * 10 ** (power * grid.log_luminosity.astype(float))
    weight *= (grid.teff > 3000) & (grid.teff < 8500) & (grid.logg > 0)
    weight *= grid.log_age < np.log10(oldest)

    fe_h, nodes = rng.uniform(-3.6 if oldest == np.inf else -0.5, 1.0, _DRAWS), np.unique(grid.fe_h)
    nearest, rows = np.abs(fe_h[:, None] - nodes).argmin(axis=1), np.empty(_DRAWS, int)
    for index, node in enumerate(nodes):
        own, drawn = np.flatnonzero(grid.fe_h == node), nearest == index
        if drawn.any():
            rows[drawn] = rng.choice(own, drawn.sum(), p=weight[own] / weight[own].sum())
    errors = rng.normal(0, ISOCHRONE_ERRORS, (_DRAWS, 2))
    atmospheres = [grid.teff[rows] * np.exp(errors[:, 0]), grid.logg[rows] + errors[:, 1], fe_h]
    return np.column_stack([*atmospheres, alpha_trend(fe_h), np.zeros(_DRAWS)])
