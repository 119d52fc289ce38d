"""The systematic floor of the error bars, measured on real stars with reference labels."""

from dataclasses import dataclass, replace

import numpy as np

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.rvs.chunk import ChunkFit

from .emulator import SCALING, SUN
from .real_stars import RealStar

#: A dozen stars cannot pin a floor down, so it is this quantile of its posterior, not the peak.
CONFIDENCE = 0.75
#: Assumed, not measured: the floor is this much higher in regimes that no benchmark star lies in,
UNTESTED = 1.5
#: and that of broadening is what a change of 5% in the profile's width would cause, in km/s.
VBROAD_FLOOR = 7.0


@dataclass(frozen=True)
class Misses:
    """Benchmark stars: their fits, and in the first four coordinates their misses and variances."""

    coordinates: np.ndarray
    miss: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, stars: list[RealStar], fits: list[ChunkFit]) -> "Misses":
        coordinates = np.vstack([fit.found.coordinates for fit in fits])
        labels = np.array([[*star.labels, 0.0] for star in stars])
        errors = np.array([[*star.errors, 0.0] for star in stars])
        reference = SCALING.coordinates(labels)
        variance = (SCALING.coordinates(labels + errors) - reference) ** 2
        variance += np.array([np.diag(fit.found.covariance[0])[:-1] for fit in fits])
        return cls(coordinates, (coordinates - reference)[:, :4], variance[:, :4])


def sensitivity(core: SpectralModel) -> np.ndarray:
    """How much more than the Sun's each regime's labels react to an error in the spectrum.

    It is the typical statistical error of the regime's stars over that of the Sun, and at least 1.
    """
    model = gs.CannonModel(core)
    points = np.vstack([SCALING.coordinates(SUN), core.domain.anchors])
    stars = gs.simulate_rvs(SCALING.labels(points), snr=200, seed=0, model=model)
    variances = gs.RVSFitter(model).map(lambda fit: fit.found.covariance, stars)
    log_sigma = np.log(np.einsum("nii->ni", np.vstack(variances))[:, :4]) / 2
    shares = core.surface.regimes.weights(points) + 1e-9
    typical = shares.T @ log_sigma / shares.sum(axis=0)[:, None]
    return np.maximum(np.exp(typical - log_sigma[0]), 1.0)


def with_floor(core: SpectralModel, relative: np.ndarray, stars: Misses) -> SpectralModel:
    """The model with one floor per label, scaled in each regime by ``relative``."""
    factors = core.blend(relative, stars.coordinates)
    candidates = np.linspace(0, 0.5, 2001)[:, None, None]
    variance = stars.variance + (candidates * factors) ** 2
    deviance = np.nansum(stars.miss**2 / variance + np.log(variance), axis=1)
    cumulative = np.cumsum(np.exp((deviance.min(axis=0) - deviance) / 2), axis=0)
    base = candidates.ravel()[np.argmax(cumulative >= CONFIDENCE * cumulative[-1], axis=0)]

    tested = core.surface.regimes.weights(stars.coordinates).sum(axis=0) > 0.5
    floor = np.maximum(relative, np.where(tested, 1.0, UNTESTED)[:, None]) * base
    still, broadened = SCALING.coordinates([[*SUN[:4], v] for v in (0, VBROAD_FLOOR)])[:, 4]
    return replace(core, floor=np.column_stack([floor, np.full(len(floor), broadened - still)]))
