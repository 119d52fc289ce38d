"""Simulated RVS spectra."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from astropy import units as u

from ..cannon.model.instrument import RVS
from ..exceptions import InputError
from ..io import GaiaSpectrum, SpectrumBatch, to_spectrum
from .model import CannonModel, as_model

_ROWS_AT_ONCE = 256


def simulate_rvs(
    labels: Any,
    snr: Any = 100,
    seed: int | np.random.Generator | None = None,
    *,
    model: CannonModel | str | PathLike[str] | None = None,
    wavelength: u.Quantity | None = None,
) -> GaiaSpectrum:
    """Model spectra with the correlated noise of RVS mean spectra.

    Parameters
    ----------
    labels : table, row or mapping
        The model's labels, and optionally ``velocity`` (km/s) and ``source_id``.
    snr : float or array
        The mean of flux over error, for all stars or for each.
    seed : int or `~numpy.random.Generator`, optional
    model : `CannonModel` or path, optional
        The default is the bundled model.
    wavelength : `~astropy.units.Quantity`, optional
        The default is the RVS grid.

    Returns
    -------
    `~gaiaspec_specutils.GaiaSpectrum`
        1-D for scalar labels, and otherwise one row per star.
    """
    batch, single = as_model(model).predict(labels, wavelength, None)
    spectrum = to_spectrum(add_noise(batch, snr, np.random.default_rng(seed)), single=single)
    spectrum.meta["simulated"] = True
    return spectrum


def add_noise(batch: SpectrumBatch, snr: Any, rng: np.random.Generator) -> SpectrumBatch:
    """Noise-free spectra as RVS would observe them. Errors are the same in all pixels of a star."""
    ratio = np.asarray(snr, dtype=float)
    if ratio.shape not in ((), (len(batch),)) or not np.all((ratio > 0) & (ratio < np.inf)):
        raise InputError(f"snr must be one positive number, or one for each star; got {snr!r}")
    flux, error = batch.flux.copy(), np.empty_like(batch.flux)
    ratio = np.broadcast_to(ratio, len(batch))
    for start in range(0, len(batch), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        error[rows] = (np.nanmean(flux[rows], axis=1) / ratio[rows])[:, None]
        flux[rows] += error[rows] * RVS.draw_noise(batch.wavelength, len(flux[rows]), rng)
    return replace(batch, flux=flux, error=error)
