"""Rebuild the bundled temperature flag, and the tables of scores in its model card."""

import argparse
import io
import textwrap
from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack

from gaiaspec_specutils.catalog.gaia import gaia_columns
from gaiaspec_specutils.io import read_table
from gaiaspec_specutils.teff import TeffQualityModel, add_teff_quality
from gaiaspec_specutils.teff.domain import MAX_PARALLAX_FRACTION
from gaiaspec_specutils.teff.features import TIERS, compute_features
from gaiaspec_specutils.teff.forest import Forest
from gaiaspec_specutils.teff.model import BUNDLED_PATH
from gaiaspec_specutils.teff.training.recipe import DUST_ALLOWANCE, train_teff_model
from gaiaspec_specutils.teff.training.references import load_references
from gaiaspec_specutils.teff.training.students import distil
from gaiaspec_specutils.teff.training.validation import (
    CrossValidation,
    Verdicts,
    apply_model,
    core_only,
    score_table,
    standard_samples,
)

DOCS = Path(__file__).parents[1] / "docs"
COMPLETE = "all 27 columns"
UNSEEN = "survey held out"
FLAG = [
    "model",
    "threshold",
    "stars",
    "auc",
    "calibration",
    "precision",
    "recall",
    "f1",
    "median",
    "p90",
]
CORRECTION = {
    "in_domain": "in domain",
    "error_ratio": "error ratio",
    "coverage": "coverage",
    "error_ratio_on_scale": "ratio, on scale",
    "coverage_on_scale": "coverage, on scale",
}


def section(title: str, table: Table, note: str = "") -> str:
    """A titled reStructuredText table."""
    buffer = io.StringIO()
    table.write(buffer, format="ascii.csv", fill_values=[])
    rows = textwrap.indent(buffer.getvalue().replace("--", ""), "   ")
    text = f"{textwrap.fill(note, 100)}\n\n" if note else ""
    return f"{title}\n{'~' * len(title)}\n\n{text}.. csv-table::\n   :header-rows: 1\n\n{rows}"


def rounded(scores: Table, names: list[str]) -> Table:
    """Some columns of scores, as the text that their formats give."""
    return Table(
        {name: [cell.strip() for cell in scores[name].info.iter_str_vals()] for name in names}
    )


def flag_section(title: str, scores: Table, note: str = "") -> str:
    """The flag's scores, with the sample named if there are several."""
    scores = scores[scores["stars"] >= 30]
    names = ["sample", *FLAG] if len(set(scores["sample"])) > 1 else FLAG
    return section(title, rounded(scores, names), note)


def correction_section(scores: Table) -> str:
    """The corrected temperature's scores."""
    scores = scores[(scores["threshold"] == 250) & ~scores["coverage"].mask]
    table = rounded(scores, ["sample", "model", "stars", *CORRECTION])
    table.rename_columns(list(CORRECTION), list(CORRECTION.values()))
    return section("The corrected temperature", table)


def allowance_section(stars: Table, by_sky: Verdicts, by_survey: Verdicts) -> str:
    """How far the correction moves when a star's survey is held out, against the expected dust."""
    dust = compute_features(gaia_columns(stars), "sky")["dust"]
    usual, unseen = by_sky.prediction, by_survey.prediction
    move, rows = np.abs(unseen.corrected - usual.corrected), []
    for low, high in pairwise((0, 0.02, 0.05, 0.1, 0.2, 1)):
        part = (dust >= low) & (dust < high) & np.isfinite(move)
        allowance = np.median((DUST_ALLOWANCE * dust * usual.corrected)[part])
        kelvins = [f"{value:.0f}" for value in (*np.percentile(move[part], [50, 68]), allowance)]
        covered = [np.abs(p.corrected - stars["teff_ref"]) <= p.error for p in (usual, unseen)]
        shares = [f"{each[part].mean():.3f}" for each in covered]
        rows.append((f"{low}-{high}", part.sum(), *kelvins, *shares))
    names = ["expected E(BP-RP)", "stars", "median move (K)", "68% move (K)", "allowance (K)"]
    names += ["coverage", "coverage, survey held out"]
    note = "The move is the change in ``teff_corrected`` when the star's survey is held out."
    return section("The allowance for a new population", Table(rows=rows, names=names), note)


def blur_parallaxes(stars: Table, fraction: float) -> Table:
    """The stars, with this much relative noise in their parallaxes."""
    blurred = stars.copy()
    blurred["parallax"] *= np.random.default_rng(0).normal(1, fraction, len(stars))
    return blurred


