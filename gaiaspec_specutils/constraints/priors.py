"""Priors and photometry, combined with the labels that the spectra gave.

They are weighed against the labels' total covariance, after the fit, so that a spectrum's
systematic error cannot overrule them.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from ..cannon.model.core import SpectralModel
from ..cannon.model.scaling import WARPS, Scaling
from ..catalog.results import Description, Findings, flag_text
from ..rvs.chunk import Labels
from .gaussian_update import Belief, Measurement, Reading, Update, update
from .photometry import Stars, matched_stars
from .photometry_measurements import Atmosphere, PhotometricMeasurements
from .priors_input import Prior, matched_priors

#: The chance that constraints with honest Gaussian errors raise ``prior_conflict``.
FALSE_ALARMS = 0.001
_PHOTOMETRIC = ("parallax", "colour", "teff_gspphot")
_DESCRIPTIONS = {
    "constraints": Description("What the labels rest on besides the spectrum, separated by commas"),
}


def constrain(
    core: SpectralModel,
    labels: Labels,
    source_ids: np.ma.MaskedArray,
    priors: Any,
    photometry: Any,
    masked: np.ndarray | None = None,
) -> tuple[Labels, Findings]:
    """Sharpen labels with priors, photometry or both, in the forms that `fit_labels` takes.

    Stars that are ``masked``, have no estimate or contradict their constraints keep their labels.
    """
    given = [] if priors is None else matched_priors(priors, core.scaling, source_ids)
    stars = None if photometry is None else matched_stars(photometry, source_ids)
    fitted = np.isfinite(labels.coordinates.sum(axis=1) + labels.covariance.sum(axis=(1, 2)))
    if masked is not None:
        fitted &= ~masked
    given = [Prior(prior.label, prior.value[fitted], prior.error[fitted]) for prior in given]
    found = _combined(core, labels[fitted], given, None if stars is None else stars[fitted])
    found = found.scattered(fitted)

    count = found.used.sum(axis=1)
    conflict = (count > 0) & (chdtrc(np.maximum(count, 1), found.chi2) < FALSE_ALARMS)
    accepted = (count > 0) & ~conflict
    result = labels[np.arange(len(labels))]
    result[accepted] = Labels(
        found.mean[:, :-1], found.covariance[:, :-1, :-1], found.noise[:, :-1, :-1]
    )[accepted]

    names = [f"{prior.label}_prior" for prior in given]
    flags = {"prior_conflict": conflict}
    if given:
        flags["no_prior"] = fitted & ~found.used[:, : len(given)].any(axis=1)
    used = dict(zip(names, found.used.T, strict=False))
    if stars is not None:
        used |= dict(zip(_PHOTOMETRIC, found.used.T[len(given) :], strict=True))
        flags["no_photometry"] = fitted & ~found.used[:, len(given) :].any(axis=1)
        used["extinction_g"] = (used["parallax"] | used["colour"]) & (stars.extinction_given == 1)
    text = flag_text({name: had & accepted for name, had in used.items()} | {"none": ~accepted})
    return result, Findings({"constraints": text}, _DESCRIPTIONS, flags)


def _combined(
    core: SpectralModel, labels: Labels, priors: list[Prior], stars: Stars | None
) -> Update:
    """The update, whose ``used`` lists the priors and then, with photometry, `_PHOTOMETRIC`."""
    belief = _with_extinction(core, labels, stars)
    measurements: list[Measurement] = [partial(_read, core.scaling, prior) for prior in priors]
    if stars is None:
        return update(belief, measurements)
    atmosphere = Atmosphere.of(core.scaling)
    spectral_teff = atmosphere(labels.coordinates)[0]

    def without(*fields: str) -> Update:
        fewer = replace(stars, **dict.fromkeys(fields, np.full(len(stars), np.nan)))
        photometric = PhotometricMeasurements(atmosphere, fewer, spectral_teff)
        return update(belief, measurements + [getattr(photometric, name) for name in _PHOTOMETRIC])

    # GSP-Phot's temperature was made from colour and parallax, so a star gets either it or them:
    # whichever leaves the smaller errors.
    found = without("teff")
    if np.isfinite(stars.teff).any():
        other = without("colour", "magnitude")
        better = other.used[:, -1] & (_area(other, atmosphere) < _area(found, atmosphere))
        found[better] = other[better]
    return found


def _area(found: Update, atmosphere: Atmosphere) -> np.ndarray:
    """The size of the error ellipse in temperature and gravity."""
    axes = [axis for axis in (atmosphere.teff, atmosphere.logg) if axis is not None]
    return np.sqrt(np.linalg.det(found.covariance[:, axes][:, :, axes]))


def _with_extinction(core: SpectralModel, labels: Labels, stars: Stars | None) -> Belief:
    """The spectra's belief, with the extinction as one more dimension."""
    count = len(labels)
    extinction, error, given = np.zeros(count), np.ones(count), np.zeros(count, bool)
    if stars is not None:
        extinction = np.nan_to_num(stars.extinction)
        error, given = np.nan_to_num(stars.extinction_error, nan=1.0), stars.extinction_given == 1
    covariance, noise = (
        np.pad(np.asarray(matrix, float), ((0, 0), (0, 1), (0, 1)))
        for matrix in (labels.covariance, labels.covariance_stat)
    )
    covariance[:, -1, -1], noise[:, -1, -1] = error**2, given * error**2
    lower, upper = (np.tile(bound, (count, 1)) for bound in (core.domain.lower, core.domain.upper))
    return Belief(
        np.column_stack([labels.coordinates, extinction]),
        covariance,
        noise,
        np.column_stack([lower, np.where(given, -np.inf, 0.0)]),
        np.column_stack([upper, np.full(count, np.inf)]),
    )


def _read(scaling: Scaling, prior: Prior, points: np.ndarray) -> Reading:
    """A prior on a label as a measurement of its coordinate.

    The error is converted along the chord from the prior to the point, so that their distance in
    errors is exact. The chord is at least one error long, as broadening has no slope at zero.
    """
    axis = scaling.names.index(prior.label)
    warp, pivot, scale = WARPS[scaling.warps[axis]][0], scaling.pivot[axis], scaling.scale[axis]
    value, error = prior.value, np.where(np.isinf(prior.error), np.nan, prior.error)
    chord = scaling.labels(points[:, :-1])[:, axis] - value
    downwards = (scaling.warps[axis] == "broadening") & (value > 2 * error)
    chord = np.where(np.abs(chord) > error, chord, np.where(downwards, -error, error))
    variance = (error * (warp(value + chord) - warp(value)) / (chord * scale)) ** 2
    slope = np.zeros_like(points)
    slope[:, axis] = 1
    return Reading((warp(value) - pivot) / scale - points[:, axis], slope, variance, variance)
