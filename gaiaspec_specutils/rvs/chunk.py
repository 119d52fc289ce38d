"""The fit of one chunk of stars, which is what diagnostics work from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..cannon.fit.estimates import Estimates
from ..cannon.fit.single import GridFitter, Observations
from ..cannon.model.resolution import with_free_width
from ..cannon.rows import Rows
from ..catalog.results import Findings
from ..io import SpectrumBatch
from ..threads import linear_algebra
from .hot_stars import too_hot
from .model import CannonModel
from .refit import refitted
from .thresholds import Thresholds
from .verdicts import fit_flags, total_covariance


@dataclass
class Labels(Rows):
    """Labels in the model's coordinates, with their total covariance and that from noise alone."""

    coordinates: np.ndarray
    covariance: np.ndarray
    covariance_stat: np.ndarray


@dataclass
class ChunkFit:
    """Single-star fits. Every array has a row for each star of the batch, NaN if it has no data.

    Attributes
    ----------
    scale
        The flux that was divided out of ``seen``.
    summary
        The columns and flags of the fit itself.
    """

    grid: GridFitter
    batch: SpectrumBatch
    scale: np.ndarray
    seen: Observations
    found: Estimates
    labels: Labels
    summary: Findings


#: Measures something more about each star of a chunk.
Diagnostic = Callable[[ChunkFit], Findings]


def grid_for(model: CannonModel, batch: SpectrumBatch, resolving_power: float | None) -> GridFitter:
    """The model prepared for a batch's wavelengths. The last few are kept."""
    return _grid(model, np.asarray(batch.wavelength, dtype=float).tobytes(), resolving_power)


@lru_cache(maxsize=6)
def _grid(model: CannonModel, wavelength: bytes, resolving_power: float | None) -> GridFitter:
    core = model.core
    if resolving_power is not None:
        core = with_free_width(core, resolving_power, Thresholds.of(core).max_sharpening)
    with linear_algebra().limit(limits=1):
        return GridFitter(core, np.frombuffer(wavelength), resolving_power)


def fit_chunk(grid: GridFitter, batch: SpectrumBatch) -> ChunkFit:
    """Fit a batch whose wavelengths are those of the grid."""
    binned = grid.bins(batch.flux, batch.error)
    usable = np.isfinite(binned.scale)
    if usable.all():
        seen, found = grid(binned)
    else:
        seen, found = grid(binned[usable])
        seen, found = seen.scattered(usable), found.scattered(usable)
    return judge(grid, batch, binned.scale, binned.snr, seen, found)


def judge(
    grid: GridFitter,
    batch: SpectrumBatch,
    scale: np.ndarray,
    snr: np.ndarray,
    seen: Observations,
    found: Estimates,
) -> ChunkFit:
    """Give estimates their total errors and their flags."""
    model = grid.model
    log_density = model.domain.density(found.coordinates)[0]
    values = {
        "velocity": found.velocity,
        "velocity_error_stat": np.sqrt(found.covariance_stat[:, -1, -1]),
        "snr": np.where(np.isfinite(snr), snr, np.nan).astype(float),
        "chi2": found.chi2,
        "dof": found.dof,
        "log_density": log_density,
    }
    summary = Findings(values, flags=fit_flags(model, found, grid.rvs_snr(seen, snr), log_density))
    best = refitted(grid, seen, found)
    hot, summary.flags["maybe_hotter"] = too_hot(grid, seen, found, best)
    summary.flags["outside_model"] |= hot
    covariances = total_covariance(model, best), best.covariance_stat[:, :-1, :-1]
    return ChunkFit(
        grid, batch, scale, seen, found, Labels(best.coordinates, *covariances), summary
    )
