"""A Gaussian posterior for each star, updated by independent scalar measurements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..cannon.rows import Rows

#: Measurements are linearised anew this many times.
_ITERATIONS = 3


class Linearised(NamedTuple):
    """One measurement of each star, linearised about a point.

    Attributes
    ----------
    residual : (stars,)
        Measured minus predicted; NaN for stars without the measurement.
    slope : (stars, dimensions)
        The gradient of the prediction.
    variance, noise : (stars,)
        The total variance, and the part of it that is measurement noise.
    """

    residual: np.ndarray
    slope: np.ndarray
    variance: np.ndarray
    noise: np.ndarray


#: Linearises a measurement about points of shape (stars, dimensions).
Measurement = Callable[[np.ndarray], Linearised]


@dataclass
class Posterior(Rows):
    """A mean, with its total covariance and the part of that which comes from noise."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: np.ndarray


@dataclass
class Update(Posterior):
    """A new posterior, the chi-square that it cost, and which measurements each star had."""

    chi2: np.ndarray
    used: np.ndarray


def projected(covariance: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The variance of a function that has this gradient."""
    variance = np.vecdot(slope, np.einsum("...ij,...j->...i", covariance, slope))
    return np.maximum(variance, 0)  # rounding can take an exact value's below zero


def update(
    prior: Posterior, measurements: Sequence[Measurement], lower: np.ndarray, upper: np.ndarray
) -> Update:
    """The most probable point within the bounds, by an iterated Kalman update."""
    point, count = prior.mean, len(prior)
    for iteration in range(1, _ITERATIONS + 1):
        used = np.zeros((count, len(measurements)), bool)
        state = Update(prior.mean, prior.covariance, prior.noise, np.zeros(count), used)
        for i, measurement in enumerate(measurements):
            linear = measurement(point)
            used[:, i] = np.isfinite(linear.residual + linear.variance)
            _absorb(state, linear, point, used[:, i], with_noise=iteration == _ITERATIONS)
        _confine(state, lower, upper)
        point = state.mean
    return state


def _outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ni,nj->nij", first, second)


def _absorb(
    state: Update, linear: Linearised, point: np.ndarray, used: np.ndarray, with_noise: bool = False
) -> None:
    """Take one measurement in. The state gets new arrays; the old ones are left as they were."""
    slope = np.where(used[:, None], linear.slope, 0.0)
    innovation = np.where(used, linear.residual, 0.0) - np.vecdot(slope, state.mean - point)
    cross = np.einsum("nij,nj->ni", state.covariance, slope)
    predicted = np.vecdot(slope, cross)
    # However tight the measurement, the variance that it leaves stays above the rounding error.
    variance = predicted + np.where(used, np.maximum(linear.variance, 1e-14 * predicted), 1.0)
    gain = cross / variance[:, None]
    state.mean = state.mean + gain * innovation[:, None]
    state.chi2 = state.chi2 + innovation**2 / variance
    state.covariance = state.covariance - _outer(gain, cross)
    if with_noise:
        kept = np.eye(slope.shape[1]) - _outer(gain, slope)
        added = _outer(gain, gain * np.where(used, linear.noise, 0.0)[:, None])
        state.noise = kept @ state.noise @ kept.swapaxes(1, 2) + added


def _confine(state: Update, lower: np.ndarray, upper: np.ndarray) -> None:
    """Move means to the most probable point on the bounds that they cross. Errors do not shrink."""
    rows = np.flatnonzero(((state.mean < lower) | (state.mean > upper)).any(axis=1))
    if not rows.size:
        return
    part, lower, upper = state[rows], lower[rows], upper[rows]
    axes = np.eye(part.mean.shape[1])
    sigma = np.sqrt(np.einsum("nii->ni", part.covariance))
    for _ in axes:
        back = np.clip(part.mean, lower, upper) - part.mean
        worst = axes[np.argmax(np.abs(back) / sigma, axis=1)]
        step, width = np.vecdot(back, worst), np.vecdot(sigma, worst)
        crossed = np.abs(step) > 1e-6 * width
        if not crossed.any():
            break
        pinned = (1e-5 * width) ** 2
        _absorb(part, Linearised(step, worst, pinned, pinned), part.mean, crossed)
    state.mean[rows], state.chi2[rows] = np.clip(part.mean, lower, upper), part.chi2
