"""The bundled model's tables in the manual, from the sky cells that it never saw."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from scipy.stats import median_abs_deviation

from gaiaspec_specutils.io import SpectrumBatch, write_spectra
from gaiaspec_specutils.io.continuous import design_matrix
from gaiaspec_specutils.stellar import dust
from gaiaspec_specutils.xp import XPModel
from gaiaspec_specutils.xp.estimator import LABELS
from gaiaspec_specutils.xp.spectra import fit_spectra
from gaiaspec_specutils.xp.training.recipe import CALIBRATION_SHARE
from gaiaspec_specutils.xp.training.stars import divided, references
from gaiaspec_specutils.xp.training.validation import scores, unseen
from gaiaspec_specutils.xp.verdicts import DOF

from . import data, robustness

#: The share of sky cells that the model never sees.
HOLDOUT = 0.11
_HEADINGS = ("Teff (K)", "log g", "[Fe/H]", "[alpha/Fe]", "A_G")
_FORMATS = dict(zip(LABELS, (".0f", ".3f", ".3f", ".3f", ".3f"), strict=True))
#: The stars of the example file: G, then `LABELS`.
EXAMPLES = np.array(
    [
        [10.5, 5750, 4.4, 0.0, 0.02, 0.05],
        [13.0, 4500, 2.0, -0.2, 0.06, 2.0],
        [12.0, 4850, 1.9, -1.6, 0.25, 0.1],
        [17.0, 5200, 4.5, -0.1, 0.03, 0.3],
        [11.0, 10500, 4.1, 0.0, 0.0, 0.4],
    ]
)


def write_all(model: XPModel, folder: Path, root: Path) -> None:
    """Write the tables and the example file."""
    batch, table = data.labelled_stars(folder)
    held_out = unseen(model, batch.source_id)
    known = references(batch, table, model.parts.instrument)[0]
    calibrating = ~held_out & (divided(batch.source_id)[0] < HOLDOUT + CALIBRATION_SHARE)
    second = scores(fit_spectra(batch[calibrating], model)[1], known[calibrating])
    batch, table, known = batch[held_out], table[held_out], known[held_out]
    faint = robustness.faint(model, batch, known)
    faint = faint[np.isin(faint["class"], ["all", "metal-poor", "above 9000 K"])]
    faint["class"] = [f"G = {row['G']:g}, {row['class']}" for row in faint]
    for name, rows in {
        "scores": _by_class(model.validate(batch, table)),
        "calibration": _by_class(second),
        "faint": _by_class(faint),
        "altered": _altered(robustness.altered(model, batch, known)),
        "dust": _against_dust_map(model, batch, table),
        "field": _field(model, data.field_stars(folder, design_matrix()[1])[0]),
    }.items():
        with (root / "docs" / "tables" / f"xp_{name}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)

    labels = dict(zip(LABELS, EXAMPLES.T[1:], strict=True)) | {"source_id": np.arange(11, 16)}
    stars = model.simulate(labels, magnitude=EXAMPLES[:, 0], seed=1)
    write_spectra(stars, root / "examples" / "simulated_xp.parquet", overwrite=True)


def _by_class(scores: Table) -> Iterable[list[str]]:
    """For each label, the scatter and then the coverage."""
    yield ["Stars", "Number", "Labelled", *_HEADINGS]
    for name in dict.fromkeys(scores["class"]):
        own = scores[scores["class"] == name]
        cells = {
            row["label"]: f"{row['scatter']:{_FORMATS[row['label']]}} ({row['coverage']:.0%})"
            for row in own[np.isfinite(own["scatter"])]
        }
        counts = [f"{own['stars'][0]:,}", f"{own['labelled'][0]:.1%}"]
        yield [name[0].upper() + name[1:], *counts, *(cells.get(label, "") for label in LABELS)]


def _altered(table: Table) -> Iterable[list[str]]:
    yield ["Input", "Labelled", "Labelled and wrong", "Shift in Teff (K)", "Coverage"]
    for name, labelled, wrong, shift, coverage in table:
        typical = [f"{shift:.0f}", f"{coverage:.0%}"] if np.isfinite(shift) else ["", ""]
        yield [name, f"{labelled:.1%}", f"{wrong:.1%}", *typical]


def _against_dust_map(
    model: XPModel, batch: SpectrumBatch, table: pd.DataFrame
) -> Iterable[list[str]]:
    """Giants over 20 degrees from the plane lie behind all the dust."""
    fits = fit_spectra(batch, model)[1]
    column = dust.whole_column(table["l"].to_numpy(), table["b"].to_numpy())[0]
    mapped = column * dust.observed_band_ratios(table["bp_rp"].to_numpy(float), column)[0]
    behind = ((table["b"].abs() > 20) & (table["logg"] < 3.2)).to_numpy() & ~fits.masked
    yield ["A_G of the map", "Giants", "Median of the map", "Median fitted", "Scatter about it"]
    for low, high in ((0, 0.15), (0.15, 0.4), (0.4, 1.5)):
        rows = behind & (mapped >= low) & (mapped < high)
        own, fitted = mapped[rows], fits.labels[rows, 4]
        values = (
            np.median(own),
            np.median(fitted),
            median_abs_deviation(fitted - own, scale="normal"),
        )
        yield [f"{low}-{high}", str(rows.sum()), *(f"{value:.2f}" for value in values)]


def _field(model: XPModel, batch: SpectrumBatch) -> Iterable[list[str]]:
    fits, magnitude = fit_spectra(batch, model)[1], model.parts.instrument.magnitude(batch.flux)
    yield ["G", "Stars", "Labelled", "Reliable", "Median chi2 / dof", "Median Teff error (K)"]
    for low, high in ((5, 15), (15, 16), (16, 17), (17, 18)):
        own = fits[(magnitude >= low) & (magnitude < high)]
        shares = np.mean(~own.masked), np.mean(~own.masked & ~own.flags["low_snr"])
        chi2, error = np.nanmedian(own.chi2) / DOF, np.nanmedian(own.covariance[:, 0, 0]) ** 0.5
        texts = [*(f"{share:.0%}" for share in shares), f"{chi2:.2f}", f"{error:.0f}"]
        yield [f"{low}-{high}", str(len(own)), *texts]
