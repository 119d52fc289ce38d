"""Columns of text, which libraries hand over as bytes, objects or str."""

import numpy as np
from astropy.table import Column, MaskedColumn


def holds_strings(column: Column) -> bool:
    """Whether a column of objects holds nothing but text and gaps."""
    values = np.asarray(column)[~np.ma.getmaskarray(column)]
    return all(isinstance(value, str | bytes | None) for value in values)


def as_text(column: Column) -> Column:
    """A column of bytes or of string objects as a column of str."""
    values, mask = np.asarray(column), np.ma.getmaskarray(column)
    if values.dtype.kind == "O":
        mask = mask | np.equal(values, np.array(None))
        values = np.where(mask, "", values)
    details = {key: getattr(column, key) for key in ("name", "unit", "description", "meta")}
    if mask.any():
        return MaskedColumn(decoded(values), mask=mask, **details)
    return Column(decoded(values), **details)


def decoded(values: np.ndarray) -> np.ndarray:
    """An array of bytes, or of string objects, as an array of str."""
    try:
        return values.astype(str)
    except UnicodeDecodeError:
        return np.char.decode(values.astype(bytes), "utf-8", "replace")
