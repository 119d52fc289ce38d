"""Rebuild the bundled temperature flag, and the tables of scores in its model card."""

import argparse
import io
import lzma
import tempfile
import textwrap
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import teff_thermometer
from astropy.table import Table, vstack

from gaiaspec_specutils.catalog.gaia import Columns, gaia_columns
from gaiaspec_specutils.io import read_table
from gaiaspec_specutils.stellar.dust import whole_column
from gaiaspec_specutils.teff import TeffQualityModel, add_teff_quality
from gaiaspec_specutils.teff.features import TIERS
from gaiaspec_specutils.teff.model import BUNDLED_PATH, THRESHOLDS
from gaiaspec_specutils.teff.thermometer import COLUMNS, Thermometer
from gaiaspec_specutils.teff.training.recipe import train_on_thermometer
from gaiaspec_specutils.teff.training.references import load_references
from gaiaspec_specutils.teff.training.validation import (
    CrossValidation,
    apply_model,
    score_table,
    standard_samples,
)

ROOT = Path(__file__).parents[1]
FIRST_MODEL = ROOT / "tests" / "stored" / "teff_1_bundled.json.xz"
COMPLETE = "all 27 columns"
FLAG = ["sample", "model", "threshold", "stars", "auc", "calibration"]
FLAG += ["precision", "recall", "f1", "median", "p90"]
CORRECTION = ["sample", "model", "stars", "miss", "error_ratio", "coverage", "outliers"]


def section(title: str, table: Table, note: str = "") -> str:
    """A titled reStructuredText table."""
    buffer = io.StringIO()
    table.write(buffer, format="ascii.csv", fill_values=[])
    rows = textwrap.indent(buffer.getvalue().replace("--", ""), "   ")
    text = f"{textwrap.fill(note, 100)}\n\n" if note else ""
    return f"{title}\n{'~' * len(title)}\n\n{text}.. csv-table::\n   :header-rows: 1\n\n{rows}"


def score_section(title: str, scores: Table, names: list[str], note: str = "") -> str:
    """Some columns of scores, as the text that their formats give."""
    scores = scores[scores["stars"] >= 30]
    if "coverage" in names:
        scores = scores[(scores["threshold"] == 250) & ~scores["coverage"].mask]
    cells = {name: [cell.strip() for cell in scores[name].info.iter_str_vals()] for name in names}
    return section(title, Table(cells), note)


def labelled_stars(data: Path) -> Table:
    """Both files of references, with ``original`` marking the stars of the first."""
    first = read_table(data / "teff" / "labelled.parquet")
    more = read_table(data / "teff" / "labelled_more.parquet")
    more = more[~more["in_labelled"]]
    surveys = ["APOGEE_DR17" if name == "APOGEE" else name for name in more["ref_survey"].tolist()]
    more["ref_survey"] = np.char.replace(surveys, " ", "_")
    stars = load_references([first, more], report=print)
    stars["original"] = np.isin(stars["source_id"], first["source_id"])
    return stars[np.isfinite(stars["bp_rp"] + stars["phot_g_mean_mag"])]


def thermometer_line(instrument: Thermometer, stars: Columns, rows: np.ndarray) -> list[str]:
    """The count, the median offset and miss in K, and the share within the error."""
    reading = instrument.measure(stars)
    teff = np.exp(reading["colour_log_teff"])
    miss = (teff - stars["teff_ref"])[rows]
    covered = np.abs(miss) < (teff * reading["colour_width"])[rows]
    offset, size = np.median(miss), np.median(np.abs(miss))
    return [str(rows.sum()), f"{offset:+.0f}", f"{size:.0f}", f"{covered.mean():.2f}"]


def thermometer_section(instrument: Thermometer, held: pd.DataFrame, others: dict) -> str:
    """The thermometer on APOGEE stars that it has not seen, and on stars with real parallaxes."""
    stars = teff_thermometer.as_columns(held, np.random.default_rng(1), gaps=False)
    blind = stars | {"parallax": stars["parallax"] * np.nan}
    bins = {
        "column A_V": (whole_column(stars["l"], stars["b"])[0], (0, 0.3, 1, 3, 40)),
        "log g": (held["logg_ref"].values, (-1, 1.5, 2.5, 3.5, 6)),
        "[Fe/H]": (held["feh_ref"].values, (-3, -1, -0.5, 0, 1)),
    }
    lines = []
    for name, (values, edges) in bins.items():
        for low, high in pairwise(edges):
            rows = (values >= low) & (values < high)
            scores = thermometer_line(instrument, stars, rows)
            scores += thermometer_line(instrument, blind, rows)[2:]
            lines.append([f"APOGEE, {name} {low} to {high}", *scores])
    for name, table in others.items():
        stars = dict.fromkeys(COLUMNS, np.full(len(table), np.nan)) | gaia_columns(table, COLUMNS)
        stars["teff_ref"] = np.asarray(table["teff_ref"])
        known = np.isfinite(stars["bp_rp"] + stars["parallax"] + stars["teff_ref"])
        stars = {key: values[known] for key, values in stars.items()}
        lines.append([name, *thermometer_line(instrument, stars, known[known]), "", ""])
    names = ["sample", "stars", "offset", "miss", "coverage"]
    names += ["miss, no parallax", "coverage, no parallax"]
    note = (
        "These come from a thermometer trained without a fifth of the sky. The APOGEE stars lie "
        "there, and their parallaxes are simulated. The other two samples have real parallaxes."
    )
    return section("The thermometer alone", Table(rows=lines, names=names), note)


