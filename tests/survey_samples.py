"""Simulated surveys for the tests of training: dwarfs, their binaries and their catalogues."""

from dataclasses import replace

import numpy as np
from astropy.table import Table
from star_samples import LABELS

import gaiaspec_specutils as gs
from gaiaspec_specutils.rvs.simulate import add_noise
from gaiaspec_specutils.stellar import main_sequence

#: About what GALAH DR3's labels miss by, for bright dwarfs.
GALAH_ERRORS = dict(zip(LABELS, (75.0, 0.08, 0.055, 0.03, 1.5), strict=True))


def dwarfs(count, seed=0):
    """Labels spread as those of the paper's training set are."""
    rng = np.random.default_rng(seed)
    teff = np.clip(rng.normal(5750, 480, count), 4400, 6850) + rng.uniform(-100, 100, count)
    fe_h = np.clip(rng.normal(-0.05, 0.24, count), -1.0, 0.45)
    return Table(
        {
            "source_id": 5937083312263887617 + 128 * (1_000_000 * seed + np.arange(count)),
            "teff": teff,
            "logg": 4.66 - (teff - 4400) / 7000 - rng.random(count) * (teff - 4000) / 8000,
            "fe_h": fe_h,
            "alpha_fe": 0.03 - 0.2 * fe_h + rng.normal(0, 0.05, count),
            "vbroad": 4 + rng.gamma(2, 1 + np.clip(teff - 5900, 0, None) / 200).clip(max=45),
        }
    )


def measured(labels, seed=0):
    """The labels as a survey would give them, with their errors."""
    rng, table = np.random.default_rng([seed, 1]), labels.copy()
    for name, error in GALAH_ERRORS.items():
        table[name] += rng.normal(0, error, len(table))
        table[f"{name}_error"] = error
    table["vbroad"] = abs(table["vbroad"])
    return table


def observe(labels, snr=140, seed=0, companions=0):
    """A batch of spectra, of which the last few have a cooler companion at another velocity."""
    rng, model = np.random.default_rng([seed, 2]), gs.CannonModel.read()
    batch = model.predict(labels, None, None)[0]
    if companions:
        first = labels[-companions:]
        second = first.copy()
        second["teff"] = rng.uniform(4200, first["teff"])
        second["logg"], second["vbroad"] = 4.6, 5.0
        second["velocity"] = rng.normal(0, 20, companions)
        light = [main_sequence.log_flux(np.array(star["teff"])) for star in (first, second)]
        share = 1 / (1 + np.exp(light[0] - light[1]))[:, None]
        flux = batch.flux.copy()
        flux[-companions:] += share * (model(second).data - flux[-companions:])
        batch = replace(batch, flux=flux)
    return add_noise(batch, snr, rng)


def galah_dr3(labels):
    """A catalogue with GALAH DR3's columns, every row of which passes the cuts."""
    table = Table({"sobject_id": np.arange(len(labels)), "dr3_source_id": labels["source_id"]})
    for name, error in GALAH_ERRORS.items():
        table[name], table[f"e_{name}"] = labels[name], np.full(len(labels), error)
    for name in ("flag_sp", "flag_fe_h", "flag_alpha_fe"):
        table[name] = np.zeros(len(labels), int)
    table["snr_c3_iraf"], table["ruwe_dr2"] = np.full((2, len(labels)), [[150.0], [1.0]])
    return table
