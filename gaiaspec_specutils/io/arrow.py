"""Conversion between astropy and Arrow tables."""

import json
from typing import TYPE_CHECKING, Any

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, Table
from astropy.table.meta import get_header_from_yaml

from ..exceptions import InputError
from .source import quiet_astropy

if TYPE_CHECKING:
    import pyarrow as pa

_META = b"gaiaspec_meta"
_ASTROPY_HEADER = b"table_meta_yaml"


def meta_to_json(meta: Any) -> str:
    """A table's ``meta`` as JSON. What JSON has no type for becomes text."""

    def plain(value: Any) -> Any:
        is_numpy = isinstance(value, np.generic) or type(value) is np.ndarray
        return value.tolist() if is_numpy else str(value)

    return json.dumps(dict(meta), default=plain, skipkeys=True)


def parse_unit(text: str | None) -> u.UnitBase | None:
    """A unit as a file spells it. One that astropy does not know is kept as it is."""
    if not text:
        return None
    with quiet_astropy():
        return u.Unit(text.replace("'", "") or text, parse_strict="silent")


def to_arrow(table: Table) -> "pa.Table":
    """A Table or QTable as an Arrow table, sharing the memory of numeric columns.

    Masked values become nulls. Units, descriptions and ``meta`` go into the schema's metadata,
    where `from_arrow` finds them.
    """
    import pyarrow as pa

    arrays, fields = [], []
    for name, column in Table(table, copy=False).columns.items():
        check_plain(name, column)
        unit = None if column.unit is None else column.unit.to_string()
        notes = {"unit": unit, "description": column.description, "format": column.format}
        arrays.append(_to_array(np.asarray(column), np.ma.getmask(column)))
        metadata = {key: text for key, text in notes.items() if text and isinstance(text, str)}
        fields.append(pa.field(name, arrays[-1].type, metadata=metadata or None))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, {_META: meta_to_json(table.meta)}))


def check_plain(name: str, column: Any) -> None:
    """Refuse a column such as a SkyCoord, for a format that has no place for one."""
    if not isinstance(column, Column):
        raise InputError(
            f"column {name!r} is a {type(column).__name__}; split it into plain columns, or "
            "write ECSV or FITS"
        )


def _to_array(values: np.ndarray, mask: Any) -> "pa.Array":
    import pyarrow as pa

    if values.ndim > 1:
        inner = (-1, *values.shape[2:])
        flat = _to_array(values.reshape(inner), mask.reshape(inner) if mask.ndim else mask)
        return pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    array = pa.array(values, mask=mask if mask.any() else None)
    is_text = values.dtype.kind == "S" or pa.types.is_null(array.type)
    return array.cast(pa.string()) if is_text else array


def from_arrow(arrow: "pa.Table | pa.RecordBatch", *, copy: bool = False) -> Table:
    """An Arrow table as a Table. Nulls become masks, and integers stay integers.

    Units, descriptions and ``meta`` are restored from what `to_arrow` or astropy's parquet
    writer left in the schema. Numeric columns without nulls share Arrow's memory and are
    read-only, unless ``copy`` is true.
    """
    notes, meta = _schema_notes(arrow.schema)
    serialized = meta.pop("__serialized_columns__", {})
    names = arrow.schema.names
    masks = {
        name: f"{name}.mask"
        for name in names
        if f"{name}.mask" in names and "mask" in str(serialized.get(name, ""))
    }
    columns = []
    for name, array in zip(names, arrow.columns, strict=True):
        if name in masks.values():
            continue
        values, mask = to_numpy(array)
        if name in masks:
            mask = to_numpy(arrow[masks[name]])[0].copy()
        if copy and not values.flags.writeable:
            values = values.copy()
        note = {**serialized.get(name, {}), **notes.get(name, {})}
        details = {key: note.get(key) for key in ("description", "format", "meta")}
        details.update(name=name, copy=False, unit=parse_unit(str(note.get("unit") or "")))
        columns.append(
            Column(values, **details)
            if mask is None
            else MaskedColumn(values, mask=mask, **details)
        )
    return Table(columns, meta=meta, copy=False)


def _schema_notes(schema: "pa.Schema") -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """What a schema says of each column, and of the table."""
    metadata = schema.metadata or {}
    if _ASTROPY_HEADER in metadata:
        header = get_header_from_yaml(metadata[_ASTROPY_HEADER].decode().splitlines())
        return {note["name"]: note for note in header["datatype"]}, dict(header.get("meta", {}))
    notes = {
        field.name: {key.decode(): text.decode() for key, text in field.metadata.items()}
        for field in schema
        if field.metadata
    }
    return notes, json.loads(metadata.get(_META, b"{}"))


def to_numpy(array: "pa.Array | pa.ChunkedArray") -> tuple[np.ndarray, np.ndarray | None]:
    """An Arrow column's values, and its mask if it has nulls. Null floats hold NaN."""
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type):
        array = array.cast(pa.float64())
    kind = array.type
    if pa.types.is_fixed_size_list(kind) and not array.null_count:
        values, mask = to_numpy(array.flatten())
        shape = (len(array), kind.list_size, *values.shape[1:])
        return values.reshape(shape), None if mask is None else mask.reshape(shape)
    mask = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return _strings(array.cast(pa.large_string()).fill_null("")), mask
    if kind in (pa.binary(), pa.large_binary()):
        return array.fill_null(b"").to_numpy(zero_copy_only=False).astype(bytes), mask
    if mask is not None and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        array = array.fill_null(pa.scalar(0).cast(kind))
    return array.to_numpy(zero_copy_only=False), mask


def _strings(array: "pa.Array") -> np.ndarray:
    """Text as a NumPy string array, or as objects where one long cell would bloat the rest."""
    import pyarrow as pa
    import pyarrow.compute as pc

    width = max(pc.max(pc.binary_length(array)).as_py() or 0, 1)
    if width * len(array) > max(2**24, 20 * array.nbytes):
        return array.to_numpy(zero_copy_only=False)
    if not len(array) or not pc.all(pc.string_is_ascii(array)).as_py():
        return array.to_numpy(zero_copy_only=False).astype(str)
    padded = pc.ascii_rpad(array, width, "\0").cast(pa.binary(width))
    codes = np.frombuffer(padded.buffers()[1], np.uint8, width * len(array))
    return codes.astype(np.uint32).view(f"U{width}")
