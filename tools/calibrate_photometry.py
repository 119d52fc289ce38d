"""Fit the colour relation, score the photometric constraints, and write the manual's tables.

Usage: ``python -m tools.calibrate_photometry DATA [--grid WORK/grid.npz]``. The fitted numbers
that it prints belong in ``gaiaspec_specutils/constraints/photometry_relations.py``.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.stats import median_abs_deviation

import gaiaspec_specutils as gs
from gaiaspec_specutils.catalog.columns import label_columns
from gaiaspec_specutils.constraints import photometry_relations as relations
from gaiaspec_specutils.constraints.photometry import ZERO_POINT, matched_stars
from gaiaspec_specutils.constraints.priors import constrain
from gaiaspec_specutils.io import SpectrumBatch, to_batches
from gaiaspec_specutils.rvs.chunk import Labels

from .spectral_model.grid import LABELS, Grid
from .spectral_model.solar import corrected
from .spectral_model.validate_simulated import DRAWS, groups, observed

TABLES = Path(__file__).parents[1] / "docs" / "tables"
FOLDS = 5
#: The colour is calibrated on stars whose expected extinction is below this.
CLEAR = 0.06
#: The references give no [Fe/H]. The dwarfs of JINAbase, a catalogue of halo stars, get this.
HALO_FE_H = -2.0
#: The simulation's S/N, and its scatters: mag, mag, and shares of the mass and the parallax.
SNR, COLOUR, EXTINCTION, MASS, PARALLAX = 140, 0.02, 0.05, 0.08, 0.01


def _spread(values: np.ndarray) -> float:
    return float(median_abs_deviation(values, scale="normal"))


def _gravity(teff: np.ndarray, fe_h: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """The log g at which the relations give an absolute magnitude."""
    logg = np.full(len(teff), 4.0)
    for _ in range(30):
        logg = np.clip(logg + 0.3 * (magnitude - relations.absolute_g(teff, logg, fe_h)), 0, 5.5)
    return logg


def read_references(data: Path) -> pd.DataFrame:
    """Stars with a reference temperature, with their photometric gravity and dereddened colour."""
    table = pd.read_parquet(data / "teff" / "labelled.parquet").drop_duplicates("source_id")
    stars = matched_stars(table, np.ma.MaskedArray(table["source_id"].to_numpy(), False))
    teff, halo = table["teff_ref"].to_numpy(), (table["ref_survey"] == "JINAbase").to_numpy()
    fe_h = np.where(halo, HALO_FE_H, relations.TYPICAL_FE_H)
    magnitude = stars.magnitude - stars.extinction
    logg = _gravity(teff, fe_h, magnitude)
    table = table.assign(teff=teff, logg=logg, fe_h=fe_h, magnitude=magnitude)
    table["colour"] = stars.colour - relations.REDDENING_PER_EXTINCTION * stars.extinction
    # Halo giants' reference temperatures are on a cooler scale, and Amarsi's stars mix populations.
    unsuited = (halo & (logg < 3.5)) | (table["ref_survey"] == "Amarsi2019")
    # Partly photometric references join the fit only for F stars, of which the others have few.
    unsuited |= table["weak_reference"] & (teff < 6200)
    table["calibrates"] = (stars.extinction < CLEAR) & ~unsuited
    coolest, *_, hottest = relations.COLOUR_KNOTS
    return table[table["teff"].between(coolest, hottest, "neither")].dropna(
        subset=["logg", "colour"]
    )


def _terms(stars: pd.DataFrame, warmer: float = 0.0) -> np.ndarray:
    teff, logg, fe_h = stars[["teff", "logg", "fe_h"]].to_numpy().T
    units = np.eye(len(relations.COLOUR_COEFFICIENTS))
    return np.column_stack([relations.colour(teff + warmer, logg, fe_h, unit) for unit in units])


def fit_colour(stars: pd.DataFrame) -> np.ndarray:
    """The coefficients, by a fit that resists outliers."""
    terms, colour = _terms(stars), stars["colour"].to_numpy()
    start = np.linalg.lstsq(terms, colour)[0]
    return least_squares(lambda c: terms @ c - colour, start, loss="soft_l1", f_scale=0.02).x


def held_out(stars: pd.DataFrame) -> pd.DataFrame:
    """Each star's miss, in mag and in K, by a relation that never saw its sky cell."""
    parts = []
    for fold in range(FOLDS):
        out = stars["sky_cell"] % FOLDS == fold
        coefficients, part = fit_colour(stars[~out]), stars[out]
        miss = part["colour"] - _terms(part) @ coefficients
        slope = (_terms(part, 1.0) - _terms(part, -1.0)) @ coefficients / 2
        parts.append(part.assign(miss=miss, miss_teff=miss / slope))
    return pd.concat(parts)


