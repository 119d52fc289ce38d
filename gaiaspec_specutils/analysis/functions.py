"""The specutils-style functions: a spectrum in, a table out."""

from os import PathLike
from typing import Any

from astropy.table import QTable

from .fitter import RVSFitter
from .model import CannonModel

ModelLike = CannonModel | str | PathLike[str] | None


def fit_labels(
    spectrum: Any,
    *,
    model: ModelLike = None,
    priors: Any = None,
    photometry: Any = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
) -> QTable:
    """Fit Teff, log g, [Fe/H], [alpha/Fe] and broadening, with errors and flags.

    Parameters
    ----------
    spectrum : `~specutils.Spectrum`, list of them, or `~specutils.SpectrumCollection`
        One star or a stack, with uncertainties, covering 30% or more of 846-870 nm. It need not be
        normalised, and may be shifted by up to 500 km/s.
    model : `CannonModel` or path, optional
        The default is the bundled model, trained on synthetic spectra and calibrated on real ones.
    priors : mapping or table, optional
        Gaussian priors, as ``{label: (value, error)}`` with scalars or one entry per star, or as
        a table with ``<label>`` and ``<label>_error`` columns.
    photometry : table, optional
        Gaia catalogue rows, matched by source id. Parallax, G and colour constrain the labels.
    resolving_power : float, optional
        For another instrument: a Gaussian profile of this resolving power replaces that of RVS.
    medium : {"vacuum", "air"}
        Of the wavelengths.

    Returns
    -------
    `~astropy.table.QTable`
        One row per star, in the order given. Quote ``<label>_error``, and check ``reliable``.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> giant = dict(teff=4700, logg=2.4, fe_h=-0.1, alpha_fe=0.05, vbroad=5)
    >>> row = gs.fit_labels(gs.simulate_rvs(giant, seed=1))[0]
    >>> print(row["reliable"], row["flags"])
    True evolved
    """
    fitter = RVSFitter(model, resolving_power=resolving_power, medium=medium)
    return fitter(spectrum, priors=priors, photometry=photometry).table
