"""Continuous XP spectra, sampled on the archive's grid.

DR3's calibration is linear in the coefficients. GaiaXPy is therefore asked once for the spectrum of
each basis function, and stars are then sampled by matrix products. DR4's first corrects each star's
coefficients for its brightness, so GaiaXPy samples those stars itself.
"""

from functools import cache

import numpy as np

from ..exceptions import InputError, import_extra
from .batch import SpectrumBatch
from .layouts import XP_UNIT

_BANDS = ("bp", "rp")
_PARTS = ("coefficients", "coefficient_errors", "coefficient_correlations")
#: Basis functions in each band of DR3, and the solution ids of that release.
_BASES, _DR3_SOLUTIONS = 55, (4545469030156206080, 4545469030156206081)
_DR4_SOLUTION = 4545785689505005568
#: The archive lists the correlations of the coefficients in this order.
_ROW, _COLUMN = np.tril_indices(_BASES, -1)

Columns = dict[str, np.ndarray]


def sample_continuous(columns: Columns) -> SpectrumBatch:
    """Calibrate XP coefficients. Where a star lacks a band, its flux is NaN.

    Parameters
    ----------
    columns : dict of arrays
        Under the archive's names, with a row for each star. A missing band's rows are NaN.

    Returns
    -------
    SpectrumBatch
    """
    if missing := [f"{b}_{p}" for b in _BANDS for p in _PARTS if f"{b}_{p}" not in columns]:
        raise InputError(f"the continuous XP spectra lack {', '.join(missing)}")
    ids = np.ma.asarray(columns["source_id"])
    present = np.column_stack(
        [np.isfinite(columns[f"{band}_coefficients"]).any(axis=1) for band in _BANDS]
    )
    if not _is_dr3(columns, present):
        return SpectrumBatch(*_by_gaiaxpy(columns), ids, unit=XP_UNIT, release="DR4")

    wavelength = design_matrix()[0]
    flux, error = np.full((2, len(ids), wavelength.size), np.nan)
    for kind in np.unique(present[present.any(axis=1)], axis=0):
        same = (present == kind).all(axis=1)
        rows = slice(None) if same.all() else same
        bands = tuple(band for band, has in zip(_BANDS, kind, strict=True) if has)
        parts = [[_cells(columns, band, part)[rows] for band in bands] for part in _PARTS]
        flux[rows] = np.hstack(parts[0]) @ design_matrix(bands)[1]
        error[rows] = _errors(bands, parts[1], parts[2])
    return SpectrumBatch(wavelength, flux, error, ids, unit=XP_UNIT, release="DR3")


def _is_dr3(columns: Columns, present: np.ndarray) -> bool:
    """By the solution id or, without one, by the number of BP coefficients."""
    solutions = np.ma.compressed(columns.get("solution_id", []))
    if solutions.size:  # as floats, since tables that were saved again often hold them so
        return bool(np.isin(solutions.astype(float), np.array(_DR3_SOLUTIONS, float)).all())
    return not present[:, 0].any() or columns["bp_coefficients"].shape[1] == _BASES


def _cells(columns: Columns, band: str, part: str) -> np.ndarray:
    values = columns[f"{band}_{part}"]
    size = _ROW.size if part.endswith("correlations") else _BASES
    if values.shape[1:] != (size,):
        raise InputError(f"{band}_{part} must hold {size} values a star, not {values[0].size}")
    return values


@cache
def design_matrix(bands: tuple[str, ...] = _BANDS) -> tuple[np.ndarray, np.ndarray]:
    """DR3's wavelengths, and the spectrum of each coefficient of a star that has these bands."""
    count = _BASES * len(bands)
    columns = {"solution_id": np.full(count, _DR3_SOLUTIONS[0])}
    for band in _BANDS:
        first, one = (_BASES * bands.index(band), 1.0) if band in bands else (0, np.nan)
        columns |= {
            f"{band}_coefficients": one * np.eye(count)[:, first : first + _BASES],
            f"{band}_coefficient_errors": np.full((count, _BASES), one),
            f"{band}_coefficient_correlations": np.full((count, _ROW.size), 0 * one),
        }
    return _by_gaiaxpy(columns)[:2]


@cache
def _variance_matrices(bands: tuple[str, ...]) -> tuple[np.ndarray, list[tuple[slice, np.ndarray]]]:
    """Each pixel's unit of error; and by band, its pixels and their variance per covariance."""
    design = design_matrix(bands)[1]
    unit, matrices = np.linalg.norm(design, axis=0), []
    for own in np.split(np.nan_to_num(design / unit), len(bands)):
        used = np.flatnonzero(own.any(axis=0))
        pixels = slice(used[0], used[-1] + 1)
        products = np.vstack([own**2, 2 * own[_ROW] * own[_COLUMN]])
        matrices.append((pixels, products[:, pixels].astype(np.float32)))
    return unit, matrices


def _errors(
    bands: tuple[str, ...], errors: list[np.ndarray], correlations: list[np.ndarray]
) -> np.ndarray:
    """The flux errors, from the coefficients' full covariance, in single precision."""
    unit, matrices = _variance_matrices(bands)
    variance = np.zeros((len(errors[0]), unit.size), np.float32)
    for error, correlation, (pixels, matrix) in zip(errors, correlations, matrices, strict=True):
        error = error.astype(np.float32)
        covariance = error.repeat(np.arange(_BASES), axis=1) * error.take(_COLUMN, axis=1)
        covariance *= correlation
        variance[:, pixels] += error**2 @ matrix[:_BASES] + covariance @ matrix[_BASES:]
    return unit * np.sqrt(np.where(variance >= 0, variance, np.nan))


def _by_gaiaxpy(columns: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The wavelengths, fluxes and errors that GaiaXPy's ``calibrate`` gives."""
    import pandas as pd

    gaiaxpy = import_extra("gaiaxpy", "xp")
    frame = pd.DataFrame({"source_id": np.arange(len(columns["bp_coefficients"]))})
    for band in _BANDS:
        coefficients = columns[f"{band}_coefficients"]
        has = np.asarray(np.isfinite(coefficients).any(axis=1))
        for name in (f"{band}_{part}" for part in _PARTS):
            cells = zip(columns[name].astype(float), has, strict=True)
            frame[name] = [cell if present else np.nan for cell, present in cells]
        frame[f"{band}_n_parameters"] = np.where(has, coefficients.shape[1], np.nan)
        frame[f"{band}_standard_deviation"] = np.where(has, 1.0, np.nan)  # it cancels
    frame["solution_id"] = columns.get("solution_id", _DR4_SOLUTION)
    try:
        frame, wavelength = gaiaxpy.calibrate(frame, save_file=False, disable_info=True)
    except ValueError as error:
        raise InputError(f"GaiaXPy cannot calibrate these coefficients: {error}") from error
    flux, errors = (np.stack(frame[name].tolist()) for name in ("flux", "flux_error"))
    return np.asarray(wavelength, np.float64), flux, errors
