"""Correcting a model with only tens of real stars."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.table import QTable, vstack

from ..cannon.fit.estimates import Estimates
from ..cannon.model.core import SpectralModel
from ..cannon.model.profile import LIGHT_SPEED
from ..cannon.rows import Rows
from ..catalog.columns import label_column, plain_values
from ..catalog.flags import MASKING, any_of
from ..catalog.labels import possible_values
from ..exceptions import GaiaSpecWarning, InputError, MissingDataWarning
from ..rvs.chunk import ChunkFit
from ..rvs.fitter import RVSFitter
from ..rvs.functions import ModelLike
from ..rvs.model import CannonModel, as_model, model_flux
from ..version import __version__
from .correction import corrected
from .errors import error_floor
from .preparation import outside
from .training_set import TrainingSet, pack_ids

MIN_STARS = 10
#: More stars than this are left out in as many groups, not one by one.
MAX_FOLDS = 40
#: A residual beyond this many errors plus this share of the continuum is a spike.
_SPIKE = (5.0, 0.05)


@dataclass(frozen=True)
class Refinement:
    """What `refine_model` returns. The tables have a row for each star that was used.

    Attributes
    ----------
    model : `CannonModel`
    before : `~astropy.table.QTable`
        The fits of the original model.
    after : `~astropy.table.QTable`
        Each star's fit by a model that was refined without it.
    """

    model: CannonModel
    before: QTable
    after: QTable


@dataclass
class _Residuals(Rows):
    """Data minus the model at the reference labels, on the model's pixels and its continuum."""

    coordinates: np.ndarray
    residual: np.ndarray
    variance: np.ndarray
    usable: np.ndarray


def refine_model(
    spectra: Any, labels: Any, *, model: ModelLike = None, name: str = "Refined Cannon model"
) -> Refinement:
    """Correct a model's spectra toward real stars of known labels, and so onto their label scale.

    The correction is linear in the labels, is shrunk as far as leave-one-out residuals ask, and
    applies only in the regimes of the model that hold stars. The calcium cores are left alone.
    Error floors rise where the left-out stars ask for it, and never fall.

    Parameters
    ----------
    spectra : `~specutils.Spectrum` or list of them
        RVS spectra of ten or more single stars.
    labels : table or mapping
        Any of the model's labels, matched as for training. The others are fitted.
    model : `CannonModel` or path, optional
        The default is the bundled model.
    name : str
        Recorded in the model, and in the tables made with it.

    Returns
    -------
    Refinement
        With the new ``model``, and the stars' fits ``before`` and, each left out, ``after``.
    """
    base = as_model(model)
    names = [label for label in base.label_names if label_column(labels, label)]
    if not names:
        raise InputError(f"the labels must include some of {', '.join(base.label_names)}")
    stars = TrainingSet.of(spectra, labels, names, possible_values)
    known = [base.label_names.index(label) for label in names]
    rows, seen = _usable_residuals(base, stars, known)
    batch = stars.batch[rows]

    folds = [np.arange(k, len(rows), MAX_FOLDS) for k in range(min(len(rows), MAX_FOLDS))]
    left_out = [_corrected(base.core, seen[~np.isin(np.arange(len(rows)), f)]) for f in folds]
    tables, fits = [], []
    for fold, core in zip(folds, left_out, strict=True):
        fitter = RVSFitter(CannonModel(core))
        tables.append(fitter(batch[fold]).table)
        fits += fitter.map(lambda chunk: chunk.found, batch[fold])
    order = np.argsort(np.concatenate(folds))
    before, after = RVSFitter(base)(batch).table, vstack(tables, metadata_conflicts="silent")[order]

    floor = _floor(base.core, stars, rows, known, Estimates.join(fits)[order], seen.coordinates)
    provenance = dict(base.provenance) | {
        "name": name,
        "refined_from": base.name,
        "package_version": __version__,
        "stars": len(rows),
        "star_ids": pack_ids(batch.source_id, base.provenance),
    }
    refined = CannonModel(replace(_corrected(base.core, seen), floor=floor, provenance=provenance))
    after.meta.update(model=refined.name, validation="leave-one-out")
    _warn_if_worse(stars.values[rows], names, before, after)
    return Refinement(refined, before, after)


def _corrected(core: SpectralModel, seen: _Residuals) -> SpectralModel:
    return corrected(core, seen.coordinates, seen.residual, seen.variance)


