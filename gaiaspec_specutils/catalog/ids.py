"""Gaia source ids, which have up to 19 digits and do not survive being floats."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from astropy.utils.masked import get_data_and_mask

from ..exceptions import InputError

#: Names of the id column, best first, in the form that `name_key` gives.
ID_NAMES = (
    *("sourceid", "gaiadr3sourceid", "dr3sourceid", "gaiaedr3sourceid", "gaiasourceid"),
    *("gaiadr3", "gaiadr3id", "gaiaedr3", "gaiaid", "source", "designation", "dr3name"),
)
ID_PATTERN = re.compile(r"'?(?:gaia[\s_]*(e?dr\d)[\s_-]*)?(\d{1,19})", re.IGNORECASE | re.ASCII)
_FLOAT_PATTERN = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d+)?", re.IGNORECASE)
_BLANKS = ("", "--", "null", "none", "nan", "<na>")
_ADVICE = "Go back to the original, and keep the ids as 64-bit integers or as text"


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def id_column(names: Iterable[str]) -> str | None:
    """The name, among these, of the column that holds source ids."""
    by_key = {name_key(str(name)): name for name in reversed(list(names))}
    return next((by_key[key] for key in ID_NAMES if key in by_key), None)


def unknown_ids(shape: int | tuple[int, ...]) -> np.ma.MaskedArray:
    """Ids that are all masked."""
    return np.ma.MaskedArray(np.zeros(shape, np.int64), np.ones(shape, bool))


def as_source_ids(values: Any) -> np.ma.MaskedArray:
    """Source ids as a masked int64 array of at least one dimension.

    Parameters
    ----------
    values : int, str or array-like of those
        Integers, strings of digits, or designations such as ``"Gaia DR3 123"``. Masked, blank
        and `None` entries are masked.

    Raises
    ------
    InputError
        For floats, which have lost digits, for DR1 and DR2 designations, and for other text.
    """
    if hasattr(values, "to_numpy") and hasattr(values, "isna"):  # pandas
        values = values.to_numpy(None if isinstance(values.dtype, np.dtype) else object)
    data, mask = get_data_and_mask(values)
    if not isinstance(data, np.ndarray):
        if isinstance(data, Iterable) and not isinstance(data, str | bytes):
            data = list(data)
        data = np.array(data, dtype=object)  # left to itself, NumPy can make floats of integers
    data = np.atleast_1d(np.asarray(data))
    mask = np.zeros(data.shape, bool) | (False if mask is None else mask)
    if data.dtype.kind in "iu":
        ids = data.astype(np.int64)
        ids[mask] = 0
        if (ids < 0).any():
            raise InputError(f"{data[ids < 0][0]} is not a Gaia source id")
        return np.ma.MaskedArray(ids, mask)
    ids = np.full(data.shape, -1, np.int64)
    ids[~mask] = [_parse(value) for value in data[~mask].tolist()]
    return np.ma.MaskedArray(np.maximum(ids, 0), ids < 0)


def _parse(value: Any) -> int:
    """One id, or -1 for a blank."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    if text.lower() in _BLANKS:
        return -1
    match = ID_PATTERN.fullmatch(text)
    if match and (match[1] or "").lower() in ("dr1", "dr2"):
        raise InputError(f"{text!r} is from an earlier Gaia release, whose ids differ from DR3's")
    if match and int(match[2]) < 2**63:
        return int(match[2])
    if _FLOAT_PATTERN.fullmatch(text) and not text.lstrip("+-").isdigit():
        raise InputError(
            f"the source id {text} is a float, so it has lost digits, as happens in a "
            f"spreadsheet. {_ADVICE}"
        )
    raise InputError(f"{text[:60]!r} is not a Gaia source id or designation")


def stored_source_ids(values: Any) -> np.ma.MaskedArray:
    """`as_source_ids` for a column that may have been through a spreadsheet.

    Spreadsheets keep 15 digits and put zeros after them. Real ids are multiples of 128, which
    tells the few that end in zeros from those that were rounded.
    """
    ids = as_source_ids(values)
    long = ids.data[ids.data >= 10**16]
    step = np.where(long >= 10**18, 10_000, np.where(long >= 10**17, 1000, 100))
    if not (long % step).any() and (long % 128).any():
        raise InputError(
            f"source ids such as {long[0]} were rounded to 15 digits, as happens in a "
            f"spreadsheet. {_ADVICE}"
        )
    return ids


def table_source_ids(table: Any) -> np.ma.MaskedArray:
    """The ids of a Table or DataFrame, from ``source_id``, ``Source``, ``designation`` or such."""
    names = list(table.columns)
    name = id_column(names)
    ids = index_source_ids(table) if name is None else stored_source_ids(table[name])
    if ids is None:
        raise InputError(f"the table has no source_id column; it has {list_names(names)}")
    return ids


def index_source_ids(table: Any) -> np.ma.MaskedArray | None:
    """The ids in a DataFrame's index, if it is named as ids are."""
    index: Any = getattr(table, "index", None)
    name = id_column(getattr(index, "names", ()))
    return None if name is None else stored_source_ids(index.get_level_values(name))


def list_names(names: Iterable[str]) -> str:
    """The first few column names, for a message."""
    shown = [repr(str(name)[:30]) for name in names]
    return ", ".join(shown[:8]) + (", ..." if len(shown) > 8 else "")
