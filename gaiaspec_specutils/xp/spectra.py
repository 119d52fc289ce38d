"""The labels and flags of XP spectra, as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from ..cannon.rows import Rows
from ..catalog.flags import MASKING
from ..exceptions import InputError
from ..io import SpectrumBatch, to_batches
from ..io.batch import describe_grid
from ..threads import linear_algebra
from .estimator import LABELS, Estimates
from .model import ModelLike, Spectra, XPModel, as_model
from .sampling import NEEDED_RANGE, Samples, per_wavelength, per_wavelength_factor
from .verdicts import flags_of

#: Stars fitted at once: few enough for the processor's cache.
_CHUNK = 512
#: A grid that spans less than this, in nm, is not even half of an XP spectrum.
_MIN_SPAN = 100.0
#: Above this step, in nm, it matters whether a spectrum was sampled or binned.
_COARSE_STEP = 5.5


@dataclass
class Fits(Rows):
    """Each star's labels and flags, before any label is masked. NaN where there is no data.

    Attributes
    ----------
    labels, covariance : (stars, 5) and (stars, 5, 5)
        In the order of `LABELS` and the units of result tables.
    chi2, snr : (stars,)
    flags : (stars,)
        A record array of booleans, by the flag's name.
    """

    labels: np.ndarray
    covariance: np.ndarray
    chi2: np.ndarray
    snr: np.ndarray
    flags: np.ndarray

    @property
    def named_flags(self) -> dict[str, np.ndarray]:
        """The flags as a mapping."""
        return {name: self.flags[name] for name in self.flags.dtype.names or ()}

    @property
    def masked(self) -> np.ndarray:
        """The stars whose labels are not to be used."""
        return np.any([self.flags[name] for name in MASKING], axis=0)

    @property
    def hidden(self) -> np.ndarray:
        """The labels that are not to be used, (stars, labels)."""
        abundances = np.isin(LABELS, ("fe_h", "alpha_fe"))
        return self.masked[:, None] | np.outer(self.flags["no_abundances"], abundances)


def fit_spectra(xp: Spectra, model: ModelLike = None) -> tuple[np.ma.MaskedArray, Fits]:
    """The ids and unmasked fits of spectra, for code that wants more than the table."""
    model = as_model(model)
    batches = [batch for batch in to_batches(xp) if len(batch)]
    if not batches:
        raise InputError("there are no spectra to fit")
    with linear_algebra().limit(limits=1):
        parts = [
            fit_samples(model, samples)[0]
            for batch in batches
            for samples in sampled_chunks(model, batch)
        ]
    return np.ma.concatenate([batch.source_id for batch in batches]), Fits.join(parts)


def best_fit_flux(model: XPModel, batch: SpectrumBatch) -> np.ndarray:
    """The spectra expected for the fitted labels, at a batch's wavelengths and in its unit.

    They are given even where the labels are masked, and are NaN beyond the model's range.
    """
    grid, parts = model.grid, []
    for samples in sampled_chunks(model, batch):
        flux = model.parts.estimator.encoder.flux(fit_samples(model, samples)[1].components)
        spline = CubicSpline(grid.wavelength, np.nan_to_num(flux), axis=1)
        parts.append(spline(batch.wavelength) * samples.scale[:, None])
    flux = np.concatenate(parts) / per_wavelength_factor(batch)
    return np.where(grid.covers(batch.wavelength), flux, np.nan)


def sampled_chunks(model: XPModel, batch: SpectrumBatch) -> Iterator[Samples]:
    """A batch on the model's grid, a few stars at a time. What is not for the model is refused."""
    if (release := batch.release) not in (None, model.release):
        raise InputError(
            f"these are {release} spectra, and the model learned from {model.release}, whose "
            f"calibration differs. Train one on {release} with `gaiaspec train xp`"
        )
    inside = batch.wavelength[model.grid.covers(batch.wavelength)]
    if not inside.size or np.ptp(inside) < _MIN_SPAN:
        raise InputError(
            "an XP spectrum must span {:.0f}-{:.0f} nm, and this has ".format(*NEEDED_RANGE)
            + f"{describe_grid(batch.wavelength)}. RVS spectra are fitted by fit_labels"
        )
    coarse = np.median(np.diff(inside)) > _COARSE_STEP
    for start in range(0, len(batch), _CHUNK):
        some = per_wavelength(batch[start : start + _CHUNK])
        samples = model.grid.samples(some)
        if coarse:  # the points may be samples, or means over bins: the fits show which
            binned = model.grid.samples(some, binned=True)
            first, second = (fit_samples(model, each)[0].chi2 for each in (samples, binned))
            if np.nansum(np.log(second / first)) < 0:
                samples = binned
        yield samples


def fit_samples(model: XPModel, samples: Samples) -> tuple[Fits, Estimates]:
    """Fit spectra that are on the model's grid."""
    estimator = model.parts.estimator
    with np.errstate(all="ignore"):
        features = estimator.encoder(samples)
        snr = np.mean(samples.flux / samples.error, axis=1, dtype=float)
    usable = np.isfinite(features).all(axis=1)
    found = estimator(features[usable]).scattered(usable)
    snr[~usable] = np.nan
    flags = flags_of(found, snr, samples.unknown, model.parts.limits)
    records = np.rec.fromarrays(list(flags.values()), dtype=[(name, bool) for name in flags])
    return Fits(found.labels, found.covariance, found.chi2, snr, records), found
