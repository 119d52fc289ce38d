"""Result tables: each column's unit and description, and the flags as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from astropy import units as u
from astropy.table import Column, MaskedColumn, QTable, Table
from astropy.utils.masked import Masked

from ..version import __version__
from .labels import KM_S, label_of
from .names import column_names
from .text import as_text, holds_strings

#: The layout of result tables, recorded in their ``meta``.
RESULT_FORMAT = 1
_MaskedQuantity = Masked(u.Quantity)


class Description(NamedTuple):
    """What a column means."""

    text: str
    unit: u.UnitBase | None = None


_COLUMNS = {
    "source_id": Description("Gaia source id; masked if unknown"),
    "velocity": Description("Velocity left over in the spectrum's own frame", KM_S),
    "snr": Description("Mean of flux over error"),
    "chi2": Description("Chi-square of the single-star fit"),
    "dof": Description("Degrees of freedom of chi2"),
    "log_density": Description("Base-10 logarithm of the density of training labels at the fit"),
    "reliable": Description("Whether the labels and their errors can be quoted"),
    "flags": Description("What is unusual about the star or its fit, separated by commas"),
}
_ERRORS = {"_error": "Total error of {}", "_error_stat": "Error of {} from noise alone"}


@lru_cache(maxsize=512)
def describe(name: str) -> Description:
    """The description of a label, an error or a column of every fit."""
    for suffix, text in _ERRORS.items():
        if name.endswith(suffix):
            stem = name.removesuffix(suffix)
            return Description(text.format(stem), describe(stem).unit)
    label = label_of(name)
    return _COLUMNS.get(name, Description(label.text, label.unit))


@dataclass
class Findings:
    """What a diagnostic adds to the rows of some stars.

    Attributes
    ----------
    values
        Columns by name, NaN where there is no answer.
    descriptions
        For each of those columns.
    flags
        Boolean arrays by the flag's name.
    """

    values: dict[str, np.ndarray] = field(default_factory=dict)
    descriptions: Mapping[str, Description] = field(default_factory=dict)
    flags: dict[str, np.ndarray] = field(default_factory=dict)

    def __or__(self, other: "Findings") -> "Findings":
        """Both sets of findings about the same stars."""
        descriptions = {**self.descriptions, **other.descriptions}
        return Findings(self.values | other.values, descriptions, self.flags | other.flags)

    @staticmethod
    def join(parts: list["Findings"]) -> "Findings":
        """The same findings about successive stars."""
        first = parts[0]
        values = {name: np.concatenate([p.values[name] for p in parts]) for name in first.values}
        flags = {name: np.concatenate([p.flags[name] for p in parts]) for name in first.flags}
        return Findings(values, first.descriptions, flags)


def flag_text(flags: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each star's raised flags, separated by commas."""
    codes = sum(raised.astype(np.int64) << bit for bit, raised in enumerate(flags.values()))
    distinct, which = np.unique(codes, return_inverse=True)
    texts = [",".join(n for bit, n in enumerate(flags) if code >> bit & 1) for code in distinct]
    return np.array(texts, dtype=str)[which]


def result_meta(model: str) -> dict[str, Any]:
    """What every table of fits records of its making."""
    return {"package": f"gaiaspec-specutils {__version__}", "model": model, "layout": RESULT_FORMAT}


def build_table(
    values: Mapping[str, np.ndarray], descriptions: Mapping[str, Description], meta: dict[str, Any]
) -> QTable:
    """A table in which every NaN is masked, and every column described."""
    # Table's own constructor would take most of the time of one star's fit.
    table = QTable(meta=meta)
    for name, data in values.items():
        text, unit = descriptions.get(name) or describe(name)
        if unit is not None:
            column = _MaskedQuantity.from_unmasked(data << unit, np.isnan(data))
            column.info.name, column.info.description = name, text
        elif data.dtype.kind == "f":
            column = MaskedColumn(data, name, np.isnan(data), description=text, fill_value=np.nan)
        elif np.ma.isMaskedArray(data):
            column = MaskedColumn(data, name, description=text, fill_value=-1)
        else:
            column = Column(data, name, description=text)
        table.columns[name], column.info.parent_table = column, table
    return table


def has_any(column: Any, *words: str) -> np.ndarray:
    """The rows of a column such as ``flags`` that list any of these words. "" stands for all."""
    texts = np.ma.filled(column.fillna("") if hasattr(column, "fillna") else column, "")
    distinct, which = np.unique(np.asarray(texts).astype(str), return_inverse=True)
    raised = [bool(text) and not {"", *text.split(",")}.isdisjoint(words) for text in distinct]
    return np.array(raised, dtype=bool)[which]


def with_columns(
    table: Any, columns: Sequence[Column], meta: Mapping[str, Any], stale: Iterable[str] = ()
) -> Any:
    """A copy of a Table or DataFrame with columns added or replaced, and other stale ones gone."""
    dropped = sorted(set(stale) - {column.name for column in columns})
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
    if column.dtype.kind == "U" and np.ma.isMaskedArray(column):
        return pd.array(column.tolist(), "string")
    return np.ma.filled(column.data, np.nan)


def has_fitted_extinction(table: Any) -> bool:
    """Whether a table's ``extinction_g`` is one that this package found from an XP spectrum."""
    names = set(column_names(table))
    return names >= {"extinction_g_error", "reliable", "flags"} and "teff_error_stat" not in names
