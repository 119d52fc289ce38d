"""Tables in text: CSV in its many forms, ECSV, aligned columns and the archive's JSON."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table

from ...catalog.ids import id_column
from ...catalog.names import name_key
from ...exceptions import InputError
from ..arrow import SERIALIZED, annotated, from_arrow, is_text
from ..source import Source, quiet_astropy
from . import blocks
from .dialect import Dialect, is_ruled, read_dialect
from .stored import INTEGER_KEY, Request, StoredTable, finished


def text_tables(source: Source) -> Iterator[StoredTable]:
    """A text file's one table. astropy reads those whose header marks out the columns."""
    with source.open() as stream:
        dialect = read_dialect(stream)
    if dialect.astropy_format is None:
        units = {name: dialect.notes.get(name, {}).get("unit") for name in dialect.names}
        yield StoredTable(units, dialect.meta, partial(_text_rows, source, dialect))
        return
    lines = source.read()[dialect.header_start :].decode("utf-8-sig").splitlines()
    options: dict[str, Any] = {"fill_values": [(gap, "0") for gap in blocks.GAPS], "guess": False}
    if dialect.astropy_format != "ascii.ipac":
        rule = 2 if lines[1].strip("- ") else 1
        options["header_rows"] = ["name", "unit"][:rule]
        if not is_ruled(lines[rule], lines):
            raise InputError("some of its values are not under the dashes that mark the columns")
    with quiet_astropy():
        table = Table.read(lines, format=dialect.astropy_format, **options)
    yield StoredTable.of(finished(table))


def _text_rows(source: Source, dialect: Dialect, ask: Request) -> Iterator[pa.Table | Table]:
    if dialect.is_ecsv and not ask.raw and not _has_plain_columns(dialect):
        yield from _rich_ecsv_rows(source, dialect, ask)
        return
    names, whole = list(ask.columns or dialect.names), ask.rows is None
    types = _text_types(source, dialect, names, ask)
    integers = {n: note.get("meta", {}).pop(INTEGER_KEY, None) for n, note in dialect.notes.items()}
    for block in blocks.read_blocks(source, dialect, whole):
        table = blocks.parse_block(block, dialect, types, expected=dialect.is_ecsv or ask.raw)
        if ask.raw:
            end = "unterminated" if blocks.is_unterminated(block) else "text"
            yield table.replace_schema_metadata({"end": end})
            continue
        columns = dict(zip(names, table.columns, strict=True))
        for name, column in columns.items():
            if dialect.is_ecsv and column.type != types[name]:
                raise InputError(f"column {name!r} holds values that are not {types[name]}")
            if name.endswith("flags") and (
                is_text(column.type) or column.null_count == len(column)
            ):
                columns[name] = column.cast(pa.string()).fill_null("")
            elif ask.as_typed and not dialect.is_ecsv:
                columns[name] = blocks.keep_as_typed(column, name, dialect)
            elif integer := integers.get(name):
                counts = pc.if_else(pc.is_nan(column), None, column)
                columns[name] = blocks.try_cast(counts, pa.type_for_alias(integer)) or column
        yield annotated(pa.table(columns), dialect.notes, dialect.meta)


def _rich_ecsv_rows(source: Source, dialect: Dialect, ask: Request) -> Iterator[Table]:
    """Arrays, coordinates and times, which only astropy can rebuild."""
    with source.open() as stream:
        header = stream.read(dialect.start)
    for block in blocks.read_blocks(source, dialect, ask.rows is None):
        lines = (header + block).decode("utf-8-sig").splitlines()
        with quiet_astropy():
            table = Table.read(lines, format="ascii.ecsv", fill_values=[("", 0), ("null", 0)])
        yield finished(table[list(ask.columns)] if ask.columns else table)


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
    one_block = ask.rows is None or (source.size < blocks.BLOCK_BYTES and not source.gzipped)
    return dict.fromkeys(names) if one_block else blocks.common_types(source, dialect, names)


def _has_plain_columns(dialect: Dialect) -> bool:
    """Whether an ECSV header declares only scalar numbers and text, with or without units."""
    return all(
        "subtype" not in note and not note["datatype"].startswith(("complex", "float128"))
        for note in dialect.notes.values()
    ) and all(
        str(note.get("__class__")).endswith((".Quantity", ".MaskedColumn")) and "mask" not in note
        for note in dialect.meta.get(SERIALIZED, {}).values()
    )


def json_tables(source: Source) -> Iterator[StoredTable]:
    """The archive's JSON form: a list of column descriptions and a list of rows."""
    document = json.loads(source.read())
    if not {"metadata", "data"} <= document.keys():
        raise InputError("a JSON table must have the archive's 'metadata' and 'data' entries")
    notes = {note["name"]: note for note in document["metadata"]}
    cells = list(zip(*document["data"], strict=True)) or [()] * len(notes)
    table = annotated(pa.table(list(map(pa.array, cells)), names=list(notes)), notes, {})
    yield StoredTable.of(from_arrow(table, copy=True))
