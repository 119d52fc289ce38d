"""A new model's scatter, error floors and limits, from fits of stars that it has not seen."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..cannon.fit.coverage import is_broadening
from ..cannon.fit.estimates import Estimates
from ..cannon.model.core import SpectralModel
from ..cannon.model.regression import excess_variance
from ..catalog.flags import any_of
from ..exceptions import InputError
from ..rvs.chunk import ChunkFit
from ..rvs.fitter import RVSFitter
from ..rvs.model import CannonModel
from ..rvs.thresholds import Thresholds
from ..rvs.verdicts import total_covariance

ONE_SIGMA = 0.6827
#: Catalogues often overstate their errors, so those explain at most this share of a variance.
MAX_EXPLAINED = 0.75
#: Labels are trusted this many typical errors beyond the training stars,
TRUSTED_ERRORS = 2.0
#: within these shares of the stars' range.
TRUSTED_MARGINS = (0.04, 0.2)
MIN_SCATTER_STARS = 5
#: A label is learned if left-out stars scatter by less than this share of its own spread.
LEARNED_SCATTER = 0.85


def residual_variance(residual: np.ndarray, variance: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The model's variance in each bin, and no less than ``least``.

    Bins whose excess over the noise is not significant share the mean of theirs. Stars that fit
    far worse than the others are left out.
    """
    misfit = np.mean(residual**2 / (variance + np.median(residual[:, ::8] ** 2) + 1e-12), axis=1)
    usual = misfit <= 3 * np.median(misfit)
    excess, error = excess_variance(residual[usual], variance[usual])
    weak = excess < least + 2.5 * error
    pooled = np.average(excess, weights=weak / error**2 + 1e-30)
    return np.maximum(np.where(weak, pooled, excess), least)


def bright_star_scatter(model: SpectralModel, spectra: Any, with_noise: bool) -> np.ndarray:
    """The scatter in each pixel, from spectra of very high signal-to-noise ratio.

    ``with_noise`` takes the plain mean square of the residuals, as Angelo et al. (2024) do.
    """

    def measure(chunk: ChunkFit) -> tuple[np.ndarray, np.ndarray]:
        rows = ~any_of(chunk.summary.flags, ("no_data", "outside_model"))
        seen, grid = chunk.seen[rows], chunk.grid
        if len(seen) == 0:
            return np.zeros(len(model.wavelength)), np.zeros(1)
        residual, good = grid.residuals(seen, chunk.found[rows]), np.isfinite(seen.variance)
        if with_noise:
            variance = np.sum(residual**2 * good, axis=0) / np.maximum(good.sum(axis=0), 1)
        else:
            variance = residual_variance(residual, seen.variance, np.zeros(1))
        sampled = np.interp(model.wavelength, grid.bins.wavelength, variance)
        return sampled * len(seen), np.array([len(seen)])

    sums, counts = zip(*RVSFitter(CannonModel(model)).map(measure, spectra), strict=True)
    if np.sum(counts) < MIN_SCATTER_STARS:
        raise InputError(
            f"the scatter needs at least {MIN_SCATTER_STARS} usable spectra of stars within the "
            f"model's domain, but there are {np.sum(counts):.0f}"
        )
    return np.sqrt(np.sum(sums, axis=0) / np.sum(counts))


def check_learned(reference: np.ndarray, miss: np.ndarray) -> None:
    """Refuse a model whose leave-one-out fits do no better than a guess, in every label."""
    best = np.min(miss.std(axis=0) / np.maximum(reference.std(axis=0), 1e-12))
    if best > LEARNED_SCATTER:
        raise InputError(
            "the model has learned nothing: in its best label, left-out stars scatter by "
            f"{best:.2f} times the label's own spread. Most likely the rows of labels are not in "
            "the order of the spectra (give both source ids), or the spectra are not at rest; "
            "otherwise the stars are too few, too noisy or too much alike"
        )


def error_floor(
    model: SpectralModel, found: Estimates, reference: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """The floor with which 68% of the fits lie within one error of the reference coordinates.

    The reference's own ``errors`` count toward the difference.
    """
    bare = replace(model, floor=np.zeros_like(model.floor))
    variance = np.einsum("nii->ni", total_covariance(bare, found))
    unexplained = (found.coordinates - reference) ** 2 - variance
    whole = np.quantile(unexplained, ONE_SIGMA, axis=0)
    own = np.quantile(unexplained - errors**2, ONE_SIGMA, axis=0)
    return np.sqrt(np.maximum(np.maximum(own, (1 - MAX_EXPLAINED) * whole), 0))


def fit_thresholds(found: Estimates) -> dict[str, float]:
    """Limits that stars like these pass, even if a few of them are not single or normal."""
    reduced = found.chi2 / found.dof
    outside = np.quantile(found.gain_outside / np.maximum(reduced, 1.0), 0.9)
    usual = np.quantile(reduced, 0.9)
    needed = {
        "max_noise_chi2": 1.5 * usual,
        "max_reduced_chi2": 3 * usual,
        "max_gain_outside": 2 * outside,
    }
    return {name: float(max(limit, getattr(Thresholds, name))) for name, limit in needed.items()}


def trusted_ranges(
    model: SpectralModel, coordinates: np.ndarray, miss: np.ndarray
) -> dict[str, tuple[float, float]]:
    """The range of the training coordinates, widened by the fits' typical ``miss``, in labels."""
    lowest, highest = coordinates.min(axis=0), coordinates.max(axis=0)
    typical = np.quantile(abs(miss), ONE_SIGMA, axis=0)
    room = np.clip(TRUSTED_ERRORS * typical, *np.outer(TRUSTED_MARGINS, highest - lowest))
    low, high = model.scaling.labels(np.array([lowest - room, highest + room]))
    floor = model.scaling.labels(model.domain.lower)
    low = np.where(is_broadening(model.scaling) & (floor < 1e-6), floor - 1, low)
    return dict(
        zip(model.scaling.names, zip(low.tolist(), high.tolist(), strict=True), strict=True)
    )
