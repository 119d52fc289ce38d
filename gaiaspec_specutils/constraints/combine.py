"""Priors and photometry, combined with the labels that the spectra gave.

They are weighed against the labels' total covariance, after the fit, so that a spectrum's
systematic error cannot overrule them.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from ..cannon.model.scaling import Scaling
from ..catalog.results import Description, Findings, flag_text
from .companions import named_signs
from .gaussian_update import Measurement, Posterior, Update, update
from .measurements import PhotometricModel
from .photometry import matched_stars
from .priors import matched_priors

__all__ = ["Posterior", "constrain"]

#: The chance that constraints with honest Gaussian errors raise ``prior_conflict``.
FALSE_ALARMS = 0.001
_DESCRIPTIONS = {
    "constraints": Description("What the labels rest on besides the spectrum, separated by commas"),
    "binary_evidence": Description("The signs of a companion, separated by commas"),
}


def constrain(
    scaling: Scaling,
    posterior: Posterior,
    source_ids: np.ma.MaskedArray,
    priors: Any = None,
    photometry: Any = None,
    *,
    bounds: tuple[np.ndarray, np.ndarray] | None = None,
    masked: np.ndarray | None = None,
    paired: np.ndarray | None = None,
    use_colour: bool = True,
) -> tuple[Posterior, Findings]:
    """Sharpen labels with priors, photometry or both, and look for signs of a companion.

    Parameters
    ----------
    scaling
        Names the labels, and turns the coordinates of ``posterior`` and ``bounds`` into them.
    priors, photometry
        In the forms that `fit_labels` takes.
    masked
        Stars that keep their labels, as do those that contradict their constraints.
    paired
        Stars whose spectra show a companion.
    use_colour
        False for labels that already rest on Gaia's colour. It bars ``teff_gspphot`` too.

    Returns
    -------
    `Posterior`, `Findings`
        The findings are ``constraints``, ``binary_evidence`` with photometry, and the flags.
    """
    given = [] if priors is None else matched_priors(priors, scaling, source_ids)
    stars = None if photometry is None else matched_stars(photometry, source_ids)
    fitted = np.isfinite(posterior.mean.sum(axis=1) + posterior.covariance.sum(axis=(1, 2)))
    if masked is not None:
        fitted &= ~masked
    spectral, count = posterior[fitted], len(scaling.names)
    lower, upper = (np.broadcast_to(b, spectral.mean.shape) for b in bounds or (-np.inf, np.inf))
    measurements: dict[str, Measurement] = {
        f"{prior.label}_prior": partial(
            replace(prior, value=prior.value[fitted], error=prior.error[fitted]).measure, scaling
        )
        for prior in given
    }
    bright = np.zeros(len(fitted), bool)
    if stars is None:
        names, found = list(measurements), update(spectral, [*measurements.values()], lower, upper)
    else:
        model = PhotometricModel(scaling, spectral, stars[fitted])
        names, found = _with_photometry(model, measurements, lower, upper, use_colour)
        bright[fitted] = model.overluminous(found)
    found = found.scattered(fitted)

    measured = found.used.sum(axis=1)
    conflict = (measured > 0) & (chdtrc(np.maximum(measured, 1), found.chi2) < FALSE_ALARMS)
    accepted = (measured > 0) & ~conflict
    result = posterior[np.arange(len(posterior))]
    result[accepted] = Posterior(
        found.mean[:, :count], found.covariance[:, :count, :count], found.noise[:, :count, :count]
    )[accepted]

    used, values = dict(zip(names, found.used.T, strict=True)), {}
    flags = {"prior_conflict": conflict}
    if given:
        flags["no_prior"] = fitted & ~found.used[:, : len(given)].any(axis=1)
    if stars is not None:
        flags["no_photometry"] = fitted & ~found.used[:, len(given) :].any(axis=1)
        dusty = used["parallax"] | used.get("colour", False)
        used.setdefault("extinction_g", dusty & (stars.extinction_given == 1))
        signs = {} if paired is None else {"spectrum": paired}
        signs |= named_signs(stars.signs) | {"luminosity": bright & accepted}
        flags["binary_candidate"] = np.any([*signs.values()], axis=0)
        values["binary_evidence"] = flag_text(signs | {"none": ~flags["binary_candidate"]})
    text = flag_text({name: had & accepted for name, had in used.items()} | {"none": ~accepted})
    return result, Findings({"constraints": text} | values, _DESCRIPTIONS, flags)


def _with_photometry(
    model: PhotometricModel,
    priors: dict[str, Measurement],
    lower: np.ndarray,
    upper: np.ndarray,
    use_colour: bool,
) -> tuple[list[str], Update]:
    """The names of the measurements, and the update that they make."""
    lower = np.hstack([lower, model.nuisance_lower])
    upper = np.hstack([upper, np.full_like(model.nuisance_lower, np.inf)])
    shared = {"extinction_g": model.extinction_g} if model.fits_extinction else {}
    direct = {"parallax": model.parallax} | ({"colour": model.colour} if use_colour else {})
    measurements = priors | direct | shared
    found = update(model.prior, [*measurements.values()], lower, upper)
    found.used = np.pad(found.used, ((0, 0), (0, 1)))

    # GSP-Phot's temperature was made from colour and parallax, so a star gets either it or them:
    # whichever leaves the smaller errors.
    if use_colour and np.isfinite(model.stars.teff).any():
        instead = [*(priors | shared).values(), model.teff_gspphot]
        other = update(model.prior, instead, lower, upper)
        other.used = np.insert(other.used, [len(priors)] * len(direct), False, axis=1)
        axes = [model.axes[name] for name in ("teff", "logg") if name in model.axes]
        area, other_area = (
            np.linalg.det(u.covariance[:, axes][:, :, axes]) for u in (found, other)
        )
        better = other.used[:, -1] & (other_area < area)
        found[better] = other[better]
    return [*measurements, "teff_gspphot"], found
