"""Result tables: each column's unit and description, and the flags as text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from astropy import units as u
from astropy.table import Column, MaskedColumn, QTable
from astropy.utils.masked import Masked

from .labels import KM_S, label_of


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


def build_table(
    values: Mapping[str, np.ndarray], descriptions: Mapping[str, Description], meta: dict[str, Any]
) -> QTable:
    """A table in which every NaN is masked, and every column described."""
    columns = []
    for name, data in values.items():
        text, unit = descriptions.get(name) or describe(name)
        if unit is not None:
            column = Masked(data << unit, mask=np.isnan(data))
            column.info.description = text
        elif data.dtype.kind == "f":
            column = MaskedColumn(data, mask=np.isnan(data), description=text, fill_value=np.nan)
        elif np.ma.isMaskedArray(data):
            column = MaskedColumn(data, description=text, fill_value=-1)
        else:
            column = Column(data, description=text)
        columns.append(column)
    return QTable(columns, names=list(values), meta=meta, copy=False)


def has_any(column: Any, *words: str) -> np.ndarray:
    """The rows of a column such as ``flags`` that list any of these words. "" stands for all."""
    texts = np.ma.filled(column.fillna("") if hasattr(column, "fillna") else column, "")
    distinct, which = np.unique(np.asarray(texts).astype(str), return_inverse=True)
    raised = [bool(text) and not {"", *text.split(",")}.isdisjoint(words) for text in distinct]
    return np.array(raised, dtype=bool)[which]
