"""Tables in FITS, VOTable, parquet and Avro files."""

import io
import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from astropy.io import fits
from astropy.table import Table
from astropy.table.meta import get_header_from_yaml

from ...catalog.ids import id_column
from ...exceptions import InputError, import_extra
from ..arrow import META_KEY, SERIALIZED, annotated, from_arrow, table_meta, to_array
from ..source import Source, check_fits_in_memory, quiet_astropy
from .stored import CHUNK_CELLS, COMPACT_KEY, NOTES_KEY, Request, StoredTable, finished


def fits_tables(source: Source) -> Iterator[StoredTable]:
    """Each table HDU. A file that is shorter than its headers say is refused."""
    file = source.seekable()
    size = source.size if isinstance(file, str) else len(file.getvalue())
    with ExitStack() as stack:
        with quiet_astropy():
            hdus = list(stack.enter_context(fits.open(file, memmap=False, character_as_bytes=True)))
        last = hdus[-1].fileinfo()
        last["file"].seek(min(last["datLoc"] + last["datSpan"], size))
        if last["datLoc"] + hdus[-1].size > size or last["file"].read(1) == b"X":
            raise InputError("the file is cut off: it is shorter than its FITS headers say")
        for index, hdu in enumerate(hdus):
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
                with quiet_astropy():
                    units = {column.name: column.unit for column in hdu.columns}
                yield StoredTable(units, hdu.header, partial(_fits_rows, hdu, file, index))


def _fits_rows(
    hdu: fits.BinTableHDU, file: str | io.BytesIO, index: int, ask: Request
) -> Iterator[pa.Table | Table]:
    total, rows = hdu.header["NAXIS2"], 8 * CHUNK_CELLS // max(hdu.header["NAXIS1"], 1) + 1
    if ask.rows is None or total <= rows or hdu.header.get("PCOUNT") or not isinstance(file, str):
        check_fits_in_memory(hdu.size)
        yield _fits_table(hdu, ask)
        return
    for start in range(0, total, rows):  # a new memory map each time lets go of the pages read
        with quiet_astropy(), fits.open(file, character_as_bytes=True) as hdus:
            part = type(hdu)(
                hdus[index].data[start : start + rows], hdu.header, character_as_bytes=True
            )
            table = _fits_table(part, ask)
        yield table


def _fits_table(hdu: fits.BinTableHDU, ask: Request) -> pa.Table | Table:
    with quiet_astropy():
        if ask.raw:
            arrays = {}
            for name in ask.columns or ():
                values, null = np.array(hdu.data[name]), hdu.columns[name].null
                arrays[name] = to_array(values, np.ma.nomask if null is None else values == null)
            return pa.table(arrays)
        # Masking NaN here would go through every column, however few are wanted.
        table = Table.read(hdu, unit_parse_strict="silent", mask_invalid=not ask.columns)
    for index, name in enumerate(hdu.columns.names, 1):
        description = table.meta.pop(f"TCOMM{index}", None)
        if description and name in table.colnames and not table[name].info.description:
            table[name].info.description = description
    table = table[list(ask.columns)] if ask.columns else table
    by_column = table.meta.pop("COLFITS", False) or id_column(table.colnames)
    if by_column and len(table) == 1 and all(np.ndim(column) > 1 for column in table.itercols()):
        columns = [c[0:1].reshape(c.shape[1:]) for c in table.itercols()]  # TOPCAT's colfits
        table = Table(columns, names=table.colnames, meta=table.meta)
    return finished(table, table.meta.get(NOTES_KEY))


def votable_tables(source: Source) -> Iterator[StoredTable]:
    """Each table, with its PARAMs in ``meta``."""
    from astropy.io import votable

    with quiet_astropy():
        elements = list(votable.parse(io.BytesIO(source.read()), verify="ignore").iter_tables())
        tables = [element.to_table(use_names_over_ids=True) for element in elements]
    for element, table in zip(elements, tables, strict=True):
        table.meta.update({param.name: param.value for param in element.params})
        notes = next((info.value for info in element.infos if info.name == NOTES_KEY), None)
        yield StoredTable.of(finished(table, notes))


