"""Spectra as plain arrays: what readers produce and what workers are sent."""

from dataclasses import dataclass, replace

import astropy.units as u
import numpy as np


@dataclass(frozen=True)
class SpectrumBatch:
    """Stars on one wavelength grid. Unlike a ``Spectrum``, it can be pickled and is cheap to build.

    Attributes
    ----------
    wavelength : (pixels,) float64
        In nm, ascending.
    flux, error : (stars, pixels) float32 or float64
        The error is a standard deviation in the unit of the flux. NaN marks a bad pixel.
    source_id : (stars,) masked int64
    mask : (stars, pixels) bool, optional
        Further bad pixels, kept apart so that a caller's arrays need not be copied.
    unit : `~astropy.units.Unit`, optional
        Of the flux and its error.
    """

    wavelength: np.ndarray
    flux: np.ndarray
    error: np.ndarray
    source_id: np.ma.MaskedArray
    mask: np.ndarray | None = None
    unit: u.UnitBase = u.dimensionless_unscaled

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: slice | np.ndarray) -> "SpectrumBatch":
        mask = None if self.mask is None else self.mask[rows]
        return replace(
            self,
            flux=self.flux[rows],
            error=self.error[rows],
            source_id=self.source_id[rows],
            mask=mask,
        )
