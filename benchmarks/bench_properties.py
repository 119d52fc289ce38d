"""Stellar properties, and what priors and photometry add to a fit."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from astropy.table import Table
from harness import Case
from peers import thecannon_test_step

import gaiaspec_specutils as gs
from gaiaspec_specutils.stellar import isochrones
from gaiaspec_specutils.stellar.observables import Star


def catalogue(count: int) -> Table:
    """Labels and Gaia rows of a sample of FGK dwarfs and giants that was chosen by brightness."""
    stars, rng = isochrones.population(), np.random.default_rng(5)
    weight = stars.weight * 10**stars.log_luminosity
    weight *= (stars.fe_h > -0.7) & (np.abs(stars.teff - 5400) < 1200)
    rows = rng.choice(len(weight), count, p=weight / weight.sum())
    star = Star(stars.teff[rows], stars.logg[rows], stars.fe_h[rows], 0.1, 0.0)
    table = Table({"source_id": np.arange(1, count + 1), "bp_rp": star.colour()})
    table["phot_g_mean_mag"] = 2.5 * (star.log_luminosity(0.0) - stars.log_luminosity[rows]) + 8.5
    table["parallax"], table["parallax_error"] = 2.0, 0.02
    for name, error in (("teff", 80.0), ("logg", 0.15), ("fe_h", 0.08)):
        table[name], table[f"{name}_error"] = getattr(star, name), error
    table["alpha_fe"], table["vbroad"] = 0.03, 5.0
    return table


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    for count in (1, 100, 5000):
        table = catalogue(count)
        yield Case("add_stellar_properties", count, partial(gs.add_stellar_properties, table))
    table["parallax"] = np.nan
    yield Case(
        "add_stellar_properties, no parallax", count, partial(gs.add_stellar_properties, table)
    )
    for count in (1, 2000):
        table, fewer = catalogue(count), min(count, 500)
        rows = table["source_id", "parallax", "parallax_error", "phot_g_mean_mag", "bp_rp"]
        fit = partial(gs.fit_labels, gs.simulate_rvs(table, seed=1), photometry=rows)
        peer = "thecannon test step", thecannon_test_step(fewer), fewer
        yield Case("fit_labels with photometry", count, fit, *peer)
