"""What the residuals of a first fit say about the data: emission, the true noise, and spikes."""

import numpy as np

from .estimates import Estimates
from .grid import Observations

#: At most this share of a star's bins is dropped as spikes.
MAX_CLIPPED = 0.02
#: Emission above this share of the continuum at the rim of the masks would bias the labels.
SPILL = 0.025


def rim(scatter: np.ndarray) -> np.ndarray:
    """The masked bins that have a fitted neighbour."""
    masked = np.isinf(scatter)
    fitted_beside = np.zeros_like(masked)
    fitted_beside[..., 1:] = ~masked[..., :-1]
    fitted_beside[..., :-1] |= ~masked[..., 1:]
    return masked & fitted_beside


def spills(residuals: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Whether each star's weighted mean residual is above `SPILL` by more than noise explains."""
    precision = np.sum(1 / variance, axis=1) + 1e-6
    return np.sum(residuals / variance, axis=1) / precision > np.hypot(SPILL, 3.5 * precision**-0.5)


def with_measured_noise(
    seen: Observations, found: Estimates, limits: tuple[float, float]
) -> Observations:
    """The stars with the size of their noise, within limits, and its correlation as they show."""
    residuals = seen.flux - found.model
    bins = np.count_nonzero(np.isfinite(seen.variance + seen.scatter), axis=1)[:, None]
    scale = np.ones((len(seen), 1), np.float32)
    for _ in range(6):
        scaled = (residuals / np.sqrt(scale * seen.variance + seen.scatter)).clip(-4, 4)
        power = np.vecdot(scaled, scaled)
        scale = (scale * power[:, None] / bins).clip(*limits).astype(np.float32)
    neighbours = np.vecdot(scaled[:, 1:], scaled[:, :-1]) / np.maximum(power, 1e-30)
    correlation, factor = neighbours.clip(0.0, 0.7).astype(float), scale[:, 0].astype(float)
    return Observations(seen.flux, seen.variance * scale, seen.scatter, correlation, factor)


def spikes(seen: Observations, found: Estimates, clip: float) -> np.ndarray:
    """The few bins that miss by ``clip`` errors, and by more than the rest."""
    miss = np.abs(seen.flux - found.model) / np.sqrt(seen.variance + seen.scatter)
    place = int((1 - MAX_CLIPPED) * (miss.shape[1] - 1))
    return miss > np.maximum(np.partition(miss, place, axis=1)[:, [place]], clip)
