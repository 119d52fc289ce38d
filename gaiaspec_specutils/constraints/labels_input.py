"""The labels in a user's table, and what they already rest on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..cannon.rows import Rows
from ..catalog.columns import error_column, label_column, plain_values
from ..catalog.labels import label_of, possible_values
from ..catalog.names import column_names, list_names
from ..catalog.results import has_any
from ..exceptions import InputError
from ..stellar.relations import FE_H_SPREAD, TYPICAL_FE_H
from .priors import value_and_error

#: The errors taken for Teff, [Fe/H] and log g where they have none.
DEFAULT_ERRORS = (100.0, 0.1, 0.2)
#: Saved as text, a Boolean column may be read back as words or as numbers.
_TRUE = ("True", "true", "TRUE", "T", "1", "1.0")
_FALSE = ("False", "false", "FALSE", "F", "0", "0.0")


@dataclass
class GivenLabels(Rows):
    """Each star's labels. ``teff`` and ``logg`` are NaN where they are unknown.

    Attributes
    ----------
    assumed
        Whether [Fe/H], or the error of a label, had to be assumed.
    evolution_used
        Whether the labels already rest on a parallax or on the isochrone prior.
    unreliable, paired
        What the table's ``reliable`` and ``flags`` say.
    """

    teff: np.ndarray
    teff_error: np.ndarray
    fe_h: np.ndarray
    fe_h_error: np.ndarray
    logg: np.ndarray
    logg_error: np.ndarray
    assumed: np.ndarray
    evolution_used: np.ndarray
    unreliable: np.ndarray
    paired: np.ndarray


def read_labels(table: Any) -> GivenLabels:
    """The labels of a Table or DataFrame, under any of their spellings."""
    if label_column(table, "teff") is None:
        raise InputError(f"the table needs a teff column; it has {list_names(column_names(table))}")
    metals = "fe_h" if label_column(table, "fe_h") else "m_h"
    values, errors = np.transpose([_label(table, n) for n in ("teff", metals, "logg")], (1, 0, 2))
    assumed = (np.isfinite(values) & np.isnan(errors)).any(axis=0) | np.isnan(values[1])
    errors = np.where(np.isnan(errors), np.array(DEFAULT_ERRORS)[:, None], errors)
    teff, fe_h, logg = values

    def says(name: str, *words: str) -> np.ndarray:
        if name not in column_names(table):
            return np.zeros(len(table), bool)
        return has_any(np.ma.filled(np.ma.asarray(table[name]).astype(str), ""), *words)

    return GivenLabels(
        teff,
        errors[0],
        np.nan_to_num(fe_h, nan=TYPICAL_FE_H),
        np.where(np.isnan(fe_h), FE_H_SPREAD, errors[1]),
        logg,
        errors[2],
        assumed=assumed,
        evolution_used=says("constraints", "parallax") | says("isochrone_prior", *_TRUE),
        unreliable=says("reliable", *_FALSE),
        paired=says("flags", "binary_candidate"),
    )


def _label(table: Any, label: str) -> tuple[np.ndarray, np.ndarray]:
    """A label and its error, with NaN for gaps and placeholders."""
    name, error_name = label_column(table, label), error_column(table, label)
    error = np.full(len(table), np.nan)
    if name is None:
        return error, error
    if error_name is None:
        typed = plain_values(table[name], label)
    else:
        typed, error = value_and_error(table[name], table[error_name], label)
    if typed.ndim != 1 or error.ndim != 1:
        raise InputError(f"column {name!r} and its error must hold one value a row")
    value = possible_values(label, typed)
    if np.isnan(value).all() and (typed > 0).any():
        raise InputError(
            f"column {name!r} must be in {label_of(label).unit}, "
            f"and cannot be {typed[typed > 0][0]:g}; use NaN for no value"
        )
    widest = value if label == "teff" else 9.0
    return value, np.where((error >= 0) & (error < widest), error, np.nan)
