"""Leave-one-out labels of a training set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from astropy.table import QTable

from ..cannon.fit.leave_one_out import density_without, refit
from ..cannon.fit.single import GridFitter
from ..cannon.fit.solver.forward import LeftOut
from ..catalog.results import Findings
from ..rvs.chunk import ChunkFit, Labels, fit_chunk, judge
from ..rvs.model import CannonModel
from ..rvs.posterior import posterior
from ..rvs.result import BestFit, FitResult
from ..rvs.screening import screened
from ..rvs.verdicts import fit_flags
from .regression import Training
from .train import train_cleanly
from .training_set import TrainingSet

#: Values of the downdated bases that are held at once.
CHUNK_VALUES = 5_000_000


def cross_validate(
    spectra: Any,
    labels: Any,
    degree: int = 2,
    *,
    label_names: Sequence[str] | None = None,
    method: str = "default",
    scatter_spectra: Any = None,
    remove_binaries: bool = True,
) -> QTable:
    """Fit each star with the model that the other stars give.

    The star is taken out of every pixel's regression, exactly, and out of the label density. The
    weights, scatter, error floors and limits stay those of the whole set.

    Parameters
    ----------
    spectra, labels, degree, label_names, method, scatter_spectra, remove_binaries
        As for `~gaiaspec_specutils.analysis.training.train_model`.

    Returns
    -------
    `~astropy.table.QTable`
        Like that of `fit_labels`: one row per spectrum, in the order given.
    """
    stars, name = TrainingSet.of(spectra, labels, label_names), "Leave-one-out Cannon models"
    trained = train_cleanly(stars, degree, method, scatter_spectra, None, remove_binaries, name)
    return leave_one_out(trained.training, trained.model)


def leave_one_out(training: Training, model: CannonModel) -> QTable:
    """The table of `cross_validate`, for a model that came from this training."""
    batch = training.stars.batch
    grid = GridFitter(model.core, batch.wavelength)
    size = max(1, CHUNK_VALUES // model.core.basis.size)
    labels, findings, best_fits = [], [], []
    for start in range(0, len(batch), size):
        chunk = _fit_left_out(training, grid, np.arange(start, min(start + size, len(batch))))
        chunk = screened(chunk)
        labels.append(chunk.labels)
        findings.append(chunk.summary)
        best_fits.append(BestFit.of(chunk))
    joined = posterior(
        model.core,
        Labels.join(labels),
        Findings.join(findings),
        batch.source_id,
        priors=None,
        photometry=None,
        isochrone_prior=False,
    )
    return FitResult(model, *joined, best_fits, None, {"validation": "leave-one-out"}).table


def _fit_left_out(training: Training, grid: GridFitter, rows: np.ndarray) -> ChunkFit:
    """Fit as for any star, then move each fit to the minimum of its own model."""
    whole = fit_chunk(grid, training.stars.batch[rows])
    seen, found, snr = whole.seen, whole.found, whole.summary.values["snr"]
    usable, kernel = np.isfinite(whole.scale), training.kernel[rows]
    if not usable.any():
        return whole
    left_out = LeftOut.of(training.downdates(rows[usable]), kernel[usable])
    found[usable] = refit(grid, seen[usable], found[usable], left_out)
    chunk = judge(grid, whole.batch, whole.scale, snr, seen, found)
    log_density = density_without(grid.model.domain.density, found.coordinates, kernel)[0]
    flags = fit_flags(grid.model, found, snr, log_density)
    return replace(chunk, summary=chunk.summary | Findings({"log_density": log_density}, {}, flags))
