"""Conversion between astropy and Arrow tables."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io.misc import yaml
from astropy.table import Column, MaskedColumn, QTable, Table, represent_mixins_as_columns

from ..catalog.text import decoded
from .source import quiet_astropy

META_KEY = b"gaiaspec_meta"
#: Where astropy notes in ``meta`` how to rebuild a column, such as a SkyCoord, from plain ones.
SERIALIZED = "__serialized_columns__"
#: The same note, as text, while the table is in Arrow.
MIXINS_KEY = "mixin_columns"


def to_json(value: object) -> str:
    """``meta`` as JSON. What JSON has no type for becomes text."""

    def plain(value: Any) -> object:
        is_numpy = isinstance(value, np.generic) or type(value) is np.ndarray
        return value.tolist() if is_numpy else str(value)

    return json.dumps(value, default=plain, skipkeys=True)


@lru_cache(maxsize=256)
def parse_unit(text: str | None) -> u.UnitBase | None:
    """A unit as a file spells it. One that astropy does not know is kept as it is."""
    if not text:
        return None
    with quiet_astropy():
        return u.Unit(text.replace("'", "") or text, parse_strict="silent")


def annotated(
    table: pa.Table, notes: Mapping[str, Mapping[str, Any]], meta: Mapping[str, Any]
) -> pa.Table:
    """A table with ``meta``, and what is noted of each column, in its schema."""
    fields = []
    for field in table.schema:
        note = notes.get(field.name, {})
        texts = {key: note.get(key) for key in ("unit", "description", "format")}
        texts["meta"] = note.get("meta") and to_json(note["meta"])
        texts = {key: text for key, text in texts.items() if text and isinstance(text, str)}
        fields.append(field.with_metadata(texts) if texts else field)
    meta = {key: value for key, value in meta.items() if key != SERIALIZED}
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, {META_KEY: to_json(meta)}))


def column_details(field: pa.Field) -> dict[str, Any]:
    """What `annotated` noted, as arguments for a `~astropy.table.Column`."""
    note = {key.decode(): text.decode() for key, text in (field.metadata or {}).items()}
    return {
        "name": field.name,
        "unit": parse_unit(note.get("unit")),
        "description": note.get("description"),
        "format": note.get("format"),
        "meta": json.loads(note["meta"]) if "meta" in note else None,
    }


def table_meta(schema: pa.Schema) -> dict[str, Any]:
    """The ``meta`` that `annotated` noted."""
    return dict(json.loads((schema.metadata or {}).get(META_KEY, b"{}")))


def to_arrow(table: Table) -> pa.Table:
    """A Table or QTable as an Arrow table, with nulls for masks. Numeric memory is shared."""
    arrays, notes = {}, {}
    table = Table(table, copy=False) if isinstance(table, QTable) else table
    if not all(isinstance(column, Column) for column in table.itercols()):
        table = represent_mixins_as_columns(table, exclude_classes=(Column,))
        table.meta[MIXINS_KEY] = yaml.dump(table.meta.get(SERIALIZED, {}))
    for name, column in table.columns.items():
        arrays[name] = to_array(np.asarray(column), np.ma.getmask(column))
        notes[name] = {key: getattr(column, key) for key in ("description", "format", "meta")}
        notes[name]["unit"] = None if column.unit is None else column.unit.to_string()
    return annotated(pa.table(arrays), notes, table.meta)


def to_array(values: np.ndarray, mask: Any = np.ma.nomask) -> pa.Array:
    """A NumPy column as an Arrow one. Its cells may be arrays."""
    if values.ndim > 1:
        inner = (-1, *values.shape[2:])
        flat = to_array(values.reshape(inner), mask.reshape(inner) if mask.ndim else mask)
        return pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
    if values.dtype == object and len(values) and all(isinstance(v, np.ndarray) for v in values):
        cells = np.ma.concatenate([cell for cell in values if cell.size] or values[:1], axis=None)
        offsets = np.cumsum([0, *(cell.size for cell in values)])
        return pa.ListArray.from_arrays(offsets, to_array(cells.data, cells.mask))
    if values.dtype.kind == "S":
        values = decoded(values)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    array = pa.array(values, mask=mask if mask.any() else None)
    return array.cast(pa.string()) if pa.types.is_null(array.type) else array


def from_arrow(
    arrow: pa.Table | pa.RecordBatch, *, copy: bool = False, masked: bool = False
) -> Table:
    """An Arrow table as a Table, with nulls and NaN masked. Integers stay integers.

    Numeric columns without nulls share Arrow's memory and are read-only, unless ``copy`` is true.
    With ``masked``, even the columns without gaps have a mask.
    """
    columns = []
    for field, array in zip(arrow.schema, arrow.columns, strict=True):
        values, mask = to_numpy(array)
        if copy and not values.flags.writeable:
            values = values.copy()
        if masked or mask.any():
            columns.append(MaskedColumn(values, mask=mask, copy=False, **column_details(field)))
        else:
            columns.append(Column(values, copy=False, **column_details(field)))
    return Table(columns, meta=table_meta(arrow.schema), masked=masked, copy=False)


def to_numpy(array: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, Any]:
    """An Arrow column's values and its mask. Under the mask lies NaN, -1, False or no text."""
    array = one_piece(array)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type):
        array = array.cast(pa.float64())
    kind = array.type
    if pa.types.is_floating(kind):
        values = array.to_numpy(zero_copy_only=False)
        return values, np.isnan(values)
    if pa.types.is_fixed_size_list(kind) and not array.null_count:
        values, mask = to_numpy(array.flatten())
        shape = (len(array), kind.list_size, *values.shape[1:])
        return values.reshape(shape), mask.reshape(shape) if mask.ndim else mask
    mask = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else np.ma.nomask
    if is_text(kind):
        return _strings(array.cast(pa.large_string()).fill_null("")), mask
    if array.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        array = array.fill_null(pa.scalar(-1 if pa.types.is_signed_integer(kind) else 0).cast(kind))
    return array.to_numpy(zero_copy_only=False), mask


def one_piece(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column as one array, copied only if it is in several."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def is_text(kind: pa.DataType) -> bool:
    """Whether a type is one of Arrow's for strings."""
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _strings(array: pa.Array) -> np.ndarray:
    """Text as a NumPy string array, or as objects where one long cell would bloat the rest."""
    width = max(pc.max(pc.binary_length(array)).as_py() or 0, 1)
    if width * len(array) > max(2**24, 20 * array.nbytes):
        return array.to_numpy(zero_copy_only=False)
    if not len(array) or not pc.all(pc.string_is_ascii(array)).as_py():
        return array.to_numpy(zero_copy_only=False).astype(str)
    padded = pc.ascii_rpad(array, width, "\0").cast(pa.binary(width))
    codes = np.frombuffer(padded.buffers()[1], np.uint8, width * len(array))
    return codes.astype(np.uint32).view(f"U{width}")