def domain_section(model: TeffQualityModel, published: TeffQualityModel, data: Path) -> str:
    """How much of two unlabelled tables the model can judge."""
    unlabelled = read_table(data / "teff" / "unlabelled.parquet")
    tables = {"ordinary DR3 rows": read_table(data / "formats" / "tables" / "gdr3_sm.fits")}
    tables["ordinary, G < 17"] = tables["ordinary DR3 rows"][
        np.ma.filled(tables["ordinary DR3 rows"]["phot_g_mean_mag"] < 17, False)
    ]
    tables |= {name: unlabelled[unlabelled["sample"] == name] for name in ("clusters", "peculiar")}
    rows = []
    for name, table in tables.items():
        table = table[np.isfinite(model.inputs(table)["teff_gspphot"])]
        flagged, theirs = add_teff_quality(table, model=model), published.predict(table)
        inside = flagged["teff_in_domain"].data
        bad = ~inside & ~flagged["teff_quality"].mask
        shares = [f"{mask.mean():.1%}" for mask in (inside, bad, theirs.in_domain)]
        agreed = f"{np.sum(~theirs.passed[-1][bad])} of {bad.sum()}"
        rows.append((name, len(table), shares[0], shares[1], agreed, shares[2]))
    names = ["rows with a temperature", "number", "in domain", "outside, rejected"]
    names += ["of those, published model agrees", "in published models' ranges"]
    return section("Reach of the domain", Table(rows=rows, names=names))


def conditions(
    stars: Table, by_sky: CrossValidation, students: dict[str, Forest]
) -> dict[str, Verdicts]:
    """Held-out answers with other seeds, folds and columns."""
    variants = {
        f"seed {seed}": CrossValidation(stars, seed=seed, students=students).verdicts(stars)
        for seed in (1, 2)
    }
    variants["no student"] = CrossValidation(stars).verdicts(stars)
    variants[UNSEEN] = CrossValidation(stars, "survey", students=students).verdicts(stars)
    for fraction in (MAX_PARALLAX_FRACTION, 1.5 * MAX_PARALLAX_FRACTION):
        blurred = blur_parallaxes(stars, fraction)
        variants[f"{fraction:.0%} parallax noise"] = by_sky.verdicts(blurred)
    for tier in ("atmosphere", "sky"):
        variants[f"{tier} columns"] = by_sky.verdicts(stars[[*TIERS[tier], "ref_survey"]])
    return variants


def score_pages(
    stars: Table,
    model: TeffQualityModel,
    published: TeffQualityModel,
    students: dict[str, Forest],
    data: Path,
) -> dict[str, list[str]]:
    """File name: its tables, for the model card and for the page on surveys."""
    peer = {"published": apply_model(published, stars)}
    samples = standard_samples(stars)
    complete = {COMPLETE: samples.pop(COMPLETE)}
    by_sky = CrossValidation(stars, students=students)
    ours = {"this model": by_sky.verdicts(stars)}
    headline = score_table(stars, ours | peer, complete)
    variants = conditions(stars, by_sky, students)
    core = {"core columns": by_sky.verdicts(core_only(stars))}
    varied = score_table(stars, variants | core, complete)
    varied = varied[varied["model"] != "all good"]

    kinds = {name: samples.pop(name) for name in list(samples) if name not in stars["ref_survey"]}
    by_kind = score_table(stars, ours | core | peer, kinds)
    by_survey = score_table(stars, ours | peer, {n: r for n, r in samples.items() if r.sum() > 100})
    offsets = model.provenance["survey_offsets"]
    surveys = [
        (n, c, f"{offsets[n]:+.0f}") for n, c in model.provenance["surveys"].items() if c > 100
    ]
    note = "The published models need all 27 columns, so they have fewer stars, or no line."
    card = [
        flag_section("Stars with all 27 columns", headline),
        flag_section("The same stars, under other conditions", varied),
        flag_section("By kind of star", by_kind, note),
        correction_section(vstack([headline, varied, by_kind])),
        domain_section(model, published, data),
    ]
    details = [
        flag_section("The flag", by_survey, note),
        correction_section(by_survey),
        section("Survey offsets", Table(rows=surveys, names=("survey", "stars", "offset (K)"))),
        allowance_section(stars, ours["this model"], variants[UNSEEN]),
    ]
    return {"teff_scores.inc": card, "teff_surveys.inc": details}


def main() -> None:
    """Train, write the model, and cross-validate its recipe."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds teff/ and formats/")
    data = parser.parse_args().data
    stars = load_references([data / "teff" / "labelled.parquet"], report=print)
    published = TeffQualityModel.read(sorted((data / "teff").glob("published_lgb*.txt")))
    unlabelled = read_table(data / "teff" / "unlabelled.parquet")
    students = distil(published, unlabelled[~np.isin(unlabelled["source_id"], stars["source_id"])])
    model = train_teff_model(stars, name="bundled", students=students)
    model.write(BUNDLED_PATH, overwrite=True)
    heading = f".. Written by tools/build_teff_model.py for model {model.label}.\n"
    for name, sections in score_pages(stars, model, published, students, data).items():
        (DOCS / name).write_text("\n".join([heading, *sections]))


if __name__ == "__main__":
    main()