def print_fitted(references: pd.DataFrame, scored: pd.DataFrame) -> None:
    """The block of fitted numbers, as Python."""
    nearest = np.abs(np.subtract.outer(scored["teff"].to_numpy(), relations.SCATTER_KNOTS))
    misses = scored["miss"].abs().groupby(nearest.argmin(axis=1))
    reddened = references[references["ag_gspphot"] > 0.1]
    ratio = (reddened["ebpminrp_gspphot"] / reddened["ag_gspphot"]).median()
    print(f"COLOUR_COEFFICIENTS = {tuple(fit_colour(scored).round(3).tolist())}")
    print(f"COLOUR_SCATTER = {tuple(misses.quantile(0.683).round(3).tolist())}")
    print(f"REDDENING_PER_EXTINCTION = {ratio:.3f}\n")


def real_rows(data: Path, references: pd.DataFrame, scored: pd.DataFrame) -> Iterator[list[str]]:
    """The relations against reference labels."""

    def row(name: str, miss: np.ndarray, digits: int) -> list[str]:
        return [
            name,
            str(len(miss)),
            f"{np.median(miss):+.{digits}f}",
            f"{_spread(miss):.{digits}f}",
        ]

    yield ["Photometric minus reference value", "Stars", "Median", "Scatter (1.48 MAD)"]
    scored = scored[~scored["weak_reference"]]
    dwarf, teff = scored["logg"] > 3.5, scored["teff"]
    for name, chosen in {
        "dwarfs of 3700-4500 K": dwarf & teff.between(3700, 4500),
        "dwarfs of 4500-6500 K": dwarf & teff.between(4500, 6500),
        "dwarfs of 6500-7500 K": dwarf & teff.between(6500, 7500),
        "giants": ~dwarf & teff.between(*relations.COLOUR_RANGE),
    }.items():
        yield row(f"Teff (K), {name}", scored["miss_teff"][chosen].to_numpy(), 0)

    galah = pd.read_csv(data / "tables" / "galah_dr3_m67.csv").query("flag_sp == 0")
    galah = galah.drop_duplicates("dr3_source_id").dropna(subset=["teff", "logg", "fe_h"])
    galah = galah.join(references.set_index("source_id")["magnitude"], "dr3_source_id", "inner")
    teff, logg, fe_h, magnitude = galah[["teff", "logg", "fe_h", "magnitude"]].to_numpy().T
    yield row("log g, GALAH DR3 stars of M67", _gravity(teff, fe_h, magnitude) - logg, 3)

    path = data / "tables" / "PecautMamajek_table.csv"
    types = pd.read_csv(path, sep=r"\s+", usecols=["Teff", "Msun", "logL"])
    types = types.apply(pd.to_numeric, errors="coerce").dropna().query("4800 <= Teff <= 7500")
    teff, mass, log_luminosity = types[["Teff", "Msun", "logL"]].to_numpy().T
    log_area = log_luminosity - 4 * np.log10(teff / relations.SOLAR_TEFF)
    bolometric = relations.SOLAR_BOLOMETRIC - 2.5 * log_luminosity
    found = _gravity(teff, 0 * teff, bolometric - relations.bolometric_correction(teff))
    miss = found - (relations.SOLAR_LOGG + np.log10(mass) - log_area)
    yield row("log g, Pecaut & Mamajek's types of 4800-7500 K (mass only)", miss, 3)


def conflict_rows(references: pd.DataFrame) -> Iterator[list[str]]:
    """How often real photometry conflicts with reference temperatures taken as good to 100 K.

    The stars are those that the colour was not fitted to. Their gravity is the photometric one,
    so this tests the colour, the dust and ``teff_gspphot``.
    """
    core = gs.CannonModel.read().core
    stars = references[~references["calibrates"] & references["teff"].between(3900, 7500)]
    stars = stars[stars["logg"].between(1, 5)]
    values = stars.assign(alpha_fe=0.0, vbroad=5.0)[list(LABELS)].to_numpy()
    coordinates = core.scaling.coordinates(values)
    sigma = core.scaling.coordinates(values + np.array([100, 0.2, 0.2, 0.1, 5])) - coordinates
    covariance = sigma[:, :, None] ** 2 * np.eye(len(LABELS))
    ids = np.ma.MaskedArray(stars["source_id"].to_numpy(), False)
    found = constrain(core, Labels(coordinates, covariance, covariance), ids, None, stars)[1]
    conflict = found.flags["prior_conflict"]
    gspphot = np.char.find(found.values["constraints"], "teff_gspphot") >= 0
    yield ["Distance", "Stars", "prior_conflict", "teff_gspphot used"]
    near = stars["parallax"].to_numpy() > 5
    for name, chosen in {"Within 200 pc": near, "Beyond": ~near}.items():
        shares = [f"{part[chosen].mean():.2%}" for part in (conflict, gspphot)]
        yield [name, str(chosen.sum()), *shares]


