"""What the flag downloads for a table: the columns that it lacks, and XP spectra."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn

from ..catalog.gaia import Columns, check_release, find_columns, gaia_columns
from ..catalog.ids import find_source_ids, table_source_ids, unknown_ids
from ..catalog.join import RowsById
from ..catalog.names import column_names
from ..catalog.schema import SHARED_NAMES
from .xp_temperatures import xp_temperatures

#: Inputs that are worked out from other columns of the archive, or that it does not have.
_FETCHED_AS = {
    "c_star": ("phot_bp_rp_excess_factor",),
    "l": ("ra", "dec"),
    "b": ("ra", "dec"),
    "extinction_g": (),
    "extinction_g_error": (),
}
#: DR3 has almost no XP spectra of stars fainter than this.
_FAINTEST_XP = 17.65


def fetch_xp_temperatures(table: Any, inputs: Columns) -> RowsById:
    """The XP temperatures of the rows that have a ``teff_gspphot`` and may have a spectrum."""
    from .. import archive

    wanted = np.isfinite(inputs["teff_gspphot"]) & (inputs["phot_g_mean_mag"] < _FAINTEST_XP)
    ids = np.unique(table_source_ids(table)[wanted].compressed())
    if len(ids):
        with suppress(archive.NoDataError):
            return xp_temperatures(archive.fetch_xp(ids))
    return RowsById.build(unknown_ids(0), np.empty((0, 2)), "xp")


def fetch_columns(table: Any, inputs: Sequence[str]) -> list[Column]:
    """The archive's columns for the model's inputs that the table cannot supply."""
    check_release(table)
    have = set(gaia_columns(table[:0], inputs))
    found = find_columns(table, ("ra", "dec", "b")).keys()
    if "b" not in found and not found >= {"ra", "dec"}:  # an id gives only a rough position
        have -= {"l", "b"}
    have -= {"ra", "dec"} - found
    named = {name.strip().lower() for name in column_names(table)}
    has_ids = find_source_ids(table) is not None
    if has_ids and "teff_gspphot" not in named:
        have -= SHARED_NAMES - named  # "Teff", "logg" and their like may be a survey's
    lacking = [name for name in inputs if name not in have]
    sources = dict.fromkeys(each for name in lacking for each in _FETCHED_AS.get(name, (name,)))
    missing = [name for name in sources if name not in named]
    if not missing:
        return []
    from .. import archive

    ids = table_source_ids(table)
    known = ~np.ma.getmaskarray(ids)
    rows = archive.fetch_sources(ids[known]) if known.any() else None
    columns = []
    for name in missing:
        values = np.full(len(ids), np.nan)
        if rows is not None:
            values[known] = gaia_columns(rows, [name])[name]
        unit = None if rows is None else rows[name].unit
        description = f"{name}, from the Gaia archive"
        columns.append(
            MaskedColumn(values, name, np.isnan(values), unit=unit, description=description)
        )
    return columns
