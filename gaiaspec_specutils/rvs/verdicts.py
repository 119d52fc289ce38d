"""Whether to believe a fit: the flags of single stars, and the total error."""

import numpy as np

from ..cannon.fit.estimates import Estimates, standard_errors
from ..cannon.model.core import SpectralModel
from .thresholds import Thresholds

#: Flags that leave no verdict on activity or binarity.
SPOILT_LINES = ("renormalised", "filled_lines")

#: A model's errors move the labels mostly along the same degeneracies as noise does. This share
#: of the systematic variance has the fit's correlations, and the rest has none.
ALIGNED_SHARE = 0.8


def chi2_limit(model: SpectralModel, found: Estimates) -> np.ndarray:
    """The chi-square per degree of freedom above which each star's fit is poor."""
    limits = Thresholds.of(model)
    noise, total = (np.einsum("nii->ni", c) for c in (found.covariance_stat, found.covariance))
    share = np.minimum(np.max(noise / total, axis=1), 1.0)
    loose = limits.max_reduced_chi2
    return share * min(limits.max_noise_chi2, loose) + (1 - share) * loose


def fit_flags(
    model: SpectralModel, found: Estimates, snr: np.ndarray, log_density: np.ndarray
) -> dict[str, np.ndarray]:
    """The flags that follow from a single-star fit. Stars without data have NaN estimates."""
    limits = Thresholds.of(model)
    fitted = np.isfinite(found.chi2)
    reduced = found.chi2 / found.dof
    outside = found.gain_outside > limits.max_gain_outside * np.maximum(reduced, 1.0)
    outside |= log_density < model.domain.density_limit - limits.max_density_deficit
    return {
        "no_data": ~fitted,
        "poor_fit": fitted & ((reduced > chi2_limit(model, found)) | ~found.converged),
        "outside_model": outside | beyond_trusted(model, found.coordinates),
        "low_snr": fitted & (snr < limits.min_snr),
    }


def beyond_trusted(model: SpectralModel, coordinates: np.ndarray) -> np.ndarray:
    """The stars with a label outside the range in which the model's labels are trusted."""
    labels = dict(zip(model.scaling.names, model.scaling.labels(coordinates).T, strict=True))
    beyond = np.zeros(len(coordinates), bool)
    for name, (lowest, highest) in model.trusted.items():
        beyond |= (labels[name] < lowest) | (labels[name] > highest)
    return beyond


def total_covariance(model: SpectralModel, found: Estimates) -> np.ndarray:
    """The coordinates' covariance: the fit's, scaled up by any excess chi-square, and the floor."""
    covariance = found.covariance[:, :-1, :-1]
    sigma = standard_errors(covariance)
    floor = model.blend(model.floor, np.nan_to_num(found.coordinates))
    correlation = covariance / (sigma[:, :, None] * sigma[:, None, :])
    correlation = ALIGNED_SHARE * correlation + (1 - ALIGNED_SHARE) * np.eye(sigma.shape[1])
    excess = np.maximum(found.chi2 / found.dof, 1.0) * Thresholds.of(model).error_scale ** 2
    return covariance * excess[:, None, None] + correlation * floor[:, :, None] * floor[:, None, :]
