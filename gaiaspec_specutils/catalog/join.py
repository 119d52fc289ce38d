"""Rows of numbers that are matched to stars by source id."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..exceptions import InputError
from .columns import column_names
from .ids import id_column, stored_source_ids

#: Smaller numbers could be counts or row numbers. Real ids are larger.
_SMALLEST_ID = 2**32


@dataclass(frozen=True)
class RowsById:
    """Values of shape (rows, columns), under sorted and distinct source ids."""

    ids: np.ndarray
    values: np.ndarray

    @classmethod
    def build(cls, ids: np.ma.MaskedArray, values: np.ndarray, argument: str) -> Self:
        """Drop rows that have no id or no value, and repeats. Refuse repeats that disagree."""
        rows = np.flatnonzero(~np.ma.getmaskarray(ids) & ~np.isnan(values).all(axis=1))
        rows = rows[np.argsort(ids.data[rows], kind="stable")]
        known, values = ids.data[rows], values[rows]
        repeats = np.flatnonzero(known[1:] == known[:-1])
        same = np.isclose(values[repeats], values[repeats + 1], rtol=1e-6, atol=0, equal_nan=True)
        if not same.all():
            raise InputError(
                f"{argument} has differing rows for source {known[repeats[~same.all(axis=1)][0]]}; "
                "keep one row for each star"
            )
        return cls(np.delete(known, repeats), np.delete(values, repeats, axis=0))

    def rows(self, source_ids: np.ma.MaskedArray) -> np.ndarray:
        """The values of each star, NaN where it has no row or no id."""
        found = np.full((len(source_ids), self.values.shape[1]), np.nan)
        if len(self.ids):
            where = np.searchsorted(self.ids, source_ids.data).clip(max=len(self.ids) - 1)
            matched = (self.ids[where] == source_ids.data) & ~np.ma.getmaskarray(source_ids)
            found[matched] = self.values[where[matched]]
        return found


def own_ids(table: Any) -> np.ma.MaskedArray | None:
    """The source ids in a table or mapping, or None if it has none."""
    name = id_column(column_names(table))
    if name is None:
        return None
    ids = stored_source_ids(table[name])
    return None if len(ids) and np.ma.getmaskarray(ids).all() else ids


def recognised_ids(table: Any, source_ids: np.ma.MaskedArray) -> np.ma.MaskedArray | None:
    """A column under any name, or a DataFrame's index, that holds some of these stars' ids."""
    known = source_ids.compressed()
    candidates = [table[name] for name in column_names(table)]
    for column in candidates + ([table.index] if hasattr(table, "set_index") else []):
        with suppress(InputError):
            ids = stored_source_ids(column)
            if np.isin(ids.compressed(), known[known > _SMALLEST_ID]).any():
                return ids
    return None


def wanted_rows(
    ids: np.ma.MaskedArray, source_ids: np.ma.MaskedArray, argument: str
) -> np.ndarray | None:
    """The rows of a table that concern some stars, or None if its rows are theirs, in order."""
    if not source_ids.count():
        if len(ids) == len(source_ids) == 1:
            return None
        raise InputError(
            f"{argument} is matched by source id, and these spectra have none. "
            "Give them ids, or fit one spectrum with one row"
        )
    if ids.count() == len(ids) == source_ids.count() and np.array_equal(ids.data, source_ids.data):
        return None
    return np.flatnonzero(np.isin(ids.data, source_ids.compressed()) & ~np.ma.getmaskarray(ids))
