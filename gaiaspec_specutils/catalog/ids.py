"""Gaia source ids, which have up to 19 digits and do not survive being floats."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from astropy.utils.masked import get_data_and_mask

from ..exceptions import InputError
from .names import OTHER_AFFIX, affix_of, column_names, list_names, name_key, near_matches

#: Names of the id column as `name_key` gives them: those that say DR3, the usual ones, and others.
_DR3_NAME = re.compile(r"(gaia|g)?e?dr3(source)?id|(gaia|g)e?dr3|(gaia)?source(id)?(gaia|g)?e?dr3")
_USUAL_NAME = re.compile(r"(gaia)?source(id)?(gaia|[1-9xylr]|x[a-c]|left|right)?|gaiaid")
_DESIGNATION = re.compile(r"(designation|dr3name)(gaia|(gaia)?dr3|[1-9xy])?")
#: The commonest of them.
ID_NAMES = (
    *("sourceid", "gaiadr3sourceid", "dr3sourceid", "gaiaedr3sourceid", "gaiasourceid"),
    *("gaiadr3", "gaiadr3id", "gaiaedr3", "gaiaid", "source", "designation", "dr3name"),
)
#: Smaller numbers could be counts or row numbers. Real ids are larger.
SMALLEST_ID = 2**32
ID_PATTERN = re.compile(r"'?(?:gaia[\s_]*(e?dr\d)[\s_-]*)?(\d{1,19})", re.IGNORECASE | re.ASCII)
_FLOAT_PATTERN = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d+)?", re.IGNORECASE)
_BLANKS = ("", "--", "null", "none", "nan", "<na>")
_ADVICE = "Go back to the original, and keep the ids as 64-bit integers or as text"


def id_columns(names: Iterable[str]) -> list[str]:
    """The names, among these, that are the most likely to hold DR3 source ids."""
    keys = {name: name_key(str(name)) for name in names}
    for pattern in (_DR3_NAME, _USUAL_NAME):
        if found := [name for name, key in keys.items() if pattern.fullmatch(key)]:
            return sorted(found, key=lambda name: keys[name] != "sourceid")
    affixes = {name: affix_of(str(name).strip().lower(), "source_id") for name in keys}
    renamed = [
        name for name, affix in affixes.items() if affix and not OTHER_AFFIX.fullmatch(affix)
    ]
    return renamed or [name for name, key in keys.items() if _DESIGNATION.fullmatch(key)]


def id_column(names: Iterable[str]) -> str | None:
    """The first of `id_columns`. To read the ids themselves, use `find_source_ids`."""
    return next(iter(id_columns(names)), None)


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
    """The ids of a table that must have them. See `find_source_ids`."""
    ids = find_source_ids(table)
    if ids is None:
        raise InputError(
            f"the table has no source_id column; it has {list_names(column_names(table))}."
            + near_matches(table, ["source_id"])
        )
    return ids


def find_source_ids(table: Any, stars: np.ma.MaskedArray | None = None) -> np.ma.MaskedArray | None:
    """The source ids of a Table, DataFrame or mapping, or None if it has none.

    They are in a column or a DataFrame's index that is named as ids are. Failing that, they are
    in whichever column holds the id of one of ``stars``.

    Raises
    ------
    InputError
        If the ids are damaged, or two columns that could be the ids disagree.
    """
    columns = _columns_and_index(table)
    if names := id_columns(columns):
        return _agreed_ids({name: columns[name]() for name in names})
    index = columns["None"]() if "None" in columns else np.zeros(0)  # a DataFrame's, unnamed
    if len(index) and index.dtype.kind in "iu" and index.min() > SMALLEST_ID:
        return stored_source_ids(index)
    if stars is None:
        return None
    known = stars.compressed()
    for column in columns.values():
        with suppress(InputError):
            ids = stored_source_ids(column())
            if np.isin(ids.compressed(), known[known > SMALLEST_ID]).any():
                return ids
    return None


def _columns_and_index(table: Any) -> dict[str, Callable[[], Any]]:
    """A way to get each column, and each level of a DataFrame's index."""
    columns = {name: partial(table.__getitem__, name) for name in column_names(table)}
    for level, name in enumerate(getattr(getattr(table, "index", None), "names", ())):
        columns.setdefault(str(name), partial(table.index.get_level_values, level))
    return dict(columns)


def _agreed_ids(columns: dict[str, Any]) -> np.ma.MaskedArray:
    """The ids in columns of equal standing, leaving out those that hold names or row numbers."""
    found, errors = {}, []
    for name, column in columns.items():
        try:
            found[name] = stored_source_ids(column)
        except InputError as error:
            errors.append(error)
    real = {name: ids for name, ids in found.items() if (ids.filled(0) > SMALLEST_ID).any()}
    if errors and not real:
        raise errors[0]
    (first, ids), *others = (real or found).items()
    for name, other in others:
        if (differ := (ids != other).filled(False)).any():
            raise InputError(
                f"the columns {first!r} and {name!r} could both be the source id, and differ in "
                f"row {differ.argmax() + 1}: remove one, or rename Gaia DR3's to dr3_source_id"
            )
        ids = np.ma.where(np.ma.getmaskarray(ids), other, ids)
    return ids
