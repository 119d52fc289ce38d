"""Scores of a temperature flag against reference temperatures."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from ...catalog.gaia import gaia_columns
from ...catalog.schema import PAPER_COLUMNS
from ...exceptions import GaiaSpecWarning, InputError, import_extra
from ..model import TeffQualityModel
from ..prediction import Prediction
from .recipe import assign_folds, train_teff_model
from .references import seen_in_training

#: Score: what it is.
SCORES = {
    "sample": "The stars scored",
    "model": "The model; 'all good' accepts every star",
    "threshold": "The accuracy asked of teff_gspphot, in K",
    "stars": "Stars that the model has the columns for",
    "in_domain": "Share of them that get a verdict",
    "auc": "Area under the ROC curve",
    "calibration": "Mean gap between probability and frequency, in ten equal bins",
    "precision": "Share of accepted stars that are within the threshold",
    "recall": "Share of stars within the threshold that are accepted",
    "f1": "Harmonic mean of precision and recall",
    "median": "Median of teff_gspphot less the reference, for accepted stars, in K",
    "p90": "90th percentile of that difference's size, in K",
    "miss": "Median error of teff_corrected, in K",
    "error_ratio": "That over the median error of teff_gspphot",
    "coverage": "Share of stars within one teff_corrected_error",
    "outliers": "Share of stars beyond twice teff_corrected_error",
    "error_ratio_on_scale": "error_ratio, with the references less their surveys' fitted offsets",
    "coverage_on_scale": "coverage, with the references less their surveys' fitted offsets",
}
_SMALLEST_SAMPLE = 30


@dataclass(frozen=True)
class Verdicts:
    """One model's answers for the reference stars, and the survey offsets that it fitted (K)."""

    model: TeffQualityModel
    prediction: Prediction
    offset: np.ndarray


def apply_model(model: TeffQualityModel, stars: Table) -> Verdicts:
    """A model's answers for reference stars.

    Parameters
    ----------
    model : `~gaiaspec_specutils.TeffQualityModel`
        The model to apply.
    stars : `~astropy.table.Table`
        From `~gaiaspec_specutils.pipeline.load_references`.

    Returns
    -------
    Verdicts
        For `~gaiaspec_specutils.pipeline.score_table`.
    """
    offsets = model.provenance.get("survey_offsets", {})
    offset = np.array([offsets.get(survey, 0.0) for survey in stars["ref_survey"].tolist()])
    return Verdicts(model, model.predict(stars), offset)


def unseen_stars(model: TeffQualityModel, stars: Table) -> Table:
    """The stars that the model was not trained on; or all, with a warning, if it saw them all."""
    unseen = stars[~seen_in_training(stars, model.provenance)]
    if len(unseen) == len(stars) or np.isfinite(model.predict(unseen).probability).any():
        return unseen
    warnings.warn(
        "the model was trained on these stars, so its scores flatter it; cross-validate instead",
        GaiaSpecWarning,
        stacklevel=2,
    )
    return stars


class CrossValidation:
    """The default recipe, retrained with each part of the sky, or each survey, held out.

    Parameters
    ----------
    stars : `~astropy.table.Table`
        From `~gaiaspec_specutils.pipeline.load_references`.
    by : {"sky", "survey"}
        Hold out whole sky cells, or whole surveys with all their releases.
    folds : int
        The most folds to make.
    **settings
        For `~gaiaspec_specutils.pipeline.train_teff_model`.
    """

    def __init__(self, stars: Table, by: str = "sky", folds: int = 10, **settings: Any) -> None:
        families = [re.split("[_ ]", name)[0] for name in stars["ref_survey"].tolist()]
        groups = {"sky": stars["sky_cell"], "survey": families}
        if by not in groups:
            raise InputError(f"by must be 'sky' or 'survey', not {by!r}")
        self.fold = assign_folds(np.asarray(groups[by]), stars, folds)
        if not self.fold.any():
            raise InputError(f"cross-validation by {by} needs stars from more than one {by} group")
        self.models = [
            train_teff_model(stars[self.fold != fold], **settings)
            for fold in range(self.fold.max() + 1)
        ]

    def verdicts(self, stars: Table) -> Verdicts:
        """Each star's answer from the model that never saw it. Its columns may have changed."""
        prediction = Prediction.blank(len(self.models[0].thresholds), len(stars))
        offset = np.zeros(len(stars))
        for fold, model in enumerate(self.models):
            rows = np.flatnonzero(self.fold == fold)
            part = apply_model(model, stars[rows])
            prediction.insert(rows, part.prediction)
            offset[rows] = part.offset
        return Verdicts(self.models[0], prediction, offset)


def standard_samples(stars: Table) -> dict[str, np.ndarray]:
    """All stars, and those parts of them that are large enough to score."""
    columns = gaia_columns(stars)
    parallax = np.where(columns["parallax"] > 0, columns["parallax"], np.nan)
    absolute_g = columns["phot_g_mean_mag"] + 5 * np.log10(parallax) - 10
    complete = np.all([np.isfinite(columns[name]) for name in PAPER_COLUMNS], axis=0)
    parts = {
        "all 27 columns": complete,
        "no weak references": ~np.asarray(stars["weak_reference"]),
        "giants": (absolute_g < 3.5) & (stars["teff_ref"] < 5500),
        "bright (G < 9)": columns["phot_g_mean_mag"] < 9,
    }
    parts |= {
        name: stars["ref_survey"] == name for name in sorted(set(stars["ref_survey"].tolist()))
    }
    kept = {
        name: rows for name, rows in parts.items() if _SMALLEST_SAMPLE <= rows.sum() < len(rows)
    }
    return {"all": np.ones(len(stars), bool)} | kept


