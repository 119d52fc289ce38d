"""Smooth functions of the labels, as flexible as the stars can support."""

import numpy as np
from scipy import linalg

from .synthetic.emulator import SCALING

#: The lengths over which a function varies, in ln Teff, log g and [Fe/H].
LENGTHS = np.array([0.14, 1.4, 1.0]) / SCALING.scale[:3]
_STEPS = 10


class SmoothTerms:
    """The leading eigenfunctions of a Gaussian kernel on some stars. Far from them, all vanish."""

    def __init__(self, stars: np.ndarray, stretch: float, count: int) -> None:
        self._lengths = LENGTHS * stretch
        self._stars = stars[:, :3] / self._lengths
        leading = (len(stars) - count, len(stars) - 1)
        values, vectors = linalg.eigh(self._kernel(stars), subset_by_index=leading)
        self._vectors = vectors / np.sqrt(values)

    def __call__(self, coordinates: np.ndarray) -> np.ndarray:
        return self._kernel(coordinates) @ self._vectors

    def _kernel(self, coordinates: np.ndarray) -> np.ndarray:
        points = coordinates[:, :3] / self._lengths
        squares = np.add.outer(np.sum(points**2, axis=1), np.sum(self._stars**2, axis=1))
        return np.exp(points @ self._stars.T - squares / 2)


def ridge(
    groups: list[np.ndarray], values: np.ndarray, variance: np.ndarray, tails: float = np.inf
) -> np.ndarray:
    """The coefficients of a regression in which each group of terms has a prior of its own.

    The priors' widths are those that make the values most likely (MacKay 1992).

    Parameters
    ----------
    groups : list of (stars, terms)
    values : (stars, outputs)
    variance : (stars,)
    tails
        The degrees of freedom of Student's distribution, if there are outliers.
    """
    design = np.hstack(groups)
    group = np.repeat(np.arange(len(groups)), [terms.shape[1] for terms in groups])
    precision, weight = np.full(len(groups), 1 / np.median(variance)), 1 / variance
    for _ in range(_STEPS):
        weighted = design.T * weight
        covariance = np.linalg.inv(weighted @ design + np.diag(precision[group]))
        coefficients = covariance @ (weighted @ values)
        determined = np.bincount(group, 1 - precision[group] * np.diag(covariance))
        power = np.bincount(group, np.mean(coefficients**2, axis=1))
        precision = np.clip(determined / (power + 1e-30), 1e-3, 1e12)
        if np.isfinite(tails):
            leverage = np.sum(design @ covariance * design, axis=1) * weight
            miss = np.mean((values - design @ coefficients) ** 2, axis=1) / (1 - leverage)
            weight = (tails + 1) / (tails * variance + miss)
    return coefficients
