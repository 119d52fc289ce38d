"""Gaia rows for stars of known properties."""

import numpy as np
from astropy.table import Table

from gaiaspec_specutils.stellar import isochrones, relations
from gaiaspec_specutils.stellar.observables import Star

#: The Sun at 50 pc: absolute G of 4.67, and BP - RP of 0.82.
SOLAR_ROW = {"parallax": 20, "parallax_error": 0.02, "phot_g_mean_mag": 8.165, "bp_rp": 0.82}


def model_stars(count, teff, logg, seed=0):
    """Stars drawn from the bundled population, within ranges of temperature and gravity."""
    stars = isochrones.population()
    inside = (np.digitize(stars.teff, teff) == 1) & (np.digitize(stars.logg, logg) == 1)
    weight = inside * (np.abs(stars.fe_h + 0.1) < 0.35) * stars.weight
    rows = np.random.default_rng(seed).choice(len(weight), count, p=weight / weight.sum())
    names = ("teff", "logg", "fe_h", "log_luminosity", "log_mass", "log_age")
    table = Table({name: getattr(stars, name)[rows] for name in names})
    table["alpha_fe"], table["vbroad"], table["source_id"] = 0.03, 5.0, np.arange(1, count + 1)
    return table


def gaia_rows(truth, extinction=0.0, parallax=10.0):
    """Noiseless rows. Stars without a luminosity get that of the grid's mass at their gravity."""
    teff, logg, fe_h = (np.array(truth[name], float) for name in ("teff", "logg", "fe_h"))
    log_luminosity = np.zeros(len(teff))
    for _ in range(40):
        log_mass = relations.log_mass(teff, log_luminosity, fe_h)
        log_luminosity += isochrones.gravity(log_mass, teff, log_luminosity) - logg
    star = Star(teff, logg, fe_h, extinction, 0.0)
    magnitude = 2.5 * (
        star.log_luminosity(0.0) - truth.columns.get("log_luminosity", log_luminosity)
    )
    table = Table({"source_id": truth["source_id"], "bp_rp": star.colour()})
    table["phot_g_mean_mag"] = magnitude - 5 * np.log10(parallax / 100)
    table["parallax"], table["parallax_error"], table["b"] = parallax - 0.02, 0.02, 10.0
    return table
