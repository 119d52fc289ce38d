"""Simulated K dwarfs, alone and in pairs at one velocity, for the test of excess luminosity."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.results import has_any
from gaiaspec_specutils.io import to_batches
from gaiaspec_specutils.stellar import isochrones
from gaiaspec_specutils.stellar.observables import Star

COUNT, SNR, PARALLAX = 600, 100, 10.0
#: The scatter of real dwarfs that is added to G and to BP - RP, in mag.
G_SCATTER, COLOUR_SCATTER = 0.04, 0.015


def bundled_dwarfs() -> pd.DataFrame:
    """The bundled population, with absolute magnitudes."""
    stars = isochrones.population()
    names = ("teff", "logg", "fe_h", "log_luminosity", "log_age", "weight")
    table = pd.DataFrame({name: getattr(stars, name) for name in names})
    table = table.assign(mass=10**stars.log_mass).query("logg > 4.3 and -0.55 < fe_h < 0.35")
    star = Star(*table[["teff", "logg", "fe_h"]].to_numpy().T, 0.0, 0.0)
    g = 2.5 * (star.log_luminosity(0.0) - table["log_luminosity"])
    return table.assign(abs_g=g, colour=star.colour())


def published_dwarfs(path: Path) -> pd.DataFrame:
    """A grid as it was published, with its own magnitudes."""
    table = pd.read_parquet(path).rename(columns={"feh": "fe_h", "mh": "fe_h"})
    table = table.query("logg > 4.3 and -0.55 < fe_h < 0.35 and 9 <= log_age <= 10")
    return table.assign(colour=table["abs_bp"] - table["abs_rp"], weight=10 ** table["log_age"])


def _companions(grid: pd.DataFrame, primaries: pd.DataFrame, ratio: np.ndarray) -> pd.DataFrame:
    """Stars of the same [Fe/H], about 4 Gyr old, and of a share of the mass."""
    rows, grid = [], grid.query("9.5 < log_age < 9.7").sort_values("mass")
    names = ["teff", "logg", "abs_g", "colour"]
    sequences = dict(list(grid.groupby("fe_h")))
    for fe_h, mass in zip(primaries["fe_h"], primaries["mass"] * ratio, strict=True):
        sequence = sequences[fe_h]
        rows.append([np.interp(mass, sequence["mass"], sequence[name]) for name in names] + [fe_h])
    return pd.DataFrame(rows, columns=[*names, "fe_h"])


def _found(stars: list[pd.DataFrame], rng: np.random.Generator) -> float:
    """The share of systems in which the luminosity shows a companion."""
    model = gs.CannonModel.read()
    g, colour = (np.array([star[name] for star in stars]) for name in ("abs_g", "colour"))
    red = 10 ** (-0.4 * (g - 0.6 * colour))
    total = [-2.5 * np.log10(each.sum(axis=0)) for each in (10 ** (-0.4 * g), red)]
    blue = -2.5 * np.log10(np.sum(red * 10 ** (-0.4 * colour), axis=0))
    rows = {
        "source_id": np.arange(1, COUNT + 1),
        "parallax": rng.normal(PARALLAX - 0.02, 0.02, COUNT),
        "parallax_error": np.full(COUNT, 0.02),
        "phot_g_mean_mag": rng.normal(total[0] + 5 * np.log10(100 / PARALLAX), G_SCATTER),
        "bp_rp": rng.normal(blue - total[1], COLOUR_SCATTER),
    }
    labels = [star[["teff", "logg", "fe_h"]].assign(alpha_fe=0.03, vbroad=4.0) for star in stars]
    each = np.array([model(star.assign(teff=star["teff"].clip(3500))).data for star in labels])
    blend = np.einsum("sn,snp->np", red / red.sum(axis=0), each)
    batch = to_batches(gs.simulate_rvs(labels[0], SNR, rng))[0]
    ids = np.ma.MaskedArray(rows["source_id"], False)
    batch = replace(batch, flux=batch.flux + blend - each[0], source_id=ids)
    table = gs.fit_labels(batch, photometry=rows)
    return has_any(table["binary_evidence"], "luminosity").mean()


def pair_rows(data: Path) -> Iterator[list[str]]:
    """False alarms and detections, with the photometry of three grids."""
    yield ["Stars drawn from", "Single stars", "Pairs, mass ratio 0.8-1", "Pairs, 0.6-0.8"]
    rng = np.random.default_rng(1)
    for name, grid in {
        "The bundled grid": bundled_dwarfs(),
        "MIST, uncalibrated": published_dwarfs(data / "isochrones" / "mist.parquet"),
        "PARSEC, uncalibrated": published_dwarfs(data / "isochrones" / "parsec.parquet"),
    }.items():
        k_dwarfs = grid.query("3900 < teff < 5300")
        primaries = k_dwarfs.sample(COUNT, replace=True, weights="weight", random_state=rng)
        shares = [_found([primaries], rng)]
        for ratios in ((0.8, 1.0), (0.6, 0.8)):
            secondaries = _companions(grid, primaries, rng.uniform(*ratios, COUNT))
            shares.append(_found([primaries, secondaries], rng))
        yield [name, *(f"{share:.1%}" for share in shares)]