def area_under_curve(good: np.ndarray, score: np.ndarray) -> float:
    """The chance that a good star outscores a bad one."""
    if good.all() or not good.any():
        return np.nan
    return float(import_extra("sklearn.metrics", "train").roc_auc_score(good, score))


def calibration_error(good: np.ndarray, probability: np.ndarray) -> float:
    """The mean gap between probability and frequency, over ten bins of equal width."""
    bins = np.minimum(probability * 10, 9).astype(int)
    return _ratio(np.abs(np.bincount(bins, probability - good)).sum(), len(good))


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else np.nan


def _selection_scores(
    error: np.ndarray, good: np.ndarray, accepted: np.ndarray
) -> dict[str, float]:
    found = import_extra("sklearn.metrics", "train").precision_recall_fscore_support(
        good, accepted, average="binary", zero_division=np.nan
    )
    scores = dict(zip(("precision", "recall", "f1"), found[:3], strict=True))
    if accepted.any():
        scores["median"] = float(np.median(error[accepted]))
        scores["p90"] = float(np.percentile(np.abs(error[accepted]), 90))
    return scores


def _model_scores(stars: Table, verdicts: Verdicts, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    prediction = verdicts.prediction
    rows = rows & np.isfinite(prediction.probability[0])
    if not rows.any():
        return
    teff, reference = (np.asarray(stars[name])[rows] for name in ("teff_gspphot", "teff_ref"))
    inside, calibrated = prediction.in_domain[rows], verdicts.model.estimator.calibrated
    shared = {"stars": int(rows.sum()), "in_domain": inside.mean()}
    truths = {"": reference, "_on_scale": reference - verdicts.offset[rows]} if calibrated else {}
    for suffix, truth in truths.items():
        miss = np.abs(prediction.corrected[rows] - truth)
        shared[f"error_ratio{suffix}"] = _ratio(np.median(miss), np.median(np.abs(teff - truth)))
        shared[f"coverage{suffix}"] = np.mean(miss <= prediction.error[rows])
        if not suffix:
            shared |= {
                "miss": np.median(miss),
                "outliers": np.mean(miss > 2 * prediction.error[rows]),
            }
    for index, threshold in enumerate(verdicts.model.thresholds):
        good, probability = (
            np.abs(teff - reference) < threshold,
            prediction.probability[index, rows],
        )
        accepted = prediction.passed[index, rows] & (inside | (not calibrated))
        yield (
            shared
            | _selection_scores(teff - reference, good, accepted)
            | {
                "threshold": threshold,
                "auc": area_under_curve(good, probability),
                "calibration": calibration_error(good, probability.clip(0, 1)),
            }
        )


def score_table(
    stars: Table, models: Mapping[str, Verdicts], samples: Mapping[str, np.ndarray] | None = None
) -> Table:
    """Score models against reference temperatures, beside a baseline that accepts every star.

    Classifiers are cut at 0.5 in and out of their training ranges, as in the paper. The baseline
    covers the stars that the first model can judge.

    Parameters
    ----------
    stars : `~astropy.table.Table`
        From `~gaiaspec_specutils.pipeline.load_references`.
    models : dict
        Name: the result of `~gaiaspec_specutils.pipeline.apply_model` for these stars.
    samples : dict, optional
        Name: which of the stars to score. By default all, each survey, and some kinds of star.

    Returns
    -------
    `~astropy.table.Table`
        A row for each sample, model and threshold. Each column describes itself.
    """
    first = next(iter(models.values()))
    judged = np.isfinite(first.prediction.probability[0])
    if not judged.any():
        needed = ", ".join(first.model.estimator.required)
        raise InputError(f"no star has all the columns that the model needs: {needed}")
    error = np.asarray(stars["teff_gspphot"] - stars["teff_ref"])
    lines = []
    for sample, rows in (samples or standard_samples(stars)).items():
        for name, verdicts in models.items():
            for scores in _model_scores(stars, verdicts, rows):
                lines.append({"sample": sample, "model": name} | scores)
        errors = error[rows & judged]
        for threshold in first.model.thresholds if len(errors) else ():
            line = {"sample": sample, "model": "all good", "threshold": threshold}
            scores = _selection_scores(errors, np.abs(errors) < threshold, np.isfinite(errors))
            lines.append(line | {"stars": len(errors)} | scores)
    table = Table(
        {name: [line.get(name, np.nan) for line in lines] for name in SCORES}, masked=True
    )
    for name, column in table.columns.items():
        column.description = SCORES[name]
        if column.dtype.kind == "f":
            column.mask = np.isnan(column.data)
            column.format = ".0f" if name in ("median", "p90", "miss") else ".3f"
    for name in ("threshold", "median", "p90", "miss"):
        table[name].unit = "K"
    return table
