"""Temperatures from XP spectra, matched to a table's rows by source id."""

import os
import warnings
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Table

from .. import io
from ..catalog.columns import float_values
from ..catalog.gaia import Columns
from ..catalog.ids import table_source_ids
from ..catalog.join import RowsById, own_ids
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
    if not (isinstance(xp, Table) or hasattr(xp, "iloc")):
        from ..xp import fit_xp

        xp = fit_xp(io.read_spectra(xp, "xp") if _are_paths(xp) else xp)
    elif absent := sorted(_RESULT_COLUMNS - set(xp.columns)):
        raise InputError(
            f"xp must be spectra or a table from fit_xp, which has {', '.join(absent)}"
        )
    ids = own_ids(xp)
    if ids is None:
        raise InputError("xp is matched to the table by source id, and these spectra have none")
    values = np.column_stack([float_values(xp, name, u.K) for name in ("teff", "teff_error")])
    reliable = np.asarray(xp["reliable"])
    if reliable.dtype != bool:  # as astropy and pandas may read it from text
        reliable = np.isin(np.char.lower(reliable.astype(str)), ("true", "1"))
    rows = np.flatnonzero(reliable & (values > 0).all(axis=1) & np.isfinite(values).all(axis=1))
    rows = rows[np.argsort(values[rows, 1], kind="stable")]
    rows = rows[np.unique(ids.filled(0)[rows], return_index=True)[1]]
    return RowsById.build(ids[rows], values[rows], "xp")


def xp_columns(table: Any, xp: Any) -> Columns:
    """``teff_xp`` and ``teff_xp_error`` for each row, NaN where it has no reliable fit."""
    teff, error = xp_temperatures(xp).rows(table_source_ids(table)).T
    if len(teff) and np.isnan(teff).all() and not isinstance(xp, RowsById):
        message = "no row has a reliable XP temperature under its source id, so xp changes nothing"
        warnings.warn(message, MissingDataWarning, stacklevel=4)
    return {"teff_xp": teff, "teff_xp_error": error}
