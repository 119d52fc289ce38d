"""Rebuild the bundled temperature flag, and the tables of scores in its model card."""

import argparse
import io
import textwrap
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack

from gaiaspec_specutils.io import read_table
from gaiaspec_specutils.pipeline.teff_references import load_references
from gaiaspec_specutils.pipeline.teff_training import train_teff_model
from gaiaspec_specutils.pipeline.teff_validation import (
    CrossValidation,
    apply_model,
    core_only,
    score_table,
    standard_samples,
)
from gaiaspec_specutils.quality import TeffQualityModel, add_teff_quality
from gaiaspec_specutils.quality.domain import MAX_PARALLAX_FRACTION
from gaiaspec_specutils.quality.features import TIERS
from gaiaspec_specutils.quality.model import BUNDLED_PATH

SCORES_PATH = Path(__file__).parents[1] / "docs" / "teff_scores.inc"
COMPLETE = "all 27 columns"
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


def blur_parallaxes(stars: Table) -> Table:
    """The stars, with parallaxes as poor as the domain allows."""
    blurred = stars.copy()
    blurred["parallax"] *= np.random.default_rng(0).normal(1, MAX_PARALLAX_FRACTION, len(stars))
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


def model_card(stars: Table, model: TeffQualityModel, data: Path) -> str:
    """Every table of the model card."""
    published = TeffQualityModel.read(sorted((data / "teff").glob("published_lgb*.txt")))
    peer = {"published": apply_model(published, stars)}
    samples = standard_samples(stars)
    complete = {COMPLETE: samples.pop(COMPLETE)}
    by_sky = CrossValidation(stars)
    ours = {"this model": by_sky.verdicts(stars)}
    headline = score_table(stars, ours | peer, complete)
    variants = {f"seed {n}": CrossValidation(stars, seed=n).verdicts(stars) for n in (1, 2)}
    variants["survey held out"] = CrossValidation(stars, "survey").verdicts(stars)
    variants["20% parallax noise"] = by_sky.verdicts(blur_parallaxes(stars))
    for tier in ("atmosphere", "sky"):
        variants[f"{tier} columns"] = by_sky.verdicts(stars[[*TIERS[tier], "ref_survey"]])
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
    sections = [
        flag_section("Stars with all 27 columns", headline),
        flag_section("The same stars, under other conditions", varied),
        flag_section("By kind of star", by_kind, note),
        flag_section("By survey", by_survey, note),
        correction_section(vstack([headline, varied, by_kind, by_survey])),
        section("Survey offsets", Table(rows=surveys, names=("survey", "stars", "offset (K)"))),
        domain_section(model, published, data),
    ]
    return f".. Written by tools/build_teff_model.py for model {model.label}.\n\n" + "\n".join(
        sections
    )


def main() -> None:
    """Train, write the model, and cross-validate its recipe."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds teff/ and formats/")
    data = parser.parse_args().data
    stars = load_references([data / "teff" / "labelled.parquet"], report=print)
    model = train_teff_model(stars, name="bundled")
    model.write(BUNDLED_PATH, overwrite=True)
    SCORES_PATH.write_text(model_card(stars, model, data))


if __name__ == "__main__":
    main()
