"""Simulated stars for the tests of the spectral fit."""

import numpy as np
from astropy import units as u
from astropy.nddata import StdDevUncertainty
from astropy.table import Table
from specutils import Spectrum

LABELS = ("teff", "logg", "fe_h", "alpha_fe", "vbroad")
DWARF = {"teff": 5600.0, "logg": 4.45, "fe_h": 0.05, "alpha_fe": 0.02, "vbroad": 9.0}
GIANT = {"teff": 4650.0, "logg": 2.3, "fe_h": -0.2, "alpha_fe": 0.08, "vbroad": 6.0}


def population(count, seed=0, vbroad=(4, 16)):
    """Half FGK dwarfs and half red giants, with ids too long for a float."""
    rng = np.random.default_rng(seed)
    giant = np.arange(count) % 2 == 1
    teff = np.where(giant, rng.uniform(4400, 5000, count), rng.uniform(4800, 6400, count))
    fe_h = rng.uniform(-0.6, 0.25, count)
    return Table(
        {
            "source_id": 5937083312263887617 + np.arange(count),
            "teff": teff,
            "logg": np.where(giant, 2.4 + (teff - 4700) / 600, 4.35)
            + rng.uniform(-0.2, 0.2, count),
            "fe_h": fe_h,
            "alpha_fe": 0.04 - 0.2 * fe_h + rng.uniform(-0.05, 0.05, count),
            "vbroad": rng.uniform(*vbroad, count),
        }
    )


def numbers(column):
    """A column as plain floats, NaN where masked."""
    values = np.array(getattr(column, "unmasked", column), dtype=float)
    return np.where(np.ma.getmaskarray(column), np.nan, values)


def label_array(table, suffix=""):
    """The five labels, or one kind of their errors, as (stars, 5)."""
    return np.column_stack([numbers(table[name + suffix]) for name in LABELS])


def shift_in_errors(table, reference, suffix="_error_stat"):
    """The largest difference between two tables' labels, in units of the reference's errors."""
    return np.max(
        np.abs(label_array(table) - label_array(reference)) / label_array(reference, suffix)
    )


def rebuilt(spectrum, *, axis=None, flux=None, error=None, mask=None, unit=u.one):
    """A plain Spectrum with some parts replaced."""
    return Spectrum(
        flux=(spectrum.data if flux is None else flux) * unit,
        spectral_axis=spectrum.spectral_axis if axis is None else axis,
        uncertainty=StdDevUncertainty(spectrum.uncertainty.array if error is None else error),
        mask=mask,
        spectral_axis_index=-1,
    )
