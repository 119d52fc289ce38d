"""Errors and limits, set on stars that the networks never saw."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..estimator import (
    HOT_TEFF,
    KINDS,
    Consensus,
    Estimates,
    Estimator,
    error_terms,
    expected,
    kinds,
    to_coordinates,
)
from ..features import Encoder
from ..network import Network
from ..sampling import normalised
from ..verdicts import CELL_EDGES, DOF, Limits, cells
from .augment import Augmenter, Stars

#: The share of misses that an error should hold.
COVERAGE = 0.683
#: The shares of ordinary stars that the chi-square, and the classifier, may call poor fits.
_CHI2_FALSE_ALARMS, _CLASSIFIER_FALSE_ALARMS = 0.005, 0.009
#: A star may be hot above this chance; or above a higher one, if more cool stars than this have it.
_HOT_CHANCE, _HOT_FALSE_ALARMS = 0.01, 0.04
#: Labels may lie this far beyond the bulk of the training stars'.
_MARGINS = np.array([0, 0.3, 0.1, 0.15, 0.1])
#: Below this A_G a spectrum was dereddened by more than its dust.
_MIN_EXTINCTION = -0.35
_SMOOTHING, _RIDGE = 0.1, 3.0
#: Altered copies of each star. Together they weigh as much as the star itself.
_COPIES = 6


def calibrated(
    encoder: Encoder,
    ensemble: list[Network],
    decoder: Network,
    classifier: Network,
    augment: Augmenter,
    stars: Stars,
) -> Estimator:
    """The networks with errors that hold for these stars, as observed and as `Augmenter` alters."""
    copies = [augment(stars) for _ in range(_COPIES)]
    observed = encoder(normalised(encoder.grid.wavelength, stars.flux, stars.error))
    features = np.concatenate([observed, *(encoder(samples) for samples, _ in copies)])
    truth = to_coordinates(np.concatenate([stars.labels, *(labels for _, labels in copies)]))
    weight = np.where(np.arange(len(truth)) < len(stars), 1.0, 1 / _COPIES)
    found = Consensus.of(ensemble, features)
    residuals = expected(decoder, found.mean[: len(stars)], observed)[1]
    return Estimator(
        encoder,
        ensemble,
        decoder,
        classifier,
        _error_coefficients(found, features, truth, weight),
        _correlations(found, features, truth),
        np.asarray(DOF / np.median(np.sum(residuals**2, axis=1)), float),
    )


def _error_coefficients(
    found: Consensus, features: np.ndarray, truth: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """For each label, the quantile regression of the log of its miss on `error_terms`."""
    terms = error_terms(found, features)
    misses = np.log(np.abs(found.mean - truth) / found.width + 1e-6)
    return np.array(
        [
            _quantile_fit(terms[known, i], misses[known, i], weight[known])
            for i, known in enumerate(np.isfinite(misses).T)
        ]
    )


def _quantile_fit(terms: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Minimise a smoothed pinball loss. A ridge holds all but the constant near zero."""
    ridge = _RIDGE * (np.arange(terms.shape[1]) > 0)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        excess = terms @ coefficients - values
        pinball = _SMOOTHING * np.logaddexp(0, excess / _SMOOTHING) - COVERAGE * excess
        slope = weight * (expit(excess / _SMOOTHING) - COVERAGE)
        value = weight @ pinball + ridge @ coefficients**2 / 2
        return value, slope @ terms + ridge * coefficients

    return minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x


def _correlations(found: Consensus, features: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The correlations of the labels' misses for each kind of star, with outliers clipped."""
    misses = np.nan_to_num((found.mean - truth) / found.width).clip(-3, 3)
    kind, result = kinds(found, features), []
    for own in (misses[kind == i] for i in range(KINDS)):
        moments = own.T @ own + 10 * np.eye(truth.shape[1])  # few stars give no correlation
        size = np.sqrt(np.diag(moments))
        result.append(moments / np.outer(size, size))
    return np.array(result)


def limits(training_labels: np.ndarray, ordinary: Estimates) -> Limits:
    """The range of the cool training stars, and the misfits that ordinary stars rarely exceed."""
    cool = training_labels[training_labels[:, 0] < HOT_TEFF]
    lower, upper = np.nanpercentile(cool, [0.1, 99.9], axis=0) + np.outer([-1, 1], _MARGINS)
    lower[4] = _MIN_EXTINCTION
    counts = np.zeros((2, *(len(edges) + 1 for edges in CELL_EDGES)))
    np.add.at(counts, (np.isfinite(cool[:, 2]).astype(int), *cells(cool)), 1)
    return Limits(
        lower,
        upper,
        np.quantile(ordinary.chi2, 1 - _CHI2_FALSE_ALARMS),
        np.quantile(ordinary.chances[:, 2:].sum(axis=1), 1 - _CLASSIFIER_FALSE_ALARMS),
        np.maximum(_HOT_CHANCE, np.quantile(ordinary.chances[:, 1], 1 - _HOT_FALSE_ALARMS)),
        counts[0] <= 10 * counts[1] + 2,
    )
