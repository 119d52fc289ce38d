"""Fitting the partitions of a Dask DataFrame or an LSDB catalogue."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from astropy import units as u

from ..cannon.model.instrument import RVS
from ..catalog.ids import find_source_ids, unknown_ids
from ..exceptions import InputError
from ..io import PathLike, SpectrumBatch, table_spectra, to_arrow
from ..io.layouts import find_roles, not_a_spectrum
from ..rvs.model import CannonModel
from .fitting import rvs_job

_ARRAY_ROLES = ("wavelength", "flux", "error", "ivar", "variance")
_ROWS_AT_ONCE = 2000
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.string(): pd.StringDtype()}


def fit_partition(
    frame: pd.DataFrame,
    *,
    wavelength: u.Quantity | np.ndarray | None = None,
    labels_only: bool = False,
    model: CannonModel | PathLike | None = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
    isochrone_prior: bool = True,
) -> pd.DataFrame:
    """Fit a DataFrame with one star a row. It is made for ``map_partitions``.

    Parameters
    ----------
    frame : `pandas.DataFrame`
        With arrays in ``flux`` and ``flux_error``, and perhaps ``wavelength`` and ``source_id``.
        An empty frame gives an empty result, which serves as Dask's ``meta``.
    wavelength : array-like or `~astropy.units.Quantity`, optional
        The grid of every row. Without it or a ``wavelength`` column, the grid is the archive's.
    labels_only, model, resolving_power, medium, isochrone_prior
        As for `fit_files`.

    Returns
    -------
    `pandas.DataFrame`
        The columns of `~gaiaspec_specutils.characterize`, with NaN in their gaps, and the index of
        ``frame``.
    """
    options = {"resolving_power": resolving_power, "medium": medium}
    job = rvs_job(labels_only, model, isochrone_prior=isochrone_prior, **options)
    fit = partial(job.function, **job.options)
    tables = [
        to_arrow(fit(_spectra(frame.iloc[start : start + _ROWS_AT_ONCE], wavelength)))
        for start in range(0, max(len(frame), 1), _ROWS_AT_ONCE)
    ]
    result = pa.concat_tables(tables).slice(0, len(frame)).to_pandas(types_mapper=_NULLABLE.get)
    return result.set_axis(frame.index)


def _spectra(
    frame: pd.DataFrame, wavelength: u.Quantity | np.ndarray | None
) -> list[SpectrumBatch]:
    """The frame's stars. If there are none, one blank star gives the result its columns."""
    roles, _ = find_roles(tuple(name for name in frame.columns if isinstance(name, str)))
    if "flux" not in roles:
        raise not_a_spectrum(frame.columns, "flux")
    ids = find_source_ids(frame) if len(frame) else None
    ids = unknown_ids(len(frame) or 1) if ids is None else ids
    if frame[roles["flux"]].isna().all():
        blank = np.full((len(ids), RVS.pixels), np.nan, np.float32)
        return [SpectrumBatch(RVS.wavelength, blank, blank, ids)]
    columns = {name: _cells(frame, name) for role, name in roles.items() if role in _ARRAY_ROLES}
    columns["source_id"] = pa.array(ids)
    return list(table_spectra(pa.table(columns), wavelength=wavelength))


def _cells(frame: pd.DataFrame, name: str) -> pa.Array:
    with suppress(pa.ArrowException):
        cells = pa.array(frame[name])
        if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
            return cells
    raise InputError(
        f"column {name!r} must hold an array in each row, of numbers. If Dask chose these values, "
        "give map_partitions the result for an empty frame as meta="
    )
