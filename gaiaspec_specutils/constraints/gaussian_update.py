"""A Gaussian belief about each star, updated by independent scalar measurements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..cannon.fit.estimates import standard_errors
from ..cannon.rows import Rows

#: Measurements are linearised anew this many times.
_ITERATIONS = 5


class Reading(NamedTuple):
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
Measurement = Callable[[np.ndarray], Reading]


@dataclass
class Belief(Rows):
    """A mean within bounds, with its total covariance and the part that comes from noise."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass
class Update(Rows):
    """The new belief, the chi-square that it cost, and which measurements each star had."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: np.ndarray
    chi2: np.ndarray
    used: np.ndarray


def update(belief: Belief, measurements: Sequence[Measurement]) -> Update:
    """The most probable point within the bounds, by an iterated Kalman update."""
    point, count = belief.mean, len(belief)
    for iteration in range(1, _ITERATIONS + 1):
        used = np.zeros((count, len(measurements)), bool)
        state = Update(belief.mean, belief.covariance, belief.noise, np.zeros(count), used)
        for i, measurement in enumerate(measurements):
            reading = measurement(point)
            used[:, i] = np.isfinite(reading.residual + reading.variance)
            _absorb(state, reading, point, used[:, i], with_noise=iteration == _ITERATIONS)
        _confine(state, belief.lower, belief.upper)
        point = state.mean
    return state


def _absorb(
    state: Update, reading: Reading, point: np.ndarray, used: np.ndarray, with_noise: bool = False
) -> None:
    """Take one reading in. The state gets new arrays, and the old ones are left as they were."""
    slope = np.where(used[:, None], reading.slope, 0.0)
    surprise = np.where(used, reading.residual, 0.0) - np.einsum(
        "ni,ni->n", slope, state.mean - point
    )
    lever = np.einsum("nij,nj->ni", state.covariance, slope)
    own = np.where(used, reading.variance, 1.0)
    variance = np.einsum("ni,ni->n", slope, lever) + own
    gain = lever / variance[:, None]
    state.mean = state.mean + gain * surprise[:, None]
    state.chi2 = state.chi2 + surprise**2 / variance

    # Joseph's form stays positive however tight the measurement is.
    kept = np.eye(slope.shape[1]) - gain[:, :, None] * slope[:, None, :]
    added = gain[:, :, None] * gain[:, None, :]
    state.covariance = kept @ state.covariance @ kept.swapaxes(1, 2) + added * own[:, None, None]
    if with_noise:
        noise = np.where(used, reading.noise, 0.0)
        state.noise = kept @ state.noise @ kept.swapaxes(1, 2) + added * noise[:, None, None]


def _confine(state: Update, lower: np.ndarray, upper: np.ndarray) -> None:
    """Move means to the most probable point on the bounds that they cross. Errors do not shrink."""
    rows = np.flatnonzero(((state.mean < lower) | (state.mean > upper)).any(axis=1))
    if not rows.size:
        return
    part, lower, upper = state[rows], lower[rows], upper[rows]
    axes = np.eye(part.mean.shape[1])
    sigma = standard_errors(part.covariance)
    for _ in axes:
        back = np.clip(part.mean, lower, upper) - part.mean
        worst = axes[np.argmax(np.abs(back) / sigma, axis=1)]
        step, width = (back * worst).sum(axis=1), (sigma * worst).sum(axis=1)
        crossed = np.abs(step) > 1e-6 * width
        if not crossed.any():
            break
        pinned = (1e-5 * width) ** 2
        _absorb(part, Reading(step, worst, pinned, pinned), part.mean, crossed)
    state.mean[rows], state.chi2[rows] = np.clip(part.mean, lower, upper), part.chi2
