"""Whether to believe the labels of an XP spectrum."""

from dataclasses import dataclass

import numpy as np

from .estimator import HOT_TEFF, LABELS, Estimates
from .features import COMPONENTS

DOF = COMPONENTS - len(LABELS)
#: Below this mean of flux over error, a spectrum is noisier than the training made any.
MIN_SNR = 5.0
#: Where noise makes the error of [Fe/H] this large, the labels owe as much to the training stars as
#: to the spectrum, and those of a rare star are drawn toward those of common ones.
_NOISY_SNR, _MAX_FE_H_ERROR = 40.0, 0.3
#: No real spectrum comes near this, so its errors are variances or are in another unit.
MAX_SNR = 1e4
#: Real stars often look a little like blends, but hardly ever this much like other objects.
_OTHER_CHANCE = 0.25
#: A spectrum is partial if its sampling leaves this much of any band unknown.
_PARTIAL = 0.05
#: The edges of the cells in Teff and log g for which `Limits` knows of abundances.
CELL_EDGES = (np.arange(2500, HOT_TEFF + 1, 100), np.arange(-1, 6.1, 0.5))


def cells(labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each star's cell in Teff and log g, as an index."""
    return tuple(np.searchsorted(edges, labels[:, i]) for i, edges in enumerate(CELL_EDGES))


@dataclass(frozen=True)
class Limits:
    """What a model can vouch for.

    Attributes
    ----------
    lower, upper : (labels,)
        The range of the training stars.
    max_chi2, max_odd_chance : ()
        Above either the fit is poor. The second is the chance of a blend or another object.
    max_hot_chance : ()
        Above this a star may be too hot.
    has_abundances : (Teff cells, log g cells) bool
        False where the survey gave temperatures and gravities alone.
    """

    lower: np.ndarray
    upper: np.ndarray
    max_chi2: np.ndarray
    max_odd_chance: np.ndarray
    max_hot_chance: np.ndarray
    has_abundances: np.ndarray


def flags_of(
    found: Estimates, snr: np.ndarray, unknown: np.ndarray, limits: Limits
) -> dict[str, np.ndarray]:
    """The flags, each masking one followed by its causes. Stars without data have NaN estimates."""
    _, hot_chance, blend, other = found.chances.T
    teff = found.labels[:, 0]
    fe_h_error = np.sqrt(found.covariance[:, 2, 2])
    hot = (teff > HOT_TEFF) | (hot_chance > limits.max_hot_chance)
    odd = (blend + other > limits.max_odd_chance) | (other > _OTHER_CHANCE)
    outside = hot | ((found.labels < limits.lower) | (found.labels > limits.upper)).any(axis=1)
    wrong_errors = snr > MAX_SNR
    poor = odd | (found.chi2 > limits.max_chi2) | wrong_errors
    labelled = np.isfinite(teff) & ~poor & ~outside
    return {
        "no_data": np.isnan(teff),
        "incomplete": np.isnan(teff) & (unknown.max(axis=1) == 1),
        "poor_fit": poor,
        "blend": odd & (blend > other) & ~wrong_errors,
        "errors_too_small": wrong_errors,
        "outside_model": outside,
        "hot_star": hot & (~poor | (hot_chance + blend > other)),
        "low_snr": (snr < MIN_SNR) | ((snr < _NOISY_SNR) & (fe_h_error > _MAX_FE_H_ERROR)),
        "partial_spectrum": labelled & (unknown.max(axis=1) > _PARTIAL),
        "no_abundances": labelled & ~limits.has_abundances[cells(found.labels)],
    }
