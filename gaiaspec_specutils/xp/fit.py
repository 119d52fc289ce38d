"""XP spectra in, a table of labels out."""

from os import PathLike
from typing import Any

import numpy as np
from astropy.table import QTable

from ..cannon.fit.estimates import standard_errors
from ..catalog.flags import EVOLVED_LOGG, reliable
from ..catalog.names import column_names
from ..catalog.results import (
    Description,
    Findings,
    build_table,
    flag_text,
    has_fitted_extinction,
    result_meta,
)
from ..io import read_table
from .estimator import LABELS, SCALING, to_labels
from .model import ModelLike, Spectra, XPModel, as_model
from .spectra import Fits, fit_spectra
from .verdicts import DOF

_DESCRIPTIONS = {
    "chi2": Description("Chi-square of the spectrum against that of its labels"),
    "isochrone_prior": Description("Whether the labels already lean on where real stars lie"),
}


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
        fits.named_flags,
    )
    if priors is not None or photometry is not None:
        findings |= sharpen(fits, ids, priors, photometry)
    return _table(model, ids, fits, findings)


def sharpen(fits: Fits, ids: np.ma.MaskedArray, priors: Any, photometry: Any) -> Findings:
    """Sharpen the fits in place. Gaia's colour and temperature came from XP, so add nothing."""
    from ..constraints.combine import Posterior, constrain

    def outer(slope: np.ndarray) -> np.ndarray:
        return slope[:, :, None] * slope[:, None, :]

    if isinstance(photometry, str | PathLike):
        photometry = read_table(photometry)
    if has_fitted_extinction(photometry):  # it came from these very spectra
        kept = [name for name in column_names(photometry) if not name.startswith("extinction_g")]
        photometry = {name: photometry[name] for name in kept}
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
    flags = findings.flags | {"evolved": values["logg"] + values["logg_error"] < EVOLVED_LOGG}
    values |= findings.values | {"reliable": reliable(flags), "flags": flag_text(flags)}
    return build_table(values, findings.descriptions, result_meta(model.name))
