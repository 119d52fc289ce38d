"""Score the grid and what rests on it: ``python -m tools.isochrones.validate DATA``.

It writes the tables of the manual's pages on photometry and on stellar properties. No star that
calibrated the grid is scored.
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation

import gaiaspec_specutils as gs
from gaiaspec_specutils.cannon.model.scaling import Scaling
from gaiaspec_specutils.catalog.results import Findings, has_any
from gaiaspec_specutils.constraints.combine import Posterior, constrain
from gaiaspec_specutils.stellar import relations

from .calibration import apogee_giants, calibrates, nearby_dwarfs
from .pairs import pair_rows

TABLES = Path(__file__).parents[2] / "docs" / "tables"
GAIA = ["parallax", "parallax_error", "phot_g_mean_mag", "bp_rp"]
Rows = Iterator[list[str]]


def _summary(miss: np.ndarray, form: str) -> list[str]:
    miss = np.asarray(miss)[np.isfinite(miss)]
    scatter = median_abs_deviation(miss, scale="normal")
    return [str(len(miss)), f"{np.median(miss):+{form}}", f"{scatter:{form}}"]


def _held_out(stars: pd.DataFrame) -> pd.DataFrame:
    return stars[~calibrates(stars)]


def relation_rows(data: Path) -> Rows:
    """Temperatures from the colour, and gravities from the parallax."""
    yield ["Photometric minus reference value", "Stars", "Median", "Scatter (1.48 MAD)"]
    dwarfs = _held_out(nearby_dwarfs(data)).query("not weak_reference")
    for name, stars in {
        "dwarfs of 3300-4500 K": dwarfs.query("3300 < teff <= 4500"),
        "dwarfs of 4500-6500 K": dwarfs.query("4500 < teff <= 6500"),
        "dwarfs of 6500-7500 K": dwarfs.query("6500 < teff <= 7500"),
        "giants behind little dust": _held_out(apogee_giants(data)).query("column < 0.2"),
    }.items():
        teff, logg, fe_h, colour = stars[["teff", "logg", "fe_h", "colour"]].to_numpy().T
        cooler, own, warmer = (relations.colour(teff + step, logg, fe_h) for step in (-50, 0, 50))
        yield [f"Teff (K), {name}", *_summary(100 * (colour - own) / (warmer - cooler), ".0f")]

    galah = pd.read_csv(data / "tables" / "galah_dr3_m67.csv").query("flag_sp == 0")
    rows = pd.read_parquet(data / "teff" / "labelled.parquet", columns=["source_id", *GAIA])
    galah = galah.rename(columns={"dr3_source_id": "source_id"}).drop_duplicates("source_id")
    galah = galah.merge(rows.drop_duplicates("source_id"))
    found = gs.add_stellar_properties(galah.drop(columns=["logg", "tmass_id", "sobject_id"]))
    miss = found["logg_isochrone"] - galah["logg"]
    yield ["log g, GALAH DR3 stars of M67", *_summary(miss, ".3f")]


def _constrained(stars: pd.DataFrame) -> Findings:
    """Reference labels stand in for a spectrum's: 80 K, 0.1 dex in [Fe/H], and a loose gravity."""
    scaling = Scaling(("teff", "logg", "fe_h"), ("linear",) * 3, np.zeros(3), np.ones(3))
    covariance = np.tile(np.diag([80, 0.5, 0.1]) ** 2, (len(stars), 1, 1))
    labels = Posterior(stars[list(scaling.names)].to_numpy(float), covariance, covariance)
    ids = np.ma.MaskedArray(stars["source_id"].to_numpy(np.int64), False)
    return constrain(scaling, labels, ids, photometry=stars[["source_id", *GAIA]])[1]


def real_alarm_rows(data: Path) -> Rows:
    """How often real stars conflict with their photometry, or seem overluminous."""
    yield ["Real stars", "Number", "prior_conflict", "luminosity"]
    dwarfs = _held_out(nearby_dwarfs(data))
    more = pd.read_parquet(data / "teff" / "labelled_more.parquet").drop_duplicates("source_id")
    more = more.rename(columns={"teff_ref": "teff", "logg_ref": "logg", "feh_ref": "fe_h"})
    more = more.dropna(subset=["teff", "logg", "fe_h"]).query("not weak_reference")
    for name, stars in {
        "K dwarfs within 70 pc": dwarfs.query("3900 < teff <= 5300"),
        "F and G dwarfs within 70 pc": dwarfs.query("5300 < teff < 7500"),
        "Stars beyond 200 pc, mostly in clusters": more.query("parallax < 5 and teff < 7500"),
    }.items():
        found = _constrained(stars)
        raised = (
            found.flags["prior_conflict"],
            has_any(found.values["binary_evidence"], "luminosity"),
        )
        yield [name, str(len(stars)), *(f"{each.mean():.1%}" for each in raised)]


def kepler_rows(data: Path) -> Rows:
    """The properties of giants against asteroseismology, from APOGEE's Teff and [M/H]."""
    giants = pd.read_parquet(data / "isochrones" / "kepler_giants.parquet")
    giants = giants.dropna(subset="radius_seis")
    labels = {"teff": giants["teff_ref"], "fe_h": giants["mh_ref"]}
    table = giants[["ra", "dec", *GAIA]].assign(**labels, teff_error=50, fe_h_error=0.05)
    found = gs.add_stellar_properties(table)
    blind = gs.add_stellar_properties(table.drop(columns=["ra", "dec"]))
    yield ["Property", "Stars", "Median offset", "Scatter (1.48 MAD)", "Within one error"]
    for title, own, name, reference in [
        ("Radius", found, "radius", "radius_seis"),
        ("Radius, without positions", blind, "radius", "radius_seis"),
        ("log g", found, "logg_isochrone", "logg_seis"),
        ("Mass", found, "mass", "mass_seis"),
        ("Age", found, "age", "age_gyr_miglio"),
    ]:
        truth, value = giants[reference].dropna().align(own[name], join="left")
        if name == "age":
            inside = truth.between(own["age_lower"][truth.index], own["age_upper"][truth.index])
        else:
            inside = (value - truth).abs() < own[f"{name}_error"][truth.index]
        miss, form = (value - truth, ".3f") if title == "log g" else (value / truth - 1, ".1%")
        yield [title, *_summary(miss, form), f"{inside.mean():.0%}"]


def main() -> None:
    """Write and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of reference data")
    data = parser.parse_args().data
    for name, rows in {
        "photometry_real": relation_rows,
        "photometry_conflicts": real_alarm_rows,
        "photometry_pairs": pair_rows,
        "properties_kepler": kepler_rows,
    }.items():
        path, finished = TABLES / f"{name}.csv", list(rows(data))
        with path.open("w", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(finished)
        print(path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
