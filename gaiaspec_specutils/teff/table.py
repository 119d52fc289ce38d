"""The flag's columns, added to a Table, QTable or DataFrame."""

import re
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, Table

from .. import io
from ..catalog.gaia import Columns, check_release, check_table, find_columns, gaia_columns
from ..catalog.ids import find_source_ids
from ..catalog.names import column_names
from ..catalog.schema import SHARED_NAMES
from ..exceptions import InputError
from ..io.containers import as_text, holds_strings
from ..version import __version__
from .domain import shown_bad
from .model import PathLike, TeffQualityModel, as_model
from .prediction import Prediction, nested

_OUTPUT_NAME = re.compile(r"teff_(quality|prob_\d+|corrected|corrected_error|in_domain)")
#: Inputs that are worked out from other columns of the archive.
_FETCHED_AS = {"c_star": ("phot_bp_rp_excess_factor",), "l": ("ra", "dec"), "b": ("ra", "dec")}


def add_teff_quality(
    table: Any, *, model: TeffQualityModel | PathLike | None = None, fetch_missing: bool = False
) -> Any:
    """Judge each row's ``teff_gspphot``.

    Parameters
    ----------
    table : `~astropy.table.Table`, `~astropy.table.QTable` or `pandas.DataFrame`
        Gaia DR3 rows, with the archive's column names or VizieR's. ``parallax``,
        ``phot_g_mean_mag``, ``bp_rp`` and ``teff_gspphot`` are needed. A position and GSP-Phot's
        other results sharpen the answer.
    model : `~gaiaspec_specutils.TeffQualityModel` or path-like, optional
        By default, the bundled model.
    fetch_missing : bool
        Download the input columns that the table lacks, by source id, and add them too.
        The archive's GSP-Phot results are then used in place of ``Teff`` and its like.

    Returns
    -------
    same type as ``table``
        A copy, with ``teff_quality`` (2: within 125 K, 1: within 250 K, 0: neither, masked:
        cannot be judged), ``teff_prob_125``, ``teff_prob_250``, ``teff_corrected``,
        ``teff_corrected_error`` and ``teff_in_domain``. Those of an earlier call are replaced;
        a table that was never flagged must not use these names.
    """
    model = as_model(model)
    check_table(table)
    stale = _earlier_outputs(table)
    fetched = _fetch_missing(table, model) if fetch_missing else []
    if fetched:
        table = _with_columns(table, fetched, {})
    label = model.label.encode("ascii", "replace").decode()
    meta = {"GAIASPEC": __version__, "TEFFMOD": label}  # as FITS keywords
    inputs = model.inputs(table)
    columns = flag_columns(model, model.estimator.predict(inputs), inputs)
    return _with_columns(table, columns, meta, stale)


def _earlier_outputs(table: Any) -> list[str]:
    """The columns that an earlier call added. The user's own under such names are refused."""
    names = [name for name in column_names(table) if _OUTPUT_NAME.fullmatch(name)]
    meta = table.meta if isinstance(table, Table) else table.attrs
    flagged = "TEFFMOD" in meta or {"teff_quality", "teff_in_domain"} <= set(names)  # CSV: no meta
    if names and not flagged:
        raise InputError(
            f"the flag would overwrite the table's own {', '.join(names)}: rename or remove "
            + ("it" if len(names) == 1 else "them")
        )
    return names


def flag_columns(model: TeffQualityModel, prediction: Prediction, inputs: Columns) -> list[Column]:
    """The output columns for a prediction, masked outside the model's domain."""
    inside, calibrated = prediction.in_domain, model.estimator.calibrated
    step = 2 if model.thresholds == (125,) else 1  # 2 means 125 K, even with no 250 K model
    quality = step * nested(prediction.passed).sum(axis=0, dtype=np.int16)
    quality = np.where(inside, quality, shown_bad(inputs) - np.int16(1))
    levels = [f"{step * n}: within {t} K" for n, t in enumerate(model.thresholds[::-1], start=1)]
    description = f"Quality of teff_gspphot. {', '.join(levels[::-1])}, 0: rejected"
    columns = [
        MaskedColumn(quality, "teff_quality", quality < 0, -1, description=description, copy=False)
    ]

    def add(name: str, values: np.ndarray, description: str, unit: Any = None) -> None:
        if calibrated:
            values = np.where(inside, values, np.nan)
        options = {"fill_value": np.nan, "unit": unit, "description": description, "copy": False}
        columns.append(MaskedColumn(values, name, np.isnan(values), **options))

    kind = "Probability" if calibrated else "Uncalibrated score"
    for threshold, values in zip(model.thresholds, prediction.probability.clip(0, 1), strict=True):
        add(f"teff_prob_{threshold}", values, f"{kind} that teff_gspphot is within {threshold} K")
    add("teff_corrected", prediction.corrected, "teff_gspphot less its predicted error", u.K)
    add("teff_corrected_error", prediction.error, "68% error of teff_corrected", u.K)
    description = "Whether the model's training data support a verdict"
    return [*columns, Column(inside, "teff_in_domain", description=description, copy=False)]


