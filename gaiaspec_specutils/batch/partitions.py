"""Fitting the partitions of a Dask DataFrame or an LSDB catalogue."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..catalog.ids import unknown_ids
from ..exceptions import InputError
from ..io import SpectrumBatch, table_source_ids, table_spectra, to_arrow
from ..io.layouts import find_roles, not_a_spectrum
from ..rvs.fitter import RVSFitter
from ..rvs.functions import DIAGNOSTICS, ModelLike
from ..rvs.model import RVS_WAVELENGTH

_ARRAY_ROLES = ("wavelength", "flux", "error", "ivar", "variance")
_ROWS_AT_ONCE = 2000
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.string(): pd.StringDtype()}


def fit_partition(
    frame: pd.DataFrame,
    *,
    wavelength: Any = None,
    labels_only: bool = False,
    model: ModelLike = None,
    resolving_power: float | None = None,
    medium: str = "vacuum",
) -> pd.DataFrame:
    """Fit a DataFrame with one star a row, on one thread. It is made for ``map_partitions``.

    Parameters
    ----------
    frame : `pandas.DataFrame`
        With arrays in ``flux`` and ``flux_error``, and perhaps ``wavelength`` and ``source_id``.
        An empty frame gives an empty result, which serves as Dask's ``meta``.
    wavelength : array-like or `~astropy.units.Quantity`, optional
        The grid of every row. Without it or a ``wavelength`` column, the grid is the archive's.
    labels_only, model, resolving_power, medium
        As for `fit_files`.

    Returns
    -------
    `pandas.DataFrame`
        The columns of `~gaiaspec_specutils.characterize`, with NaN in their gaps, and the index of
        ``frame``.
    """
    fitter = RVSFitter(model, resolving_power=resolving_power, medium=medium, threads=1)
    diagnostics = () if labels_only else DIAGNOSTICS
    tables = [
        to_arrow(fitter(batch, diagnostics=diagnostics).table)
        for start in range(0, max(len(frame), 1), _ROWS_AT_ONCE)
        for batch in _batches(frame.iloc[start : start + _ROWS_AT_ONCE], wavelength)
    ]
    result = pa.concat_tables(tables).slice(0, len(frame)).to_pandas(types_mapper=_NULLABLE.get)
    return result.set_axis(frame.index)


def _batches(frame: pd.DataFrame, wavelength: Any) -> Iterator[SpectrumBatch]:
    """The frame's stars. If there are none, one blank star gives the result its columns."""
    roles, _ = find_roles(tuple(name for name in frame.columns if isinstance(name, str)))
    if "flux" not in roles:
        raise not_a_spectrum(frame.columns, "flux")
    ids = table_source_ids(frame) if "id" in roles and len(frame) else unknown_ids(len(frame) or 1)
    if frame[roles["flux"]].isna().all():
        blank = np.full((len(ids), len(RVS_WAVELENGTH)), np.nan, np.float32)
        return iter([SpectrumBatch(RVS_WAVELENGTH, blank, blank, ids)])
    try:
        arrays = {
            roles[role]: pa.array(frame[roles[role]]) for role in roles if role in _ARRAY_ROLES
        }
        table = pa.table(arrays | {"source_id": pa.array(ids)})
        return iter(list(table_spectra(table, wavelength=wavelength)))
    except (pa.ArrowException, InputError) as error:
        raise InputError(
            f"flux and its error must hold an array in each row ({error}). If Dask "
            "chose these values, give map_partitions the result for an empty frame as meta="
        ) from error