def reach_section(model: TeffQualityModel, data: Path) -> str:
    """What becomes of the rows of tables that have no references."""
    unlabelled = read_table(data / "teff" / "unlabelled.parquet")
    tables = {
        "a random DR3 sample": read_table(data / "formats" / "tables" / "gdr3_sm.fits"),
        "queries with few columns": read_table(data / "teff" / "field.parquet"),
        "open clusters": unlabelled[unlabelled["sample"] == "clusters"],
        "peculiar objects": unlabelled[unlabelled["sample"] == "peculiar"],
    }
    rows = []
    for name, table in tables.items():
        table = table[np.isfinite(model.inputs(table)["teff_gspphot"])]
        flagged = add_teff_quality(table, model=model).filled()
        parts = flagged["teff_in_domain"], flagged["teff_quality_basis"] == "catalogue"
        shares = [f"{np.mean(part):.0%}" for part in (*parts, flagged["teff_quality"] > 0)]
        rows.append(
            (name, len(table), *shares, f"{np.nanmedian(flagged['teff_corrected_error']):.0f}")
        )
    names = ["rows with a temperature", "number", "verdict", "basis is catalogue", "accepted"]
    return section("Ordinary tables", Table(rows=rows, names=[*names, "median error"]))


def first_model() -> TeffQualityModel:
    """The model that version 0.1.0 bundled."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "first.json"
        path.write_bytes(lzma.decompress(FIRST_MODEL.read_bytes()))
        return TeffQualityModel.read(path)


def score_sections(
    stars: Table, model: TeffQualityModel, data: Path
) -> tuple[list[str], list[str]]:
    """The cross-validated tables of the model card, and those of the page on surveys."""
    published = TeffQualityModel.read(sorted((data / "teff").glob("published_lgb*.txt")))
    peer = {"published": apply_model(published, stars)}
    by_sky = CrossValidation(stars)
    ours = {"this model": by_sky.verdicts(stars)}
    unseen = {"survey held out": CrossValidation(stars, "survey").verdicts(stars)}
    fewer = {
        f"{tier} columns": by_sky.verdicts(stars[[*TIERS[tier], "ref_survey", *extra]])
        for tier, extra in (("atmosphere", ["l"]), ("sky", ["l"]), ("core", []))
    }
    fewer["no parallax"] = by_sky.verdicts(stars[[n for n in stars.colnames if n != "parallax"]])

    samples = standard_samples(stars)
    complete = {COMPLETE: samples.pop(COMPLETE) & stars["original"]}
    kinds = {name: samples.pop(name) for name in list(samples) if name not in stars["ref_survey"]}
    masked, weak = ~first_model().predict(stars).in_domain, stars["weak_reference"].data
    kinds["atypical"], kinds["atypical, not weak"] = masked, masked & ~weak
    kinds["above 7500 K"] = stars["teff_ref"].data > 7500
    kinds["metal-poor (JINAbase)"] = samples["JINAbase"]
    headline = score_table(stars, ours | unseen | fewer | peer, complete)
    by_kind = score_table(stars, ours | unseen, kinds)
    surveys = {name: rows for name, rows in samples.items() if rows.sum() > 100}
    by_survey = score_table(stars, ours | unseen | peer, surveys)
    offsets = model.provenance["survey_offsets"]
    counts = [(name, rows.sum(), f"{offsets[name]:+.0f}") for name, rows in surveys.items()]
    note = "The published models need all 27 columns, so they have fewer stars, or no line."
    card = [
        score_section("Stars with all 27 columns", headline, FLAG[1:]),
        score_section("By kind of star", by_kind[by_kind["model"] != "survey held out"], FLAG),
        score_section("The corrected temperature", vstack([headline, by_kind]), CORRECTION),
    ]
    return card, [
        score_section("The flag", by_survey[by_survey["model"] != "survey held out"], FLAG, note),
        score_section("The corrected temperature", by_survey, CORRECTION),
        section("Survey offsets", Table(rows=counts, names=("survey", "stars", "offset (K)"))),
    ]


def main() -> None:
    """Train and write the model, then cross-validate its recipe."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of teff/, xp/, isochrones/ and formats/")
    data = parser.parse_args().data
    stars, rng = labelled_stars(data), np.random.default_rng(0)
    isochrones = teff_thermometer.Isochrones(data)
    apogee = teff_thermometer.apogee_stars(data, isochrones, rng)
    apogee = apogee[~apogee["source_id"].isin(stars["source_id"].data)]
    instrument = teff_thermometer.train_thermometer(isochrones, apogee, rng)
    model = train_on_thermometer(instrument, stars, list(THRESHOLDS), 0, "bundled")
    model.provenance["thermometer_stars"] = len(apogee)
    model.write(BUNDLED_PATH, overwrite=True)

    held = (apogee["source_id"].values >> 53) % 5 == 1
    trial = teff_thermometer.train_thermometer(isochrones, apogee[~held], rng)
    giants = read_table(data / "isochrones" / "kepler_giants.parquet")
    others = {"the flag's references": stars[~stars["weak_reference"]], "Kepler giants": giants}
    card, details = score_sections(stars, model, data)
    card += [thermometer_section(trial, apogee[held], others), reach_section(model, data)]
    heading = f".. Written by tools/build_teff_model.py for model {model.name}.\n"
    for name, sections in (("teff_scores.inc", card), ("teff_surveys.inc", details)):
        (ROOT / "docs" / name).write_text("\n".join([heading, *sections]))


if __name__ == "__main__":
    main()
