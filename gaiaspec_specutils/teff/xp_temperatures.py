"""Temperatures from XP spectra, matched to a table's rows by source id."""

import os
import warnings
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Table

from .. import io
from ..catalog import flags
from ..catalog.columns import float_values
from ..catalog.gaia import Columns
from ..catalog.ids import find_source_ids, table_source_ids
from ..catalog.join import RowsById
from ..exceptions import InputError, MissingDataWarning

_RESULT_COLUMNS = {"teff", "teff_error", "reliable"}


def _are_paths(xp: Any) -> bool:
    items = xp if isinstance(xp, list | tuple) else [xp]
    return bool(items) and all(isinstance(item, str | os.PathLike) for item in items)


def xp_temperatures(xp: Any) -> RowsById:
    """Teff and its error by id, from XP spectra, files of them or the results of ``fit_xp``.

    Fits that are not reliable are left out. Of a star's repeats, the most precise is kept.
    """
    if isinstance(xp, RowsById):
        return xp
    is_table = isinstance(xp, Table) or hasattr(xp, "iloc")
    ids, values, reliable = _from_results(xp) if is_table else _from_spectra(xp)
    if ids is None or (len(ids) and not ids.count()):
        raise InputError("xp is matched to the table by source id, and these spectra have none")
    rows = np.flatnonzero(reliable & (values > 0).all(axis=1) & np.isfinite(values).all(axis=1))
    rows = rows[np.argsort(values[rows, 1], kind="stable")]
    rows = rows[np.unique(ids.filled(0)[rows], return_index=True)[1]]
    return RowsById.build(ids[rows], values[rows], "xp")


def _from_spectra(xp: Any) -> tuple[np.ma.MaskedArray, np.ndarray, np.ndarray]:
    from ..xp.spectra import fit_spectra

    ids, fits = fit_spectra(io.read_spectra(xp, "xp") if _are_paths(xp) else xp)
    values = np.column_stack([fits.labels[:, 0], np.sqrt(fits.covariance[:, 0, 0])])
    return ids, values, flags.reliable(fits.named_flags)


def _from_results(table: Any) -> tuple[np.ma.MaskedArray | None, np.ndarray, np.ndarray]:
    if absent := sorted(_RESULT_COLUMNS - set(table.columns)):
        raise InputError(
            f"xp must be spectra or a table from fit_xp, which has {', '.join(absent)}"
        )
    if {"teff_error_stat", "labels_basis"} & set(table.columns):
        raise InputError("xp must be spectra or a table from fit_xp, and these labels are not XP's")
    values = np.column_stack([float_values(table, name, u.K) for name in ("teff", "teff_error")])
    reliable = np.asarray(table["reliable"])
    if reliable.dtype != bool:  # as astropy and pandas may read it from text
        reliable = np.isin(np.char.lower(reliable.astype(str)), ("true", "1"))
    return find_source_ids(table), values, reliable


def xp_columns(table: Any, xp: Any) -> Columns:
    """``teff_xp`` and ``teff_xp_error`` for each row, NaN where it has no reliable fit."""
    teff, error = xp_temperatures(xp).rows(table_source_ids(table)).T
    if len(teff) and np.isnan(teff).all() and not isinstance(xp, RowsById):
        message = "no row has a reliable XP temperature under its source id, so xp changes nothing"
        warnings.warn(message, MissingDataWarning, stacklevel=4)
    return {"teff_xp": teff, "teff_xp_error": error}
