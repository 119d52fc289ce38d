"""The flag's columns, added to a Table, QTable or DataFrame."""

import os
import re
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io.registry import UnifiedReadWriteMethod
from astropy.table import Column, MaskedColumn, Table
from astropy.table.connect import TableRead

from ..catalog.gaia import Columns, check_table
from ..catalog.names import column_names
from ..catalog.results import with_columns
from ..exceptions import InputError
from ..io import read_table
from ..version import __version__
from .features import shown_bad
from .fetching import fetch_columns, fetch_xp_temperatures
from .model import PathLike, TeffQualityModel, as_model
from .prediction import BASES, Prediction, nested
from .xp_temperatures import xp_columns

#: The names of the columns that the flag adds.
OUTPUT_NAME = re.compile(r"teff_(quality(_basis)?|prob_\d+|corrected(_error)?|in_domain)")


def add_teff_quality(
    table: Any,
    *,
    model: TeffQualityModel | PathLike | None = None,
    xp: Any = None,
    fetch_missing: bool = False,
    fetch_xp: bool = False,
) -> Any:
    """Judge and correct each row's ``teff_gspphot``.

    Parameters
    ----------
    table : `~astropy.table.Table`, `~astropy.table.QTable` or `pandas.DataFrame`
        Gaia DR3 rows, with the archive's column names or VizieR's. ``phot_g_mean_mag``, ``bp_rp``
        and ``teff_gspphot`` are needed. A parallax, a position or source id, and GSP-Phot's other
        results sharpen the answer. ``extinction_g`` and its ``_error`` replace the dust map.
    model : `~gaiaspec_specutils.TeffQualityModel` or path-like, optional
        By default, the bundled model.
    xp : `~specutils.Spectrum`, path-like or table, optional
        XP spectra, files of them, or their results from `~gaiaspec_specutils.fit_xp`. They are
        matched by source id, and each reliable temperature is used.
    fetch_missing : bool
        Download the input columns that the table lacks, by source id, and add them too.
        The archive's GSP-Phot results are then used in place of ``Teff`` and its like.
    fetch_xp : bool
        Download the stars' sampled XP spectra, and use them as ``xp``.

    Returns
    -------
    same type as ``table``
        A copy, with ``teff_quality`` (2: within 125 K, 1: within 250 K, 0: neither is likely,
        masked: no verdict), ``teff_prob_125``, ``teff_prob_250``, ``teff_corrected``,
        ``teff_corrected_error``, ``teff_in_domain`` and ``teff_quality_basis``. Those of an
        earlier call are replaced; a table that was never flagged must not use these names.

    References
    ----------
    Avdeeva et al. 2024, MNRAS 527, 7382; Schlegel, Finkbeiner & Davis 1998, ApJ 500, 525.

    Examples
    --------
    A reddened giant that GSP-Phot took for a hot star:

    >>> star = dict(l=60.0, b=1.5, parallax=0.35, phot_g_mean_mag=14.5, bp_rp=2.9)
    >>> row = add_teff_quality(Table([star | {"teff_gspphot": 15000.0}]))[0]
    >>> print(row["teff_quality"], row["teff_quality_basis"], row["teff_corrected"] < 5000)
    0 colour True
    """
    model = as_model(model)
    check_table(table)
    if fetch_xp:
        model.check_takes_xp()
        if xp is not None:
            raise InputError("give xp or fetch_xp, not both")
    stale = _earlier_outputs(table)
    if fetched := fetch_columns(table, model.estimator.columns) if fetch_missing else []:
        table = with_columns(table, fetched, {})
    name = model.name.encode("ascii", "replace").decode()
    meta = {"GAIASPEC": __version__, "TEFFMOD": name}  # as FITS keywords
    inputs = model.inputs(table, xp)
    if fetch_xp:
        inputs |= xp_columns(table, fetch_xp_temperatures(table, inputs))
    columns = flag_columns(model, model.estimator.predict(inputs), inputs)
    return with_columns(table, columns, meta, stale)


def _earlier_outputs(table: Any) -> list[str]:
    """The columns that an earlier call added. The user's own under such names are refused."""
    names = [name for name in column_names(table) if OUTPUT_NAME.fullmatch(name)]
    meta = table.meta if isinstance(table, Table) else table.attrs
    flagged = "TEFFMOD" in meta or {"teff_quality", "teff_in_domain"} <= set(names)  # CSV: no meta
    if names and not flagged:
        raise InputError(
            f"the flag would overwrite the table's own {', '.join(names)}: rename or remove "
            + ("it" if len(names) == 1 else "them")
        )
    return names


def flag_columns(model: TeffQualityModel, prediction: Prediction, inputs: Columns) -> list[Column]:
    """The output columns for a prediction, masked where there is no verdict."""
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
    add("teff_corrected", prediction.corrected, "Best estimate of the true temperature", u.K)
    add("teff_corrected_error", prediction.error, "68% error of teff_corrected", u.K)
    columns.append(Column(inside, "teff_in_domain", description="Whether there is a verdict"))
    basis = np.array(["", *BASES]).take((prediction.basis + 1) * inside)
    description = f"What the verdict mainly rests on: {', '.join(BASES)}"
    columns.append(
        MaskedColumn(basis, "teff_quality_basis", ~inside, "", description=description, copy=False)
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

    def with_teff_quality(self, **options: Any) -> Any:
        """Judge and correct each row's ``teff_gspphot``.

        Parameters
        ----------
        **options
            As for `~gaiaspec_specutils.add_teff_quality`.

        Returns
        -------
        same type as this table
            A copy with the flag's columns.
        """
        return add_teff_quality(self, **options)

    def explain_teff_quality(
        self, *, model: TeffQualityModel | PathLike | None = None, xp: Any = None
    ) -> Table:
        """Say why each row gets its flag.

        Parameters
        ----------
        model, xp
            Those that flagged the table, if it has been flagged.

        Returns
        -------
        `~astropy.table.Table`
            As from `~gaiaspec_specutils.TeffQualityModel.explain`.
        """
        model = as_model(model)
        used = str(getattr(self, "meta", {}).get("TEFFMOD", model.name))
        if not used.endswith(model.name.split()[-1]):  # the fingerprint
            raise InputError(
                f"this table was flagged by the model {used!r}, not {model.name!r}: "
                "pass that one as model=, or flag the table again"
            )
        bases = getattr(self, "columns", {}).get("teff_quality_basis", ())
        if xp is None and np.any(bases == "xp"):
            raise InputError("this table was flagged with XP spectra: pass them as xp= here too")
        return model.explain(self, xp=xp)


class _GaiaRead(TableRead):
    """Reads a file as `~gaiaspec_specutils.read_table` does, unless astropy's options are given."""

    def __call__(self, *args: Any, **kwargs: Any) -> Table:
        path = args[0] if len(args) == 1 and not kwargs else None
        if isinstance(path, str | os.PathLike) and Path(path).expanduser().is_file():
            return self._cls(read_table(path), copy=False)
        return super().__call__(*args, **kwargs)


class GaiaTable(TeffQualityMixin, Table):
    """A `~astropy.table.Table` of Gaia rows that can flag its own temperatures."""

    read = UnifiedReadWriteMethod(_GaiaRead)
