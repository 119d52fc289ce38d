"""Training a spectral model on a survey's stars, with a report of each cut."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.table import QTable

from ..archive.catalogues import Report
from ..catalog.labels import trainable_values
from ..rvs.model import CannonModel
from .cross_validation import leave_one_out
from .regression import Training
from .stars import Stars
from .train import train_cleanly
from .training_set import TrainingSet


@dataclass(frozen=True)
class SurveyModel:
    """A model, and the stars that it was trained on."""

    model: CannonModel
    stars: Stars
    _training: Training
    _rows: np.ndarray

    def cross_validate(self) -> QTable:
        """The training stars' leave-one-out fits, as `~gaiaspec_specutils.cross_validate` gives."""
        return leave_one_out(self._training, self.model)[self._rows]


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
    """`CannonModel.train <gaiaspec_specutils.CannonModel.train>` on a survey's stars.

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

    Returns
    -------
    SurveyModel
        With the attributes ``model`` and ``stars``, and the method ``cross_validate()``.
    """
    stars = _without_outliers(stars, report)
    given = TrainingSet.of(stars.spectra, stars.table, stars.label_names)
    trained = train_cleanly(given, degree, method, scatter_spectra, None, remove_binaries, name)
    rows = np.arange(len(stars.table))
    for cut, removed in trained.removed.items():
        wanted = ~np.isin(rows, removed)
        stars, rows = stars.keep(wanted, cut, report), rows[wanted]
    origin = f"observed spectra, with the labels of a {stars.table.meta['survey']} table"
    provenance = dict(trained.model.provenance) | {"trained_on": origin}
    model = CannonModel(replace(trained.model.core, provenance=provenance))
    return SurveyModel(model, stars, trained.training, rows)


def _without_outliers(stars: Stars, report: Report) -> Stars:
    """The stars that can be trained on. Only those that passed the cuts show what stands out."""
    values = [trainable_values(name, stars.table[name].data) for name in stars.label_names]
    if (wanted := np.logical_and.reduce(np.isfinite(values))).all():
        return stars
    return _without_outliers(stars.keep(wanted, "no label is a gross outlier", report), report)
