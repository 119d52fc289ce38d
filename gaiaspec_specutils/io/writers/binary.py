"""Parquet, FITS and VOTable, with the notes by which astropy restores masks and descriptions."""

import io
import json
import re
from typing import IO, Any

import astropy.units as u
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table
from astropy.table.serialize import SerializedColumn

from ...exceptions import InputError
from ..arrow import SERIALIZED, column_details, from_arrow, is_text, to_json, to_numpy
from ..readers.stored import NOTES_KEY
from .output import MASKED_COLUMN, Output, is_scalar

MAX_FITS_COLUMNS = 999
_STRUCTURAL_CARD = re.compile(r"(T[A-Z]{3,4}|NAXIS)_*\d+|UCD_+\d+|CHECKSUM|DATASUM|END", re.I)


def _note_masks(output: Output, names: list[str]) -> None:
    """Tell astropy's reader that these columns' masks are columns of their own."""
    for name in names:
        data, mask = SerializedColumn(name=name), SerializedColumn(name=f"{name}.mask")
        note = {"__class__": MASKED_COLUMN, "data": data, "mask": mask}
        output.serialized = {name: note} | output.serialized


def _with_masks(table: pa.Table, names: list[str], output: Output) -> pa.Table:
    """A table with these columns' masks at its end.

    Their gaps stay null if astropy makes NaN of that. Ids, booleans and text get a stand-in.
    """
    fields, columns = list(table.schema), dict(zip(table.column_names, table.columns, strict=True))
    for name in names:
        column, kind = columns[name], columns[name].type
        if not (pa.types.is_floating(kind) or name in output.counts):
            fill = "" if is_text(kind) else -1 if pa.types.is_signed_integer(kind) else 0
            columns[name] = column.fill_null(pa.scalar(fill).cast(kind))
        columns[f"{name}.mask"] = column.is_null()
        fields.append(pa.field(f"{name}.mask", pa.bool_()))
    return pa.table(list(columns.values()), schema=pa.schema(fields, table.schema.metadata))


def write_parquet(output: Output, stream: IO[bytes]) -> None:
    """One row group for each chunk."""
    masked = output.gapped(is_scalar)
    _note_masks(output, masked)
    empty = _with_masks(output.schema.empty_table(), masked, output)
    columns = [Column([], **column_details(field)) for field in empty.schema]
    lines = output.yaml(columns, json.loads(to_json(output.meta)))
    metadata = {**(empty.schema.metadata or {}), b"table_meta_yaml": "\n".join(lines)}
    metadata |= {f"table::len::{name}": str(e.high) for name, e in output.extents.items()}
    # Measurements seldom repeat or compress, and trying would take most of the time.
    others = [field.name for field in empty.schema if not pa.types.is_floating(field.type)]
    text = [field.name for field in empty.schema if is_text(field.type)]
    options = {"use_dictionary": text, "compression": dict.fromkeys(others, "snappy") or "none"}
    options["write_statistics"] = others
    with pq.ParquetWriter(stream, empty.schema.with_metadata(metadata), **options) as writer:
        for table in output.chunks():
            writer.write_table(_with_masks(table, masked, output))


def _header_entries(output: Output, table: Table, unit_format: str) -> dict[str, Any]:
    """The ``meta`` that any program can read, and a note with all of it.

    Units that the format cannot spell are taken off the table, and go into the note too.
    """
    units, meta = {}, json.loads(to_json(output.meta))
    for name, column in table.columns.items():
        try:
            standard = u.Unit((column.unit or u.one).to_string(unit_format), format=unit_format)
        except (ValueError, TypeError):
            standard = None
        if column.unit is not None and standard != column.unit:
            units[name], column.unit = column.unit.to_string(), None
    simple = {
        key: value
        for key, value in meta.items()
        if isinstance(value, str | int | float)
        and re.fullmatch(r"[\w-]{1,40}", key, re.ASCII)
        and not _STRUCTURAL_CARD.fullmatch(key)
        and re.fullmatch(r"(?!(nan|-?inf)$)[ -~]*", str(value))
        and key.upper() != NOTES_KEY
    }
    note = {"version": 1, "meta": meta, "units": units}
    note |= {"masked_text": output.gapped(is_text), "integers": output.counts}
    return simple | {NOTES_KEY: json.dumps(note)}


def _null(output: Output, column: Column) -> int:
    """What stands for a gap among integers that stay integers, such as ids."""
    return -1 if output.extents[column.name].low >= 0 else int(np.iinfo(column.dtype).min)


