"""The bundled model's domain: its bounds, label density and starting guesses."""

import numpy as np
from sklearn.mixture import GaussianMixture

from gaiaspec_specutils.cannon.model.core import Domain
from gaiaspec_specutils.cannon.model.density import Density

from ...synthesis.domain import LOWER, UPPER, alpha_trend, in_domain
from .emulator import MAX_VBROAD, SCALING

KERNELS = 32
ANCHORS = 2560
#: The broadening coordinate runs this far below zero velocity, as if 13 km/s were taken from the
#: profile: the real profile varies from star to star, and a bound at zero would bias the labels.
NARROWER = 0.25
#: This share of the domain, at its corners, lies below the density limit.
CORNERS = 0.003


def fastest(labels: np.ndarray) -> np.ndarray:
    """The largest broadening of each kind of star. Bright giants and halo stars turn slowly."""
    by_gravity = np.interp(labels[:, 1], [1.5, 3.0], [40.0, MAX_VBROAD])
    return np.minimum(by_gravity, np.interp(labels[:, 2], [-1.6, -0.8], [40.0, MAX_VBROAD]))


def build_domain(labels: np.ndarray, rng: np.random.Generator) -> Domain:
    """The domain, given the four labels of the training spectra."""
    highest = np.append(UPPER, MAX_VBROAD)
    highest[3] += alpha_trend(LOWER[2])
    lower, upper = SCALING.coordinates(np.array([np.append(LOWER, 0.0), highest]))
    lower[4] -= NARROWER

    # The density is that of an even spread over the domain, so that one limit traces its edge.
    points = rng.uniform(lower, upper, (150_000, len(lower)))
    stars = SCALING.labels(points)
    points = points[in_domain(*stars[:, :4].T) & (stars[:, 4] <= fastest(stars))]
    mixture = GaussianMixture(KERNELS, tol=3e-4, max_iter=300, random_state=0).fit(points)
    density = Density(mixture.weights_, mixture.means_, mixture.covariances_)
    limit = round(float(np.quantile(density(points)[0], CORNERS)), 2)

    atmospheres = np.resize(labels, (ANCHORS, 4))
    slow = rng.random(ANCHORS) < np.where(atmospheres[:, 0] < 5800, 0.85, 0.4)
    vbroad = np.where(slow, 6.0, 12 * (fastest(atmospheres) / 12) ** rng.random(ANCHORS))
    anchors = SCALING.coordinates(np.column_stack([atmospheres, vbroad]))
    return Domain(lower, upper, density, limit, anchors)