def parquet_tables(source: Source) -> Iterator[StoredTable]:
    """The one table, with astropy's columns of masks applied."""
    layout = pq.read_metadata(source.seekable())
    options = {"metadata": layout, "pre_buffer": False, "page_checksum_verification": True}
    # Reading a row group at once is quicker, and a compact file's are small.
    options["buffer_size"] = 0 if COMPACT_KEY.encode() in (layout.metadata or {}) else 2**20
    with pq.ParquetFile(source.seekable(), **options) as file:
        schema = file.schema_arrow
        stored = schema.metadata or {}
        notes: dict[str, dict[str, Any]] = {}
        meta = table_meta(schema)
        if b"table_meta_yaml" in stored and META_KEY not in stored:  # as astropy writes it
            header = get_header_from_yaml(stored[b"table_meta_yaml"].decode().splitlines())
            meta = dict(header.get("meta", {}))
            for note in header["datatype"]:
                unit = meta.get(SERIALIZED, {}).get(note["name"], {}).get("unit")
                notes[note["name"]] = {"unit": unit and str(unit), **note}
        for key in (COMPACT_KEY, "positions", "gaiaxpy_metadata"):  # the last two are GaiaXPy's
            if key.encode() in stored:
                meta[key] = json.loads(stored[key.encode()])
        names = set(schema.names) if b"table_meta_yaml" in stored else set()
        masks = {f"{name}.mask" for name in names} & names
        units = {
            field.name: notes.get(field.name, {}).get("unit")
            or (field.metadata or {}).get(b"unit", b"").decode()
            for field in schema
            if field.name not in masks
        }

        def read(ask: Request) -> Iterator[pa.Table]:
            wanted = list(ask.columns or units)
            gapped = [name for name in wanted if f"{name}.mask" in masks]
            for table in _parquet_rows(file, source, wanted + [f"{n}.mask" for n in gapped], ask):
                columns = {name: table[name] for name in wanted}
                columns |= {name: _masked(table[name], table[f"{name}.mask"]) for name in gapped}
                table = pa.table(columns, schema=table.select(wanted).schema) if gapped else table
                yield table if ask.raw else annotated(table, notes, meta)

        yield StoredTable(units, meta, read)


def _parquet_rows(
    file: pq.ParquetFile, source: Source, names: list[str], ask: Request
) -> Iterator[pa.Table]:
    layout = file.metadata
    if not layout.num_rows:
        yield file.schema_arrow.empty_table().select(names)
    elif ask.rows is None:
        groups = [layout.row_group(index) for index in range(layout.num_row_groups)]
        values = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        size = max(8 * values, sum(group.total_byte_size for group in groups))
        source.check_expansion(size)
        check_fits_in_memory(size)
        yield file.read(names, use_threads=False)
    else:
        first = layout.row_group(0)
        width = max(first.column(i).num_values for i in range(first.num_columns))
        rows = min(
            ask.rows, CHUNK_CELLS // max(len(names), 2 * width // max(first.num_rows, 1)) + 1
        )
        for batch in file.iter_batches(rows, ask.groups, names, use_threads=False):
            yield pa.Table.from_batches([batch])


def _masked(values: pa.ChunkedArray, mask: pa.ChunkedArray) -> pa.ChunkedArray:
    """Nulls where astropy's separate column of booleans has a mask."""
    if not pa.types.is_fixed_size_list(values.type):
        return values if values.null_count else pc.if_else(mask, None, values)
    flat = _masked(pc.list_flatten(values), pc.list_flatten(mask)).combine_chunks()
    return pa.chunked_array([pa.FixedSizeListArray.from_arrays(flat, type=values.type)])


def avro_tables(source: Source) -> Iterator[StoredTable]:
    """The records that GaiaXPy saves."""
    records = import_extra("fastavro", "xp").reader(io.BytesIO(source.read()))
    yield StoredTable.of(from_arrow(pa.Table.from_pylist(list(records))))
