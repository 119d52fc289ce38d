"""Simulated XP spectra for the tests."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from astropy.table import Table

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import to_batches

LABELS = ("teff", "logg", "fe_h", "alpha_fe", "extinction_g")
GIANT = {"teff": 4700, "logg": 2.4, "fe_h": -0.1, "alpha_fe": 0.05, "extinction_g": 1.0}
DWARF = {"teff": 5600, "logg": 4.4, "fe_h": 0.0, "alpha_fe": 0.02, "extinction_g": 0.1}


def population(count, seed=0):
    """Giants and dwarfs on their sequences, with ids from all over the sky."""
    rng = np.random.default_rng(seed)
    giant, along = np.arange(count) % 2 == 0, rng.random(count)
    fe_h = rng.uniform(-0.6, 0.25, count)
    return Table(
        {
            "source_id": rng.integers(2**40, 12 * 2**59, count),
            "teff": np.where(giant, 4100 + 800 * along - 350 * fe_h, 4500 + 1700 * along),
            "logg": np.where(giant, 1.5 + 1.5 * along, 4.62 - 0.35 * along),
            "fe_h": fe_h,
            "alpha_fe": 0.04 * giant - 0.12 * fe_h,
            "extinction_g": rng.uniform(0.05, np.where(giant, 2.0, 0.4)),
        }
    )


def simulated(labels, magnitude=12.0, seed=0):
    """A batch, which is easier to alter than a Spectrum."""
    return to_batches(gs.XPModel.read().simulate(labels, magnitude=magnitude, seed=seed))[0]


@cache
def stars():
    """The labels, spectra and fits of 100 bright stars. Do not write to them."""
    labels = population(100)
    batch = simulated(labels)
    return labels, batch, gs.fit_xp(batch)


def times(batch, factor, **changes):
    return replace(batch, flux=batch.flux * factor, error=batch.error * factor, **changes)


def values(table, name):
    """A column as plain numbers, with NaN where it is masked."""
    return table[name].filled(np.nan).value


def shifts(first, second, name):
    """The differences of two fits, in errors of the first."""
    return np.abs(values(first, name) - values(second, name)) / values(first, f"{name}_error")


def coefficients(count, bp_bases=55):
    """A table of continuous spectra, with random coefficients and valid correlations."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"source_id": 1 + np.arange(count), "solution_id": 4545469030156206080})
    for band, bases in (("bp", bp_bases), ("rp", 55)):
        correlations = np.corrcoef(rng.normal(size=(bases, 80)))[np.tril_indices(bases, -1)]
        frame[f"{band}_n_parameters"], frame[f"{band}_standard_deviation"] = bases, 1.2
        frame[f"{band}_coefficients"] = list(rng.normal(np.eye(bases)[0] * 900, 5, (count, bases)))
        frame[f"{band}_coefficient_errors"] = list(rng.uniform(0.5, 2, (count, bases)))
        frame[f"{band}_coefficient_correlations"] = list(rng.random((count, 1)) * correlations)
    return frame
