"""The whole recipe for a spectral model: remove binaries, train, and calibrate every flag."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.table import QTable

from ..cannon.fit.coverage import spread_rows
from ..catalog.labels import trainable_values
from ..rvs.chunk import ChunkFit
from ..rvs.diagnostics.combined import Examination
from ..rvs.fitter import RVSFitter
from ..rvs.model import CannonModel
from ..teff.training.references import Report
from .cross_validation import leave_one_out
from .stars import Stars
from .thresholds import calibrate_diagnostics
from .train import Training
from .training_set import TrainingSet

#: Angelo et al. (2024) remove training stars that a pair fits better by this much chi-square.
PAPER_DELTA_CHI2 = 100.0
MAX_ROUNDS = 10
#: The thresholds of activity and binarity are set on at most this many stars.
DIAGNOSTIC_STARS = 3000


@dataclass(frozen=True)
class SurveyModel:
    """A model, and the stars that it was trained on."""

    model: CannonModel
    stars: Stars
    _training: Training

    def cross_validate(self) -> QTable:
        """The training stars' leave-one-out fits, as `~gaiaspec_specutils.cross_validate` gives."""
        return leave_one_out(self._training, self.model)


def train_survey_model(
    stars: Stars,
    degree: int = 2,
    *,
    method: str = "default",
    scatter_spectra: Any = None,
    remove_binaries: bool = True,
    name: str = "Trained Cannon model",
    report: Report = lambda line: None,
) -> SurveyModel:
    """Train, remove the stars that the model takes for binaries, and repeat until there are none.

    Stars that the model cannot fit at all go too, since double-lined pairs are among them. The
    default method then sets the thresholds of ``active`` and ``binary_candidate`` from the stars
    that are left; the paper's method keeps the paper's.

    Parameters
    ----------
    stars : `~gaiaspec_specutils.training.stars.Stars`
        From `~gaiaspec_specutils.pipeline.load_stars`.
    degree, method, scatter_spectra, name
        As for `~gaiaspec_specutils.analysis.training.train_model`.
    remove_binaries : bool
        It takes ``teff`` and ``logg`` among the labels to model a pair.
    report : callable
        Given a line of text for each round.
    """
    given = len(stars.table)
    for done in range(MAX_ROUNDS + 1):
        stars = _without_outliers(stars, report)
        training_set = TrainingSet.of(stars.spectra, stars.table, stars.label_names)
        training = Training(training_set, degree, method)
        model = training.model(scatter_spectra, None, name)
        if not remove_binaries or done == MAX_ROUNDS:
            break
        binary, failed = _suspects(model, stars, method)
        stars = stars.keep(~binary, f"round {done + 1}, not a spectral binary", report)
        if (failed := failed[~binary]).any():
            stars = stars.keep(~failed, f"round {done + 1}, fitted by the model", report)
        elif not binary.any():
            break

    thresholds = dict(model.thresholds)
    if method != "paper":
        sample = stars.spectra[spread_rows(len(stars.table), DIAGNOSTIC_STARS)]
        thresholds |= calibrate_diagnostics(model, sample)
    provenance = dict(model.provenance) | {
        "trained_on": f"observed spectra, with the labels of a {stars.table.meta['survey']} table",
        "removed_by_fit": given - len(stars.table),
    }
    core = replace(model.core, thresholds=thresholds, provenance=provenance)
    return SurveyModel(CannonModel(core), stars, training)


def _without_outliers(stars: Stars, report: Report) -> Stars:
    """The stars that can be trained on. Only those that passed the cuts show what stands out."""
    values = [trainable_values(name, stars.table[name].data) for name in stars.label_names]
    if (wanted := np.logical_and.reduce(np.isfinite(values))).all():
        return stars
    return _without_outliers(stars.keep(wanted, "no label is a gross outlier", report), report)


def _suspects(model: CannonModel, stars: Stars, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Which stars a pair fits better, and which the model does not fit."""

    def examine(chunk: ChunkFit) -> np.ndarray:
        examination = Examination(chunk)
        paper = examination.delta_chi2 >= PAPER_DELTA_CHI2
        binary = paper if method == "paper" else examination.binary_score > 1
        return np.array([binary, examination.failed])

    binary, failed = np.hstack(RVSFitter(model).map(examine, stars.spectra))
    return binary, failed