def simulated_dwarfs(
    model: gs.CannonModel, grid: Path | None, rng: np.random.Generator
) -> tuple[np.ndarray, SpectrumBatch]:
    """Labels and spectra: those left out of a grid's training set, or else the model's own."""
    if grid is not None:
        left_out = corrected(Grid.read(grid), grid.with_name("sun.npz")).split()[1]
        return observed(model, groups(left_out)["FGK dwarfs"], SNR, rng)
    truth = rng.uniform([4500, 4.1, -0.6, 0.0, 2], [6600, 4.6, 0.3, 0.2, 25], (DRAWS, len(LABELS)))
    return truth, to_batches(gs.simulate_rvs(truth, SNR, rng, model=model))[0]


def simulated_catalogue(truth: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Gaia rows at 200 pc that follow the relations, but for the simulation's scatters."""
    atmosphere, parallax = truth.T[:3], 5.0
    extinction, noise = rng.uniform(0, 0.4, len(truth)), rng.standard_normal((4, len(truth)))
    absolute = relations.absolute_g(*atmosphere) - 2.5 * np.log10(1 + MASS * noise[0])
    reddened = relations.colour(*atmosphere) + relations.REDDENING_PER_EXTINCTION * extinction
    columns = {
        "source_id": np.arange(1, len(truth) + 1),
        "phot_g_mean_mag": absolute + extinction - 5 * np.log10(parallax / 100),
        "bp_rp": reddened + COLOUR * noise[1],
        "parallax": parallax * (1 + PARALLAX * noise[2]) - ZERO_POINT,
        "parallax_error": parallax * PARALLAX,
        "extinction_g": extinction + EXTINCTION * noise[3],
        "extinction_g_error": EXTINCTION,
    }
    return pd.DataFrame(columns)


def simulated_rows(grid: Path | None) -> Iterator[list[str]]:
    """The rms miss of each label and, in brackets, its median total error."""
    model, rng = gs.CannonModel.read(), np.random.default_rng(1)
    truth, spectra = simulated_dwarfs(model, grid, rng)
    catalogue = simulated_catalogue(truth, rng)
    spectra = replace(spectra, source_id=np.ma.MaskedArray(catalogue["source_id"], False))
    floorless = gs.CannonModel(replace(model.core, floor=0 * model.core.floor))
    origin = "the model's own spectra" if grid is None else "spectra left out of training"
    yield [f"{DRAWS} draws from {origin}", "Teff (K)", "log g", "[Fe/H]", "prior_conflict"]
    for name, fitted, photometry in [
        ("Spectrum alone", model, None),
        ("With photometry", model, catalogue),
        ("With photometry, error floor set to zero", floorless, catalogue),
    ]:
        table = gs.fit_labels(spectra, model=fitted, photometry=photometry)
        rms = np.sqrt(np.nanmean((label_columns(table, LABELS)[0] - truth) ** 2, axis=0))
        errors = label_columns(table, [f"{label}_error" for label in LABELS])[0]
        error = np.nanmedian(errors, axis=0)
        cells = [f"{rms[i]:.{n}f} ({error[i]:.{n}f})" for i, n in enumerate((0, 3, 3))]
        conflicts = np.mean(["prior_conflict" in flags for flags in table["flags"]])
        yield [name, *cells, f"{conflicts:.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of reference data")
    parser.add_argument(
        "--grid", type=Path, help="the synthesis's grid.npz, with sun.npz beside it"
    )
    options = parser.parse_args()
    references = read_references(options.data)
    scored = held_out(references[references["calibrates"]])
    print_fitted(references, scored)
    tables = {
        "photometry_real": real_rows(options.data, references, scored),
        "photometry_conflicts": conflict_rows(references),
        "photometry_simulated": simulated_rows(options.grid),
    }
    for name, rows in tables.items():
        path, finished = TABLES / f"{name}.csv", list(rows)
        with path.open("w", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(finished)
        print(path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
