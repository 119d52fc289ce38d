"""Joins by source id."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..exceptions import InputError
from .ids import find_source_ids


def row_index(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The first place in ``ids`` of each wanted id, or -1. A masked id matches nothing."""
    rows = np.flatnonzero(~np.ma.getmaskarray(ids))
    rows = rows[np.argsort(np.ma.getdata(ids)[rows], kind="stable")]
    return np.append(rows, -1)[_sorted_index(np.ma.getdata(ids)[rows], wanted)]


def _sorted_index(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`row_index`, for ids that are sorted and not masked."""
    if not len(ids):
        return np.full(len(wanted), -1)
    where = np.searchsorted(ids, np.ma.getdata(wanted)).clip(max=len(ids) - 1)
    return np.where((ids[where] == np.ma.getdata(wanted)) & ~np.ma.getmaskarray(wanted), where, -1)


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
        where = _sorted_index(self.ids, source_ids)
        found[where >= 0] = self.values[where[where >= 0]]
        return found


def own_ids(table: Any, stars: np.ma.MaskedArray | None = None) -> np.ma.MaskedArray | None:
    """`find_source_ids`, but None also if every id is masked, as for spectra that had none."""
    ids = find_source_ids(table, stars)
    return None if ids is None or (len(ids) and not ids.count()) else ids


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


def match_rows(spectrum_ids: np.ma.MaskedArray, table: Any, count: int) -> np.ndarray:
    """Each spectrum's row in a table of ``count`` labelled stars, or -1.

    They are matched by source id if both sides have ids, and otherwise by position.
    """
    ids = own_ids(table, spectrum_ids)
    check_unique(spectrum_ids.compressed(), "spectra")
    if ids is None or not spectrum_ids.count():
        check_unique(np.empty(0) if ids is None else ids.compressed(), "labels")
        if count != len(spectrum_ids):
            raise InputError(
                f"there are {len(spectrum_ids)} spectra and {count} rows of labels; without "
                "source ids on both sides they are matched by position, and must be as many"
            )
        return np.arange(count)
    shared = ids.compressed()[np.isin(ids.compressed(), spectrum_ids.compressed())]
    if not len(shared):
        raise InputError(
            f"no source id is in both the spectra (such as {spectrum_ids.compressed()[0]}) and "
            f"the labels (such as {ids.compressed()[:1].sum()})"
        )
    check_unique(shared, "labels")
    return row_index(ids, spectrum_ids)


def check_unique(ids: np.ndarray, where: str) -> None:
    """Refuse repeated ids. ``where`` names what has them, in the plural."""
    distinct, counts = np.unique(ids, return_counts=True)
    if len(repeated := distinct[counts > 1]):
        raise InputError(
            f"the {where} have duplicate source ids ({len(repeated)}, such as {repeated[0]}); "
            "keep one entry for each star"
        )
