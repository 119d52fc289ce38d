"""What the readers of all formats are asked for, and what they give."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import Column, MaskedColumn, Table

from ...catalog.text import as_text, holds_strings
from ..arrow import parse_unit

#: The FITS card or VOTable INFO that holds, as JSON, what those formats have no place for.
NOTES_KEY = "GAIASPEC"
#: The entry in a column's ``meta`` that names the integer type of a column stored as floats.
INTEGER_KEY = "integer_type"
#: The key of a compact file's version, unit and grid, in its parquet metadata.
COMPACT_KEY = "gaiaspec_spectra"
#: The most values in a chunk of a binary file.
CHUNK_CELLS = 3_000_000


@dataclass(frozen=True)
class Request:
    """Which rows and columns to read, and how.

    ``rows`` is the size of chunk that is wanted, or None for the whole table. ``groups`` are
    parquet row groups. ``raw`` asks for the bare values of ``columns``, as quickly as may be.
    """

    rows: int | None = None
    columns: Sequence[str] | None = None
    groups: Sequence[int] | None = None
    as_typed: bool = False
    raw: bool = False


@dataclass
class StoredTable:
    """A table's header, and a way to read its rows in at least one chunk."""

    units: Mapping[str, str | None]
    meta: Mapping[str, Any]
    read: Callable[[Request], Iterator[pa.Table | Table]]

    @classmethod
    def of(cls, table: Table) -> "StoredTable":
        """A table that astropy has read whole."""
        units = {name: str(getattr(c, "unit", None) or "") for name, c in table.columns.items()}
        return cls(units, table.meta, lambda ask: iter([table[list(ask.columns or units)]]))


def finished(table: Table, notes: object = None) -> Table:
    """Give text one type, put NaN or -1 under masks, and put back what `write_table` noted."""
    for name, column in list(table.columns.items()):
        kind = column.dtype.kind if isinstance(column, Column) else None
        if kind in ("f", "i") and np.ma.is_masked(column):
            np.asarray(column)[column.mask] = np.nan if kind == "f" else -1
        elif kind == "S" or (kind == "O" and holds_strings(column)):
            table[name] = as_text(column)
        if name.endswith("flags") and kind in ("S", "U") and np.ma.is_masked(column):
            table[name] = table[name].filled("")
    if isinstance(notes, str) and notes.startswith('{"version": '):
        stored = json.loads(notes)
        for key in (NOTES_KEY, *stored["meta"]):
            table.meta.pop(key.upper(), None)
        table.meta.update(stored["meta"])
        for name in stored["units"].keys() & table.colnames:
            table[name].unit = parse_unit(stored["units"][name])
        for name in set(stored.get("masked_text", ())) & set(table.colnames):
            table[name] = MaskedColumn(table[name], mask=np.asarray(table[name]) == "")
        for name in stored.get("integers", {}).keys() & table.colnames:
            table[name] = _as_integers(table[name], stored["integers"][name])
    return table


def _as_integers(column: Column, kind: str) -> Column:
    """Integers that were stored as floats, unless they have been changed to others since."""
    gaps = np.isnan(values := np.asarray(column, float))
    integers = np.where(gaps, -1, values).astype(kind)
    if (integers != values)[~gaps].any():
        return column
    details = {key: getattr(column, key) for key in ("unit", "description", "meta")}
    return MaskedColumn(integers, mask=gaps, fill_value=-1, **details)