def _usable_residuals(
    base: CannonModel, stars: TrainingSet, known: list[int]
) -> tuple[np.ndarray, _Residuals]:
    rows = np.flatnonzero(np.isfinite(stars.values[:, 0]))
    chunks = RVSFitter(base).map(lambda chunk: chunk, stars.batch[rows])
    values = np.split(stars.values[rows], np.cumsum([len(chunk.batch) for chunk in chunks[:-1]]))
    seen = _Residuals.join([_residuals(*pair, known) for pair in zip(chunks, values, strict=True)])
    if seen.usable.sum() < MIN_STARS:
        raise InputError(
            f"too few stars: refining needs {MIN_STARS} that the model fits, with labels inside "
            f"its bounds, but there are {seen.usable.sum()} of {len(rows)}"
        )
    if not seen.usable.all():
        message = f"{np.sum(~seen.usable)} of {len(rows)} stars are beyond the model, and not used"
        warnings.warn(message, MissingDataWarning, stacklevel=3)
    return rows[seen.usable], seen[seen.usable]


def _reference_coordinates(chunk: ChunkFit, values: np.ndarray, known: list[int]) -> np.ndarray:
    """The given labels, with the others where the fit would put them if those were fixed."""
    scaling, fitted = chunk.grid.model.scaling, np.nan_to_num(chunk.found.coordinates)
    labels = scaling.labels(fitted)
    labels[:, known] = values
    with np.errstate(invalid="ignore", divide="ignore"):
        miss = (scaling.coordinates(labels) - fitted)[:, known, None]
    covariance = np.nan_to_num(chunk.found.covariance[:, :-1, :-1]) + 1e-12 * np.eye(len(fitted.T))
    pull = np.linalg.solve(covariance[:, known][:, :, known], miss)
    return fitted + (covariance[:, :, known] @ pull)[..., 0]


def _residuals(chunk: ChunkFit, values: np.ndarray, known: list[int]) -> _Residuals:
    grid, batch, core = chunk.grid, chunk.batch, chunk.grid.model
    wanted = _reference_coordinates(chunk, values, known)
    coordinates = np.clip(wanted, core.domain.lower, core.domain.upper)
    usable = ~any_of(chunk.summary.flags, MASKING)
    usable &= np.all(abs(coordinates - wanted)[:, known] < 1e-6, axis=1)
    residual, variance = np.zeros((len(batch), len(core.wavelength))), np.ones(len(batch))
    pixels, band = grid.bins.pixel_wavelength, grid.bins.pixels
    for row in np.flatnonzero(usable):
        velocity = chunk.found.velocity[[row]]
        model = model_flux(core, grid.basis, coordinates[[row]], velocity, pixels)[0]
        flux, error = (a[row, band] / chunk.scale[row] for a in (batch.flux, batch.error))
        good = np.isfinite(flux + error + model) & (error > 0)
        rest = pixels / (1 + velocity / LIGHT_SPEED)
        good &= outside(rest, core.settings.masked)
        good &= np.repeat(np.isfinite(chunk.seen.variance[row]), grid.bins.size)
        terms = grid.legendre(pixels)
        level = np.linalg.lstsq((terms * model).T[good], flux[good])[0] @ terms if len(terms) else 1
        miss, error = flux / level - model, error / level
        good &= abs(miss) < _SPIKE[0] * error + _SPIKE[1]
        residual[row] = np.interp(core.wavelength, rest, np.where(good, miss, 0), left=0, right=0)
        variance[row] = np.median(error[good]) ** 2
    return _Residuals(coordinates, residual, variance, usable)


def _floor(
    core: SpectralModel,
    stars: TrainingSet,
    rows: np.ndarray,
    known: list[int],
    found: Estimates,
    reference: np.ndarray,
) -> np.ndarray:
    """The model's floors, raised in the stars' regimes to what their left-out fits need."""
    labels, errors = core.scaling.labels(reference), np.zeros_like(reference)
    errors[:, known] = stars.errors[rows]
    needed = error_floor(
        core, found, reference, core.scaling.coordinates(labels + errors) - reference
    )
    held = core.surface.regimes.weights(reference).sum(axis=0) >= 1
    raised = held[:, None] & np.isin(np.arange(len(needed)), known)
    return np.where(raised, np.maximum(core.floor, needed), core.floor)


def _warn_if_worse(values: np.ndarray, names: list[str], before: QTable, after: QTable) -> None:
    def miss(table: QTable) -> np.ndarray:
        fitted = np.column_stack([plain_values(table[name], name) for name in names])
        return np.median(np.nan_to_num(abs(fitted - values), nan=np.inf), axis=0)

    if np.mean(miss(after) / np.maximum(miss(before), 1e-12)) > 1.25:
        message = "left-out stars agree less with their labels after refining: keep the original"
        warnings.warn(message, GaiaSpecWarning, stacklevel=3)