def write_fits(output: Output, stream: IO[bytes]) -> None:
    """astropy makes the header from a table without rows, and the rows follow a chunk at a time."""
    booleans = output.gapped(pa.types.is_boolean)
    _note_masks(output, booleans)
    ragged = any(pa.types.is_list(f.type) or pa.types.is_large_list(f.type) for f in output.schema)
    rows = pa.concat_tables(output.chunks()) if ragged else output.schema.empty_table()
    table = _fits_columns(from_arrow(_with_masks(rows, booleans, output), copy=True), output)
    hdu = _fits_hdu(table, output)
    if ragged:
        hdu.writeto(stream)
        return
    hdu.header["NAXIS2"] = output.rows
    stream.write((fits.PrimaryHDU().header.tostring() + hdu.header.tostring()).encode())
    for chunk in output.chunks():
        stream.write(_fits_rows(_with_masks(chunk, booleans, output), table).data)
    stream.write(bytes(-output.rows * hdu.header["NAXIS1"] % 2880))


def _fits_columns(table: Table, output: Output) -> Table:
    """A table with its text as wide as the longest, and null values for its integers."""
    if (width := len(table.columns)) > MAX_FITS_COLUMNS:
        raise InputError(f"it has {width:,} columns, and FITS holds {MAX_FITS_COLUMNS}")
    for name, column in list(table.columns.items()):
        if column.dtype.kind == "U":
            text = np.char.encode(np.asarray(column), "utf-8").astype(
                f"S{output.extents[name].high}"
            )
            table[name] = Column(text, unit=column.unit, description=column.description)
        elif column.dtype.kind == "i" and output.extents[name].gaps:
            table[name] = MaskedColumn(column, fill_value=_null(output, column))
    return table


def _fits_hdu(table: Table, output: Output) -> fits.BinTableHDU:
    for name in output.blank_text():  # by way of a bare array, which sheds the reader's mask
        bare = {"__class__": "astropy.table.ndarray_mixin.NdarrayMixin"}
        data = SerializedColumn(**bare, data=SerializedColumn(name=name))
        output.serialized[name] = {"__class__": "astropy.table.column.Column", "data": data}
    table.meta = _header_entries(output, table, "fits")
    for key in ("comments", "HISTORY"):
        if isinstance(lines := output.meta.get(key), list):
            table.meta[key] = [re.sub(r"[^ -~]", "?", str(line)) for line in lines]
    described = [column for column in table.itercols() if column.description or column.meta]
    hdu = fits.table_to_hdu(table, character_as_bytes=True)
    if described or output.serialized:
        hdu.header.add_comment("--BEGIN-ASTROPY-SERIALIZED-COLUMNS--")
        for line in output.yaml(described, {SERIALIZED: {}}):
            for start in range(0, len(line) or 1, 70):
                more = "\\" if start + 70 < len(line) else ""
                hdu.header.append(("COMMENT", line[start : start + 70] + more), end=True)
        hdu.header.append(("COMMENT", "--END-ASTROPY-SERIALIZED-COLUMNS--"), end=True)
    return hdu


def _fits_rows(chunk: pa.Table, layout: Table) -> np.ndarray:
    records = np.empty(len(chunk), layout.dtype.newbyteorder(">"))
    for (name, column), array in zip(layout.columns.items(), chunk.columns, strict=True):
        if is_text(array.type):
            records[name] = array.fill_null("").cast(pa.binary()).to_numpy()
            continue
        values, mask = to_numpy(array)
        if values.dtype == bool:
            records[name].view(np.uint8)[:] = np.where(values, ord("T"), ord("F"))
        elif values.dtype.kind == "i" and mask.any():
            records[name] = np.where(mask, column.fill_value, values)
        else:
            records[name] = values
    return records


def write_votable(output: Output, stream: IO[bytes]) -> None:
    """The whole table at once."""
    from astropy.io import votable

    table = output.whole()
    entries = _header_entries(output, table, "vounit")
    document = votable.from_table(table)
    element = document.get_first_table()
    for field, column in zip(element.fields, table.itercols(), strict=True):
        if field.datatype == "bit":  # which has no null
            field.datatype = "boolean"
        elif column.dtype.kind == "i" and np.ma.is_masked(column):
            field.values.null = _null(output, column)
        field.converter = votable.converters.get_converter(field)
    element.infos.extend(votable.tree.Info(name=k, value=str(v)) for k, v in entries.items())
    buffer = io.BytesIO()
    document.to_xml(buffer)
    stream.write(buffer.getbuffer())
