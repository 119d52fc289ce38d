"""Numbers out of users' columns: plain floats in the package's units, with NaN in the gaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy import units as u
from astropy.utils.masked import get_data_and_mask

from ..exceptions import InputError
from .ids import unknown_ids
from .join import own_ids
from .labels import label_of
from .names import column_names, list_names, name_key
from .results import describe
from .units import LOGG, convert

_BLANKS = ("", "null", "none", "--")


def column_values(
    column: Any, name: str, unit: u.UnitBase | None = None, logarithms: bool = False
) -> np.ndarray:
    """Numbers of any kind and shape as a new float64 array, in ``unit`` if they have a unit.

    A logarithmic unit is converted with ``logarithms``, and otherwise refused.
    """
    if isinstance(column, list | tuple) and any(hasattr(each, "unit") for each in column):
        return np.array([column_values(each, name, unit, logarithms) for each in column])
    if hasattr(column, "isna"):  # pandas
        values, own_unit = column.to_numpy(), None
        mask = np.asarray(column.isna()) if values.dtype.kind == "O" else None
    else:
        data, mask = get_data_and_mask(column)
        values, own_unit = np.asarray(data), getattr(column, "unit", None)
    if values.dtype.kind not in "fiub":
        values = np.char.strip(values.astype(str))
        blank = np.isin(np.char.lower(values), _BLANKS)
        values = np.where(blank if mask is None else blank | mask, "nan", values)
    try:
        values = values.astype(np.float64)
    except ValueError as error:
        row, cell = next(each for each in enumerate(values.flat) if not _is_number(each[1]))
        raise InputError(
            f"column {name!r} must hold numbers, not {str(cell)!r} in row {row + 1}"
        ) from error
    if mask is not None:
        values[mask] = np.nan
    try:
        return values if unit is None else np.asarray(convert(values, own_unit, unit, logarithms))
    except ValueError as error:
        raise InputError(f"column {name!r} must hold numbers in {unit}: {error}") from error


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def float_values(
    table: Any, name: str, unit: u.UnitBase | None = None, logarithms: bool = False
) -> np.ndarray:
    """`column_values` of a table's column, which must hold one value a row."""
    column = table[name]
    if hasattr(column, "columns"):
        raise InputError(f"the table has {column.shape[1]} columns named {name!r}: keep one")
    if column.ndim != 1:
        raise InputError(f"column {name!r} must hold one value a row, not shape {column.shape}")
    return column_values(column, name, unit, logarithms)


def plain_values(column: Any, name: str) -> np.ndarray:
    """`column_values` in the unit that result tables give the label or error of this name."""
    unit = LOGG if label_of(name).name == "logg" else describe(name).unit
    return column_values(column, name, unit, logarithms="_error" not in name)


def label_column(table: Any, label: str) -> str | None:
    """The table's own name for a label, in any of its spellings; or None."""
    names = column_names(table)
    if label in names:
        return label
    wanted = name_key(label_of(label).name)
    return _only([name for name in names if name_key(label_of(name).name) == wanted], label)


def error_column(table: Any, label: str) -> str | None:
    """The table's ``<label>_error``, ``<label>_err`` or ``e_<label>``, in any spelling; or None."""
    names = column_names(table)
    if f"{label}_error" in names:
        return f"{label}_error"
    stems = {name_key(label), name_key(label_of(label).name), *label_of(label).aliases}
    keys = {key for stem in stems for key in (f"{stem}error", f"{stem}err", f"e{stem}")}
    return _only([name for name in names if name_key(name) in keys], f"{label}_error")


def _only(candidates: list[str], wanted: str) -> str | None:
    if len(candidates) > 1:
        raise InputError(
            f"the columns {list_names(candidates)} could each be {wanted}: give one that very name"
        )
    return candidates[0] if candidates else None


def label_columns(labels: Any, names: Sequence[str]) -> tuple[np.ndarray, bool]:
    """The named labels as (stars, labels), and whether they were all scalars."""
    if present := column_names(labels):
        own = {name: label_column(labels, name) for name in names}
        if missing := [name for name in names if own[name] is None]:
            raise InputError(f"the labels lack {', '.join(missing)}; they have {present}")
        columns = [plain_values(labels[own[name]], name) for name in names]
    elif np.shape(labels)[-1:] == (len(names),):
        columns = list(np.moveaxis(np.asarray(labels, dtype=float), -1, 0))
    else:
        raise InputError(f"labels must be a table, mapping or array of {', '.join(names)}")
    try:
        values = np.stack(np.broadcast_arrays(*columns), axis=-1)
    except ValueError as error:
        raise InputError(f"the labels differ in length: {[c.size for c in columns]}") from error
    return values.reshape(-1, len(names)), values.ndim == 1


def optional_column(labels: Any, name: str, count: int) -> np.ndarray:
    """A column of the labels, or zeros if there is none."""
    if name not in column_names(labels):
        return np.zeros(count)
    return np.broadcast_to(plain_values(labels[name], name), count)


def row_ids(labels: Any, count: int) -> np.ma.MaskedArray:
    """The ids that go with ``count`` sets of labels: one each, one for all, or masked."""
    ids = own_ids(labels)
    if ids is None:
        return unknown_ids(count)
    if len(ids) not in (1, count):
        raise InputError(f"there are {len(ids)} source ids for {count} sets of labels")
    return ids if len(ids) == count else np.ma.repeat(ids, count)
