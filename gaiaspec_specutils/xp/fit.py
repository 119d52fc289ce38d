"""XP spectra in, a table of labels out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import QTable
from scipy.interpolate import CubicSpline

from ..cannon.fit.estimates import standard_errors
from ..cannon.rows import Rows
from ..catalog.results import Description, Findings, build_table, flag_text
from ..exceptions import InputError
from ..io import SpectrumBatch, to_batches
from ..io.batch import describe_grid
from ..threads import linear_algebra
from ..version import __version__
from .estimator import LABELS, SCALING, Estimates, to_labels
from .model import ModelLike, Spectra, XPModel, as_model
from .sampling import NEEDED_RANGE, Samples, per_wavelength, per_wavelength_factor
from .verdicts import DOF, DOUBTING, MASKING, flags_of

#: Stars fitted at once: few enough for the processor's cache.
_CHUNK = 512
#: A grid that spans less than this, in nm, is not even half of an XP spectrum.
_MIN_SPAN = 100.0
_DESCRIPTIONS = {
    "chi2": Description("Chi-square of the spectrum against that of its labels"),
    "isochrone_prior": Description("Whether the labels already lean on where real stars lie"),
}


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
    def masked(self) -> np.ndarray:
        """The stars whose labels are not to be used."""
        return np.any([self.flags[name] for name in MASKING], axis=0)

    @property
    def hidden(self) -> np.ndarray:
        """The labels that are not to be used, (stars, labels)."""
        abundances = np.isin(LABELS, ("fe_h", "alpha_fe"))
        return self.masked[:, None] | np.outer(self.flags["no_abundances"], abundances)


def fit_xp(
    xp: Spectra, *, model: ModelLike = None, priors: Any = None, photometry: Any = None
) -> QTable:
    """Estimate Teff, log g, [Fe/H], [alpha/Fe] and extinction from XP spectra.

    Parameters
    ----------
    xp : `~specutils.Spectrum`, list of them, or `~specutils.SpectrumCollection`
        One star or a stack, with uncertainties, as from `~gaiaspec_specutils.fetch_xp` or
        `~gaiaspec_specutils.read_spectra`. Any sampling that spans 420-880 nm will do, and any
        scale. A flux without a unit is taken to be energy per wavelength, as Gaia's is.
    model : `XPModel` or path, optional
        The default is the bundled model, trained on DR3 spectra of APOGEE stars.
    priors : mapping or table, optional
        Gaussian priors, as for `~gaiaspec_specutils.fit_labels`.
    photometry : table, optional
        Gaia catalogue rows, matched by source id. The parallax and G sharpen log g.

    Returns
    -------
    `~astropy.table.QTable`
        One row per star, in the order given: ``source_id``; ``teff``, ``logg``, ``fe_h``,
        ``alpha_fe`` and ``extinction_g``, each with its ``_error``; ``snr``, ``chi2`` and ``dof``;
        ``reliable`` and ``flags``. Labels are masked for stars above 7500 K, and for spectra that
        no single star explains.

    References
    ----------
    De Angeli et al. 2023, A&A 674, A2, and Montegriffo et al. 2023, A&A 674, A3, for the spectra.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> giant = dict(teff=4700, logg=2.4, fe_h=-0.1, alpha_fe=0.05, extinction_g=1.5)
    >>> row = gs.fit_xp(gs.XPModel.read().simulate(giant, seed=1))[0]
    >>> print(f"{row['teff'].value:.2g}", row["reliable"], row["flags"])
    4.7e+03 True evolved
    """
    model = as_model(model)
    ids, fits = fit_spectra(xp, model)
    findings = Findings(
        {
            "snr": fits.snr,
            "chi2": fits.chi2,
            "dof": np.full(len(fits), DOF),
            "isochrone_prior": np.ones(len(fits), bool),
        },
        _DESCRIPTIONS,
        {name: fits.flags[name] for name in fits.flags.dtype.names or ()},
    )
    if priors is not None or photometry is not None:
        findings |= sharpen(fits, ids, priors, photometry)
    return _table(model, ids, fits, findings)


def sharpen(fits: Fits, ids: np.ma.MaskedArray, priors: Any, photometry: Any) -> Findings:
    """Sharpen the fits in place. Gaia's colour and temperature came from XP, so add nothing."""
    from ..constraints.combine import Posterior, constrain

    def outer(slope: np.ndarray) -> np.ndarray:
        return slope[:, :, None] * slope[:, None, :]

    mean = SCALING.coordinates(fits.labels)
    covariance = fits.covariance / outer(to_labels(mean)[1])
    before = Posterior(mean, covariance, covariance)
    after, findings = constrain(
        SCALING, before, ids, priors, photometry, masked=fits.masked, use_colour=False
    )
    fits.labels, slope = to_labels(after.mean)
    fits.covariance = after.covariance * outer(slope)
    return findings


def _table(model: XPModel, ids: np.ma.MaskedArray, fits: Fits, findings: Findings) -> QTable:
    labels, errors = (
        np.where(fits.hidden, np.nan, part)
        for part in (fits.labels, standard_errors(fits.covariance))
    )
    values: dict[str, np.ndarray] = {"source_id": ids}
    for i, name in enumerate(LABELS):
        values |= {name: labels[:, i].copy(), f"{name}_error": errors[:, i].copy()}
    flags = findings.flags | {"evolved": values["logg"] + values["logg_error"] < 4.0}
    doubted = np.any([flags[name] for name in MASKING + DOUBTING if name in flags], axis=0)
    values |= findings.values | {"reliable": ~doubted, "flags": flag_text(flags)}
    meta = {"package": f"gaiaspec-specutils {__version__}", "model": model.name, "layout": 1}
    return build_table(values, findings.descriptions, meta)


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
    for start in range(0, len(batch), _CHUNK):
        yield model.grid.samples(per_wavelength(batch[start : start + _CHUNK]))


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
