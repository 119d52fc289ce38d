"""The tables in a file of any format: first what their headers say, then their rows."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table
from astropy.table.meta import get_header_from_yaml

from ..catalog.ids import id_column
from ..catalog.names import name_key
from ..catalog.text import as_text, holds_strings
from ..exceptions import InputError, import_extra
from . import text
from .arrow import (
    META_KEY,
    SERIALIZED,
    annotated,
    from_arrow,
    parse_unit,
    table_meta,
    to_array,
)
from .dialect import Dialect, is_ruled, read_dialect
from .source import Source, check_fits_in_memory, quiet_astropy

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


def stored_tables(source: Source) -> Iterator[StoredTable]:
    """The tables in a file that is not a zip."""
    readers = {"text": _text, "fits": _fits, "parquet": _parquet, "votable": _votable}
    readers |= {"json": _json, "avro": _avro}
    return readers[source.kind](source) if source.kind in readers else iter(())


def _text(source: Source) -> Iterator[StoredTable]:
    with source.open() as stream:
        dialect = read_dialect(stream)
    if dialect.astropy_format is None:
        units = {name: dialect.notes.get(name, {}).get("unit") for name in dialect.names}
        yield StoredTable(units, dialect.meta, partial(_text_rows, source, dialect))
        return
    lines = source.read()[dialect.header_start :].decode("utf-8-sig").splitlines()
    options: dict[str, Any] = {"fill_values": [(gap, "0") for gap in text.GAPS], "guess": False}
    if dialect.astropy_format != "ascii.ipac":
        rule = 2 if lines[1].strip("- ") else 1
        options["header_rows"] = ["name", "unit"][:rule]
        if not is_ruled(lines[rule], lines):
            raise InputError("some of its values are not under the dashes that mark the columns")
    with quiet_astropy():
        table = Table.read(lines, format=dialect.astropy_format, **options)
    yield StoredTable.of(_finish(table))


def _text_rows(source: Source, dialect: Dialect, ask: Request) -> Iterator[pa.Table | Table]:
    names, whole = list(ask.columns or dialect.names), ask.rows is None
    if dialect.is_ecsv and not ask.raw and not _has_plain_columns(dialect):
        with source.open() as stream:
            header = stream.read(dialect.start)
        for block in text.read_blocks(source, dialect, whole):
            lines = (header + block).decode("utf-8-sig").splitlines()
            with quiet_astropy():
                table = Table.read(lines, format="ascii.ecsv", fill_values=[("", 0), ("null", 0)])
            yield _finish(table[names] if ask.columns else table)
        return
    types = _text_types(source, dialect, names, ask)
    integers = {n: note.get("meta", {}).pop(INTEGER_KEY, None) for n, note in dialect.notes.items()}
    for block in text.read_blocks(source, dialect, whole):
        table = text.parse_block(block, dialect, types, expected=dialect.is_ecsv or ask.raw)
        if ask.raw:
            end = "unterminated" if text.is_unterminated(block) else "text"
            yield table.replace_schema_metadata({"end": end})
            continue
        columns = dict(zip(names, table.columns, strict=True))
        for name, column in columns.items():
            if dialect.is_ecsv and column.type != types[name]:
                raise InputError(f"column {name!r} holds values that are not {types[name]}")
            if name.endswith("flags") and column.null_count == len(column):
                columns[name] = column = column.cast(pa.string())
            if name.endswith("flags") and column.type == pa.string():
                columns[name] = column.fill_null("")
            elif ask.as_typed and not dialect.is_ecsv:
                columns[name] = text.keep_as_typed(column, name, dialect)
            elif integer := integers.get(name):
                counts = pc.if_else(pc.is_nan(column), None, column)
                columns[name] = text.try_cast(counts, pa.type_for_alias(integer)) or column
        yield annotated(pa.table(columns), dialect.notes, dialect.meta)


def _text_types(
    source: Source, dialect: Dialect, names: list[str], ask: Request
) -> Mapping[str, pa.DataType | None]:
    """Each column's type, or None where the values are to settle it."""
    if dialect.is_ecsv:
        declared = {
            name: dialect.notes[name]["datatype"].replace("string", "str") for name in names
        }
        return {name: pa.from_numpy_dtype(np.dtype(kind)) for name, kind in declared.items()}
    if ask.as_typed:
        return dict.fromkeys(names, pa.string())
    if ask.raw:
        arrays = any(cell.startswith(("[", "(", "{")) for row in dialect.sample for cell in row)
        kind = pa.string() if arrays else pa.float64()
        is_id = {name: id_column([name]) or name_key(name) == "solutionid" for name in names}
        return {name: pa.int64() if is_id[name] else kind for name in names}
    one_block = ask.rows is None or (source.size < text.BLOCK_BYTES and not source.gzipped)
    return dict.fromkeys(names) if one_block else text.common_types(source, dialect, names)


def _has_plain_columns(dialect: Dialect) -> bool:
    """Whether an ECSV header declares only scalar numbers and text, with or without units."""
    return all(
        "subtype" not in note and not note["datatype"].startswith(("complex", "float128"))
        for note in dialect.notes.values()
    ) and all(
        str(note.get("__class__")).endswith((".Quantity", ".MaskedColumn")) and "mask" not in note
        for note in dialect.meta.get(SERIALIZED, {}).values()
    )


def _fits(source: Source) -> Iterator[StoredTable]:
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
    return _finish(table, table.meta.get(NOTES_KEY))


def _votable(source: Source) -> Iterator[StoredTable]:
    from astropy.io import votable

    with quiet_astropy():
        elements = list(votable.parse(io.BytesIO(source.read()), verify="ignore").iter_tables())
        tables = [element.to_table(use_names_over_ids=True) for element in elements]
    for element, table in zip(elements, tables, strict=True):
        table.meta.update({param.name: param.value for param in element.params})
        notes = next((info.value for info in element.infos if info.name == NOTES_KEY), None)
        yield StoredTable.of(_finish(table, notes))


def _finish(table: Table, notes: object = None) -> Table:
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


def _parquet(source: Source) -> Iterator[StoredTable]:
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


def _json(source: Source) -> Iterator[StoredTable]:
    """The archive's JSON form: a list of column descriptions and a list of rows."""
    document = json.loads(source.read())
    if not {"metadata", "data"} <= document.keys():
        raise InputError("a JSON table must have the archive's 'metadata' and 'data' entries")
    notes = {note["name"]: note for note in document["metadata"]}
    cells = list(zip(*document["data"], strict=True)) or [()] * len(notes)
    table = annotated(pa.table(list(map(pa.array, cells)), names=list(notes)), notes, {})
    yield StoredTable.of(from_arrow(table, copy=True))


def _avro(source: Source) -> Iterator[StoredTable]:
    records = import_extra("fastavro", "xp").reader(io.BytesIO(source.read()))
    yield StoredTable.of(from_arrow(pa.Table.from_pylist(list(records))))
