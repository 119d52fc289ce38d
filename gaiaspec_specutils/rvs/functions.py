"""The specutils-style functions: a spectrum in, a table out."""

from functools import partial
from os import PathLike
from typing import Any

from astropy.table import QTable

from .chunk import Diagnostic
from .diagnostics.combined import activity, activity_and_binarity, binarity
from .diagnostics.regions import rest_windows
from .fitter import RVSFitter
from .model import CannonModel

ModelLike = CannonModel | str | PathLike[str] | None

#: What `characterize` adds to the fit, as `RVSFitter` takes it.
DIAGNOSTICS: tuple[Diagnostic, ...] = (activity_and_binarity,)


def fit_labels(
    spectrum: Any,
    *,
    model: ModelLike = None,
    priors: Any = None,
    photometry: Any = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    isochrone_prior: bool = True,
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
    isochrone_prior : bool
        Weigh the labels by where stars lie on isochrones, if the model has such a prior, as the
        bundled one does. False gives the labels of the spectrum alone.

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
    fitter = RVSFitter(
        model, resolving_power=resolving_power, medium=medium, isochrone_prior=isochrone_prior
    )
    return fitter(spectrum, priors=priors, photometry=photometry).table


def characterize(
    spectrum: Any,
    *,
    model: ModelLike = None,
    priors: Any = None,
    photometry: Any = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    isochrone_prior: bool = True,
) -> QTable:
    """Fit the labels, and tell active, binary and evolved stars apart.

    Parameters
    ----------
    spectrum, model, priors, photometry, resolving_power, medium, isochrone_prior
        As in `fit_labels`. Priors and photometry constrain the labels only: the scores of activity
        and binarity come from the spectrum.

    Returns
    -------
    `~astropy.table.QTable`
        The table of `fit_labels`, with the columns of `calcium_activity`, ``delta_chi2`` and
        ``binary_score``. ``flags`` may also hold ``active``, ``binary_candidate`` and
        ``large_delta_velocity``. A masked score means that there is no verdict.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> dwarf = dict(teff=5400, logg=4.5, fe_h=0.1, alpha_fe=0, vbroad=5)
    >>> row = gs.characterize(gs.simulate_rvs(dwarf, seed=1))[0]
    >>> print(row["activity_score"] < 1, row["binary_score"] < 1, row["reliable"])
    True True True
    """
    fitter = RVSFitter(
        model, resolving_power=resolving_power, medium=medium, isochrone_prior=isochrone_prior
    )
    return fitter(spectrum, priors=priors, photometry=photometry, diagnostics=DIAGNOSTICS).table


def calcium_activity(
    spectrum: Any,
    regions: Any = None,
    *,
    model: ModelLike = None,
    priors: Any = None,
    photometry: Any = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    isochrone_prior: bool = True,
) -> QTable:
    """Measure chromospheric emission in the calcium triplet, against the best-fitting quiet star.

    Parameters
    ----------
    spectrum, model, priors, photometry, resolving_power, medium, isochrone_prior
        As in `fit_labels`.
    regions : `~specutils.SpectralRegion` or list of them, optional
        Where to measure, in the star's rest frame and the spectrum's ``medium``. The default is
        849.5-850.5, 854-855 and 866-867 nm. They change neither the fit nor the verdict.

    Returns
    -------
    `~astropy.table.QTable`
        The table of `fit_labels`, with ``chi2_ca``; the residual equivalent widths ``ew_850``,
        ``ew_854`` and ``ew_866`` (each region is named for its centre in nm) and ``ew_core``,
        which are negative for emission; their errors; ``activity_score``; and the flag ``active``.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> dwarf = dict(teff=5400, logg=4.5, fe_h=0.1, alpha_fe=0, vbroad=5)
    >>> row = gs.calcium_activity(gs.simulate_rvs(dwarf, seed=1))[0]
    >>> print(abs(row["ew_854"]) < 3 * row["ew_854_error"])
    True
    """
    fitter = RVSFitter(
        model, resolving_power=resolving_power, medium=medium, isochrone_prior=isochrone_prior
    )
    diagnostic = partial(activity, windows=rest_windows(regions, medium, fitter.model.settings))
    return fitter(spectrum, priors=priors, photometry=photometry, diagnostics=[diagnostic]).table


def fit_binary(
    spectrum: Any,
    *,
    model: ModelLike = None,
    priors: Any = None,
    photometry: Any = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    isochrone_prior: bool = True,
    all_pairs: bool = False,
) -> QTable:
    """Fit two dwarfs of the same chemistry, and compare them with one star. Giants are not tested.

    Parameters
    ----------
    spectrum, model, priors, photometry, resolving_power, medium, isochrone_prior
        As in `fit_labels`. Priors and photometry apply to the single star's labels only.
    all_pairs : bool
        Also give the best pair of stars that are not candidates. For a single star that pair is
        a fit to noise.

    Returns
    -------
    `~astropy.table.QTable`
        The table of `fit_labels`, with ``delta_chi2``, ``binary_score``, ``improvement_fraction``
        and the flags ``binary_candidate`` and ``large_delta_velocity``. Candidates also get both
        stars' labels (``teff_1``, ``teff_2`` and so on, the hotter star first), ``flux_ratio``,
        ``mass_ratio`` and ``delta_velocity``, each with its error.

    Examples
    --------
    >>> import gaiaspec_specutils as gs
    >>> dwarf = dict(teff=5400, logg=4.5, fe_h=0.1, alpha_fe=0, vbroad=5)
    >>> row = gs.fit_binary(gs.simulate_rvs(dwarf, seed=1))[0]
    >>> print(row["delta_chi2"] >= 0, "binary_candidate" in row["flags"])
    True False
    """
    fitter = RVSFitter(
        model, resolving_power=resolving_power, medium=medium, isochrone_prior=isochrone_prior
    )
    diagnostic = partial(binarity, all_pairs=all_pairs)
    return fitter(spectrum, priors=priors, photometry=photometry, diagnostics=[diagnostic]).table
