"""Users' labels and options, checked and turned into plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy import units as u

from ..exceptions import InputError
from ..io import as_source_ids
from .results import describe


def column_names(table: Any) -> list[str]:
    """The names in a Table, row, DataFrame, mapping or structured array; none for plain arrays."""
    if hasattr(table, "keys"):
        return list(table.keys())
    return list(getattr(getattr(table, "dtype", None), "names", None) or ())


def plain_values(column: Any, name: str) -> np.ndarray:
    """A column as floats in the unit that result tables give it, with NaN where it is masked."""
    unit, given = describe(name).unit, getattr(column, "unit", None)
    try:
        values = np.array(getattr(column, "unmasked", column), dtype=float)
        if name.startswith("logg") and isinstance(given, u.DexUnit):
            values += 0 if "error" in name else given.to(u.dex(u.cm / u.s**2), 0.0)
        elif given is not None and unit is not None and unit != u.dex:
            values = u.Unit(given).to(unit, values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers in {unit or 'no unit'}: {error}") from error
    return np.where(np.ma.getmaskarray(column), np.nan, values)


def label_columns(labels: Any, names: Sequence[str]) -> tuple[np.ndarray, bool]:
    """The named labels as (stars, labels), and whether they were all scalars."""
    present = column_names(labels)
    if present:
        missing = [name for name in names if name not in present]
        if missing:
            raise InputError(f"the labels lack {', '.join(missing)}; they have {present}")
        columns = [plain_values(labels[name], name) for name in names]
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
    """The labels' source ids, masked if there are none."""
    if "source_id" not in column_names(labels):
        return np.ma.masked_array(np.zeros(count, np.int64), mask=True)
    ids = labels["source_id"]
    if np.ndim(ids) and len(ids) != count:
        raise InputError(f"there are {len(ids)} source ids for {count} sets of labels")
    return as_source_ids(ids if np.ndim(ids) else [ids] * count)


def checked_resolving_power(value: float | None) -> float | None:
    """A resolving power that lines can be seen at."""
    if value is None:
        return None
    if not (np.ndim(value) == 0 and not isinstance(value, str) and 1000 <= value < np.inf):
        raise InputError(f"resolving_power must be a number of 1000 or more, not {value!r}")
    return float(value)