def _with_columns(
    table: Any, columns: list[Column], meta: dict[str, str], stale: list[str] | None = None
) -> Any:
    """A copy with these columns added or replaced, and without the other stale ones."""
    dropped = sorted(set(stale or ()) - {column.name for column in columns})
    if not isinstance(table, Table):
        frame = table.drop(columns=dropped).assign(**{c.name: _pandas_array(c) for c in columns})
        frame.attrs = table.attrs | meta
        return frame
    result = table.copy()
    result.remove_columns(dropped)
    for name, own in list(result.columns.items()):
        if isinstance(own, Column) and own.dtype.kind == "O" and holds_strings(own):
            result.replace_column(name, as_text(own))  # VOTable text, which FITS cannot write
    for column in columns:
        if column.name in result.colnames:
            result.replace_column(column.name, column, copy=False)
        else:
            result.add_column(column, copy=False)
    result.meta.update(meta)
    return result


def _pandas_array(column: Column) -> Any:
    import pandas as pd

    if column.dtype.kind == "i":
        return pd.arrays.IntegerArray(np.asarray(column), np.ma.getmaskarray(column))
    return np.ma.filled(column.data, np.nan)


def _fetch_missing(table: Any, model: TeffQualityModel) -> list[Column]:
    """The archive's columns for the model's inputs that the table cannot supply."""
    check_release(table)
    have = set(gaia_columns(table[:0], model.estimator.columns))
    found = find_columns(table, ("ra", "dec", "b")).keys()
    if "b" not in found and not found >= {"ra", "dec"}:  # an id gives only a rough latitude
        have.discard("b")
    have -= {"ra", "dec"} - found
    named = {name.strip().lower() for name in column_names(table)}
    has_ids = find_source_ids(table) is not None
    if has_ids and "teff_gspphot" not in named:
        have -= SHARED_NAMES - named  # "Teff", "logg" and their like may be a survey's
    lacking = [name for name in model.estimator.columns if name not in have]
    sources = dict.fromkeys(each for name in lacking for each in _FETCHED_AS.get(name, (name,)))
    missing = [name for name in sources if name not in named]
    if not missing:
        return []
    from .. import archive

    ids = io.table_source_ids(table)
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


class TeffQualityMixin:
    """Gives a `~astropy.table.Table` or `~astropy.table.QTable` subclass the flag as methods.

    Examples
    --------
    >>> from astropy.table import QTable
    >>> class MyTable(TeffQualityMixin, QTable):
    ...     pass
    """

    def with_teff_quality(
        self, *, model: TeffQualityModel | PathLike | None = None, fetch_missing: bool = False
    ) -> Any:
        """A copy with the flag's columns. See `~gaiaspec_specutils.add_teff_quality`."""
        return add_teff_quality(self, model=model, fetch_missing=fetch_missing)

    def explain_teff_quality(self, *, model: TeffQualityModel | PathLike | None = None) -> Table:
        """Why each row gets its flag. See `~gaiaspec_specutils.TeffQualityModel.explain`.

        ``model`` must be the one that flagged the table, if its ``meta`` names one.
        """
        model = as_model(model)
        used = str(getattr(self, "meta", {}).get("TEFFMOD", model.label))
        if not used.endswith(model.label.split()[-1]):  # the fingerprint
            raise InputError(
                f"this table was flagged by the model {used!r}, not {model.label!r}: "
                "pass that one as model=, or flag the table again"
            )
        return model.explain(self)


class GaiaTable(TeffQualityMixin, Table):
    """A `~astropy.table.Table` of Gaia rows that can flag its own temperatures."""
